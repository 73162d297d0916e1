#include "table/counters.h"

#include "base/pages.h"
#include "storage/slabs.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A thread that has no stripe checks, once in so many of its calls, whether the table has seen
     * enough calls to be worth one. A reader's stripe may mean mapping a region of slabs, so
     * readers need more calls than writers. */
    WRITES_BETWEEN_ASKING = 64,
    READS_BETWEEN_ASKING = 256,
    CALLS_FOR_A_WRITER = 512,
    CALLS_FOR_A_READER = 2048,
    /* Summing this many seats is as quick as consulting a memo. */
    MEMO_ABOVE_SEATS = 8,
};

union empty_directory tally_no_stripes = {.with_seat.seat.owner = NO_OWNER};

/* ---- Memory ----
 *
 * A lookup may not call malloc, whose lock a suspended writer could hold. It takes a cell of the
 * slabs instead, if it can do so without waiting, or for a huge directory a mapping. */

enum source { FROM_MALLOC, FROM_SLABS, FROM_KERNEL, WITH_DIRECTORY };

/* A table's first directory and its first stripe come as one block, in which the stripe can be
 * given cache lines of its own wherever malloc puts that. */
enum { FIRST_BLOCK_BYTES = 2 * CACHE_LINE + STRIPE_BYTES };

static void *allocate(size_t bytes, size_t alignment, enum access access, uint8_t *source)
{
    *source = access == WRITES              ? FROM_MALLOC
              : bytes <= LARGEST_FIXED_CELL ? FROM_SLABS
                                            : FROM_KERNEL;
    if (*source == FROM_MALLOC)
        return alignment <= BLOCK_ALIGNMENT ? malloc(bytes) : aligned_alloc(alignment, bytes);
    return *source == FROM_SLABS ? tally_cell_try_fixed(bytes)
                                 : tally_block_new(max_u64(bytes, SMALLEST_MAPPED_BLOCK));
}

static void deallocate(void *memory, size_t bytes, enum source source)
{
    if (source == FROM_MALLOC)
        free(memory);
    else if (source == FROM_SLABS)
        tally_cell_free(memory, bytes);
    else if (source == FROM_KERNEL)
        tally_block_free(memory, max_u64(bytes, SMALLEST_MAPPED_BLOCK));
}

static size_t directory_bytes(uint64_t seats)
{
    return divide_up(sizeof(struct stripe_directory) + seats * sizeof(struct seat), CACHE_LINE) *
           CACHE_LINE;
}

static uint8_t *source_of(struct stripe *stripe)
{
    return &stripe_write_statistics(stripe)->source;
}

/* ---- Adding a stripe ---- */

static void fill_seat(struct stripe_directory *directory, uint32_t owner, struct stripe *stripe)
{
    struct seat *seat = seat_for(directory, owner);
    seat->stripe = stripe;
    atomic_store(&seat->owner, owner);
    atomic_fetch_add(&directory->stripes, 1);
}

static struct stripe *stripe_reset(void *memory, enum source source)
{
    struct stripe *stripe = memset(memory, 0, STRIPE_BYTES);
    *source_of(stripe) = (uint8_t)source;
    return stripe;
}

/* If two threads race, one does without for now. */
static void add_first_stripe(struct counters *counters, uint32_t owner, enum access access)
{
    uint8_t source;
    struct stripe_directory *directory =
        allocate(FIRST_BLOCK_BYTES, BLOCK_ALIGNMENT, access, &source);
    if (!directory)
        return;
    char *const past = (char *)directory + directory_bytes(1);
    *directory = (struct stripe_directory){.stripes = 1, .source = source};
    *seat_at(directory, 0) = (struct seat){
        owner, .stripe = stripe_reset(past + -as_bits(past) % CACHE_LINE, WITH_DIRECTORY)};
    struct stripe_directory *none = &tally_no_stripes.directory;
    if (!atomic_compare_exchange_strong(&counters->directory, &none, directory))
        deallocate(directory, FIRST_BLOCK_BYTES, source);
}

/* A larger copy of the directory, in which `owner` has a seat to itself. The mask is extended to
 * the lowest bit in which its id differs from that of the thread that has its seat now. */
static struct stripe_directory *directory_for(struct stripe_directory *old, uint32_t owner,
                                              enum access access)
{
    const uint32_t rival = atomic_load(&seat_for(old, owner)->owner);
    const uint32_t seats = (UINT32_C(2) << lowest_bit(owner ^ rival)) / ID_STEP;
    uint8_t source;
    struct stripe_directory *directory =
        allocate(directory_bytes(seats), CACHE_LINE, access, &source);
    if (!directory)
        return NULL;
    *directory =
        (struct stripe_directory){(seats - 1) * ID_STEP, .outgrown = old, .source = source};
    for (uint32_t i = 0; i < seats; i++)
        *seat_at(directory, i) = (struct seat){.owner = NO_OWNER};
    for (uint32_t i = 0; i < seat_count(old); i++) {
        const struct seat *seat = seat_at(old, i);
        if (stripe_in(seat))
            fill_seat(directory, atomic_load(&seat->owner), seat->stripe);
    }
    return directory;
}

static void add_stripe(struct counters *counters, uint32_t owner, enum access access)
{
    struct stripe_directory *directory = counters_directory(counters);
    if (atomic_load(&seat_for(directory, owner)->owner) == owner)
        return;
    if (stripe_in(seat_for(directory, owner))) {
        directory = directory_for(directory, owner, access);
        if (!directory)
            return;
        atomic_store(&counters->directory, directory);
    }
    uint8_t source;
    void *memory = allocate(STRIPE_BYTES, 2 * CACHE_LINE, access, &source);
    if (memory)
        fill_seat(directory, owner, stripe_reset(memory, source));
}

/* One thread adds a stripe at a time, and any other does without for now. If the program has
 * ThreadSanitizer and the library does not, no thread gets one: the program's inlined read of a new
 * directory would be reported as a race. */
void tally_counters_add_stripe(struct counters *counters, _Atomic uint8_t *flags, uint32_t owner,
                               enum access access)
{
    if (race_checker_is_blind())
        return;
    if (counters_directory(counters) == &tally_no_stripes.directory) {
        add_first_stripe(counters, owner, access);
    } else if (!(atomic_fetch_or(flags, ADDING_A_STRIPE) & ADDING_A_STRIPE)) {
        add_stripe(counters, owner, access);
        atomic_fetch_and(flags, (uint8_t)~ADDING_A_STRIPE);
    }
}

bool tally_counters_stripe_is_earned(const struct counters *counters, enum access access)
{
    const unsigned period = access == WRITES ? WRITES_BETWEEN_ASKING : READS_BETWEEN_ASKING;
    if (++tally_self.shared_calls[access] % period != 0)
        return false;
    const uint64_t calls =
        tally_counters_sum(counters, TALLY_COUNT_ADD_ADDED, TALLY_COUNT_BULK_REMOVED) +
        tally_counters_sum(counters, TALLY_COUNT_GET_HIT_HEAD, TALLY_COUNTERS - 1);
    return calls >= (access == WRITES ? CALLS_FOR_A_WRITER : CALLS_FOR_A_READER) ||
           !tally_counter_is_kept(TALLY_COUNT_GET_MISSED);
}

/* ---- Summing ---- */

uint64_t tally_counters_sum(const struct counters *counters, enum tally_counter first,
                            enum tally_counter last)
{
    uint64_t sum = stripe_sum(&counters->shared, first, last);
    const struct stripe_directory *directory = counters_directory(counters);
    for (uint32_t i = 0; i < seat_count(directory); i++) {
        const struct stripe *stripe = stripe_in(seat_at(directory, i));
        sum += stripe ? stripe_sum(stripe, first, last) : 0;
    }
    return sum;
}

void tally_counters_each_stripe(const struct counters *counters,
                                void (*visit)(struct stripe *stripe, void *context), void *context)
{
    const struct stripe_directory *directory = counters_directory(counters);
    for (uint32_t i = 0; i < seat_count(directory); i++) {
        struct stripe *stripe = stripe_in(seat_at(directory, i));
        if (stripe)
            visit(stripe, context);
    }
}

/* ---- The census ----
 *
 * A table that many threads once used has many stripes, but those of threads that have ended no
 * longer change. So a large directory keeps a memo: the sums of those stripes, and a list of the
 * others. The memo is valid until any thread starts or ends, or a stripe is added. A thread that
 * finds it out of date or being rewritten sums every stripe, and so never waits. */

enum direction { ADDS, REMOVES };

static const enum tally_counter first_of[] = {
    [ADDS] = TALLY_COUNT_ADD_ADDED, [REMOVES] = TALLY_COUNT_REMOVE_REMOVED};
static const enum tally_counter last_of[] = {
    [ADDS] = TALLY_COUNT_UPDATE_ADDED, [REMOVES] = TALLY_COUNT_BULK_REMOVED};

/* The memo is valid while this is unchanged. Both parts only rise, so it never repeats. */
static uint64_t stamp_now(const struct stripe_directory *directory)
{
    return tally_thread_turnover() + atomic_load(&directory->stripes);
}

static void refresh_memo(struct stripe_directory *directory)
{
    const uint64_t stamp = stamp_now(directory);
    uint64_t old = atomic_load(&directory->memo_stamp);
    if (old >= stamp ||
        !atomic_compare_exchange_strong(&directory->memo_stamp, &old, MEMO_BEING_WRITTEN))
        return;
    uint64_t sums[2] = {0};
    uint32_t live = seat_count(directory);
    for (uint32_t i = seat_count(directory); i-- > 0;) {
        struct seat *seat = seat_at(directory, i);
        const struct stripe *stripe = stripe_in(seat);
        const uint32_t number = (atomic_load(&seat->owner) & OWNER_ID) / ID_STEP;
        if (stripe && atomic_load(&tally_reader(number)->taken)) {
            atomic_store(&seat->next_live, live);
            live = i;
        } else if (stripe) {
            for (enum direction direction = ADDS; direction <= REMOVES; direction++)
                sums[direction] += stripe_sum(stripe, first_of[direction], last_of[direction]);
        }
    }
    atomic_store(&directory->first_live, live);
    atomic_store(&directory->ended_sums[ADDS], sums[ADDS]);
    atomic_store(&directory->ended_sums[REMOVES], sums[REMOVES]);
    atomic_store(&directory->memo_stamp, stamp);
}

/* Each `next_live` is a higher index, so following the list ends even while it is being
 * rewritten. */
static ALWAYS_INLINE uint64_t census_sum(const struct counters *counters, enum direction direction)
{
    const enum tally_counter first = first_of[direction], last = last_of[direction];
    struct stripe_directory *directory = counters_directory(counters);
    if (seat_count(directory) > MEMO_ABOVE_SEATS) {
        refresh_memo(directory);
        const uint64_t stamp = atomic_load(&directory->memo_stamp);
        uint64_t sum = stripe_sum(&counters->shared, first, last) +
                       atomic_load(&directory->ended_sums[direction]);
        for (uint32_t i = stamp == MEMO_BEING_WRITTEN ? UINT32_MAX
                                                      : atomic_load(&directory->first_live);
             i < seat_count(directory); i = atomic_load(&seat_at(directory, i)->next_live))
            sum += stripe_sum(seat_at(directory, i)->stripe, first, last);
        if (stamp == stamp_now(directory))
            return sum;
    }
    return tally_counters_sum(counters, first, last);
}

/* An add is counted before its chain is unlocked, and so before its remove can be. Summing the
 * removes first therefore never gives more removes than adds. */
struct census tally_counters_census(const struct counters *counters)
{
    struct census census = {.later_removes = census_sum(counters, REMOVES)};
    for (unsigned tries = 0; tries < CENSUS_TRIES; tries++) {
        census.removes = census.later_removes;
        census.adds = census_sum(counters, ADDS);
        census.later_removes = census_sum(counters, REMOVES);
        if (census.later_removes - census.removes <= CENSUS_TOLERANCE)
            break;
    }
    return census;
}

/* ---- Freeing ---- */

uint64_t tally_counters_bytes(const struct counters *counters)
{
    const struct stripe_directory *directory = counters_directory(counters);
    uint64_t bytes = (uint64_t)atomic_load(&directory->stripes) * STRIPE_BYTES;
    for (; directory && directory != &tally_no_stripes.directory; directory = directory->outgrown)
        bytes += directory->outgrown ? directory_bytes(seat_count(directory))
                                     : FIRST_BLOCK_BYTES - STRIPE_BYTES;
    return bytes;
}

static void free_stripe(struct stripe *stripe, void *unused)
{
    (void)unused;
    deallocate(stripe, STRIPE_BYTES, *source_of(stripe));
}

void tally_counters_free(struct counters *counters)
{
    tally_counters_each_stripe(counters, free_stripe, NULL);
    for (struct stripe_directory *directory = counters_directory(counters), *outgrown;
         directory && directory != &tally_no_stripes.directory; directory = outgrown) {
        outgrown = directory->outgrown;
        deallocate(directory, outgrown ? directory_bytes(seat_count(directory)) : FIRST_BLOCK_BYTES,
                   directory->source);
    }
}
