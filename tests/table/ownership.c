/* Release, acquire, steal, defer and barrier, with objects on the heap. */
#include "items.h"

#include <stdlib.h>

enum { ITEMS = 500 / LIGHTEN, THREADS = 6 };

static uint64_t released(void)
{
    tally_barrier();
    return ledger.released;
}

static bool has_id(struct item *item, void *id)
{
    return item->id == *(const uint64_t *)id;
}

/* ---- Ways out of a table ---- */

enum route { REMOVE, PUT, UPDATE_STORE, UPDATE_REMOVE, REMOVE_IF, CLEAR, FREE, ROUTES };

/* Sends item 0 on its way. */
static void take_route(struct subject *items, enum route route)
{
    switch (route) {
    case REMOVE:
        require(items_remove(*items, 0));
        break;
    case PUT:
        require(items_put(*items, item_new(0)));
        break;
    case UPDATE_STORE:
        require(items_update(*items, 0, TALLY_STORE, item_new(0)) == TALLY_EXISTS);
        break;
    case UPDATE_REMOVE:
        require(items_update(*items, 0, TALLY_REMOVE, NULL) == TALLY_EXISTS);
        break;
    case REMOVE_IF:
        require(items_remove_if(*items, has_id, &(uint64_t){0}) == 1);
        break;
    case CLEAR:
        tally_clear(items->table);
        break;
    default:
        tally_free(items->table);
        items->table = NULL;
    }
}

static void note_release(struct item *item)
{
    ++*(_Atomic unsigned *)item->cargo;
}

static struct item *add_watched(struct subject items, _Atomic unsigned *releases)
{
    struct item *item = item_new(0);
    item->on_release = note_release;
    item->cargo = releases;
    require(items_add(items, item, NULL) == TALLY_OK);
    return item;
}

START_TEST(each_route_releases_once_with_no_further_call)
{
    for (enum route route = 0; route < ROUTES; route++) {
        struct subject items = items_new(_i, (tally_options){0});
        _Atomic unsigned releases = 0;
        add_watched(items, &releases);
        tally_barrier();
        ck_assert_uint_eq(releases, 0);
        take_route(&items, route);
        await(releases > 0);
        items_finish(items);
        ck_assert_uint_eq(releases, 1);
    }
}
END_TEST

struct borrowing {
    struct subject items;
    enum route route;
    _Atomic unsigned releases;
    _Atomic bool borrowed, gone;
};

/* The writer's barrier would release the item at once if the reader's section did not hold it. */
static void borrow_or_write(unsigned index, void *context)
{
    struct borrowing *borrowing = context;
    if (index == 0) {
        await(borrowing->borrowed);
        take_route(&borrowing->items, borrowing->route);
        borrowing->gone = true;
        tally_barrier();
        require(borrowing->releases == 1);
        return;
    }
    tally_read_lock();
    tally_read_lock();
    const struct item *item = items_get(borrowing->items, 0);
    tally_read_unlock();
    borrowing->borrowed = true;
    await(borrowing->gone);
    for (unsigned i = 0; i < 8; i++)
        nap();
    require(borrowing->releases == 0);
    require_alive(item, 0);
    tally_read_unlock();
}

START_TEST(each_route_waits_for_the_last_reader)
{
    for (enum route route = 0; route < ROUTES; route++) {
        struct borrowing borrowing = {.items = items_new(_i, (tally_options){0}), .route = route};
        add_watched(borrowing.items, &borrowing.releases);
        run_threads(2, borrow_or_write, &borrowing);
        items_finish(borrowing.items);
    }
}
END_TEST

/* Some of these sizes leave the table in the middle of a resize. */
START_TEST(free_releases_everything_at_any_size)
{
    for (uint64_t count = 0; count < 12 * ITEMS; count += 1 + count / 2) {
        const struct subject items = items_new(_i, (tally_options){0});
        items_fill(items, count);
        items_finish(items);
    }
    const struct subject items = items_new(_i, (tally_options){0});
    for (uint64_t id = 0; id % 8 != 0 || !figures(items.table).stale; id++)
        require(items_add(items, item_new(id), NULL) == TALLY_OK);
    items_finish(items);
}
END_TEST

/* ---- What is not released ---- */

START_TEST(an_add_that_lost_or_failed_leaves_the_object_with_the_caller)
{
    const struct subject items = items_new(_i, (tally_options){.max_entries = 1});
    items_fill(items, 1);
    struct item *loser = item_new(0);
    struct item *refused = item_new(1);
    struct item *existing = NULL;
    ck_assert_int_eq(items_add(items, loser, &existing), TALLY_EXISTS);
    ck_assert_ptr_eq(existing, items_get(items, 0));
    ck_assert_int_eq(items_add(items, refused, NULL), TALLY_FULL);
    ck_assert_int_eq(items_update(items, 1, TALLY_STORE, refused), TALLY_FULL);
    ck_assert_int_eq(items_update(items, 0, TALLY_KEEP, loser), TALLY_EXISTS);
    finish(items);
    ck_assert_uint_eq(ledger.released, 1);
    require_alive(loser, 0);
    require_alive(refused, 1);
    item_drop(loser);
    item_drop(refused);
}
END_TEST

START_TEST(steal_hands_the_object_over)
{
    const struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, 2);
    struct item *item = items_steal(items, 1);
    ck_assert_ptr_null(items_steal(items, 1));
    ck_assert_uint_eq(released(), 0);
    require_alive(item, 1);
    ck_assert_int_eq(tally_defer(item_drop, item), TALLY_OK);
    items_finish(items);
    ck_assert_uint_eq(ledger.released, 1);
}
END_TEST

START_TEST(an_object_inserted_twice_is_released_twice)
{
    const struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, 1);
    struct item *item = items_acquire(items, 0);
    ck_assert_ptr_eq(items_remove(items, 0), item);
    ck_assert_int_eq(items_add(items, item, NULL), TALLY_OK);
    items_finish(items);
    ck_assert_uint_eq(ledger.released, 2);
}
END_TEST

/* ---- References ---- */

START_TEST(a_reference_outlives_the_entry_and_the_table)
{
    const struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, 1);
    struct item *item = items_acquire(items, 0);
    ck_assert_ptr_null(items_acquire(items, 1));
    finish(items);
    ck_assert_uint_eq(ledger.released, 1);
    require_alive(item, 0);
    item_drop(item);
    ck_assert_uint_eq(ledger.freed, 1);
}
END_TEST

START_TEST(a_dying_object_cannot_be_acquired)
{
    const struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, 1);
    struct item *item = items_get(items, 0);
    item->references = 0;
    ck_assert_ptr_null(items_acquire(items, 0));
    item->references = 1;
    items_finish(items);
}
END_TEST

static bool replace_and_refuse(void *object, void *context)
{
    const struct subject *subject = context;
    if (subject_value_of(subject->kind, object) != 0)
        return true;
    require(subject_put(*subject, 0, 1, NULL) == TALLY_EXISTS);
    return false;
}

START_TEST(acquire_finds_what_replaced_a_dying_object)
{
    struct subject subject;
    subject = filled(_i, (tally_options){.acquire = replace_and_refuse, .context = &subject}, 1);
    uint64_t value = 0;
    ck_assert(subject_acquire(subject, 0, &value));
    ck_assert_uint_eq(value, 1);
    finish(subject);
}
END_TEST

/* ---- What a release function may do ---- */

/* Each write is to the very chain that the item left, so any lock still held would hang it. */
static void call_the_library(struct item *item)
{
    const struct subject items = *(const struct subject *)item->cargo;
    require(!items_get(items, item->id));
    require(items_add(items, item_new(item->id), NULL) == TALLY_OK);
    require(items_put(items, item_new(item->id)));
    require(tally_reserve(items.table, 5000) == TALLY_OK);
    tally_clear(items.table);
    require(tally_defer(item_drop, item_new(0)) == TALLY_OK);
    const struct subject other = items_new((int)items.kind, (tally_options){0});
    items_fill(other, 20);
    tally_free(other.table);
}

START_TEST(a_release_function_may_call_the_library)
{
    struct subject items = items_new(_i, (tally_options){0});
    struct item *item = item_new(7);
    item->on_release = call_the_library;
    item->cargo = &items;
    items_put(items, item);
    items_remove(items, 7);
    tally_barrier();
    ck_assert_uint_eq(ledger.made, 24);
    ck_assert_uint_eq(ledger.freed, 24);
    items_finish(items);
}
END_TEST

static void remove_the_next(struct item *item)
{
    items_remove(*(const struct subject *)item->cargo, item->id + 1);
}

static bool link_to_the_next(struct item *item, void *items)
{
    item->on_release = remove_the_next;
    item->cargo = items;
    return true;
}

START_TEST(a_barrier_follows_a_cascade_of_releases_to_its_end)
{
    struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, 50);
    items_each(items, link_to_the_next, &items);
    items_remove(items, 0);
    ck_assert_uint_eq(released(), 50);
    items_finish(items);
}
END_TEST

/* ---- Deferring ---- */

static void defer_many(unsigned index, void *unused)
{
    (void)unused;
    for (uint64_t id = 0; id < ITEMS * index; id++)
        require(tally_defer(item_drop, item_new(id)) == TALLY_OK);
}

START_TEST(a_barrier_covers_threads_that_have_exited)
{
    run_threads(THREADS, defer_many, NULL);
    tally_barrier();
    ck_assert_uint_gt(ledger.made, 0);
    ck_assert_uint_eq(ledger.freed, ledger.made);
}
END_TEST

START_TEST(a_deferred_call_waits_for_the_open_section_and_needs_no_barrier)
{
    tally_read_lock();
    ck_assert_int_eq(tally_defer(item_drop, item_new(0)), TALLY_OK);
    for (unsigned i = 0; i < 60; i++)
        nap();
    ck_assert_uint_eq(ledger.freed, 0);
    tally_read_unlock();
    await(ledger.freed == 1);
    ck_assert_int_eq(tally_defer(NULL, &ledger), TALLY_INVALID);
}
END_TEST

/* ---- All at once ---- */

static bool is_unlucky(struct item *item, void *random)
{
    require(item->references > 0);
    return random_below(random, 8) == 0;
}

static void use_one_item(struct subject items, uint64_t id, uint64_t choice)
{
    struct item *item = NULL;
    if (choice == 0 && (item = items_acquire(items, id))) {
        require_alive(item, id);
        item_drop(item);
        return;
    }
    tally_read_lock();
    if (choice == 1) {
        struct item *fresh = item_new(id);
        if (items_add(items, fresh, &item) != TALLY_OK)
            item_drop(fresh);
    } else if (choice == 2) {
        item = items_put(items, item_new(id));
    } else if (choice == 3) {
        items_update(items, id, TALLY_STORE, item_new(id));
    } else if (choice == 4) {
        item = items_remove(items, id);
    } else if (choice == 5 && (item = items_steal(items, id))) {
        tally_defer(item_drop, item);
    } else {
        item = items_get(items, id);
    }
    if (item)
        require_alive(item, id);
    tally_read_unlock();
}

static void use_items(unsigned index, void *context)
{
    const struct subject items = *(const struct subject *)context;
    uint64_t random = test_seed() * THREADS + index;
    for (unsigned i = 1; i <= 12 * ITEMS; i++) {
        const uint64_t id = random_below(&random, i % 2 ? ITEMS : 4);
        use_one_item(items, id, random_below(&random, 7));
        if (i % (2 * ITEMS) != 0)
            continue;
        if (index == 0)
            tally_clear(items.table);
        else if (index % 2 == 0)
            items_remove_if(items, is_unlucky, &random);
        else
            tally_barrier();
    }
}

START_TEST(racing_threads_free_every_object_once)
{
    struct subject items = items_new(_i, (tally_options){0});
    run_threads(THREADS, use_items, &items);
    tally_barrier();
    ck_assert_uint_eq(ledger.made - ledger.freed, tally_count(items.table));
    items_finish(items);
}
END_TEST

void add_tests(TCase *tests)
{
    const TTest *const for_each_kind[] = {
        each_route_releases_once_with_no_further_call,
        each_route_waits_for_the_last_reader,
        free_releases_everything_at_any_size,
        an_add_that_lost_or_failed_leaves_the_object_with_the_caller,
        steal_hands_the_object_over,
        an_object_inserted_twice_is_released_twice,
        a_reference_outlives_the_entry_and_the_table,
        a_dying_object_cannot_be_acquired,
        acquire_finds_what_replaced_a_dying_object,
        a_release_function_may_call_the_library,
        a_barrier_follows_a_cascade_of_releases_to_its_end,
        racing_threads_free_every_object_once,
        NULL,
    };
    for (const TTest *const *test = for_each_kind; *test; test++)
        tcase_add_loop_test(tests, *test, 0, KEY_KINDS);
    tcase_add_test(tests, a_barrier_covers_threads_that_have_exited);
    tcase_add_test(tests, a_deferred_call_waits_for_the_open_section_and_needs_no_barrier);
}
