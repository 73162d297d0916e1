/* Moving records beside readers, writers, sweeps, resizes and the end of their table. */
#include "stage.h"
#include "storage/regions.h"
#include "storage/slabs.h"
#include "subject.h"
#include "suite.h"
#include "table/table.h"

#include <string.h>
#include <tally/tally.h>
#include <unistd.h>

enum { COMPACTOR, OTHER };

/* One key in SPACING stays, which leaves some in every slab. */
enum { KEYS = 3000, SPACING = 10, LENGTH = 1600, SUBJECT = KEYS / 2 };

static tally_table *table;

struct spelling {
    char bytes[LENGTH];
};

static struct spelling spell(uint64_t number)
{
    struct spelling key;
    memset(key.bytes, (unsigned char)number, LENGTH);
    memcpy(key.bytes, &number, sizeof number);
    return key;
}

#define KEY(number) spell(number).bytes, LENGTH

static bool holds(const tally_table *in, uint64_t number)
{
    uint64_t value;
    return tally_str_get(in, KEY(number), &value) && value == number;
}

static void require_survivors(const tally_table *in)
{
    for (uint64_t i = 0; i < KEYS; i += SPACING)
        require(holds(in, i));
    ck_assert_uint_eq(tally_count(in), KEYS / SPACING);
}

static tally_table *new_table(void)
{
    tally_table *made = tally_str_new(&(tally_options){.seed = test_seed() | 1});
    require(made);
    return made;
}

/* The keys that do not stay are in a table of their own, which frees them at once. */
static void make_sparse_table(void)
{
    table = new_table();
    tally_table *others = new_table();
    for (uint64_t i = 0; i < KEYS; i++)
        require(tally_str_add(i % SPACING == 0 ? table : others, KEY(i), i, NULL) == TALLY_OK);
    tally_barrier();
    tally_free(others);
    require(tally_slabs_are_sparse());
}

static void set_stage(void)
{
    stage_open(WITHOUT_HELPER);
    make_sparse_table();
}

static void run_barrier(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    tally_barrier();
}

/* Runs a round. If another actor is in a read section, the originals are not yet freed. */
static void compact(void)
{
    actor_cast(COMPACTOR, run_barrier, NULL);
    ck_assert_uint_eq(actor_run(COMPACTOR, AT(AFTER_RECORD_MOVED), 1), AFTER_RECORD_MOVED);
    actor_run(COMPACTOR, 0, 1);
}

/* Writes over whatever cells are free. */
static void scribble(void)
{
    tally_table *scratch = new_table();
    for (uint64_t i = KEYS; i < 3 * KEYS; i++)
        require(tally_str_add(scratch, KEY(i), i, NULL) == TALLY_OK);
    tally_free(scratch);
}

/* A record that was lost, or freed twice, would show in the total. */
static void free_all(void)
{
    tally_free(table);
    tally_barrier();
    ck_assert_int_eq(atomic_load(&tally_slab_totals.used), 0);
}

/* ---- Readers ---- */

static bool check_key_after_pause(const void *key, size_t length, uint64_t value, void *paused)
{
    if (value == SUBJECT) {
        stage_sync_point();
        *(bool *)paused = true;
    }
    require(length == LENGTH && memcmp(key, spell(value).bytes, LENGTH) == 0);
    return true;
}

static void walk(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    bool paused = false;
    require(tally_str_each(table, check_key_after_pause, &paused) == TALLY_OK && paused);
}

START_TEST(a_key_that_was_handed_out_outlasts_its_move)
{
    set_stage();
    actor_cast(OTHER, walk, NULL);
    ck_assert_uint_eq(actor_run(OTHER, AT(OUTSIDE_LIBRARY), 1), OUTSIDE_LIBRARY);
    compact();
    scribble();
    stage_finish();
    require_survivors(table);
    free_all();
}
END_TEST

START_TEST(lookups_pass_a_parked_compactor)
{
    set_stage();
    actor_cast(COMPACTOR, run_barrier, NULL);
    for (unsigned stop = 0; stop < 8; stop++) {
        ck_assert_uint_eq(actor_run(COMPACTOR, AT(AFTER_RECORD_MOVED), 1 + 5 * stop),
                          AFTER_RECORD_MOVED);
        require_survivors(table);
    }
    ck_assert_uint_eq(stage_waits(), 0);
    stage_finish();
    require(!tally_slabs_are_sparse());
    free_all();
}
END_TEST

/* ---- Writers ---- */

static void remove_subject(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    require(tally_str_remove(table, KEY(SUBJECT), NULL));
}

static bool pick_subject(const void *key, size_t length, uint64_t value, void *unused)
{
    (void)key;
    (void)length;
    (void)unused;
    if (value == SUBJECT)
        stage_sync_point();
    return value == SUBJECT;
}

static void sweep_subject(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    size_t removed;
    require(tally_str_remove_if(table, pick_subject, NULL, &removed) == TALLY_OK && removed == 1);
}

START_TEST(an_entry_whose_record_moved_after_it_was_found_is_removed)
{
    set_stage();
    const unsigned stop = _i == 0 ? AFTER_FIND : OUTSIDE_LIBRARY;
    actor_cast(OTHER, _i == 0 ? remove_subject : sweep_subject, NULL);
    ck_assert_uint_eq(actor_run(OTHER, AT(stop), 1), stop);
    compact();
    stage_finish();
    require(!holds(table, SUBJECT));
    free_all();
}
END_TEST

/* ---- Maps, whose records change ---- */

/* The subject comes late, since a process's first records are from malloc and never move. */
enum { MAP_KEYS = 80000, MAP_SUBJECT = MAP_KEYS / 2 };

static struct subject map;

static const enum subject_kind map_kinds[] = {LARGE_MAPS, LARGE_STRING_MAPS, WIDE_STRING_MAPS};
enum { MAP_CASES = sizeof map_kinds / sizeof *map_kinds };

static void set_stage_with_map(enum subject_kind kind)
{
    stage_open(WITHOUT_HELPER);
    map = subject_new(kind, (tally_options){0});
    const struct subject others = subject_new(kind, (tally_options){0});
    /* Small records, and only for some keys, take more keys to fill enough slabs. */
    for (uint64_t i = 0; i < (kind == WIDE_STRING_MAPS ? 4 * MAP_KEYS : MAP_KEYS); i++)
        require(subject_add(i % SPACING == 0 ? map : others, i, i, NULL) == TALLY_OK);
    tally_barrier();
    tally_free(others.table);
    table = map.table;
}

static bool pick_map_subject(uint64_t key, uint64_t value, void *unused)
{
    return pick_subject(NULL, 0, key == MAP_SUBJECT && value == key ? SUBJECT : 0, unused);
}

static void sweep_map(unsigned actor, void *expected)
{
    (void)actor;
    size_t removed;
    require(subject_remove_if(map, pick_map_subject, NULL, &removed) == TALLY_OK);
    require(removed == *(const size_t *)expected);
}

/* The sweep has picked a copy that no store reaches any more. */
START_TEST(a_moved_record_is_removed_unless_it_has_been_stored_to)
{
    const bool stores = _i % 2;
    set_stage_with_map(map_kinds[_i / 2]);
    actor_cast(OTHER, sweep_map, &(size_t){!stores});
    ck_assert_uint_eq(actor_run(OTHER, AT(OUTSIDE_LIBRARY), 1), OUTSIDE_LIBRARY);
    compact();
    if (stores)
        subject_put(map, MAP_SUBJECT, MAP_SUBJECT + 1, NULL);
    stage_finish();
    for (uint64_t i = 0, value = 0; i < MAP_KEYS; i += SPACING) {
        require(subject_get(map, i, &value) == (i != MAP_SUBJECT || stores));
        require(i == MAP_SUBJECT || value == i);
    }
    free_all();
}
END_TEST

/* Its write makes the walk look each further entry up, which is where it can be parked. */
static bool pick_unchanged_but_first(uint64_t key, uint64_t value, void *asked)
{
    if ((*(size_t *)asked)++ > 0)
        return value == key;
    subject_put(map, key, value, NULL);
    stage_sync_point();
    return false;
}

static void sweep_unchanged(unsigned actor, void *removed)
{
    (void)actor;
    require(subject_remove_if(map, pick_unchanged_but_first, &(size_t){0}, removed) == TALLY_OK);
}

START_TEST(a_record_that_moved_before_it_was_watched_is_not_judged_by_the_original)
{
    size_t removed;
    set_stage_with_map(map_kinds[_i]);
    actor_cast(OTHER, sweep_unchanged, &removed);
    ck_assert_uint_eq(actor_run(OTHER, AT(OUTSIDE_LIBRARY), 1), OUTSIDE_LIBRARY);
    ck_assert_uint_eq(actor_run(OTHER, AT(AFTER_FIND), 1), AFTER_FIND);
    compact();
    for (uint64_t key = 0; key < MAP_KEYS * 4; key += SPACING) {
        if (subject_get(map, key, NULL))
            subject_put(map, key, key + 1, NULL);
    }
    stage_finish();
    ck_assert_uint_eq(removed, 0);
    free_all();
}
END_TEST

static void store_to_map(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    subject_put(map, MAP_SUBJECT, MAP_SUBJECT + 1, NULL);
}

START_TEST(a_writer_that_found_the_original_searches_again)
{
    set_stage_with_map(map_kinds[_i]);
    actor_cast(OTHER, store_to_map, NULL);
    ck_assert_uint_eq(actor_run(OTHER, AT(AFTER_FIND), 1), AFTER_FIND);
    compact();
    ck_assert_uint_eq(actor_run(OTHER, AT(AFTER_LOCK), 1), WHILE_WAITING);
    ck_assert_uint_eq(actor_run(OTHER, AT(AFTER_FIND) | AT(AFTER_LOCK), 1), AFTER_FIND);
    stage_finish();
    uint64_t value;
    require(subject_get(map, MAP_SUBJECT, &value) && value == MAP_SUBJECT + 1);
    free_all();
}
END_TEST

/* ---- Whole tables ---- */

static void move_table(unsigned actor, void *to)
{
    (void)actor;
    require(tally_move(table, to, NULL) == TALLY_OK);
}

START_TEST(no_record_is_moved_while_two_tables_share_it)
{
    set_stage();
    tally_table *to = tally_str_new(&(tally_options){.capacity = KEYS});
    actor_cast(OTHER, move_table, to);
    ck_assert_uint_eq(actor_run(OTHER, AT(AFTER_TAG_SET), KEYS / SPACING / 2), AFTER_TAG_SET);
    actor_cast(COMPACTOR, run_barrier, NULL);
    ck_assert_uint_ne(actor_run(COMPACTOR, AT(AFTER_RECORD_MOVED), 1), AFTER_RECORD_MOVED);
    stage_finish();
    tally_free(table);
    table = to;
    require_survivors(table);
    free_all();
}
END_TEST

START_TEST(a_move_waits_for_the_compactor_and_passes_it_the_new_table)
{
    set_stage();
    tally_table *to = new_table();
    actor_cast(COMPACTOR, run_barrier, NULL);
    ck_assert_uint_eq(actor_run(COMPACTOR, AT(AFTER_RECORD_MOVED), 1), AFTER_RECORD_MOVED);
    actor_cast(OTHER, move_table, to);
    ck_assert_uint_eq(actor_run(OTHER, AT(AFTER_TAG_SET), 1), WHILE_WAITING);
    stage_finish();
    tally_free(table);
    table = to;
    require(atomic_load(&table->compaction));
    require_survivors(table);
    free_all();
}
END_TEST

START_TEST(a_table_may_be_freed_under_the_compactor)
{
    set_stage();
    actor_cast(COMPACTOR, run_barrier, NULL);
    ck_assert_uint_eq(actor_run(COMPACTOR, AT(AFTER_RECORD_MOVED), 1), AFTER_RECORD_MOVED);
    const uint64_t taken = atomic_load(&tally_slab_totals.taken);
    tally_free(table);
    ck_assert_uint_eq(atomic_load(&tally_slab_totals.taken), taken);
    stage_finish();
    table = NULL;
    free_all();
}
END_TEST

static void grow(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    require(tally_reserve(table, 4 * KEYS / SPACING) == TALLY_OK);
}

START_TEST(a_table_that_is_being_resized_is_compacted_afterwards)
{
    set_stage();
    actor_cast(OTHER, grow, NULL);
    ck_assert_uint_eq(actor_run(OTHER, AT(AFTER_MOVED_MARK), 1), AFTER_MOVED_MARK);
    actor_cast(COMPACTOR, run_barrier, NULL);
    for (unsigned turn = 0; turn < 4 * SPIN_ROUNDS; turn++)
        require(actor_run(COMPACTOR, AT(AFTER_RECORD_MOVED), 1) != AFTER_RECORD_MOVED);
    stage_finish();
    tally_barrier();
    require(!tally_slabs_are_sparse());
    require_survivors(table);
    free_all();
}
END_TEST

static void fork_and_reap(unsigned actor, void *unused)
{
    (void)actor;
    (void)unused;
    const pid_t child = spawn();
    if (child == 0)
        _exit(0);
    reap(child);
}

/* Otherwise the child would have a chain that is locked for ever. */
START_TEST(a_fork_waits_for_the_compactor)
{
    set_stage();
    actor_cast(COMPACTOR, run_barrier, NULL);
    ck_assert_uint_eq(actor_run(COMPACTOR, AT(AFTER_RECORD_MOVED), 1), AFTER_RECORD_MOVED);
    actor_cast(OTHER, fork_and_reap, NULL);
    ck_assert_uint_eq(actor_run(OTHER, 0, 1), WHILE_WAITING);
    stage_finish();
    require_survivors(table);
    free_all();
}
END_TEST

/* ---- Threads that run freely ---- */

enum { WRITERS = 3, WAVES = 3 };

/* Each wave leaves survivors among the cells of keys that are gone, and compacts them while the
 * other threads are at any stage of theirs. */
static void make_waves(unsigned thread, void *unused)
{
    (void)unused;
    stumble_from_now_on(test_seed() + thread);
    for (uint64_t wave = 0; wave < WAVES; wave++) {
        const uint64_t first = (1 + wave * WRITERS + thread) * KEYS;
        for (uint64_t i = first; i < first + KEYS; i++)
            require(tally_str_add(table, KEY(i), i, NULL) == TALLY_OK);
        for (uint64_t i = first; i < first + KEYS; i++)
            require(i % SPACING == 0 || tally_str_remove(table, KEY(i), NULL));
        tally_barrier();
        for (uint64_t i = first; i < first + KEYS; i += SPACING)
            require(holds(table, i) && tally_str_remove(table, KEY(i), NULL));
    }
}

static _Atomic unsigned writers_done;

static void write_or_watch(unsigned thread, void *unused)
{
    if (thread < WRITERS) {
        make_waves(thread, unused);
        writers_done++;
    }
    while (thread >= WRITERS && writers_done < WRITERS) {
        tally_barrier();
        for (uint64_t i = 0; i < KEYS; i += SPACING)
            require(holds(table, i));
    }
}

START_TEST(no_key_is_lost_among_threads_that_keep_slabs_sparse)
{
    make_sparse_table();
    run_threads(WRITERS + 2, write_or_watch, NULL);
    require_survivors(table);
    tally_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_key_that_was_handed_out_outlasts_its_move);
    tcase_add_test(tests, lookups_pass_a_parked_compactor);
    tcase_add_loop_test(tests, an_entry_whose_record_moved_after_it_was_found_is_removed, 0, 2);
    tcase_add_loop_test(tests, a_moved_record_is_removed_unless_it_has_been_stored_to, 0,
                        2 * MAP_CASES);
    tcase_add_loop_test(tests,
                        a_record_that_moved_before_it_was_watched_is_not_judged_by_the_original, 0,
                        MAP_CASES);
    tcase_add_loop_test(tests, a_writer_that_found_the_original_searches_again, 0, MAP_CASES);
    tcase_add_test(tests, no_record_is_moved_while_two_tables_share_it);
    tcase_add_test(tests, a_move_waits_for_the_compactor_and_passes_it_the_new_table);
    tcase_add_test(tests, a_table_may_be_freed_under_the_compactor);
    tcase_add_test(tests, a_table_that_is_being_resized_is_compacted_afterwards);
    tcase_add_test(tests, a_fork_waits_for_the_compactor);
    tcase_add_test(tests, no_key_is_lost_among_threads_that_keep_slabs_sparse);
}
