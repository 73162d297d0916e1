#include "table/resize_log.h"

#include "base/lock.h"
#include "model/sums.h"
#include "table/recent.h"

#include <stdlib.h>

/* For the counts and the list of logs in every profile. */
static struct lock lock;
FORK_GUARD(guard, .lock = &lock);

void tally_resize_log_release(struct resize_log *log)
{
    if (!log)
        return;
    race_checker_publish(log);
    if (atomic_fetch_sub(&log->references, 1) == 1) {
        race_checker_observe(log);
        free(log);
    }
}

/* ---- Writing ---- */

static struct resize_worker *own_place(struct resize_log *log)
{
    const uint64_t self = (uint64_t)tally_self.number + 1;
    for (struct resize_worker *worker = log->workers;; worker++) {
        uint64_t thread = atomic_load(&worker->thread);
        if ((thread == 0 && atomic_compare_exchange_strong(&worker->thread, &thread, self)) ||
            thread == self || worker == log->workers + log->places - 1)
            return worker;
    }
}

/* At least a nanosecond, since 0 would say that the worker had no part in the phase. */
static struct resize_worker *log_phase(struct resize_log *log, tally_phase phase, uint64_t began,
                                       uint64_t now)
{
    struct resize_worker *worker = own_place(log);
    uint64_t unset = 0;
    atomic_compare_exchange_strong(&worker->start, &unset, began);
    raise_to(&worker->end, now);
    atomic_fetch_add(&worker->phases[phase], max_u64(now - began, 1));
    return worker;
}

static struct resize_worker *spend(struct resize_log *log, tally_phase phase, uint64_t began)
{
    if (began == 0)
        return NULL;
    const uint64_t now = tally_now();
    tally_resize_time += max_u64(now - began, 1);
    return log ? log_phase(log, phase, began, now) : NULL;
}

/* The helper may work on a little after tally_free(). That must not be counted: the table's last
 * snapshot has been taken, and a report that is still reading the table would show more than the
 * next report does. */
static bool counts_are_open(const tally_table *table)
{
    return !(atomic_load(&table->flags) & CLOSED_TO_HELPER);
}

static struct resize_log *log_new(struct profile *profile, struct resize_plan plan, uint64_t began)
{
    /* One place more than there are movers, for whoever frees the old array. */
    const uint64_t movers = min_u64(plan.chunks, tally_thread_numbers() + LATE_WORKERS);
    const uint64_t places = min_u64(movers + 1, MOST_WORKERS);
    struct resize_log *log = calloc(1, resize_log_bytes(places));
    if (log) {
        atomic_fetch_add(&profile->bytes, resize_log_bytes(places));
        log->plan = plan;
        log->began = began;
        log->references = 2;
        log->places = (uint32_t)places;
    }
    return log;
}

/* Under the lock. */
static void count_resize(struct profile *profile, struct resize_plan plan)
{
    const bool grows = plan.to_buckets > plan.from_buckets;
    profile->resizes[plan.cause]++;
    if (profile->direction == (grows ? LAST_SHRANK : LAST_GREW))
        atomic_fetch_add(&profile->reversals, 1);
    profile->direction = grows ? LAST_GREW : LAST_SHRANK;
}

/* If `began` is 0 the table had no profile when the resize began, so it is not logged. */
void tally_note_allocated(struct resize_notes *notes, const tally_table *table,
                          struct resize_plan plan, uint64_t began)
{
    struct profile *profile = began != 0 ? table_profile(table) : NULL;
    notes->log = profile ? log_new(profile, plan, began) : NULL;
    spend(notes->log, TALLY_PHASE_ALLOCATE, began);
    if (!profile)
        return;
    raise_to(&profile->most_buckets, max_u64(plan.from_buckets, plan.to_buckets));
    tally_recent_touch(profile, tally_coarse_now());

    struct resize_log *displaced = notes->log;
    lock_acquire(&lock);
    if (counts_are_open(table))
        count_resize(profile, plan);
    for (unsigned i = 0; displaced && i < TALLY_RECENT_RESIZES; i++) {
        struct resize_log *older = profile->logs[i];
        profile->logs[i] = displaced;
        displaced = older;
    }
    lock_release(&lock);
    if (displaced)
        atomic_fetch_sub(&profile->bytes, resize_log_bytes(displaced->places));
    tally_resize_log_release(displaced);
}

void tally_note_moved(struct resize_notes *notes, uint64_t entries, bool whole_chunk,
                      uint64_t began)
{
    if (began != 0)
        atomic_fetch_add(&notes->entries, entries);
    struct resize_worker *worker = spend(notes->log, TALLY_PHASE_MOVE, began);
    if (worker) {
        atomic_fetch_add(&worker->chunks, whole_chunk);
        atomic_fetch_add(&worker->entries, entries);
    }
}

void tally_note_pages_released(struct resize_notes *notes, uint64_t began)
{
    spend(notes->log, TALLY_PHASE_RELEASE, began);
}

void tally_note_switched(struct resize_notes *notes, const tally_table *table)
{
    struct profile *profile = table_profile(table);
    if (!profile)
        return;
    if (notes->log)
        atomic_store(&notes->log->switched, tally_now());
    tally_recent_touch(profile, tally_coarse_now());
    lock_acquire(&lock);
    if (counts_are_open(table))
        atomic_fetch_add(&profile->entries_moved, atomic_load(&notes->entries));
    lock_release(&lock);
}

void tally_note_readers_gone(struct resize_notes *notes)
{
    struct resize_log *log = notes->log;
    if (log) {
        atomic_store(&log->readers_gone, tally_now());
        log_phase(log, TALLY_PHASE_WAIT, atomic_load(&log->switched),
                  atomic_load(&log->readers_gone));
    }
}

void tally_note_freed(struct resize_notes *notes)
{
    struct resize_log *log = notes->log;
    if (log) {
        const uint64_t now = tally_now();
        log_phase(log, TALLY_PHASE_RELEASE, atomic_load(&log->readers_gone), now);
        atomic_store(&log->ended, now);
        tally_resize_log_release(log);
    }
}

/* ---- Reading ---- */

static double seconds_from(uint64_t from, uint64_t to)
{
    return to > from ? (double)(to - from) / SECOND : 0;
}

static void read_log(const struct resize_log *log, uint64_t created, uint64_t now,
                     tally_resize *out)
{
    const uint64_t ended = atomic_load(&log->ended);
    out->cause = log->plan.cause;
    out->finished = ended != 0;
    out->from_buckets = log->plan.from_buckets;
    out->to_buckets = log->plan.to_buckets;
    out->start = seconds_from(created, log->began);
    out->total = seconds_from(log->began, ended != 0 ? ended : now);
    for (uint32_t i = 0; i < log->places && atomic_load(&log->workers[i].thread) != 0; i++) {
        const struct resize_worker *place = &log->workers[i];
        tally_worker worker = {
            .thread = atomic_load(&place->thread) - 1,
            .start = seconds_from(log->began, atomic_load(&place->start)),
            .end = seconds_from(log->began, atomic_load(&place->end)),
            .chunks = atomic_load(&place->chunks),
            .entries = atomic_load(&place->entries),
        };
        for (unsigned phase = 0; phase < TALLY_PHASES; phase++)
            worker.phases[phase] = seconds_from(0, atomic_load(&place->phases[phase]));
        tally_resize_add_worker(out, &worker);
    }
}

void tally_resize_logs_read(struct profile *profile, uint64_t now, tally_snapshot *out)
{
    lock_acquire(&lock);
    out->growths = profile->resizes[TALLY_GROWTH];
    out->shrinkages = profile->resizes[TALLY_SHRINKAGE];
    out->reservations = profile->resizes[TALLY_RESERVATION];
    out->entries_moved = atomic_load(&profile->entries_moved);
    for (unsigned i = 0; i < TALLY_RECENT_RESIZES && profile->logs[i]; i++)
        read_log(profile->logs[i], profile->table->created, now,
                 &out->resizes[out->resize_count++]);
    lock_release(&lock);
}
