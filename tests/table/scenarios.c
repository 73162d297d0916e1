/* Situations in which other hash tables have shipped a fault. */
#include "aborts.h"
#include "items.h"

#include <stdlib.h>

enum { KEYS = 2000 / LIGHTEN, THREADS = 4 };

static struct subject plain(int kind, uint64_t keys)
{
    return filled(kind, (tally_options){0}, keys);
}

/* ---- Calling back in ---- */

START_TEST(a_thread_holds_a_looked_up_value_and_writes_to_the_same_table)
{
    const struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, 1);
    tally_read_lock();
    const struct item *held = items_get(items, 0);
    ck_assert_ptr_eq(items_put(items, item_new(0)), held);
    ck_assert_ptr_nonnull(items_remove(items, 0));
    items_fill(items, 4 * KEYS);
    tally_clear(items.table);
    require_alive(held, 0);
    tally_read_unlock();
    items_finish(items);
}
END_TEST

static tally_action read_back(bool found, uint64_t *value, void *context)
{
    const struct subject subject = *(const struct subject *)context;
    require(found);
    require_range(subject, 0, 20);
    struct visits *visits = visits_new(20);
    require(subject_each(subject, note_visit, visits) == TALLY_OK);
    *value = visits->total + figures(subject.table).entries;
    free(visits);
    return TALLY_STORE;
}

static tally_action write_back(bool found, uint64_t *value, void *subject)
{
    (void)found;
    subject_put(*(const struct subject *)subject, 0, *value, NULL);
    return TALLY_KEEP;
}

static void write_from_an_update(const void *kind)
{
    struct subject subject = plain(*(const int *)kind, 1);
    subject_update(subject, 0, write_back, &subject);
}

START_TEST(an_update_function_calls_back_into_the_table)
{
    static const char *const names[] = {"tally_u64_put", "tally_str_put", "tally_obj_put"};
    require_abort(write_from_an_update, &_i, names[_i], "update function");
    struct subject subject = plain(_i, 20);
    uint64_t value;
    ck_assert_int_eq(subject_update(subject, 0, read_back, &subject), TALLY_EXISTS);
    ck_assert(subject_get(subject, 0, &value) && value == 40);
    finish(subject);
}
END_TEST

static void get_or_add(unsigned index, void *subject)
{
    for (uint64_t i = 0, existing; i < KEYS; i++) {
        require(subject_add(*(const struct subject *)subject, 0, 1 + index, &existing) ==
                TALLY_EXISTS);
        require(existing == 0);
    }
}

static tally_action hold_the_lock_meanwhile(bool found, uint64_t *value, void *subject)
{
    (void)found, (void)value;
    run_threads(THREADS, get_or_add, subject);
    return TALLY_KEEP;
}

/* They could not end if they wanted the key's lock. */
START_TEST(many_threads_get_or_add_a_key_that_is_present)
{
    struct subject subject = plain(_i, 1);
    ck_assert_int_eq(subject_update(subject, 0, hold_the_lock_meanwhile, &subject), TALLY_EXISTS);
    ck_assert_uint_eq(figures(subject.table).adds, 1);
    finish(subject);
}
END_TEST

struct construction {
    struct subject subject;
    _Atomic uint64_t calls, constructed;
    _Atomic uint64_t values[KEYS];
};

static tally_action construct(bool found, uint64_t *value, void *context)
{
    struct construction *construction = context;
    construction->calls++;
    if (found)
        return TALLY_KEEP;
    *value = ++construction->constructed;
    if (*value % 200 == 0)
        nap();
    return TALLY_STORE;
}

static void construct_each_key(unsigned index, void *context)
{
    (void)index;
    struct construction *construction = context;
    for (uint64_t key = 0, value; key < KEYS; key++) {
        require(subject_update(construction->subject, key, construct, construction) >= 0);
        require(subject_get(construction->subject, key, &value));
        const uint64_t others = atomic_exchange(&construction->values[key], value);
        require(others == 0 || others == value);
    }
}

START_TEST(two_threads_construct_the_value_for_one_missing_key)
{
    struct construction construction = {.subject = plain(_i, 0)};
    run_threads(2, construct_each_key, &construction);
    ck_assert_uint_eq(construction.calls, 2 * KEYS);
    ck_assert_uint_eq(construction.constructed, KEYS);
    finish(construction.subject);
}
END_TEST

/* ---- Walks ---- */

struct walk {
    struct subject subject;
    struct visits *visits;
};

static bool remove_and_add_again(uint64_t key, uint64_t value, void *context)
{
    const struct walk *walk = context;
    const uint64_t other = key * 7 % walk->visits->keys;
    remove_range(walk->subject, key, key + 1);
    require(subject_remove(walk->subject, other, NULL) || other == key);
    add_range(walk->subject, key, key + 1);
    subject_add(walk->subject, other, other, NULL);
    return note_visit(key, value, walk->visits);
}

START_TEST(a_key_is_removed_and_added_again_during_a_walk)
{
    const uint64_t keys = keys_for(_i, KEYS);
    struct walk walk = {plain(_i, keys), visits_new(keys)};
    ck_assert_int_eq(subject_each(walk.subject, remove_and_add_again, &walk), TALLY_OK);
    ck_assert_uint_eq(walk.visits->total, keys);
    free(walk.visits);
    finish(walk.subject);
}
END_TEST

START_TEST(the_table_shrinks_in_the_middle_of_a_cursor_scan)
{
    enum { STAYING = KEYS / 10, ALL = 4 * KEYS };
    const struct subject subject = plain(_i, ALL);
    const uint64_t buckets = settled(subject.table).buckets;
    struct visits *visits = visits_new(ALL);
    tally_cursor cursor = {{0}};
    while (visits->total < ALL / 2)
        require(subject_scan(subject, &cursor, note_visit, visits) == TALLY_MORE);
    remove_range(subject, STAYING, ALL);
    ck_assert_uint_lt(settled(subject.table).buckets, buckets / 4);
    while (subject_scan(subject, &cursor, note_visit, visits) == TALLY_MORE) {
    }
    require_visited(visits, 0, STAYING);
    free(visits);
    finish(subject);
}
END_TEST

static bool remove_visited(struct item *item, void *items)
{
    const uint64_t id = item->id;
    require(items_remove(*(const struct subject *)items, id) == item);
    if (id % 200 == 0)
        nap();
    require_alive(item, id);
    return true;
}

START_TEST(the_visited_entry_is_removed_during_a_walk)
{
    struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, KEYS);
    items_each(items, remove_visited, &items);
    ck_assert_uint_eq(tally_count(items.table), 0);
    items_finish(items);
}
END_TEST

/* First with a new cursor for each step, which thins the table at random and leaves clumps. Then
 * with one cursor that goes on, which thins it evenly. */
START_TEST(scans_always_start_afresh_and_delete_what_they_meet)
{
    for (unsigned resumes = 0; resumes < 2; resumes++) {
        struct subject subject = filled(_i, (tally_options){.seed = test_seed()}, 5 * KEYS);
        tally_cursor cursor = {{0}};
        for (size_t left = 5 * KEYS / 2; left > 50; left /= 2) {
            while (tally_count(subject.table) > left) {
                cursor = resumes ? cursor : (tally_cursor){{0}};
                require(subject_scan(subject, &cursor, delete_what_is_met, &subject) >= 0);
            }
            ck_assert_double_lt(longest_chain(subject), CHAIN_BOUND);
        }
        finish(subject);
    }
}
END_TEST

/* ---- Memory ---- */

START_TEST(steady_adds_and_removes_at_a_constant_size)
{
    const uint64_t keys = keys_for(_i, 4 * KEYS) / 4;
    const struct subject subject = plain(_i, keys);
    uint64_t bytes = 0;
    size_t heap = 0;
    for (uint64_t round = 0; round < 20; round++) {
        for (uint64_t key = round * keys; key < (round + 1) * keys; key++) {
            remove_range(subject, key, key + 1);
            add_range(subject, key + keys, key + keys + 1);
        }
        const tally_statistics now = settled(subject.table);
        bytes = round == 0 ? now.bytes : bytes;
        heap = round == 0 ? heap_bytes() : heap;
        ck_assert_uint_le(now.bytes, bytes + bytes / 2);
        ck_assert_uint_le(now.links, keys / 3);
        ck_assert_uint_le(heap_bytes(), heap + bytes / 2 + 64 * KIB);
    }
    finish(subject);
}
END_TEST

static void remove_a_share(unsigned index, void *subject)
{
    for (uint64_t key = KEYS / 4 + index; key < 4 * KEYS; key += 2)
        remove_range(*(const struct subject *)subject, key, key + 1);
}

/* The entries only get fewer, so a second shrink on stale evidence would leave the table crowded.
 */
START_TEST(two_threads_both_decide_to_shrink)
{
    for (unsigned round = 0; round < 3; round++) {
        struct subject subject = plain(_i, 4 * KEYS);
        const uint64_t full = settled(subject.table).buckets;
        run_threads(2, remove_a_share, &subject);
        const tally_statistics now = settled(subject.table);
        ck_assert_uint_lt(now.buckets, full);
        ck_assert_double_le(tally_number_seq_mean(&now.bucket_length), 7);
        require_range(subject, 0, KEYS / 4);
        finish(subject);
    }
}
END_TEST

enum { HEAVY = 256 * KIB, MOST_GARBAGE = 256 * MIB, OVERWRITES = 3000 };

static size_t heavy(const void *object, void *context)
{
    (void)object, (void)context;
    return HEAVY;
}

/* The values only claim to be heavy, so an unchecked writer passes the bound in no time. */
static bool garbage_stays_bounded(int kind)
{
    _Atomic uint64_t released = 0;
    const tally_options options = {.release = count_release, .size = heavy, .context = &released};
    const struct subject subject = filled(kind, options, 1);
    bool bounded = true;
    for (uint64_t value = 1; value <= OVERWRITES; value++) {
        require(subject_put(subject, 0, value, NULL) == TALLY_EXISTS);
        bounded &= (value - released) * HEAVY < MOST_GARBAGE;
    }
    finish(subject);
    ck_assert_uint_eq(released, OVERWRITES + 1);
    return bounded;
}

/* The bound holds only while no reader stalls, and on an overloaded machine the writer may be
 * suspended in its own read section. So it has a few tries. */
START_TEST(one_hot_key_is_overwritten_without_pause)
{
    for (unsigned tries = 1; !garbage_stays_bounded(_i); tries++)
        ck_assert_uint_lt(tries, 5);
}
END_TEST

START_TEST(growth_would_pass_the_memory_budget)
{
    const struct subject subject = filled(_i, (tally_options){.max_bytes = 256 * KIB}, 0);
    const uint64_t keys = add_until_full(subject, 0);
    const tally_statistics full = settled(subject.table);
    ck_assert_uint_le(full.bytes, 256 * KIB);
    ck_assert_uint_gt(full.bytes, 128 * KIB);
    ck_assert_uint_eq(full.removes, 0);
    require_range(subject, 0, keys);
    finish(subject);
}
END_TEST

START_TEST(the_callers_hash_is_constant)
{
    const struct subject subject = plain(OBJECTS_CONSTANT_HASH, 0);
    for (uint64_t keys = 250; keys <= 1000; keys += 250) {
        add_range(subject, keys - 250, keys);
        ck_assert_uint_lt(settled(subject.table).bytes,
                          100 * keys + (keys <= 500 ? OUTGROWN_BYTES : 0));
    }
    require_range(subject, 0, 1000);
    ck_assert_double_eq(longest_chain(subject), 1000);
    finish(subject);
}
END_TEST

/* ---- Ownership ---- */

static void replace_or_remove(unsigned index, void *context)
{
    const struct subject items = *(const struct subject *)context;
    for (unsigned i = 0; i < 3 * KEYS; i++) {
        if (index % 2 == 0)
            items_put(items, item_new(0));
        else
            items_remove(items, 0);
    }
}

START_TEST(a_replace_races_a_remove_of_the_same_entry)
{
    struct subject items = items_new(_i, (tally_options){0});
    run_threads(THREADS, replace_or_remove, &items);
    items_finish(items);
    ck_assert_uint_eq(ledger.released, ledger.made);
}
END_TEST

START_TEST(an_entry_is_put_again_with_the_pointer_it_already_holds)
{
    const struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, 1);
    struct item *item = items_get(items, 0);
    ck_assert_ptr_eq(items_put(items, item), item);
    ck_assert_int_eq(items_update(items, 0, TALLY_STORE, item), TALLY_EXISTS);
    tally_barrier();
    ck_assert_uint_eq(ledger.released, 0);
    require_alive(items_get(items, 0), 0);
    items_finish(items);
}
END_TEST

START_TEST(a_table_is_destroyed_inside_a_read_section)
{
    const struct subject items = items_new(_i, (tally_options){0});
    items_fill(items, KEYS);
    tally_read_lock();
    const struct item *held = items_get(items, 1);
    tally_free(items.table);
    tally_free(plain(_i, KEYS).table);
    require_alive(held, 1);
    tally_read_unlock();
    tally_barrier();
    ck_assert_uint_eq(ledger.freed, KEYS);
}
END_TEST

static void free_inner_table(struct item *item)
{
    tally_free(item->cargo);
}

START_TEST(a_table_is_destroyed_from_a_release_function)
{
    struct subject inner = items_new(_i, (tally_options){0});
    items_fill(inner, KEYS);
    for (unsigned depth = 0; depth < 3; depth++) {
        struct item *holder = item_new(0);
        holder->on_release = free_inner_table;
        holder->cargo = inner.table;
        inner = items_new(_i, (tally_options){0});
        items_put(inner, holder);
    }
    items_finish(inner);
}
END_TEST

struct clearing {
    struct subject items;
    _Atomic unsigned hits;
    _Atomic bool over;
};

static void clear_or_look_up(unsigned index, void *context)
{
    struct clearing *clearing = context;
    while (index == 0 && clearing->hits < 20) {
        items_fill(clearing->items, KEYS / 2);
        nap();
        tally_clear(clearing->items.table);
    }
    for (uint64_t random = test_seed() + index; index != 0 && !clearing->over;) {
        const uint64_t id = random_below(&random, KEYS / 2);
        tally_read_lock();
        const struct item *item = items_get(clearing->items, id);
        if (item) {
            nap();
            require_alive(item, id);
            clearing->hits++;
        }
        tally_read_unlock();
    }
    clearing->over = true;
}

START_TEST(clear_races_a_lookup)
{
    struct clearing clearing = {.items = items_new(_i, (tally_options){0})};
    run_threads(3, clear_or_look_up, &clearing);
    ck_assert_uint_eq(tally_count(clearing.items.table), 0);
    items_finish(clearing.items);
}
END_TEST

void add_tests(TCase *tests)
{
    const TTest *const for_each_kind[] = {
        a_thread_holds_a_looked_up_value_and_writes_to_the_same_table,
        an_update_function_calls_back_into_the_table,
        many_threads_get_or_add_a_key_that_is_present,
        two_threads_construct_the_value_for_one_missing_key,
        the_table_shrinks_in_the_middle_of_a_cursor_scan,
        the_visited_entry_is_removed_during_a_walk,
        scans_always_start_afresh_and_delete_what_they_meet,
        two_threads_both_decide_to_shrink,
        one_hot_key_is_overwritten_without_pause,
        growth_would_pass_the_memory_budget,
        a_replace_races_a_remove_of_the_same_entry,
        an_entry_is_put_again_with_the_pointer_it_already_holds,
        a_table_is_destroyed_inside_a_read_section,
        a_table_is_destroyed_from_a_release_function,
        clear_races_a_lookup,
        NULL,
    };
    for (const TTest *const *test = for_each_kind; *test; test++)
        tcase_add_loop_test(tests, *test, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_key_is_removed_and_added_again_during_a_walk, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, steady_adds_and_removes_at_a_constant_size, 0, SUBJECT_KINDS);
    tcase_add_test(tests, the_callers_hash_is_constant);
}
