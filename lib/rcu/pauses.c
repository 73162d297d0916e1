#include "rcu/pauses.h"

#include "base/lock.h"
#include "math/buckets.h"
#include "rcu/thread.h"

#define NEVER UINT64_MAX

static struct lock lock;
FORK_GUARD(guard, .lock = &lock);

/* Set under the lock. */
static _Atomic uint64_t threshold = NEVER;
static struct listener {
    tally_pause_fn *function;
    void *context;
} listener;

static THREAD_LOCAL bool telling;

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

/* Reads the buckets before the count, which is raised first, so that they never hold more than
 * it. */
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

/* ---- The program's function ---- */

void tally_pause_listen(double seconds, tally_pause_fn *function, void *context)
{
    const double nanoseconds = seconds * SECOND;
    lock_acquire(&lock);
    listener = (struct listener){function, context};
    atomic_store(&threshold, function && nanoseconds < 0x1p63 ? (uint64_t)nanoseconds : NEVER);
    lock_release(&lock);
}

bool tally_pause_has_listener(void)
{
    return relaxed_load(&threshold) != NEVER;
}

/* Calls the program's function. It is flagged like a release function, so that writes which it
 * makes are not throttled. */
static void tell(const tally_pause *pause)
{
    lock_acquire(&lock);
    const struct listener told = listener;
    lock_release(&lock);
    if (!told.function)
        return;
    const bool releasing = tally_self.releasing;
    telling = tally_self.releasing = true;
    told.function(pause, told.context);
    telling = false;
    tally_self.releasing = releasing;
}

void tally_pause_record(struct pause_histogram *histogram, tally_pause_kind kind,
                        const tally_table *table, const char *name, uint64_t nanoseconds)
{
    if (histogram)
        histogram_add(histogram, nanoseconds);
    if (nanoseconds >= relaxed_load(&threshold) && !telling)
        tell(&(tally_pause){kind, (double)nanoseconds / SECOND, table, name});
}
