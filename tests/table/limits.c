/* max_entries, max_bytes and the size function. */
#include "fixtures.h"

enum { THREADS = 4, LIMIT = 1000 / LIGHTEN };

static struct subject sized(int kind, size_t max_bytes)
{
    return weighed(kind, (tally_options){.max_bytes = max_bytes});
}

static tally_action must_not_run(bool found, uint64_t *value, void *context)
{
    (void)found, (void)value, (void)context;
    ck_abort_msg("the update function ran although there was no room");
    return TALLY_KEEP;
}

/* ---- Entries ---- */

START_TEST(a_full_table_refuses_new_keys_and_stays_usable)
{
    const struct subject subject = filled(_i, (tally_options){.max_entries = LIMIT}, 0);
    ck_assert_uint_eq(add_until_full(subject, 0), LIMIT);
    ck_assert_int_eq(subject_put(subject, LIMIT, 0, NULL), TALLY_FULL);
    ck_assert_int_eq(subject_update(subject, LIMIT, must_not_run, NULL), TALLY_FULL);
    ck_assert(!subject_get(subject, LIMIT, NULL));
    ck_assert_uint_eq(figures(subject.table).adds, LIMIT);
    require_range(subject, 0, LIMIT);

    ck_assert_int_eq(subject_add(subject, 0, 1, NULL), TALLY_EXISTS);
    ck_assert_int_eq(subject_put(subject, 0, 1, NULL), TALLY_EXISTS);
    ck_assert_int_eq(subject_update(subject, 0, remove_found, NULL), TALLY_EXISTS);
    ck_assert(subject_steal(subject, 1, NULL));
    ck_assert(subject_remove(subject, 2, NULL));
    ck_assert_uint_eq(add_until_full(subject, LIMIT), LIMIT + 3);
    tally_clear(subject.table);
    ck_assert_uint_eq(add_until_full(subject, 0), LIMIT);
    finish(subject);
}
END_TEST

struct filling {
    struct subject subject;
    size_t max_bytes;
    _Atomic uint64_t added;
};

static void fill_a_share(unsigned index, void *context)
{
    struct filling *filling = context;
    const uint64_t first = (uint64_t)index << 20;
    filling->added += add_until_full(filling->subject, first) - first;
}

START_TEST(racing_adds_stop_at_exactly_max_entries)
{
    struct filling filling = {.subject = filled(_i, (tally_options){.max_entries = 5 * LIMIT}, 0)};
    run_threads(THREADS, fill_a_share, &filling);
    ck_assert_uint_eq(filling.added, 5 * LIMIT);
    const tally_statistics after = settled(filling.subject.table);
    ck_assert(tally_number_seq_sum(&after.bucket_length) == 5 * LIMIT);
    finish(filling.subject);
}
END_TEST

static void pass_places_round(unsigned index, void *context)
{
    const struct subject subject = *(const struct subject *)context;
    for (unsigned i = 0; i < 50 * LIMIT; i++) {
        if (subject_add(subject, index, index, NULL) == TALLY_OK) {
            require(!subject_get(subject, (index + 1) % THREADS, NULL));
            remove_range(subject, index, index + 1);
        }
        require(tally_count(subject.table) <= 1);
        require(i % 16 != 0 || figures(subject.table).entries <= 1);
    }
}

START_TEST(no_thread_ever_finds_or_counts_more_than_max_entries)
{
    struct subject subject = filled(_i, (tally_options){.max_entries = 1, .capacity = 200}, 0);
    run_threads(THREADS, pass_places_round, &subject);
    ck_assert_uint_eq(add_until_full(subject, 0), 1);
    finish(subject);
}
END_TEST

/* `size` runs just after the entry has gone, which is when another thread could look. */
struct leaving {
    struct subject subject;
    bool armed;
    tally_status status;
};

static void add_the_key_again(unsigned index, void *context)
{
    (void)index;
    struct leaving *leaving = context;
    leaving->status = subject_add(leaving->subject, 0, 0, NULL);
}

static size_t let_another_thread_add(const void *object, void *context)
{
    (void)object;
    struct leaving *leaving = context;
    if (leaving->armed) {
        leaving->armed = false;
        run_threads(1, add_the_key_again, leaving);
    }
    return 0;
}

START_TEST(a_key_that_has_gone_has_made_room)
{
    struct leaving leaving = {.status = TALLY_INVALID};
    const tally_options options = {
        .max_entries = 1, .size = let_another_thread_add, .context = &leaving};
    leaving.subject = filled(_i, options, 1);
    leaving.armed = true;
    ck_assert(subject_remove(leaving.subject, 0, NULL));
    ck_assert_int_ge(leaving.status, TALLY_OK);
    finish(leaving.subject);
}
END_TEST

/* ---- Bytes ---- */

START_TEST(literals_follow_the_size_function)
{
    enum { KEY = 3 }; /* as a string, too long for a slot */
    const struct subject subject = sized(_i, 0);
    ck_assert_int_eq(subject_add(subject, KEY, 0, NULL), TALLY_OK);
    const tally_statistics bare = figures(subject.table);
    ck_assert_uint_eq(bare.literals, 1);
    ck_assert_uint_eq(bare.literal_bytes, subject_record_bytes(subject.kind, KEY));

    subject_put(subject, KEY, 5000, NULL);
    subject_add(subject, KEY, 70, NULL);
    ck_assert_uint_eq(figures(subject.table).literal_bytes, bare.literal_bytes + 5000);
    ck_assert_uint_eq(figures(subject.table).bytes, bare.bytes + 5000);
    subject_update(subject, KEY, store_given, &(uint64_t){300});
    ck_assert_uint_eq(figures(subject.table).literal_bytes, bare.literal_bytes + 300);
    subject_steal(subject, KEY, NULL);
    ck_assert_uint_eq(figures(subject.table).literal_bytes, 0);
    ck_assert_uint_eq(figures(subject.table).literals, 0);
    finish(subject);
}
END_TEST

START_TEST(a_put_may_fill_max_bytes_to_the_byte)
{
    const struct subject subject = sized(_i, MIB);
    add_range(subject, 0, 1);
    const uint64_t room = MIB - figures(subject.table).bytes;
    ck_assert_int_eq(subject_put(subject, 0, room + 1, NULL), TALLY_TOO_BIG);
    require_range(subject, 0, 1);
    ck_assert_int_eq(subject_put(subject, 0, room, NULL), TALLY_EXISTS);
    ck_assert_uint_eq(figures(subject.table).bytes, MIB);
    ck_assert_int_eq(subject_add(subject, 1, 1, NULL), TALLY_FULL);
    ck_assert_int_eq(subject_put(subject, 0, 0, NULL), TALLY_EXISTS);
    ck_assert_int_eq(subject_add(subject, 1, 1, NULL), TALLY_OK);
    finish(subject);
}
END_TEST

START_TEST(what_an_update_stores_is_counted_past_max_bytes)
{
    const struct subject subject = sized(_i, MIB);
    ck_assert_int_eq(subject_update(subject, 0, store_given, &(uint64_t){2 * MIB}), TALLY_OK);
    ck_assert_uint_gt(figures(subject.table).bytes, 2 * MIB);
    ck_assert_int_eq(subject_update(subject, 1, must_not_run, NULL), TALLY_FULL);
    ck_assert(subject_remove(subject, 0, NULL));
    add_range(subject, 0, 10);
    finish(subject);
}
END_TEST

static void remove_and_add_another(unsigned index, void *context)
{
    (void)index;
    struct leaving *leaving = context;
    subject_remove(leaving->subject, 0, NULL);
    leaving->status = subject_add(leaving->subject, 1, 1, NULL);
    require(figures(leaving->subject.table).bytes <= MIB);
}

static size_t let_another_thread_remove(const void *object, void *context)
{
    struct leaving *leaving = context;
    if (leaving->armed) {
        leaving->armed = false;
        run_threads(1, remove_and_add_another, leaving);
    }
    return subject_value_of(leaving->subject.kind, object);
}

START_TEST(a_value_removed_before_its_update_weighs_it_leaves_room)
{
    struct leaving leaving = {.armed = true, .status = TALLY_INVALID};
    const tally_options options = {
        .max_bytes = MIB, .size = let_another_thread_remove, .context = &leaving};
    leaving.subject = filled(_i, options, 0);
    subject_update(leaving.subject, 0, store_given, &(uint64_t){MIB / 2});
    ck_assert_int_eq(leaving.status, TALLY_OK);
    finish(leaving.subject);
}
END_TEST

/* Whether a growth only just fits depends on the limit, so this tries many. */
START_TEST(no_add_takes_a_table_past_max_bytes)
{
    const size_t largest = _i == OBJECTS_CONSTANT_HASH ? 24 * KIB : 48 * KIB;
    for (size_t limit = KIB; limit < largest; limit += LIGHTEN * limit / 12) {
        const struct subject subject =
            filled(_i, (tally_options){.max_bytes = limit, .seed = test_seed()}, 0);
        for (uint64_t key = 0; subject_add(subject, key, key, NULL) == TALLY_OK; key++) {
            if (key % (16 * LIGHTEN) == 0)
                require(figures(subject.table).bytes <= limit);
        }
        require(figures(subject.table).bytes <= limit);
        tally_free(subject.table);
    }
}
END_TEST

/* Adds until a resize of at least `buckets` is seen running or the table is full. */
static tally_statistics fill_into_a_resize(struct subject subject, uint64_t buckets, size_t limit)
{
    tally_statistics now = {0};
    for (uint64_t key = 0; subject_add(subject, key, key, NULL) == TALLY_OK; key++) {
        if (key % 8 == 0 || now.stale)
            now = figures(subject.table);
        require(now.bytes <= limit);
        if (now.stale && now.buckets >= buckets)
            break;
    }
    return now;
}

/* The first table finds what the two arrays cost as the resize begins. The second has just that. */
START_TEST(a_resize_that_only_just_fits_keeps_to_max_bytes)
{
    tally_options options = {.max_bytes = SIZE_MAX, .seed = test_seed()};
    const struct subject roomy = filled(INTEGERS, options, 0);
    options.max_bytes = fill_into_a_resize(roomy, 1500 / LIGHTEN, SIZE_MAX).bytes;
    finish(roomy);
    const struct subject tight = filled(INTEGERS, options, 0);
    fill_into_a_resize(tight, UINT64_MAX, options.max_bytes);
    finish(tight);
}
END_TEST

static void churn_at_the_limit(unsigned index, void *context)
{
    struct filling *filling = context;
    uint64_t random = test_seed() + index;
    for (unsigned i = 0; i < 3 * LIMIT; i++) {
        const uint64_t key = random_below(&random, LIMIT);
        const tally_status status =
            subject_put(filling->subject, key, random_below(&random, KIB), NULL);
        require(status >= 0 || status == TALLY_FULL);
        if (status == TALLY_FULL)
            subject_remove(filling->subject, random_below(&random, LIMIT), NULL);
        if (i % 64 == 0)
            require(figures(filling->subject.table).bytes <= filling->max_bytes);
    }
}

static bool add_up(uint64_t key, uint64_t value, void *total)
{
    (void)key;
    *(uint64_t *)total += value;
    return true;
}

START_TEST(racing_writers_keep_to_max_bytes_and_lose_no_byte)
{
    struct filling filling = {.subject = sized(_i, 128 * LIMIT), .max_bytes = 128 * LIMIT};
    run_threads(THREADS, churn_at_the_limit, &filling);
    const tally_statistics full = settled(filling.subject.table);
    ck_assert_uint_gt(full.bytes, filling.max_bytes / 2);
    uint64_t total = 0;
    subject_each(filling.subject, add_up, &total);
    ck_assert(_i == STRINGS ? full.literal_bytes > total : full.literal_bytes == total);

    tally_clear(filling.subject.table);
    const tally_statistics emptied = settled(filling.subject.table);
    ck_assert_uint_eq(emptied.literal_bytes, 0);
    ck_assert_uint_lt(emptied.bytes, 16 * KIB);
    finish(filling.subject);
}
END_TEST

START_TEST(a_table_that_reached_max_bytes_still_shrinks)
{
    for (size_t limit = 32 * KIB; limit < 96 * KIB; limit += LIGHTEN * limit / 6) {
        const struct subject subject = filled(_i, (tally_options){.max_bytes = limit}, 0);
        remove_range(subject, 0, add_until_full(subject, 0));
        ck_assert_uint_lt(settled(subject.table).bytes, 8 * KIB);
        finish(subject);
    }
}
END_TEST

START_TEST(a_reservation_past_max_bytes_changes_nothing)
{
    const struct subject subject = filled(_i, (tally_options){.max_bytes = 64 * KIB}, 100);
    const tally_statistics before = settled(subject.table);
    ck_assert_int_eq(tally_reserve(subject.table, 100000), TALLY_FULL);
    ck_assert_uint_eq(settled(subject.table).bytes, before.bytes);
    remove_range(subject, 0, 100);
    ck_assert_uint_lt(settled(subject.table).buckets, before.buckets);
    finish(subject);
}
END_TEST

/* ---- Caches ---- */

/* The loop that docs/objects.md shows. */
static tally_status store_evicting(struct subject subject, uint64_t key, uint64_t bytes)
{
    tally_status status;
    uint64_t victim;
    while ((status = subject_put(subject, key, bytes, NULL)) == TALLY_FULL &&
           subject_random(subject, &victim, NULL))
        require(subject_remove(subject, victim, NULL));
    return status;
}

START_TEST(an_entry_that_can_never_fit_evicts_nothing)
{
    const struct subject subject =
        weighed(_i, (tally_options){.max_bytes = MIB, .max_entries = 100});
    ck_assert_int_eq(store_evicting(subject, 0, MIB), TALLY_TOO_BIG);
    add_range(subject, 0, 100);
    ck_assert_int_eq(store_evicting(subject, 100, MIB), TALLY_TOO_BIG);
    ck_assert_int_eq(store_evicting(subject, 0, MIB), TALLY_TOO_BIG);
    ck_assert_int_eq(subject_add(subject, 100, 2 * MIB, NULL), TALLY_TOO_BIG);
    require_range(subject, 0, 100);
    finish(subject);
}
END_TEST

START_TEST(a_key_or_a_size_of_any_length_is_too_big)
{
    static const char key[8 * KIB];
    const struct subject subject = sized(STRINGS, sizeof key);
    ck_assert_int_eq(tally_str_update(subject.table, key, sizeof key, must_not_run, NULL),
                     TALLY_TOO_BIG);
    ck_assert_int_eq(tally_str_add(subject.table, key, 1, SIZE_MAX, NULL), TALLY_TOO_BIG);
    ck_assert_int_eq(tally_str_add(subject.table, key, 1, 0, NULL), TALLY_OK);
    ck_assert_int_eq(tally_str_put(subject.table, key, 1, SIZE_MAX, NULL), TALLY_TOO_BIG);
    finish(subject);
}
END_TEST

START_TEST(a_full_cache_grows_as_its_values_get_smaller)
{
    enum { MAX_BYTES = MIB / LIGHTEN };
    const struct subject subject = sized(_i, MAX_BYTES);
    uint64_t key = 0;
    for (uint64_t bytes = 4 * KIB; bytes > 0; bytes /= 64) {
        for (uint64_t stores = 3 * MAX_BYTES / (bytes + 64); stores > 0; stores--)
            require(store_evicting(subject, key++, bytes) == TALLY_OK);
        const tally_statistics now = settled(subject.table);
        ck_assert_uint_le(now.entries, 12 * now.buckets);
        ck_assert_uint_le(now.bytes, MAX_BYTES);
        ck_assert_uint_gt(now.bytes, MAX_BYTES / 3 * 2);
    }
    finish(subject);
}
END_TEST

/* One value swells to take whatever room the removes make. */
START_TEST(a_table_that_is_full_to_the_byte_shrinks)
{
    enum { KEYS = 20 * LIMIT };
    const struct subject subject = sized(_i, 4 * MIB);
    for (uint64_t key = 0; key < KEYS; key++)
        require(subject_add(subject, key, 0, NULL) == TALLY_OK);
    const uint64_t buckets = settled(subject.table).buckets;
    for (uint64_t key = KEYS - 1, ballast = 0; key >= KEYS / 10; key--) {
        const uint64_t room = key % 64 == 0 ? 4 * MIB - figures(subject.table).bytes : 0;
        if (subject_put(subject, 0, ballast + room, NULL) == TALLY_EXISTS)
            ballast += room;
        require(subject_remove(subject, key, NULL));
    }
    const tally_statistics after = settled(subject.table);
    ck_assert_uint_lt(after.buckets, buckets);
    ck_assert_uint_le(after.bytes, 4 * MIB);
    finish(subject);
}
END_TEST

static uint64_t largest_value_taken(struct subject subject)
{
    uint64_t taken = 0;
    for (uint64_t step = MIB; step > 0; step /= 2) {
        if (subject_add(subject, 0, taken + step, NULL) == TALLY_OK) {
            taken += step;
            require(subject_remove(subject, 0, NULL));
        }
    }
    return taken;
}

START_TEST(an_emptied_table_takes_exactly_what_it_took_when_new)
{
    enum { CLEARED, SWEPT, KEY_BY_KEY, EVICTED, WAYS };
    for (unsigned round = 0; round < 2 * WAYS; round++) {
        const tally_options options = {
            .max_bytes = 256 * KIB, .capacity = round / WAYS * 4000, .name = "emptied"};
        const struct subject subject = weighed(_i, options);
        const uint64_t largest = largest_value_taken(subject);
        uint64_t keys = 1;
        while (subject_add(subject, keys, 0, NULL) == TALLY_OK)
            keys++;
        if (round % WAYS == CLEARED)
            tally_clear(subject.table);
        if (round % WAYS == SWEPT)
            require(subject_remove_if(subject, always, NULL, NULL) == TALLY_OK);
        while (round % WAYS == KEY_BY_KEY && --keys > 0)
            require(subject_remove(subject, keys, NULL));
        ck_assert_int_eq(store_evicting(subject, 0, largest + 1), TALLY_TOO_BIG);
        ck_assert_int_eq(store_evicting(subject, 0, largest), TALLY_OK);
        ck_assert_uint_eq(settled(subject.table).bytes, options.max_bytes);
        finish(subject);
    }
}
END_TEST

/* The capacity keeps the table from shrinking. */
START_TEST(spare_overflow_buckets_make_way_for_a_value)
{
    enum { CAPACITY = 7168, KEYS = 10400 };
    const struct subject subject =
        weighed(_i, (tally_options){.max_bytes = MIB, .capacity = CAPACITY});
    for (uint64_t key = 0; key < KEYS; key++)
        require(subject_add(subject, key, 0, NULL) == TALLY_OK);
    for (uint64_t key = KEYS / 3; key < KEYS; key++)
        require(subject_remove(subject, key, NULL));
    const tally_statistics before = settled(subject.table);
    const uint64_t bytes = MIB - before.bytes + before.link_bytes / 2;
    if (subject_put(subject, 0, bytes, NULL) == TALLY_FULL)
        tally_barrier();
    ck_assert_int_eq(subject_put(subject, 0, bytes, NULL), TALLY_EXISTS);
    ck_assert_uint_eq(settled(subject.table).entries, KEYS / 3);
    finish(subject);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_thread_ever_finds_or_counts_more_than_max_entries, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_full_table_refuses_new_keys_and_stays_usable, 0, KEY_KINDS);
    tcase_add_loop_test(tests, racing_adds_stop_at_exactly_max_entries, 0, KEY_KINDS);
    tcase_add_loop_test(tests, racing_adds_stop_at_exactly_max_entries, STRING_MAPS, BYTE_SETS);
    tcase_add_loop_test(tests, a_key_that_has_gone_has_made_room, 0, KEY_KINDS);
    tcase_add_loop_test(tests, literals_follow_the_size_function, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_put_may_fill_max_bytes_to_the_byte, 0, KEY_KINDS);
    tcase_add_loop_test(tests, what_an_update_stores_is_counted_past_max_bytes, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_value_removed_before_its_update_weighs_it_leaves_room, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, no_add_takes_a_table_past_max_bytes, 0, SUBJECT_KINDS);
    tcase_add_test(tests, a_resize_that_only_just_fits_keeps_to_max_bytes);
    tcase_add_loop_test(tests, racing_writers_keep_to_max_bytes_and_lose_no_byte, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_table_that_reached_max_bytes_still_shrinks, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_table_that_reached_max_bytes_still_shrinks, LARGE_STRING_MAPS,
                        BYTE_SETS);
    tcase_add_loop_test(tests, a_reservation_past_max_bytes_changes_nothing, 0, KEY_KINDS);
    tcase_add_loop_test(tests, an_entry_that_can_never_fit_evicts_nothing, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_full_cache_grows_as_its_values_get_smaller, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_table_that_is_full_to_the_byte_shrinks, 0, KEY_KINDS);
    tcase_add_loop_test(tests, an_emptied_table_takes_exactly_what_it_took_when_new, 0, KEY_KINDS);
    tcase_add_loop_test(tests, spare_overflow_buckets_make_way_for_a_value, 0, KEY_KINDS);
    tcase_add_test(tests, a_key_or_a_size_of_any_length_is_too_big);
}
