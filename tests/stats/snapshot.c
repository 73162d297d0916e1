/* The figures of one table: outcomes, what the hooks record, and resizes. */
#include "fixtures.h"

#include <math.h>

static tally_action act(bool found, uint64_t *value, void *action)
{
    *value += found;
    return *(const tally_action *)action;
}

static void update(struct subject subject, uint64_t key, tally_action action)
{
    subject_update(subject, key, act, &action);
}

START_TEST(each_call_has_one_outcome)
{
    const struct subject subject =
        filled((enum subject_kind)_i, (tally_options){.max_entries = 3}, 1);
    subject_add(subject, 0, 0, NULL);
    subject_put(subject, 1, 0, NULL);
    subject_put(subject, 1, 1, NULL);
    update(subject, 2, TALLY_KEEP);
    update(subject, 2, TALLY_STORE);
    update(subject, 2, TALLY_STORE);
    update(subject, 2, TALLY_KEEP);
    subject_add(subject, 3, 0, NULL);
    subject_put(subject, 3, 0, NULL);
    update(subject, 3, TALLY_STORE);
    update(subject, 2, TALLY_REMOVE);
    subject_remove(subject, 1, NULL);
    subject_remove(subject, 1, NULL);
    subject_get(subject, 0, NULL);
    subject_get(subject, 1, NULL);
    const tally_outcomes expected = {{
        [TALLY_OP_GET] = {[TALLY_HIT_HEAD] = 1, [TALLY_MISSED] = 1},
        [TALLY_OP_ADD] = {[TALLY_ADDED] = 1, [TALLY_PRESENT] = 1, [TALLY_FAILED] = 1},
        [TALLY_OP_PUT] = {[TALLY_ADDED] = 1, [TALLY_REPLACED] = 1, [TALLY_FAILED] = 1},
        [TALLY_OP_UPDATE] = {[TALLY_ADDED] = 1, 1, 1, 1, 1, 1},
        [TALLY_OP_REMOVE] = {[TALLY_REMOVED] = 1, [TALLY_ABSENT] = 1},
    }};
    ck_assert_mem_eq(&snapshot_of(subject.table, 0)->outcomes, &expected, sizeof expected);
    tally_free(subject.table);
}
END_TEST

/* One chain of 21: twelve in the head, and three in each of three links. */
START_TEST(a_probe_is_a_link_followed)
{
    const struct subject subject = filled(OBJECTS_CONSTANT_HASH, (tally_options){.name = "t"}, 21);
    for (uint64_t key = 0; key < 21; key++)
        subject_get(subject, key, NULL);
    const tally_snapshot *snapshot = snapshot_of(subject.table, 0);
    ck_assert_uint_eq(snapshot->outcomes.counts[TALLY_OP_GET][TALLY_HIT_HEAD], 12);
    ck_assert_uint_eq(snapshot->outcomes.counts[TALLY_OP_GET][TALLY_HIT_LINK], 9);
    ck_assert_uint_eq(snapshot->total_probe_length, 3 * (1 + 2 + 3));
    ck_assert_uint_eq(snapshot->max_probe_length, 3);
    ck_assert_uint_eq(snapshot->stuck_bits, 0);
    tally_clear(subject.table);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->max_probe_length, 3);
    tally_free(subject.table);
}
END_TEST

static void fill_a_quarter(unsigned index, void *subject)
{
    fill(*(struct subject *)subject, index * 1024, (index + 1) * 1024);
}

START_TEST(stuck_bits_are_those_of_the_callers_hash)
{
    const uint64_t expected[SUBJECT_KINDS] = {[OBJECTS_IDENTITY_HASH] = ~UINT64_C(4095)};
    struct subject subject = filled((enum subject_kind)_i, (tally_options){.name = "t"}, 0);
    run_threads(4, fill_a_quarter, &subject);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->stuck_bits, expected[_i]);
    tally_free(subject.table);
}
END_TEST

START_TEST(the_checksum_follows_the_set_of_keys)
{
    const struct subject straight =
        filled((enum subject_kind)_i, (tally_options){.name = "t"}, 2000);
    const uint64_t checksum = snapshot_of(straight.table, 0)->checksum;
    ck_assert_uint_ne(checksum, 0);

    struct subject winding = filled((enum subject_kind)_i, (tally_options){.name = "t"}, 0);
    run_threads(4, fill_a_quarter, &winding);
    ck_assert_uint_ne(snapshot_of(winding.table, 0)->checksum, checksum);
    for (uint64_t key = 2000; key < 4096; key++)
        subject_remove(winding, key, NULL);
    ck_assert_uint_eq(snapshot_of(winding.table, 0)->checksum, checksum);
    tally_clear(winding.table);
    ck_assert_uint_eq(snapshot_of(winding.table, 0)->checksum, 0);
    tally_free(winding.table);
    tally_free(straight.table);
}
END_TEST

START_TEST(the_peak_survives_churn_and_emptying)
{
    const struct subject subject =
        filled((enum subject_kind)_i, (tally_options){.name = "t", .capacity = 9000}, 3000);
    for (uint64_t key = 0; key < 5000; key++) {
        subject_remove(subject, key, NULL);
        subject_add(subject, key + 3000, 0, NULL);
    }
    tally_clear(subject.table);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->peak_entries, 3000);
    tally_free(subject.table);
}
END_TEST

START_TEST(reservations_are_recorded_and_cleared)
{
    const struct subject subject =
        filled((enum subject_kind)_i, (tally_options){.name = "t", .capacity = 100}, 50);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->max_reserve, 100);
    const uint64_t buckets = snapshot_of(subject.table, 0)->statistics.buckets;
    tally_reserve(subject.table, 5000);
    const tally_snapshot *snapshot = snapshot_of(subject.table, 0);
    ck_assert_uint_eq(snapshot->reservations, 1);
    ck_assert_uint_eq(snapshot->entries_moved, 50);
    ck_assert_uint_eq(snapshot->resize_pauses.count, 1);
    ck_assert_int_eq(snapshot->resizes[0].cause, TALLY_RESERVATION);
    ck_assert_uint_eq(snapshot->resizes[0].from_buckets, buckets);
    ck_assert_uint_eq(snapshot->resizes[0].to_buckets, snapshot->statistics.buckets);
    ck_assert_uint_ge(snapshot->reserved, 5000);
    ck_assert_uint_gt(snapshot->capacity, snapshot->reserved);

    tally_reserve(subject.table, 4000);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->max_reserve, 5000);
    tally_reserve(subject.table, 0);
    snapshot = snapshot_of(subject.table, 0);
    ck_assert_uint_eq(snapshot->max_reserve, 0);
    ck_assert_uint_gt(snapshot->shrinkages, 0);
    ck_assert_int_eq(snapshot->resizes[0].cause, TALLY_SHRINKAGE);
    tally_free(subject.table);
}
END_TEST

static void check_sums(const tally_resize *resize)
{
    ck_assert(resize->finished);
    ck_assert_uint_eq(tally_number_seq_count(&resize->phases[TALLY_PHASE_ALLOCATE]), 1);
    ck_assert_uint_eq(tally_number_seq_count(&resize->phases[TALLY_PHASE_WAIT]), 1);
    double named = 0;
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++) {
        tally_number_seq busy = {0};
        for (uint64_t i = 0; i < resize->worker_count; i++) {
            const tally_worker *worker = &resize->workers[i];
            require(worker->start <= worker->end && worker->end <= resize->total);
            if (worker->phases[phase] > 0)
                tally_number_seq_add(&busy, worker->phases[phase]);
        }
        ck_assert_uint_gt(tally_number_seq_count(&busy), 0);
        ck_assert_double_eq(tally_number_seq_mean(&resize->phases[phase]),
                            tally_number_seq_mean(&busy));
        named += tally_number_seq_max(&busy);
    }
    ck_assert_double_eq(resize->other, fmax(resize->total - named, 0));
}

START_TEST(the_last_few_resizes_are_kept)
{
    const struct subject subject =
        filled((enum subject_kind)_i, (tally_options){.name = "t"}, 10000);
    const tally_snapshot *snapshot = snapshot_of(subject.table, 0);
    ck_assert_uint_gt(snapshot->growths, TALLY_RECENT_RESIZES);
    ck_assert_uint_eq(snapshot->resize_count, TALLY_RECENT_RESIZES);
    uint64_t buckets = snapshot->statistics.buckets;
    for (unsigned i = 0; i < TALLY_RECENT_RESIZES; i++) {
        const tally_resize *resize = &snapshot->resizes[i];
        ck_assert_int_eq(resize->cause, TALLY_GROWTH);
        ck_assert_uint_eq(resize->to_buckets, buckets);
        ck_assert_uint_gt(resize->entries, 6 * resize->from_buckets);
        check_sums(resize);
        buckets = resize->from_buckets;
    }
    tally_free(subject.table);
}
END_TEST

static uint64_t movers(const tally_table *table)
{
    return tally_number_seq_count(&snapshot_of(table, 0)->resizes[0].phases[TALLY_PHASE_MOVE]);
}

/* The helper thread comes to a resize that is stuck, so that makes two movers. */
START_TEST(each_helping_thread_is_a_worker)
{
    const struct subject subject =
        filled((enum subject_kind)_i, (tally_options){.name = "t", .capacity = 6000}, 5000);
    struct blockade blockade;
    blockade_begin(&blockade, subject, 12000);
    await(movers(subject.table) >= 2);
    ck_assert(!snapshot_of(subject.table, 0)->resizes[0].finished);
    const char *text = report_of(subject.table, TALLY_TEXT, TALLY_DETAILED);
    assert_contains(text, "wait_for_readers did not run");
    assert_contains(text, ", Diff: ");
    assert_contains(text, ", Workers: 2\n");
    assert_contains(text, "Start: ");
    blockade_end(&blockade);
    tally_barrier();

    const tally_resize *resize = &snapshot_of(subject.table, 0)->resizes[0];
    ck_assert_uint_eq(resize->entries, 5000);
    check_sums(resize);
    tally_free(subject.table);
}
END_TEST

/* Under a limit `bytes` is the budget's own count, so this checks that against the parts. */
START_TEST(tracking_is_counted_but_not_charged_to_the_limit)
{
    uint64_t overheads[2];
    for (int limited = 0; limited < 2; limited++) {
        const tally_options options = {
            .name = "t", .max_entries = 1 << 20, .max_bytes = limited ? 1 << 24 : 0};
        const struct subject subject = filled(INTEGERS, options, 0);
        const tally_statistics fresh = snapshot_of(subject.table, 0)->statistics;
        const uint64_t empty = fresh.bytes + fresh.uncharged_bytes;
        ck_assert_uint_lt(fresh.bytes, 1024);
        ck_assert_uint_lt(fresh.uncharged_bytes, 1536);
        /* Past the size at which an unlimited table keeps the arrays that it has outgrown. */
        for (size_t capacity = 7; capacity < 8000; capacity *= 2)
            tally_reserve(subject.table, capacity);
        const tally_statistics *statistics = &snapshot_of(subject.table, 0)->statistics;
        ck_assert_uint_gt(statistics->uncharged_bytes, sizeof(uint64_t[TALLY_HISTOGRAM_BUCKETS]));
        overheads[limited] = statistics->bytes + statistics->uncharged_bytes -
                             statistics->bucket_bytes - statistics->link_bytes;
        ck_assert_uint_gt(overheads[limited], empty + sizeof(uint64_t[TALLY_HISTOGRAM_BUCKETS]));
        tally_free(subject.table);
    }
    ck_assert_uint_eq(overheads[0], overheads[1]);
}
END_TEST

void add_snapshot_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_call_has_one_outcome, 0, KEY_KINDS);
    tcase_add_test(tests, a_probe_is_a_link_followed);
    tcase_add_loop_test(tests, stuck_bits_are_those_of_the_callers_hash, 0, OBJECTS_CONSTANT_HASH);
    tcase_add_loop_test(tests, the_checksum_follows_the_set_of_keys, 0, KEY_KINDS);
    tcase_add_loop_test(tests, the_peak_survives_churn_and_emptying, 0, KEY_KINDS);
    tcase_add_loop_test(tests, reservations_are_recorded_and_cleared, 0, KEY_KINDS);
    tcase_add_loop_test(tests, the_last_few_resizes_are_kept, 0, KEY_KINDS);
    tcase_add_loop_test(tests, each_helping_thread_is_a_worker, 0, KEY_KINDS);
    tcase_add_test(tests, tracking_is_counted_but_not_charged_to_the_limit);
}
