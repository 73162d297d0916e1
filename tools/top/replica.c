#include "replica.h"

#include "remote.h"

#include "rcu/lanes.h"
#include "table/resize_log.h"

#include <limits.h>
#include <string.h>

#define COPY(pointer) remote_copy(pointer, sizeof *(pointer))

static void copy_histogram_bins(struct pause_histogram *histogram, bool wanted)
{
    const void *buckets = atomic_load(&histogram->buckets);
    atomic_store(&histogram->buckets,
                 wanted && buckets ? remote_copy(buckets, sizeof(pause_buckets)) : NULL);
}

/* ---- Counters ---- */

/* The address of the shared stripe in the target, and two copies of the stripe directory. The seats
 * of `originals` point into the target, and those of `copies` to our copies of the stripes. */
struct stripes {
    uint64_t shared;
    const struct stripe_directory *originals;
    struct stripe_directory *copies;
};

static uint64_t removes_in(uint64_t address)
{
    struct stripe stripe;
    remote_read(address, &stripe, sizeof stripe);
    return stripe_sum(&stripe, TALLY_COUNT_REMOVE_REMOVED, TALLY_COUNT_BULK_REMOVED);
}

static uint64_t fetch_removes(const struct stripes *stripes)
{
    remote_renew();
    uint64_t sum = removes_in(stripes->shared);
    for (uint32_t i = 0; i < seat_count(stripes->originals); i++) {
        const struct stripe *stripe = stripe_in(seat_at(stripes->originals, i));
        sum += stripe ? removes_in(as_bits(stripe)) : 0;
    }
    return sum;
}

static void fetch_stripes(const struct stripes *stripes, struct counters *counters)
{
    remote_renew();
    remote_read(stripes->shared, &counters->shared, sizeof counters->shared);
    for (uint32_t i = 0; i < seat_count(stripes->originals); i++) {
        const struct stripe *stripe = stripe_in(seat_at(stripes->originals, i));
        if (stripe)
            remote_read(as_bits(stripe), seat_at(stripes->copies, i)->stripe, STRIPE_BYTES);
    }
}

/* Writers go on while their stripes are fetched, so the copies alone could show more removes than
 * adds. The removes are therefore summed before and after the fetch, as in a census. The replica's
 * count of removes is then adjusted to the sum that table_census() would use: the later one if the
 * table has limits, and otherwise the earlier. */
static void copy_stripes(const struct stripes *stripes, tally_table *table)
{
    struct counters *counters = &table->counters;
    uint64_t before = 0, after = fetch_removes(stripes);
    for (unsigned tries = 0; tries < CENSUS_TRIES; tries++) {
        before = after;
        fetch_stripes(stripes, counters);
        after = fetch_removes(stripes);
        if (after - before <= CENSUS_TOLERANCE)
            break;
    }
    const uint64_t adds =
        tally_counters_sum(counters, TALLY_COUNT_ADD_ADDED, TALLY_COUNT_UPDATE_ADDED);
    /* The correction may be negative, and wraps. Only the sum is ever read. */
    counters->shared.counts[TALLY_COUNT_BULK_REMOVED] +=
        (table_budget(table) ? min_u64(after, adds) : before) -
        tally_counters_sum(counters, TALLY_COUNT_REMOVE_REMOVED, TALLY_COUNT_BULK_REMOVED);
}

static void copy_counters(const struct beacon *beacon, const tally_table *address,
                          tally_table *table)
{
    const struct stripe_directory *original = counters_directory(&table->counters);
    atomic_store(&table->counters.directory, &tally_no_stripes.directory);
    if (original == beacon->no_stripes)
        return;
    const uint64_t seats = seat_count(COPY(original));
    if (!remote_expect(seats <= 2 * MOST_THREADS && (seats & (seats - 1)) == 0))
        return;
    const size_t bytes = sizeof *original + seats * sizeof(struct seat);
    const struct stripes stripes = {
        .shared = as_bits(address) + offsetof(tally_table, counters.shared),
        .originals = remote_copy(original, bytes),
        .copies = remote_copy(original, bytes),
    };
    memcpy(stripes.copies, stripes.originals, bytes);
    if (!remote_expect(stripes.copies->mask == (seats - 1) * ID_STEP))
        return;
    for (uint32_t i = 0; i < seats && remote_is_sound(); i++) {
        struct seat *seat = seat_at(stripes.copies, i);
        if (stripe_in(seat))
            seat->stripe = remote_copy(seat->stripe, STRIPE_BYTES);
    }
    /* Disable the census's memo (table/counters.c). It records which of the target's threads have
     * ended, but a census here would check and rebuild it from tally-top's own threads. */
    atomic_store(&stripes.copies->memo_stamp, MEMO_BEING_WRITTEN);
    struct stripe_directory *directory = stripes.copies;
    for (unsigned count = 0; directory->outgrown && remote_expect(count < 32); count++)
        directory = directory->outgrown = COPY(directory->outgrown);

    atomic_store(&table->counters.directory, stripes.copies);
    if (remote_is_sound())
        copy_stripes(&stripes, table);
}

/* ---- Arrays ---- */

static struct array *copy_array(const struct array *original)
{
    enum { MOST_SHARDS = 1 << 12, MOST_SEGMENTS = 1 << 17 };
    struct array *array = COPY(original);
    struct overflow_pool *pool = &array->overflow;
    const uint32_t segments = atomic_load(&pool->segments);
    if (!remote_expect(array->shape.words > 0 && array->shape.words <= MOST_SLOT_WORDS &&
                       array->size > 0 && array->size <= TALLY_MAX_CAPACITY &&
                       pool->shard_count <= MOST_SHARDS && pool->segment_shift < 32 &&
                       segments <= MOST_SEGMENTS))
        return array;
    /* fetch_chain() needs the array's address in the target, since the heads lie just after it. A
     * replica has no other use for `outgrown`, so the address is kept there. */
    array->outgrown = as_pointer(as_bits(original));
    pool->shards = remote_copy(pool->shards, pool->shard_count * sizeof *pool->shards);
    const struct overflow_directory *directory = atomic_load(&pool->directory);
    if (segments > 0)
        atomic_store(&pool->directory,
                     remote_copy(directory, sizeof *directory + segments * sizeof(char *)));
    return array;
}

static void copy_arrays(const struct beacon *beacon, tally_table *table)
{
    if (table_array(table) == beacon->no_array) {
        atomic_store(&table->array, NO_ARRAY);
        return;
    }
    struct array *array = copy_array(table_array(table));
    atomic_store(&table->array, array);
    if (array_successor(array)) {
        atomic_store(&array->successor, copy_array(array_successor(array)));
        atomic_store(&array_successor(array)->successor, NULL);
    }
}

/* ---- Chains ---- */

/* The address in the target of an overflow bucket, or 0 if it is in a segment that was added after
 * the pool was copied. */
static uint64_t overflow_address(const struct overflow_pool *pool, uint32_t overflow)
{
    const uint32_t index = overflow - 1, segment = index >> pool->segment_shift;
    if (segment >= atomic_load(&pool->segments))
        return 0;
    return as_bits(atomic_load(&pool->directory)->segments[segment]) +
           (uint64_t)(index - (segment << pool->segment_shift)) * pool->bucket_bytes;
}

/* Fetches part of a chain. The chains sampled from a large array are seldom on the same page, so
 * those reads bypass the cache. */
static bool fetch_part(const struct array *array, uint64_t address, void *out, size_t bytes)
{
    enum { LARGE_ARRAY = 1 << 16 };
    return (array->size < LARGE_ARRAY ? remote_read : remote_read_alone)(address, out, bytes);
}

/* Copies the first word of each entry in a chain, up to `room` of them, and returns the chain's
 * length. A busy chain changes faster than it could be fetched at one version, so this ignores the
 * version. It stops at the first bucket with a free slot, which in an unchanging chain is the last.
 * If the chain changes meanwhile, the result is a few entries out at worst. No pointer in a slot is
 * followed, so a torn slot does no harm. */
static size_t fetch_chain(const struct array *array, uint64_t index, uint64_t *out, size_t room)
{
    if (array == NO_ARRAY)
        return 0;
    struct tally_head header;
    /* The target's addresses may be damaged, so they are added to as integers, which can wrap. */
    uint64_t slots_at = as_bits(array->slots) + index * TALLY_HEAD_SLOTS * slot_bytes(array->shape);
    fetch_part(array, as_bits(array_head(array->outgrown, index)), &header, sizeof header);
    if (head_is_moved(&header))
        return remote_expect(array_successor(array) != NULL) ? CHAIN_MOVED : 0;
    uint32_t next = NO_OVERFLOW;
    if (header.state & TALLY_FILTER)
        fetch_part(array, as_bits(array->next) + index * sizeof next, &next, sizeof next);
    size_t length = 0;
    uint64_t followed = 0;
    for (unsigned all = TALLY_ALL_SLOTS;; all = (1U << OVERFLOW_SLOTS) - 1) {
        const unsigned in_use = slots_in_use(&header) & all;
        uint64_t slots[TALLY_HEAD_SLOTS * MOST_SLOT_WORDS];
        if (length < room)
            fetch_part(array, slots_at, slots, slots_count(all) * slot_bytes(array->shape));
        for (unsigned used = in_use; used; used &= used - 1, length++) {
            if (length < room)
                out[length] = slots[tally_first_slot(used) * array->shape.words];
        }
        const uint64_t address =
            in_use == all && next != NO_OVERFLOW ? overflow_address(&array->overflow, next) : 0;
        if (address == 0 || !remote_expect(++followed <= overflow_capacity(&array->overflow)) ||
            !fetch_part(array, address, &header, sizeof header))
            return length;
        slots_at = address + sizeof header;
        next = header.state; /* where an overflow bucket keeps the number of the next */
    }
}

static void look_nowhere(const struct array *array, uint64_t soon, uint64_t later)
{
    (void)array;
    (void)soon;
    (void)later;
}

struct observer replica_observer(const struct beacon *beacon, uint64_t now)
{
    return (struct observer){now, COPY(beacon->checksum_secret), fetch_chain, look_nowhere,
                             MAY_GET_MORE};
}

/* ---- Tables ---- */

static struct resize_log *copy_log(const struct resize_log *original)
{
    const uint32_t places = ((const struct resize_log *)COPY(original))->places;
    if (!remote_expect(places <= MOST_WORKERS))
        return NULL;
    struct resize_log *log = remote_copy(original, resize_log_bytes(places));
    log->places = places;
    return log;
}

static struct profile *copy_profile(const struct profile *original, tally_table *table,
                                    bool with_history)
{
    const uint32_t depth = ((const struct profile *)COPY(original))->stack_depth;
    if (!remote_expect(depth <= TALLY_STACK_DEPTH))
        return NULL;
    struct profile *profile = remote_copy(original, sizeof *profile + depth * sizeof(uintptr_t));
    profile->stack_depth = depth;
    profile->table = table;
    profile->function = remote_text(profile->function, PATH_MAX);
    profile->file = remote_text(profile->file, PATH_MAX);
    for (unsigned i = 0; i < TALLY_RECENT_RESIZES; i++)
        profile->logs[i] = with_history && profile->logs[i] ? copy_log(profile->logs[i]) : NULL;
    copy_histogram_bins(&profile->resize_pauses, with_history);
    copy_histogram_bins(&profile->lock_waits, with_history);
    remote_expect(remote_is_flag(&profile->sees_every_write));
    return profile;
}

const tally_table *replica_of_table(const struct beacon *beacon, const tally_table *address,
                                    bool with_history)
{
    tally_table *table = COPY(address);
    struct policy *policy = COPY(table->policy);
    table->policy = policy;
    policy->name = remote_text(policy->name, TALLY_MAX_NAME_LENGTH);
    if (policy->budget)
        policy->budget = COPY(policy->budget);
    if (atomic_load(&table->backlog)) {
        struct backlog *backlog = COPY(atomic_load(&table->backlog));
        if (backlog_waits(backlog))
            atomic_store(&backlog->waits, COPY(backlog_waits(backlog)));
        atomic_store(&table->backlog, backlog);
    }

    const struct profile *profile = table_profile(table);
    if (profile) {
        atomic_store(&table->function_or_profile, copy_profile(profile, table, with_history));
    } else {
        atomic_store(&table->function_or_profile, remote_text(table_function(table), PATH_MAX));
        table->file = remote_text(table->file, PATH_MAX);
    }
    copy_arrays(beacon, table);
    copy_counters(beacon, address, table);
    if (remote_expect(table->kind <= TALLY_MAP_KIND && (unsigned)policy->format.form < FORMS &&
                      policy->format.shape.words <= MOST_SLOT_WORDS &&
                      remote_is_flag(&table->resizing))) {
        const struct census census = tally_counters_census(&table->counters);
        remote_expect(census.removes <= census.adds);
    }
    return table;
}

/* ---- The process ---- */

static const struct pause_histogram *copy_histogram(const struct pause_histogram *original)
{
    struct pause_histogram *histogram = COPY(original);
    copy_histogram_bins(histogram, true);
    return histogram;
}

/* Copies the released totals before the retired ones, as tally_backlog_totals() reads them, so that
 * the difference is never negative. */
static struct backlog_state copy_backlog(const struct backlog_state *original)
{
    struct backlog_state state = {.releases = COPY(original->releases)};
    remote_renew();
    state.oldest_waiting = COPY(original->oldest_waiting);
    state.lanes = remote_copy(original->lanes, LANES * sizeof *original->lanes);
    for (size_t i = 0; i < LANES; i++)
        state.lanes[i].lock = (struct lock){0};
    return state;
}

struct process_state replica_of_process(const struct beacon *beacon)
{
    const struct process_state *original = &beacon->process;
    struct process_state state = {
        .tracked_tables = COPY(original->tracked_tables),
        .dropped_samples = COPY(original->dropped_samples),
        .grace = COPY(original->grace),
        .past_stalls = COPY(original->past_stalls),
        .sample_rate = COPY(original->sample_rate),
        .threads = COPY(original->threads),
        .backlog = copy_backlog(&original->backlog),
        .slabs = COPY(original->slabs),
        .throttling = copy_histogram(original->throttling),
        .grace_periods = copy_histogram(original->grace_periods),
    };
    const uint64_t threads = atomic_load(&state.threads->numbers);
    if (!remote_expect(threads <= MOST_THREADS))
        return state;
    struct reader *readers = remote_copy(original->readers, threads * sizeof *readers);
    for (uint64_t i = 0; i < threads; i++) {
        const _Atomic uint64_t *counter = atomic_load(&readers[i].counter);
        if (counter)
            atomic_store(&readers[i].counter, COPY(counter));
    }
    state.readers = readers;
    return state;
}
