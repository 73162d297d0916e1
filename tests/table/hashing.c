/* Seeds, the hash helpers, and how well regular keys are spread. */
#include "fixtures.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KEYS = 2000 };

/* ---- Spread ---- */

static bool same_pointer(const void *object, const void *key, void *context)
{
    (void)context;
    return object == key;
}

/* Random keys give chain lengths whose variance equals their mean, give or take this many standard
 * errors. Too even is as telling as too crowded: it means that another stride is crowded. */
static void require_random_spread(const tally_table *table, uint64_t stride, uint64_t seed)
{
    const tally_statistics now = settled(table);
    const double ratio =
        tally_number_seq_variance(&now.bucket_length) / tally_number_seq_mean(&now.bucket_length);
    if (fabs(ratio - 1) > 7 * sqrt(2.0 / (double)now.buckets))
        ck_abort_msg("stride %#jx, seed %ju: the variance is %.2f of the mean", (uintmax_t)stride,
                     (uintmax_t)seed, ratio);
}

static uint64_t seeds_to_try(void)
{
    return is_sanitized() ? 1 : 24;
}

static void check_stride(uint64_t stride, uint64_t seed)
{
    tally_table *table = tally_u64_new(&(tally_options){.seed = seed, .capacity = KEYS});
    for (uint64_t i = 0; i < KEYS; i++)
        require(tally_u64_add(table, i * stride, 0, NULL) == TALLY_OK);
    require_random_spread(table, stride, seed);
    tally_free(table);
}

START_TEST(strided_integers_spread_like_random_ones)
{
    static const uint64_t strides[] = {3,
                                       10,
                                       48,
                                       1000,
                                       4097,
                                       1000000007,
                                       UINT64_C(0x100000001),
                                       UINT64_C(0x9e3779b97f4a7c15),
                                       UINT64_MAX};
    for (uint64_t i = 0, seed = test_seed() << 8; i < seeds_to_try(); i++) {
        for (unsigned shift = 0; shift <= 53; shift++)
            check_stride(UINT64_C(1) << shift, ++seed);
        for (size_t j = 0; j < LENGTH(strides); j++)
            check_stride(strides[j], ++seed);
    }
}
END_TEST

START_TEST(weak_object_hashes_spread_like_random_ones)
{
    static const struct {
        uint64_t first, stride, mask;
    } hashes[] = {
        {0, 1, UINT64_MAX},                          /* identity */
        {0, 2654435761, UINT32_MAX},                 /* 32 bits */
        {0, UINT64_C(1) << 32, UINT64_MAX},          /* 32 bits, in the high half */
        {UINT64_C(0x55d0c8a012a0), 16, UINT64_MAX},  /* pointers from malloc */
        {UINT64_C(0x7f3a00000000), 4096, UINT64_MAX} /* pointers to pages */
    };
    for (uint64_t i = 0, seed = test_seed() << 8; i < 2 * seeds_to_try(); i++) {
        tally_table *table = tally_obj_new(&(tally_options){.match = same_pointer, .seed = ++seed});
        for (uint64_t key = 1; key <= KEYS; key++) {
            const uint64_t hash = (hashes[_i].first + key * hashes[_i].stride) & hashes[_i].mask;
            require(tally_obj_add_hashed(table, hash, pointer_of(key), pointer_of(key), NULL) ==
                    TALLY_OK);
        }
        require_random_spread(table, hashes[_i].stride, seed);
        tally_free(table);
    }
}
END_TEST

START_TEST(similar_strings_spread_like_random_ones)
{
    for (uint64_t i = 0, seed = test_seed() << 8; i < seeds_to_try(); i++) {
        const struct subject subject = filled(STRINGS, (tally_options){.seed = ++seed}, KEYS);
        require_random_spread(subject.table, 1, seed);
        tally_free(subject.table);
    }
}
END_TEST

/* ---- Seeds ---- */

/* A digest of how many chains have each length, at three sizes. Two seeds all but never agree. */
static uint64_t layout(int kind, uint64_t seed)
{
    const struct subject subject = filled(kind, (tally_options){.seed = seed, .capacity = KEYS}, 0);
    uint64_t digest = 0;
    for (uint64_t third = 0; third < 3; third++) {
        add_range(subject, third * KEYS / 3, (third + 1) * KEYS / 3);
        const tally_statistics now = figures(subject.table);
        for (size_t length = 0; length < TALLY_LENGTH_CLASSES; length++)
            digest = random_next(&digest) + now.length_counts[length];
    }
    tally_free(subject.table);
    return digest;
}

/* Call it before the library is first used, so that the child draws secrets of its own. */
static uint64_t in_another_process(uint64_t (*function)(int, uint64_t), int kind, uint64_t number)
{
    uint64_t *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(result != MAP_FAILED);
    const pid_t child = spawn();
    if (child == 0) {
        *result = function(kind, number);
        _exit(0);
    }
    require(reap(child) == 0);
    return *result;
}

START_TEST(a_fixed_seed_gives_the_same_layout_in_every_run)
{
    const uint64_t elsewhere = in_another_process(layout, _i, 42);
    ck_assert_uint_eq(layout(_i, 42), elsewhere);
    ck_assert_uint_eq(layout(_i, 42), elsewhere);
    ck_assert_uint_ne(layout(_i, 43), elsewhere);
}
END_TEST

START_TEST(each_table_has_its_own_seed)
{
    const uint64_t elsewhere = in_another_process(layout, _i, 0);
    const uint64_t first = layout(_i, 0);
    ck_assert_uint_ne(first, elsewhere);
    ck_assert_uint_ne(first, layout(_i, 0));
}
END_TEST

/* XXH3 ignores a long key's second word if the first equals that of the secret. So these keys would
 * collide under its built-in secret, or under one made from that with a small number. */
START_TEST(keys_chosen_without_the_seed_do_not_collide)
{
    const uint64_t start_of_built_in_secret = UINT64_C(0xbe4ba423396cfeb8);
    uint64_t random = test_seed();
    const uint64_t seed = random_next(&random) | 1;
    tally_table *table = tally_str_new(&(tally_options){.seed = seed, .capacity = KEYS});
    for (uint64_t i = 0; i < KEYS; i++) {
        const uint64_t key[4] = {start_of_built_in_secret + i % 4, i};
        require(tally_str_add(table, key, _i ? 32 : 16, 0, NULL) == TALLY_OK);
    }
    require_random_spread(table, 1, seed);
    tally_free(table);
}
END_TEST

/* ---- Helpers ---- */

static uint64_t helper_hash(int helper, uint64_t number)
{
    const char text[] = {(char)('a' + number % 16), (char)('a' + number / 16), '\0'};
    return helper == 0   ? tally_hash_u64(number)
           : helper == 1 ? tally_hash_cstr(text)
                         : tally_hash_bytes(&number, sizeof number);
}

START_TEST(hash_helpers_are_steady_within_a_run_and_differ_between_runs)
{
    const uint64_t elsewhere = in_another_process(helper_hash, _i, 1);
    const uint64_t here = helper_hash(_i, 1);
    ck_assert_uint_ne(here, elsewhere);
    tally_free(tally_u64_new(NULL));
    ck_assert_uint_eq(helper_hash(_i, 1), here);

    uint64_t varying = 0;
    for (uint64_t number = 2; number < 128; number++) {
        require(helper_hash(_i, number) != here);
        varying |= helper_hash(_i, number) ^ here;
    }
    ck_assert_uint_eq(varying, UINT64_MAX);
}
END_TEST

START_TEST(a_c_string_hashes_as_its_bytes)
{
    ck_assert_uint_eq(tally_hash_cstr("pear"), tally_hash_bytes("pears", 4));
    ck_assert_uint_ne(tally_hash_cstr("pear"), tally_hash_bytes("pear", 5));
    ck_assert_uint_eq(tally_hash_cstr(""), tally_hash_bytes(NULL, 0));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, strided_integers_spread_like_random_ones);
    tcase_add_loop_test(tests, weak_object_hashes_spread_like_random_ones, 0, 5);
    tcase_add_test(tests, similar_strings_spread_like_random_ones);
    tcase_add_loop_test(tests, a_fixed_seed_gives_the_same_layout_in_every_run, 0, KEY_KINDS);
    tcase_add_loop_test(tests, each_table_has_its_own_seed, 0, KEY_KINDS);
    tcase_add_loop_test(tests, keys_chosen_without_the_seed_do_not_collide, 0, 2);
    tcase_add_loop_test(tests, hash_helpers_are_steady_within_a_run_and_differ_between_runs, 0, 3);
    tcase_add_test(tests, a_c_string_hashes_as_its_bytes);
}
