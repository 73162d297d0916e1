/* A cache's life, drawn from a seed: limits, values that change size, sweeps and resizes. Chain
 * length, memory and the limits are held against a model, an array that says what should be there.
 */
#include "fixtures.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum {
    KEYS = 1 << 16,
    MOST_STORES = 12000 / LIGHTEN, /* in one phase */
    PHASES = 12,
    USUAL_LIVES = 4 + 16 / LIGHTEN,
    /* More than a table's header, its counters and one key take. */
    SMALL_BYTES = 8 * KIB,
    BUCKET_BYTES = 308,
    /* of a string table */
};

#define ABSENT UINT64_MAX

enum policy { AT_RANDOM, FIRST_MET, FRESH_SCAN, KEPT_SCAN, POLICIES };

struct life {
    struct subject subject;
    tally_options options;
    uint64_t number, random;
    tally_cursor cursor;
    enum policy policy;
    uint64_t values[KEYS]; /* each is its own size */
    uint64_t count, value_bytes;
    uint64_t capacity_buckets, most_buckets_earned;
};

#define holds(life, condition)                                                   \
    do {                                                                         \
        if (!(condition))                                                        \
            ck_abort_msg("in life %" PRIu64 ": %s", (life)->number, #condition); \
    } while (0)

static uint64_t draw(struct life *life, uint64_t bound)
{
    return random_below(&life->random, bound);
}

static void model_set(struct life *life, uint64_t key, uint64_t value)
{
    if (life->values[key] != ABSENT) {
        life->count--;
        life->value_bytes -= life->values[key];
    }
    life->values[key] = value;
    if (value != ABSENT) {
        life->count++;
        life->value_bytes += value;
    }
    if (4 * life->count > life->most_buckets_earned)
        life->most_buckets_earned = 4 * life->count;
}

/* ---- Properties ---- */

static bool is_in_model(uint64_t key, uint64_t value, void *context)
{
    const struct life *life = context;
    holds(life, life->values[key] == value);
    return true;
}

static void check_figures(const struct life *life, const tally_statistics *now)
{
    holds(life, now->entries == life->count && tally_count(life->subject.table) == life->count);
    holds(life, life->options.max_entries == 0 || life->count <= life->options.max_entries);
    holds(life, life->options.max_bytes == 0 || now->bytes <= life->options.max_bytes);
    holds(life, now->literal_bytes >= life->value_bytes);
    holds(life, life->subject.kind == STRINGS || now->literal_bytes == life->value_bytes);
    if (now->stale || now->entries == 0)
        return;
    holds(life, tally_number_seq_max(&now->bucket_length) <= (double)CHAIN_BOUND);
    holds(life, now->entries <= 12 * now->buckets + CHAIN_BOUND);
}

static void check_at_rest(struct life *life)
{
    const tally_statistics now = settled(life->subject.table);
    check_figures(life, &now);
    holds(life, subject_each(life->subject, is_in_model, life) == TALLY_OK);
    holds(life,
          now.buckets == 0 || tally_number_seq_sum(&now.bucket_length) == (double)life->count);
    const uint64_t parts = now.bucket_bytes + now.link_bytes + now.literal_bytes;
    holds(life,
          now.bytes >= parts &&
              now.bytes <= parts + SMALL_BYTES + (life->options.max_bytes ? 0 : OUTGROWN_BYTES));
    if (life->count == 0)
        life->most_buckets_earned = 0;
    holds(life, now.buckets <= life->most_buckets_earned + life->capacity_buckets + 8);
}

/* Whether the table lacks the bytes for this entry, to grow by half, and a little more. */
static bool is_short_of(const struct life *life, const tally_statistics *now, uint64_t bytes)
{
    return now->bytes + bytes + now->bucket_bytes + SMALL_BYTES > life->options.max_bytes;
}

/* A limit was near as the put began or as it ended. It need not be both: the put may have started a
 * shrink, which the helper can finish at any moment. */
static void check_refusal(const struct life *life, const tally_statistics *before, uint64_t bytes)
{
    const tally_statistics now = figures(life->subject.table);
    check_figures(life, &now);
    if (life->options.max_entries != 0 && life->count == life->options.max_entries)
        return;
    holds(life, life->options.max_bytes != 0);
    holds(life, is_short_of(life, before, bytes) || is_short_of(life, &now, bytes));
}

/* ---- Operations ---- */

static bool evict_entry(uint64_t key, uint64_t value, void *context)
{
    struct life *life = context;
    holds(life, life->values[key] == value && subject_remove_exact(life->subject, key, value));
    model_set(life, key, ABSENT);
    return life->policy != FIRST_MET;
}

static void evict(struct life *life)
{
    uint64_t key, value;
    if (life->policy == AT_RANDOM) {
        holds(life, subject_random(life->subject, &key, &value));
        evict_entry(key, value, life);
    } else if (life->policy == FIRST_MET) {
        holds(life, subject_each(life->subject, evict_entry, life) == TALLY_OK);
    } else {
        tally_cursor *cursor = life->policy == KEPT_SCAN ? &life->cursor : &(tally_cursor){{0}};
        holds(life, subject_scan(life->subject, cursor, evict_entry, life) >= 0);
    }
}

/* One put in 256 must also have a reason if it is refused. */
static tally_status put(struct life *life, uint64_t key, uint64_t bytes)
{
    if (draw(life, 256) != 0)
        return subject_put(life->subject, key, bytes, NULL);
    const tally_statistics before = figures(life->subject.table);
    const tally_status status = subject_put(life->subject, key, bytes, NULL);
    if (status == TALLY_FULL)
        check_refusal(life, &before, bytes);
    return status;
}

static void store(struct life *life, uint64_t key, uint64_t bytes)
{
    tally_status status;
    while ((status = put(life, key, bytes)) == TALLY_FULL) {
        holds(life, life->count > 0);
        evict(life);
    }
    const uint64_t bare = life->capacity_buckets * BUCKET_BYTES + SMALL_BYTES;
    if (status == TALLY_TOO_BIG) {
        holds(life, life->options.max_bytes != 0 && bytes + bare > life->options.max_bytes);
        return;
    }
    holds(life, status == (life->values[key] == ABSENT ? TALLY_OK : TALLY_EXISTS));
    model_set(life, key, bytes);
}

static void store_many(struct life *life)
{
    const uint64_t largest = UINT64_C(1) << draw(life, 14);
    for (uint64_t stores = draw(life, MOST_STORES); stores > 0; stores--) {
        const bool is_giant = draw(life, MOST_STORES) == 0;
        store(life, draw(life, KEYS),
              draw(life, is_giant ? 2 * life->options.max_bytes + 1 : largest));
        if (draw(life, 512) == 0) {
            const tally_statistics now = figures(life->subject.table);
            check_figures(life, &now);
        }
    }
}

static void evict_many(struct life *life)
{
    for (uint64_t halvings = 1 + draw(life, 16); halvings > 0; halvings--) {
        for (const uint64_t staying = life->count / 2; life->count > staying;)
            evict(life);
        check_at_rest(life);
    }
}

static bool pick_most(uint64_t key, uint64_t value, void *context)
{
    struct life *life = context;
    is_in_model(key, value, life);
    if (draw(life, 8) != 0)
        model_set(life, key, ABSENT);
    return life->values[key] == ABSENT;
}

static void purge(struct life *life)
{
    const uint64_t before = life->count;
    size_t removed;
    holds(life, subject_remove_if(life->subject, pick_most, life, &removed) == TALLY_OK);
    holds(life, removed == before - life->count);
}

static void clear(struct life *life)
{
    tally_clear(life->subject.table);
    for (uint64_t key = 0; key < KEYS; key++)
        model_set(life, key, ABSENT);
}

static void reserve(struct life *life)
{
    const uint64_t capacity = draw(life, 2) * draw(life, MOST_STORES);
    const tally_status status = tally_reserve(life->subject.table, capacity);
    holds(life, status == TALLY_OK || (status == TALLY_FULL && life->options.max_bytes != 0));
    if (status == TALLY_OK) {
        life->most_buckets_earned += life->capacity_buckets;
        life->capacity_buckets = capacity / 4 + 1;
    }
}

/* A cursor that starts now and is next used after the table has changed size. */
static void start_a_scan(struct life *life)
{
    life->cursor = (tally_cursor){{0}};
    holds(life, subject_scan(life->subject, &life->cursor, is_in_model, life) >= 0);
    store_many(life);
}

static void live(int kind, uint64_t number)
{
    static void (*const phases[])(struct life *) = {
        store_many, store_many, store_many, store_many, start_a_scan,
        evict_many, evict_many, purge,      clear,      reserve};
    struct life *life = calloc(1, sizeof *life);
    require(life);
    life->number = number;
    life->random = test_seed() + number * KEY_KINDS + (uint64_t)kind;
    life->options.seed = random_next(&life->random) | 1;
    life->options.max_entries = number % 2 * (1 + draw(life, MOST_STORES));
    life->options.max_bytes =
        number / 2 % 2 * (16 * KIB + draw(life, UINT64_C(64) * KIB << draw(life, 6)));
    life->subject = weighed(kind, life->options);
    for (uint64_t key = 0; key < KEYS; key++)
        life->values[key] = ABSENT;

    for (unsigned phase = 0; phase < PHASES; phase++) {
        life->policy = (enum policy)draw(life, POLICIES);
        phases[draw(life, LENGTH(phases))](life);
        check_at_rest(life);
    }
    while (life->count > 0)
        evict(life);
    check_at_rest(life);
    finish(life->subject);
    free(life);
}

START_TEST(chains_memory_and_limits_hold_through_any_life)
{
    const time_t deadline = time(NULL) + test_seconds() / KEY_KINDS;
    for (uint64_t number = 0; number < USUAL_LIVES || time(NULL) < deadline; number++)
        live(_i, number);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, chains_memory_and_limits_hold_through_any_life, 0, KEY_KINDS);
}
