/* What waits to be freed is bounded, table by table, and a stall deadlocks nobody. */
#include "common.h"

#include <stdlib.h>

enum {
    WRITERS = 8,
    FLOOR_ITEMS = 16384,
    FLOOR_BYTES = 8 << 20,
    LEAST_UNDER_MAX_ENTRIES = 512,
    KEYS = 64,
};

static struct subject subject;

/* `retired` is raised only after the call, so the difference never overstates what waits. */
static _Atomic int64_t retired, released, most_waiting;
static _Atomic unsigned stalls;
static _Thread_local bool writing;

static void note_waiting(int64_t waiting)
{
    for (int64_t most = most_waiting;
         waiting > most && !atomic_compare_exchange_weak(&most_waiting, &most, waiting);) {
    }
}

static void note_retired(int64_t count)
{
    const int64_t total = atomic_fetch_add(&retired, count) + count;
    note_waiting(total - released);
}

/* Many times slower than a write, under any sanitizer. */
static void release_slowly(void *object, void *context)
{
    (void)object, (void)context;
    require(!writing);
    for (volatile unsigned spins = 0; spins < 2000; spins++) {
    }
    released++;
}

static void note_stall(const tally_pause *pause, void *context)
{
    (void)context;
    stalls += pause->kind == TALLY_PAUSE_THROTTLE || pause->kind == TALLY_PAUSE_GRACE_PERIOD;
}

/* The bounds hold only while nothing stalls, and a busy machine can make any thread look stalled. A
 * round that passes the bound is therefore repeated if it had a long pause. */
static void require_bound(void (*round)(void), int64_t bound)
{
    ck_assert_int_eq(tally_on_pause(0.2, note_stall, NULL), TALLY_OK);
    for (unsigned rounds = 0; rounds == 0 || (most_waiting > bound && stalls > 0 && rounds < 3);
         rounds++) {
        retired = 0;
        released = 0;
        most_waiting = 0;
        stalls = 0;
        round();
        tally_barrier();
        ck_assert_int_eq(released, retired);
    }
    ck_assert_int_gt(retired, 2 * bound);
    ck_assert_int_le(most_waiting, bound);
}

/* ---- One table, many writers ---- */

static struct plan {
    enum subject_kind kind;
    tally_options options;
    uint64_t keys, writes_each, writes_in_a_section;
} plan;

static void replace(uint64_t key)
{
    static _Atomic uint64_t value = 1 << 24;
    writing = true;
    require(subject_put(subject, key, ++value, NULL) == TALLY_EXISTS);
    writing = false;
}

static void replace_values(unsigned index, void *context)
{
    (void)context;
    const uint64_t run = plan.writes_in_a_section;
    for (uint64_t i = 0; i < plan.writes_each; i += run + (run == 0)) {
        if (run > 0)
            tally_read_lock();
        for (uint64_t j = 0; j < run + (run == 0); j++)
            replace((index + i + j) % plan.keys);
        if (run > 0)
            tally_read_unlock();
        note_retired((int64_t)(run + (run == 0)));
    }
}

static void make_subject(void)
{
    plan.options.release = release_slowly;
    subject = subject_new(plan.kind, plan.options);
    fill(subject, 0, plan.keys);
}

static void free_subject(void)
{
    const int64_t entries = (int64_t)tally_count(subject.table);
    tally_free(subject.table);
    retired += entries;
}

static void race_writers(void)
{
    make_subject();
    run_threads(WRITERS, replace_values, NULL);
    free_subject();
}

START_TEST(any_table_keeps_to_the_floor)
{
    plan = (struct plan){(unsigned)_i, {0}, KEYS, 3 * FLOOR_ITEMS / WRITERS, 0};
    require_bound(race_writers, FLOOR_ITEMS);
}
END_TEST

START_TEST(a_large_table_keeps_to_half_of_what_it_holds)
{
    enum { ENTRIES = 3 * FLOOR_ITEMS };
    plan = (struct plan){INTEGERS, {0}, ENTRIES, ENTRIES / WRITERS, 0};
    require_bound(race_writers, ENTRIES / 2);
}
END_TEST

START_TEST(under_max_entries_half_the_limit_waits_or_512)
{
    const size_t limit = _i < KEY_KINDS ? KEYS : 4000;
    plan = (struct plan){(unsigned)_i % KEY_KINDS, {.max_entries = limit}, KEYS, 1500, 0};
    require_bound(race_writers, _i < KEY_KINDS ? LEAST_UNDER_MAX_ENTRIES : 2000);
}
END_TEST

static size_t value_bytes;

static size_t weigh(const void *object, void *context)
{
    (void)object, (void)context;
    return value_bytes;
}

START_TEST(under_max_bytes_half_the_limit_waits)
{
    enum { LIMIT = 2 << 20 };
    value_bytes = 16 << 10;
    plan = (struct plan){(unsigned)_i, {.max_bytes = LIMIT, .size = weigh}, KEYS, 500, 0};
    require_bound(race_writers, (int64_t)(LIMIT / 2 / value_bytes));
}
END_TEST

START_TEST(of_huge_values_one_waits_for_each_writer)
{
    value_bytes = 1 << 20;
    plan = (struct plan){INTEGERS, {.max_bytes = 3 << 20, .size = weigh}, 2, 100, 0};
    require_bound(race_writers, WRITERS);
}
END_TEST

START_TEST(size_tightens_the_floor)
{
    value_bytes = 64 << 10;
    plan = (struct plan){(unsigned)_i, {.size = weigh}, KEYS, 500, 0};
    require_bound(race_writers, (int64_t)(FLOOR_BYTES / value_bytes));
}
END_TEST

/* What other threads have retired inside their open sections is not yet counted as retired here. */
START_TEST(writes_in_a_section_are_throttled_at_its_end)
{
    enum { RUN = 20 };
    plan = (struct plan){(unsigned)_i, {.max_entries = KEYS}, KEYS, 1000, RUN};
    require_bound(race_writers, LEAST_UNDER_MAX_ENTRIES);
}
END_TEST

/* ---- Many entries at once ---- */

/* The value of key 0 is the number of values that the batch has replaced so far. */
static void release_and_note_progress(void *object, void *context)
{
    uint64_t replaced = 0;
    require(subject_get(subject, 0, &replaced));
    note_waiting((int64_t)replaced - released);
    release_slowly(object, context);
}

static void put_one_long_batch(void)
{
    const size_t count = plan.writes_each;
    uint64_t *keys = calloc(2 * count, sizeof *keys), *values = keys + count;
    require(keys);
    for (size_t i = 0; i < count; i++)
        values[i] = i + 1;
    plan.options.release = release_and_note_progress;
    subject = subject_new(plan.kind, plan.options);
    fill(subject, 0, 1);
    require(subject_put_many(subject, keys, values, count, NULL) == TALLY_OK);
    retired += (int64_t)count;
    tally_barrier();
    require(subject_steal(subject, 0, NULL));
    tally_free(subject.table);
    free(keys);
}

START_TEST(a_batch_keeps_to_the_bound_as_it_goes)
{
    const bool limited = _i >= OBJECTS;
    const int64_t bound = limited ? LEAST_UNDER_MAX_ENTRIES : FLOOR_ITEMS;
    plan = (struct plan){
        (unsigned)_i % OBJECTS, {.max_entries = limited ? KEYS : 0}, 1, 3 * (uint64_t)bound, 0};
    require_bound(put_one_long_batch, bound);
}
END_TEST

enum { TABLES = 4 };

/* The last table is hardly past its bound, so waiting for that one does little for the others. */
static void write_to_many_tables_in_one_section(void)
{
    struct subject subjects[TABLES];
    for (unsigned i = 0; i < TABLES; i++) {
        make_subject();
        subjects[i] = subject;
    }
    tally_read_lock();
    const uint64_t writes = (TABLES - 1) * plan.writes_each + LEAST_UNDER_MAX_ENTRIES;
    for (uint64_t i = 0; i < writes; i++) {
        subject = subjects[i / plan.writes_each];
        replace(0);
    }
    tally_read_unlock();
    note_retired((int64_t)writes);
    for (unsigned i = 0; i < TABLES; i++) {
        subject = subjects[i];
        free_subject();
    }
}

START_TEST(a_section_is_throttled_for_every_table_that_it_wrote)
{
    plan = (struct plan){INTEGERS, {.max_entries = KEYS}, 1, 30 * LEAST_UNDER_MAX_ENTRIES, 0};
    require_bound(write_to_many_tables_in_one_section, TABLES * LEAST_UNDER_MAX_ENTRIES);
}
END_TEST

enum way { BY_CLEAR, BY_REMOVE_IF, BY_VISITOR, BY_FREE, WAYS };
static enum way way;

static bool pick(uint64_t key, uint64_t value, void *context)
{
    (void)key, (void)value, (void)context;
    return true;
}

static bool remove_visited(uint64_t key, uint64_t value, void *context)
{
    (void)value, (void)context;
    return subject_remove(subject, key, NULL);
}

static void empty_a_table(void)
{
    make_subject();
    writing = true;
    if (way == BY_CLEAR)
        tally_clear(subject.table);
    else if (way == BY_REMOVE_IF)
        require(subject_remove_if(subject, pick, NULL, NULL) == TALLY_OK);
    else if (way == BY_VISITOR)
        require(subject_each(subject, remove_visited, NULL) == TALLY_OK);
    tally_free(subject.table);
    writing = false;
    note_retired((int64_t)plan.keys);
}

START_TEST(emptying_a_table_keeps_to_the_floor)
{
    way = (enum way)(_i % WAYS);
    plan = (struct plan){_i < WAYS ? INTEGERS : STRINGS, {0}, 3 * FLOOR_ITEMS, 0, 0};
    require_bound(empty_a_table, FLOOR_ITEMS);
}
END_TEST

/* ---- What is charged to a thread ---- */

static void release_deferred(void *unused)
{
    release_slowly(unused, NULL);
}

static void defer_calls(unsigned index, void *context)
{
    (void)index, (void)context;
    for (unsigned i = 0; i < 3 * FLOOR_ITEMS; i++) {
        writing = true;
        require(tally_defer(release_deferred, NULL) == TALLY_OK);
        writing = false;
        note_retired(1);
    }
}

static void build_and_free_tables(unsigned index, void *context)
{
    (void)index, (void)context;
    for (unsigned i = 0; i < 3 * FLOOR_ITEMS / KEYS; i++) {
        const struct subject own =
            subject_new(INTEGERS, (tally_options){.release = release_slowly});
        fill(own, 0, KEYS);
        tally_free(own.table);
        note_retired(KEYS);
    }
}

static tally_action store_and_defer(bool found, uint64_t *value, void *context)
{
    (void)found, (void)context;
    require(tally_defer(release_deferred, NULL) == TALLY_OK);
    return (*value)++ % 4 < 2 ? TALLY_STORE : TALLY_KEEP;
}

static void defer_from_updates(unsigned index, void *context)
{
    (void)index, (void)context;
    const struct subject own = subject_new(INTEGERS, (tally_options){0});
    for (unsigned i = 0; i < 3 * FLOOR_ITEMS; i++) {
        require(subject_update(own, 0, store_and_defer, NULL) >= 0);
        note_retired(1);
    }
    tally_free(own.table);
}

/* No table's own backlog comes near its bound. */
static void empty_and_free_tables(unsigned index, void *context)
{
    (void)index, (void)context;
    enum { ENTRIES = FLOOR_ITEMS / 8 };
    for (unsigned i = 0; i < 3 * FLOOR_ITEMS / ENTRIES; i++) {
        const struct subject own =
            subject_new(INTEGERS, (tally_options){.release = release_slowly});
        fill(own, 0, ENTRIES);
        drain(own, 0, ENTRIES);
        tally_free(own.table);
        note_retired(ENTRIES);
    }
}

static thread_fn *const roles[] = {defer_calls, defer_from_updates, build_and_free_tables,
                                   empty_and_free_tables};
static thread_fn *role;

static void race_two_threads(void)
{
    run_threads(2, role, NULL);
}

/* The first thread may have the whole floor before the second comes for its half. */
START_TEST(threads_share_the_floor_for_deferred_calls_and_freed_tables)
{
    role = roles[_i];
    require_bound(race_two_threads, 3 * FLOOR_ITEMS / 2);
}
END_TEST

static void release_alone(void *object, void *context)
{
    static _Atomic unsigned inside;
    require(++inside == 1);
    release_slowly(object, context);
    inside--;
}

/* The barrier and the helper each take whatever is ready. */
START_TEST(a_tables_releases_never_overlap_even_as_it_is_freed)
{
    enum { ROUNDS = 10, ENTRIES = FLOOR_ITEMS / 2 };
    for (unsigned round = 0; round < ROUNDS; round++) {
        subject = subject_new(INTEGERS, (tally_options){.release = release_alone});
        fill(subject, 0, ENTRIES);
        drain(subject, 0, ENTRIES / 2);
        tally_free(subject.table);
        tally_barrier();
    }
    ck_assert_int_eq(released, ROUNDS * ENTRIES);
}
END_TEST

static void replace_twenty(void *object, void *context)
{
    (void)object, (void)context;
    for (uint64_t key = 0; key < 20; key++)
        replace(key);
    note_retired(20);
}

static void retire_from_releases(void)
{
    make_subject();
    const struct subject first =
        subject_new(INTEGERS, (tally_options){.max_entries = 1, .release = replace_twenty});
    for (uint64_t value = 0; value < plan.writes_each; value++)
        require(subject_put(first, 0, value, NULL) >= 0);
    tally_free(first.table);
    await(retired == 20 * (int64_t)plan.writes_each);
    free_subject();
}

/* Each helper is throttled after a bundle, and the first table's bundles have at most 96 items. */
START_TEST(what_releases_retire_is_bounded_too)
{
    enum { MOST_HELPERS = 16 };
    plan = (struct plan){INTEGERS, {.max_entries = KEYS}, KEYS, 4000, 0};
    require_bound(retire_from_releases, LEAST_UNDER_MAX_ENTRIES + MOST_HELPERS * 96 * 20);
}
END_TEST

/* ---- Stalls ---- */

static _Atomic bool blocked, may_go;

static void block(void *object, void *context)
{
    (void)object, (void)context;
    blocked = true;
    hold_until(may_go);
}

static void race_writers_and_unblock(void)
{
    make_subject();
    run_threads(WRITERS, replace_values, NULL);
    free_subject();
    await(released > 0);
    may_go = true;
}

START_TEST(a_blocked_release_holds_up_no_other_table)
{
    const struct subject stuck = subject_new(INTEGERS, (tally_options){.release = block});
    fill(stuck, 0, 1);
    drain(stuck, 0, 1);
    await(blocked);
    plan = (struct plan){INTEGERS, {.max_entries = KEYS}, KEYS, 1500, 0};
    require_bound(race_writers_and_unblock, LEAST_UNDER_MAX_ENTRIES);
    tally_free(stuck.table);
}
END_TEST

START_TEST(writers_go_on_past_a_stall_and_keep_to_the_bound_after_it)
{
    enum { WRITES = 4 * LEAST_UNDER_MAX_ENTRIES };
    struct stalled_reader reader;
    if (_i)
        stall_reader(&reader);
    const struct subject stuck =
        subject_new(INTEGERS, (tally_options){.max_entries = 1, .release = block});
    for (uint64_t value = 0; value < WRITES; value++)
        require(subject_put(stuck, 0, value, NULL) >= 0);
    ck_assert(blocked == !_i);
    if (_i)
        resume_reader(&reader);
    may_go = true;
    tally_free(stuck.table);
    tally_barrier();
    plan = (struct plan){INTEGERS, {.max_entries = KEYS}, KEYS, 1500, 0};
    require_bound(race_writers, LEAST_UNDER_MAX_ENTRIES);
}
END_TEST

/* ---- The barrier ---- */

static void *retire_a_blocker(void *unused)
{
    drain(subject, 0, 1);
    return unused;
}

static _Atomic bool helper_is_busy, barrier_began;

static void note_the_barrier(void *object, void *context)
{
    (void)object, (void)context;
    barrier_began = true;
}

static void retire_after_the_barrier_began(void *calls)
{
    helper_is_busy = true;
    await(barrier_began);
    pthread_join(start_thread(retire_a_blocker, NULL), NULL);
    require(tally_defer(count_call, calls) == TALLY_OK);
}

START_TEST(a_barrier_waits_for_descendants_and_for_nothing_retired_later)
{
    static _Atomic uint64_t calls;
    subject = subject_new(INTEGERS, (tally_options){.release = block});
    fill(subject, 0, 1);
    ck_assert_int_eq(tally_defer(retire_after_the_barrier_began, &calls), TALLY_OK);
    await(helper_is_busy);
    /* Only the barrier is left to release this, which it does once it knows what it waits for. */
    const struct subject marker =
        subject_new(INTEGERS, (tally_options){.release = note_the_barrier});
    fill(marker, 0, 1);
    drain(marker, 0, 1);
    tally_barrier();
    ck_assert_uint_eq(calls, 1);
    await(blocked);
    may_go = true;
    tally_free(marker.table);
    tally_free(subject.table);
    tally_barrier();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, under_max_entries_half_the_limit_waits_or_512, 0, 2 * KEY_KINDS);
    tcase_add_loop_test(tests, under_max_bytes_half_the_limit_waits, 0, KEY_KINDS);
    tcase_add_test(tests, of_huge_values_one_waits_for_each_writer);
    tcase_add_loop_test(tests, size_tightens_the_floor, 0, KEY_KINDS);
    tcase_add_loop_test(tests, writes_in_a_section_are_throttled_at_its_end, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_batch_keeps_to_the_bound_as_it_goes, 0, 2 * OBJECTS);
    tcase_add_test(tests, a_section_is_throttled_for_every_table_that_it_wrote);
    tcase_add_loop_test(tests, any_table_keeps_to_the_floor, 0, KEY_KINDS);
    tcase_add_test(tests, a_large_table_keeps_to_half_of_what_it_holds);
    tcase_add_loop_test(tests, emptying_a_table_keeps_to_the_floor, 0, 2 * WAYS);
    tcase_add_loop_test(tests, threads_share_the_floor_for_deferred_calls_and_freed_tables, 0,
                        sizeof roles / sizeof *roles);
    tcase_add_test(tests, a_tables_releases_never_overlap_even_as_it_is_freed);
    tcase_add_test(tests, what_releases_retire_is_bounded_too);
    tcase_add_test(tests, a_blocked_release_holds_up_no_other_table);
    tcase_add_loop_test(tests, writers_go_on_past_a_stall_and_keep_to_the_bound_after_it, 0, 2);
    tcase_add_test(tests, a_barrier_waits_for_descendants_and_for_nothing_retired_later);
}
