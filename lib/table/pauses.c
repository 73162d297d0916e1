#include "table/pauses.h"

#include "math/buckets.h"
#include "rcu/process.h"
#include "table/profile.h"

#include <stdlib.h>

#define NEVER UINT64_MAX

typedef _Atomic uint64_t pause_buckets[TALLY_HISTOGRAM_BUCKETS];

static pause_buckets throttling_buckets, grace_period_buckets;
struct pause_histogram tally_throttling = {.buckets = throttling_buckets};
struct pause_histogram tally_grace_periods = {.buckets = grace_period_buckets};

_Thread_local uint64_t tally_resize_share;

/* Set under the process lock. */
static _Atomic uint64_t threshold = NEVER;
static struct listener {
    tally_pause_fn *function;
    void *context;
} listener;

/* ---- Histograms ---- */

static void histogram_add(struct pause_histogram *live, uint64_t nanoseconds)
{
    raise_to(&live->max, nanoseconds);
    raise_to(&live->inverted_min, ~nanoseconds);
    atomic_fetch_add(&live->sum, nanoseconds);
    atomic_fetch_add(&live->count, 1);
    _Atomic uint64_t *buckets = atomic_load(&live->buckets);
    if (buckets)
        atomic_fetch_add(&buckets[tally_histogram_bucket(nanoseconds)], 1);
}

/* In the opposite order, so that the buckets never hold more than the count. */
void tally_pause_histogram_read(const struct pause_histogram *live, tally_histogram *out)
{
    const _Atomic uint64_t *buckets = atomic_load(&live->buckets);
    for (unsigned i = 0; buckets && i < TALLY_HISTOGRAM_BUCKETS; i++)
        out->buckets[i] = atomic_load(&buckets[i]);
    out->count = atomic_load(&live->count);
    if (out->count > 0) {
        out->sum = (double)atomic_load(&live->sum);
        out->min = ~atomic_load(&live->inverted_min);
        out->max = atomic_load(&live->max);
    }
}

static struct pause_histogram *with_buckets(struct profile *profile, struct pause_histogram *live)
{
    if (atomic_load(&live->buckets))
        return live;
    _Atomic uint64_t *buckets = tally_profile_allocate(profile, sizeof(pause_buckets));
    _Atomic uint64_t *none = NULL;
    race_checker_publish(profile->table);
    if (buckets && !atomic_compare_exchange_strong(&live->buckets, &none, buckets)) {
        free(buckets);
        tally_profile_refund(profile, sizeof(pause_buckets));
    }
    return live;
}

static struct pause_histogram *histogram_for(tally_pause_kind kind, const tally_table *table)
{
    if (!table)
        return kind == TALLY_PAUSE_THROTTLE ? &tally_throttling : &tally_grace_periods;
    struct profile *profile = table_profile(table);
    if (!profile)
        return NULL;
    return with_buckets(profile,
                        kind == TALLY_PAUSE_LOCK ? &profile->lock_waits : &profile->resize_pauses);
}

/* ---- The program's function ---- */

tally_status tally_on_pause(double seconds, tally_pause_fn *function, void *context)
{
    thread_admit(READS, __func__);
    if (!(seconds >= 0))
        return TALLY_INVALID;
    const double nanoseconds = seconds * SECOND;
    tally_process_lock();
    listener = (struct listener){function, context};
    atomic_store(&threshold, function && nanoseconds < 0x1p63 ? (uint64_t)nanoseconds : NEVER);
    tally_process_unlock();
    return TALLY_OK;
}

/* It runs as a release function does, since a grace period's may hold the collector's place. What
 * it retires must not keep a barrier going, or each round would cause the next. */
static void tell(const tally_pause *pause)
{
    static _Thread_local bool telling;
    if (telling)
        return;
    tally_process_lock();
    const struct listener told = listener;
    tally_process_unlock();
    if (!told.function)
        return;
    const bool releasing = tally_self.releasing, retired = tally_self.retired;
    telling = tally_self.releasing = true;
    told.function(pause, told.context);
    telling = false;
    tally_self.releasing = releasing;
    tally_self.retired = retired;
}

/* ---- Timing ---- */

uint64_t tally_pause_clock(const tally_table *table)
{
    return table_profile(table) || relaxed_load(&threshold) != NEVER ? tally_now() : 0;
}

static void record(tally_pause_kind kind, const tally_table *table, uint64_t nanoseconds)
{
    struct pause_histogram *histogram = histogram_for(kind, table);
    if (histogram)
        histogram_add(histogram, nanoseconds);
    if (nanoseconds >= relaxed_load(&threshold))
        tell(&(tally_pause){kind, (double)nanoseconds / SECOND, table,
                            table ? table->policy->name : NULL});
}

void tally_pause_end(tally_pause_kind kind, const tally_table *table, uint64_t began)
{
    if (began != 0)
        record(kind, table, tally_now() - began);
}

void tally_pause_end_share(const tally_table *table)
{
    const uint64_t share = tally_resize_share;
    tally_resize_share = 0;
    if (share != 0)
        record(TALLY_PAUSE_RESIZE, table, share);
}
