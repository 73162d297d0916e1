/* No order of removal makes chains long, and the memory comes back all the same. */
#include "fixtures.h"

enum { KEYS = 40000 / LIGHTEN };

static struct subject seeded(int kind, uint64_t keys)
{
    return filled(kind, (tally_options){.seed = test_seed()}, keys);
}

static void require_short_chains(struct subject subject)
{
    ck_assert_double_le(longest_chain(subject), CHAIN_BOUND);
}

static void finish_empty(struct subject subject)
{
    const tally_statistics now = settled(subject.table);
    ck_assert_uint_eq(now.entries, 0);
    ck_assert_uint_le(now.buckets, 8);
    finish(subject);
}

struct eviction {
    struct subject subject;
    unsigned left;
};

static bool evict_some(uint64_t key, uint64_t value, void *context)
{
    struct eviction *eviction = context;
    return delete_what_is_met(key, value, &eviction->subject) && --eviction->left > 0;
}

/* One at a time, and then so many that most come from chains that were chosen blindly. */
START_TEST(a_cache_evicts_the_first_entries_that_a_walk_meets)
{
    enum { SIZE = 7000 / LIGHTEN, TURNS = 15 };
    for (unsigned batch = 1; batch <= 40; batch += 39) {
        const struct subject subject = seeded(_i, SIZE);
        for (uint64_t key = SIZE; key < TURNS * SIZE; key += batch) {
            require(subject_each(subject, evict_some, &(struct eviction){subject, batch}) ==
                    TALLY_OK);
            add_range(subject, key, key + batch);
        }
        require_short_chains(subject);
        if (batch == 1)
            ck_assert_uint_lt(settled(subject.table).buckets, SIZE / 3);
        finish(subject);
    }
}
END_TEST

/* Such a cursor takes the hashes in long runs. */
START_TEST(a_sweep_goes_on_with_a_cursor_from_before_a_burst)
{
    enum { BEFORE = KEYS / 20 };
    struct subject subject = seeded(_i, BEFORE);
    tally_cursor cursor = {{0}};
    require(subject_scan(subject, &cursor, always, NULL) == TALLY_MORE);
    add_range(subject, BEFORE, KEYS);
    for (size_t left = KEYS / 2; tally_count(subject.table) > 0; left /= 2) {
        while (tally_count(subject.table) > left)
            require(subject_scan(subject, &cursor, delete_what_is_met, &subject) >= 0);
        require_short_chains(subject);
    }
    finish_empty(subject);
}
END_TEST

static bool copy_and_check(uint64_t key, uint64_t value, void *context)
{
    const struct subject copy = *(const struct subject *)context;
    require(subject_add(copy, key, value, NULL) == TALLY_OK);
    if (tally_count(copy.table) % 512 == 0) {
        const tally_statistics now = figures(copy.table);
        require(now.stale || tally_number_seq_max(&now.bucket_length) <= (double)CHAIN_BOUND);
    }
    return true;
}

START_TEST(a_walk_is_copied_into_a_table_with_the_same_seed)
{
    const struct subject original = seeded(_i, KEYS);
    struct subject copy = seeded(_i, 0);
    ck_assert_int_eq(subject_each(original, copy_and_check, &copy), TALLY_OK);
    require_short_chains(copy);
    ck_assert_uint_lt(settled(copy.table).buckets, KEYS / 3);
    finish(original);
    finish(copy);
}
END_TEST

/* `size` is asked as each entry leaves, which lets a writer cut in at the same points on every run.
 */
struct clearing {
    struct subject subject;
    bool is_open_to_writer;
    uint64_t departures, next_key;
};

static void come_and_go(unsigned index, void *context)
{
    (void)index;
    struct clearing *clearing = context;
    for (unsigned i = 0; i < 200; i++, clearing->next_key++) {
        add_range(clearing->subject, clearing->next_key, clearing->next_key + 1);
        remove_range(clearing->subject, clearing->next_key, clearing->next_key + 1);
    }
    const tally_statistics now = figures(clearing->subject.table);
    require(now.stale || tally_number_seq_max(&now.bucket_length) <= (double)CHAIN_BOUND);
}

static size_t let_a_writer_in(const void *object, void *context)
{
    (void)object;
    struct clearing *clearing = context;
    if (clearing->is_open_to_writer && ++clearing->departures % (KEYS / 100) == 0) {
        clearing->is_open_to_writer = false;
        run_threads(1, come_and_go, clearing);
        clearing->is_open_to_writer = true;
    }
    return 0;
}

START_TEST(a_writer_comes_and_goes_during_a_clear)
{
    struct clearing clearing = {.next_key = KEYS};
    clearing.subject =
        filled(_i, (tally_options){.size = let_a_writer_in, .context = &clearing}, KEYS);
    tally_barrier();
    clearing.is_open_to_writer = true;
    tally_clear(clearing.subject.table);
    ck_assert_uint_eq(clearing.departures, KEYS);
    finish_empty(clearing.subject);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_cache_evicts_the_first_entries_that_a_walk_meets, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_sweep_goes_on_with_a_cursor_from_before_a_burst, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_walk_is_copied_into_a_table_with_the_same_seed, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_writer_comes_and_goes_during_a_clear, 0, KEY_KINDS);
}
