/* Promises D and J while the thread that is resizing, or one that is in its way, stands still. */
#include "stage.h"
#include "storage/sizing.h"
#include "suite.h"
#include "table/table.h"
#include "trial.h"

enum { MOVER, HOLDER };

/* Far above any key that the mover reaches. */
enum { LATE_KEYS = 1 << 23, LATE_ADDS = 4000 };

static tally_table *table;

/* The table holds these keys, each with itself as value. The mover changes one bound or the other,
 * after the call that makes it true. */
static uint64_t first_key, end_key;
static bool mover_must_stop;

static void add_next(void)
{
    require(tally_u64_add(table, end_key, end_key, NULL) == TALLY_OK);
    end_key++;
}

static void keep_adding(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    while (!mover_must_stop)
        add_next();
}

static void keep_removing(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    for (; !mover_must_stop && first_key < end_key; first_key++)
        require(tally_u64_remove(table, first_key, NULL));
}

static uint64_t heads(void)
{
    return table_array(table)->size;
}

static void fill_table(uint64_t entries)
{
    table = tally_u64_new(&(tally_options){.seed = test_seed() | 1});
    require(table);
    while (end_key < entries)
        add_next();
    tally_barrier();
}

static void park_mover(thread_fn *role, enum sync_point point)
{
    actor_cast(MOVER, role, NULL);
    ck_assert_uint_eq(actor_run(MOVER, AT(point), 1), point);
    mover_must_stop = true;
}

static bool is_locked(uint64_t key)
{
    const uint64_t hash = tally_mix(key, table->seed);
    const struct array *array = array_holding(table_array(table), hash);
    return head_state(array_head(array, array_index_of(array, hash))) & TALLY_LOCKED;
}

static bool holds(uint64_t key)
{
    uint64_t value;
    return tally_u64_get(table, key, &value) && value == key;
}

static tally_action keep(bool found, uint64_t *value, void *context)
{
    (void)found;
    (void)value;
    (void)context;
    return TALLY_KEEP;
}

/* Makes every kind of write to each late key whose chain is free, and leaves the key present. */
static uint64_t write_late_keys(bool added[LATE_ADDS])
{
    uint64_t count = 0;
    for (uint64_t i = 0; i < LATE_ADDS; i++) {
        const uint64_t key = LATE_KEYS + i;
        added[i] = !is_locked(key);
        if (!added[i])
            continue;
        require(tally_u64_put(table, key, 0, NULL) == TALLY_OK);
        require(tally_u64_update(table, key, keep, NULL) == TALLY_EXISTS);
        require(tally_u64_remove(table, key, NULL));
        require(tally_u64_add(table, key, key, NULL) == TALLY_OK);
        count++;
    }
    return count;
}

static void finish_with(uint64_t late_entries)
{
    stage_finish();
    tally_barrier();
    for (uint64_t key = 0; key < end_key; key++)
        require(holds(key) == (key >= first_key));
    ck_assert_uint_eq(tally_count(table), end_key - first_key + late_entries);
    ck_assert(!table->resizing);
}

static void write_past_parked_mover(uint64_t entries, thread_fn *role, enum sync_point point)
{
    stage_open(WITHOUT_HELPER);
    fill_table(entries);
    park_mover(role, point);

    static bool added[LATE_ADDS];
    const uint64_t count = write_late_keys(added);
    ck_assert_uint_eq(stage_waits(), 0);
    ck_assert_uint_gt(count, LATE_ADDS / 2);

    finish_with(count);
    for (uint64_t i = 0; i < LATE_ADDS; i++)
        require(holds(LATE_KEYS + i) == added[i]);
    /* Growth is prompted by a sample of the overflow buckets, so it may come a little late. */
    ck_assert(!size_is_crowded(heads(), tally_count(table) * 3 / 4));
    tally_clear(table); /* or freeing it would wait for a helper, of which there is none */
    tally_free(table);
}

static const enum sync_point resize_points[] = {
    AFTER_RESIZE_DUE,       AFTER_RESIZE_LOCKED, AFTER_SIZE_CHOSEN,
    AFTER_RESIZE_PUBLISHED, AFTER_CHUNK_CLAIMED, AFTER_GROUP_LOCKED,
    AFTER_GROUP_COPIED,     AFTER_MOVED_MARK,    AFTER_ARRAY_SWITCHED,
};

enum { RESIZE_POINTS = sizeof resize_points / sizeof *resize_points };

/* Entries for an array that moves in one chunk, which nobody can help with, and in several. */
enum { ONE_CHUNK = 2000, SEVERAL_CHUNKS = 7000, PAST_A_HUGE_PAGE = 330000 };

START_TEST(writers_pass_a_parked_growth)
{
    write_past_parked_mover(_i % 2 ? ONE_CHUNK : SEVERAL_CHUNKS, keep_adding,
                            resize_points[_i / 2]);
}
END_TEST

START_TEST(writers_pass_a_parked_shrink)
{
    write_past_parked_mover(_i % 2 ? ONE_CHUNK : SEVERAL_CHUNKS, keep_removing,
                            resize_points[_i / 2]);
}
END_TEST

/* Parked at its first group, the mover must keep the pages from being released by others. */
START_TEST(writers_pass_a_parked_move_of_huge_pages)
{
    write_past_parked_mover(PAST_A_HUGE_PAGE, keep_adding,
                            _i ? AFTER_PAGES_RELEASED : AFTER_GROUP_LOCKED);
}
END_TEST

static void refill_behind_a_shrinker(enum sync_point point)
{
    stage_open(WITHOUT_HELPER);
    fill_table(SEVERAL_CHUNKS);
    actor_cast(MOVER, keep_removing, NULL);
    /* The first decision is only to survey. */
    do
        ck_assert_uint_eq(actor_run(MOVER, AT(point), 1), point);
    while (table_array(table)->survey.factor == 0);
    mover_must_stop = true;
    while (tally_count(table) < SEVERAL_CHUNKS * 3 / 4)
        add_next();
    tally_barrier();
}

/* The table may by now be due to grow instead. */
START_TEST(a_stale_decision_to_shrink_is_dropped)
{
    refill_behind_a_shrinker(_i ? AFTER_RESIZE_LOCKED : AFTER_RESIZE_DUE);
    if (actor_run(MOVER, AT(AFTER_RESIZE_PUBLISHED), 1) != OFF_STAGE)
        ck_assert_uint_gt(array_successor(table_array(table))->size, heads());
    finish_with(0);
    tally_free(table);
}
END_TEST

/* The threads that empty the table find the resize lock held, and leave the shrink to its holder.
 */
START_TEST(a_stale_decision_not_to_shrink_is_reviewed)
{
    refill_behind_a_shrinker(AFTER_RESIZE_LOCKED);
    ck_assert_uint_eq(actor_run(MOVER, AT(AFTER_SIZE_CHOSEN), 1), AFTER_SIZE_CHOSEN);
    while (end_key > first_key + 1)
        require(tally_u64_remove(table, --end_key, NULL));
    finish_with(0);
    ck_assert_uint_eq(heads(), SHRINK_ABOVE);
    tally_free(table);
}
END_TEST

/* While the mover stands still, writers lengthen chains until no byte is left. */
START_TEST(a_resize_ends_within_max_bytes_although_writers_took_all_the_room)
{
    enum { MAX_BYTES = 1 << 20, ROOM = 40000 };
    stage_open(WITHOUT_HELPER);
    table = tally_u64_new(&(tally_options){.seed = test_seed() | 1, .max_bytes = MAX_BYTES});
    while (end_key < ONE_CHUNK)
        add_next();
    park_mover(_i ? keep_removing : keep_adding, AFTER_RESIZE_PUBLISHED);
    struct budget *budget = table_budget(table);
    budget_force_bytes(budget, allowance_left(&budget->bytes) - ROOM);
    uint64_t late = 0;
    while (tally_u64_add(table, LATE_KEYS + late, 0, NULL) == TALLY_OK)
        late++;
    budget_force_bytes(budget, allowance_left(&budget->bytes));
    finish_with(late);
    ck_assert_uint_le(allowance_used(&budget->bytes), MAX_BYTES);
    tally_free(table);
}
END_TEST

/* Two heads move to three as one group. Key 1 is in the first, and key 40 in the second. */
START_TEST(a_mover_lets_go_of_a_group_that_it_cannot_lock)
{
    stage_open(WITHOUT_HELPER);
    trial_begin((struct setting){.hashing = ORDERED_HASH, .keys = TRIAL_KEYS, .capacity = 14},
                "the back-out");
    table = trial_table();
    actor_cast(HOLDER, trial_follow, (struct order[]){{ADD, 40}, {END_OF_SCRIPT, 0}});
    actor_cast(MOVER, trial_follow, (struct order[]){{RESERVE, 21}, {END_OF_SCRIPT, 0}});
    ck_assert_uint_eq(actor_run(HOLDER, AT(AFTER_LOCK), 1), AFTER_LOCK);
    for (unsigned round = 0; actor_run(MOVER, AT(AFTER_UNLOCK), 1) == WHILE_WAITING; round++)
        require(is_locked(1) && round <= SPIN_ROUNDS);

    trial_do(DIRECTOR, (struct order){ADD, 1});
    ck_assert_uint_eq(stage_waits(), 0);
    ck_assert_uint_eq(heads(), 2);
    stage_finish();
    ck_assert_uint_eq(heads(), 3);
    trial_end();
}
END_TEST

/* ---- With the helper thread, and liburcu's own grace periods ---- */

START_TEST(the_helper_finishes_a_resize_that_writers_leave)
{
    stage_open(WITH_HELPER);
    fill_table(SEVERAL_CHUNKS);
    const uint64_t before = heads();
    park_mover(keep_adding, AFTER_RESIZE_PUBLISHED);
    stage_finish();
    await(!table->resizing);
    ck_assert_uint_gt(heads(), before);
    finish_with(0);
    tally_free(table);
}
END_TEST

static _Atomic bool released;

static void note_release(void *unused)
{
    (void)unused;
    released = true;
}

static void look_up_key_0(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    while (!counters_find(&table->counters, tally_thread.id, &(struct stripe *){0}))
        require(!tally_u64_remove(table, LATE_KEYS, NULL));
    stage_sync_point();
    require(holds(0));
}

/* The naps give a release that would come too soon the time to come. */
START_TEST(a_parked_lookup_holds_up_releases_and_no_writer)
{
    enum { NAPS = 100 };
    stage_open(WITH_HELPER);
    fill_table(ONE_CHUNK);
    actor_cast(HOLDER, look_up_key_0, NULL);
    actor_run(HOLDER, AT(OUTSIDE_LIBRARY), 1);
    ck_assert_uint_eq(actor_run(HOLDER, AT(AFTER_TAGS_READ), 1), AFTER_TAGS_READ);

    ck_assert_int_eq(tally_defer(note_release, NULL), TALLY_OK);
    const uint64_t before = heads();
    for (unsigned naps = 0; naps < NAPS; naps++) {
        for (unsigned i = 0; i < SEVERAL_CHUNKS / NAPS; i++)
            add_next();
        nap();
    }
    ck_assert(!released);
    ck_assert_uint_gt(heads(), before);

    stage_finish();
    await(released);
    tally_free(table);
    tally_barrier();
}
END_TEST

static bool is_itself_in_a_section(const void *object, const void *key, void *unused)
{
    (void)unused;
    return object == key && section_is_open();
}

START_TEST(an_object_lookup_outside_a_read_section_opens_its_own)
{
    stage_open(WITHOUT_HELPER);
    table = tally_obj_new(&(tally_options){.match = is_itself_in_a_section});
    ck_assert_int_eq(tally_obj_add_hashed(table, 1, &table, &table, NULL), TALLY_OK);
    while (!counters_find(&table->counters, tally_thread.id, &(struct stripe *){0}))
        require(!tally_obj_remove_hashed(table, 0, NULL));
    ck_assert_ptr_eq(tally_obj_get_hashed(table, 1, &table), &table);
    ck_assert(!section_is_open());
    tally_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, writers_pass_a_parked_growth, 0, 2 * RESIZE_POINTS);
    tcase_add_loop_test(tests, writers_pass_a_parked_shrink, 0, 2 * RESIZE_POINTS);
    /* ThreadSanitizer takes seconds to fill so large a table. */
    if (!INSTRUMENTED)
        tcase_add_loop_test(tests, writers_pass_a_parked_move_of_huge_pages, 0, 2);
    tcase_add_loop_test(tests, a_stale_decision_to_shrink_is_dropped, 0, 2);
    tcase_add_test(tests, a_stale_decision_not_to_shrink_is_reviewed);
    tcase_add_loop_test(tests, a_resize_ends_within_max_bytes_although_writers_took_all_the_room, 0,
                        2);
    tcase_add_test(tests, a_mover_lets_go_of_a_group_that_it_cannot_lock);
    tcase_add_test(tests, the_helper_finishes_a_resize_that_writers_leave);
    tcase_add_test(tests, a_parked_lookup_holds_up_releases_and_no_writer);
    tcase_add_test(tests, an_object_lookup_outside_a_read_section_opens_its_own);
}
