#include "ops/watch.h"

#include "base/lock.h"

/* Watches are static, so a writer can read them with no lock while sweeps come and go. */
static struct watcher {
    _Alignas(CACHE_LINE) struct watch watches[SWEEP_WATCHES];
    _Atomic(const tally_table *) table; /* NULL while no sweep is using this */
} watchers[MOST_THREADS];

_Static_assert(sizeof(struct watcher) == CACHE_LINE, "a writer should read one line for a sweep");

static _Atomic uint64_t watchers_used; /* the most that have been in use at once */

struct watch *tally_watches_open(tally_table *table)
{
    for (struct watcher *watcher = watchers; watcher < watchers + MOST_THREADS; watcher++) {
        const tally_table *none = NULL;
        if (!atomic_load(&watcher->table) &&
            atomic_compare_exchange_strong(&watcher->table, &none, table)) {
            raise_to(&watchers_used, (uint64_t)(watcher - watchers) + 1);
            atomic_fetch_add(&table->sweeps, 1);
            return watcher->watches;
        }
    }
    return NULL;
}

void tally_watches_close(struct watch *watches, tally_table *table)
{
    atomic_fetch_sub(&table->sweeps, 1);
    atomic_store(&CONTAINER_OF(watches, struct watcher, watches)->table, NULL);
}

/* The exchange fails if the sweep has gone on to another entry. */
static void end_watches_of(struct watch *watches, uint64_t fingerprint)
{
    for (struct watch *watch = watches; watch < watches + SWEEP_WATCHES; watch++) {
        uint64_t watched = atomic_load(&watch->fingerprint);
        if (watched == fingerprint)
            atomic_compare_exchange_strong(&watch->fingerprint, &watched, WATCH_ENDED);
    }
}

void tally_watch_store(const tally_table *table, struct entry entry)
{
    const uint64_t fingerprint = fingerprint_of(table, entry);
    for (uint64_t i = 0; i < atomic_load(&watchers_used); i++) {
        if (atomic_load(&watchers[i].table) == table)
            end_watches_of(watchers[i].watches, fingerprint);
    }
}

/* The thread that forked was in no sweep, or the child could make no call. */
static void close_all(void)
{
    for (uint64_t i = 0; i < atomic_load(&watchers_used); i++)
        atomic_store(&watchers[i].table, NULL);
}

FORK_GUARD(guard, .in_child = close_all);
