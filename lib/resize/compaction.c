#include "resize/compaction.h"

#include "rcu/helper.h"
#include "resize/relocate.h"
#include "storage/regions.h"
#include "storage/slabs.h"

#include <stdlib.h>

/* Slabs must stay sparse for this long, since a table that is being emptied, or will soon be filled
 * again, needs no help. The wait doubles, up to a limit, after each round that leaves them so. */
#define FIRST_WAIT (250 * MILLISECOND)
#define LONGEST_WAIT (8 * SECOND)

enum {
    /* A round is followed by a rest of this many times the work that it took. */
    REST_FACTOR = 10,
    /* Records are still leaving if their bytes fall by this part of the slabs'. */
    FALL_DIVISOR = 16,
};

/* ---- The tables ---- */

static struct lock lock;
FORK_GUARD(guard, .lock = &lock);

/* Set under the lock. A round is running while any table is unvisited. */
static CDS_LIST_HEAD(visited);
static CDS_LIST_HEAD(unvisited);
static bool first_is_begun;                  /* the first unvisited table is partly done */
static _Atomic(const tally_table *) current; /* the one whose records are being moved just now */

static uint64_t compact(enum job_occasion occasion);

void tally_compaction_open(tally_table *table)
{
    static struct job job = {.run = compact};
    struct stop *stop = malloc(sizeof *stop);
    if (!stop)
        return;
    stop->table = table;
    lock_acquire(&lock);
    const bool is_first = !atomic_load(&table->compaction);
    if (is_first) {
        cds_list_add(&stop->node, &visited);
        atomic_store(&table->compaction, stop);
    }
    lock_release(&lock);
    if (!is_first)
        free(stop);
    tally_job_add(&job);
}

bool tally_compaction_close(tally_table *table)
{
    struct stop *stop = atomic_load(&table->compaction);
    if (!stop)
        return false;
    lock_acquire(&lock);
    if (unvisited.next == &stop->node)
        first_is_begun = false;
    cds_list_del(&stop->node);
    atomic_store(&table->compaction, NULL);
    const bool is_inside = atomic_load(&current) == table;
    lock_release(&lock);
    free(stop);
    return is_inside;
}

bool tally_compaction_suspend(tally_table *table)
{
    const bool was_open = atomic_load(&table->compaction) != NULL;
    if (tally_compaction_close(table)) {
        for (unsigned round = 0; atomic_load(&current) == table; round++)
            tally_back_off(round);
        race_checker_observe(table);
    }
    return was_open;
}

/* ---- A round ---- */

/* An outer lock, held while a job works here. A fork must not find a chain locked by it, since the
 * program cannot know that the table is being written. */
static struct lock round_lock;
FORK_GUARD(round_guard, .lock = &round_lock);

/* Under that lock. */
static struct round {
    bool is_running;
    struct relocation relocation;
    uint64_t taken, used; /* the slabs' totals as it began */
    uint64_t work;        /* nanoseconds */
} latest;

static void begin_round(void)
{
    latest = (struct round){.is_running = true,
                            .taken = relaxed_load(&tally_slab_totals.taken),
                            .used = slab_used_bytes(&tally_slab_totals)};
    lock_acquire(&lock);
    cds_list_splice(&visited, &unvisited);
    CDS_INIT_LIST_HEAD(&visited);
    lock_release(&lock);
}

/* NULL once all have been visited. */
static tally_table *enter_table(void)
{
    lock_acquire(&lock);
    tally_table *table =
        cds_list_empty(&unvisited) ? NULL : CONTAINER_OF(unvisited.next, struct stop, node)->table;
    if (!first_is_begun)
        latest.relocation.hash = 0;
    first_is_begun = table != NULL;
    atomic_store(&current, table);
    lock_release(&lock);
    return table;
}

static void leave_table(bool is_done)
{
    lock_acquire(&lock);
    if (is_done && first_is_begun) {
        cds_list_move(unvisited.next, &visited);
        first_is_begun = false;
    }
    atomic_store(&current, NULL);
    lock_release(&lock);
}

/* The read section keeps the table allocated, should its owner free it meanwhile. */
static void advance_round(void)
{
    const uint64_t began = tally_now();
    while (latest.is_running && time_since(began) < JOB_SLICE) {
        section_enter();
        tally_table *table = enter_table();
        if (table)
            leave_table(!tally_relocate_some(table, &latest.relocation));
        section_leave();
        latest.is_running = table != NULL;
    }
    tally_relocation_flush(&latest.relocation);
    /* Any more than that was spent waiting for the processor. */
    latest.work += min_u64(time_since(began), JOB_SLICE);
}

/* ---- When to begin one ---- */

/* Under the round's lock, and good while `is_watching`. */
static struct watch {
    uint64_t used; /* the slabs' total as it began */
    uint64_t wait, due;
    bool has_tried;
} watch;

static _Atomic bool is_watching;
static uint64_t rest_ends;

static void end_round(void)
{
    const uint64_t now = tally_now();
    watch.has_tried = true;
    watch.wait = min_u64(2 * watch.wait, LONGEST_WAIT);
    watch.due = now + watch.wait;
    rest_ends = now + REST_FACTOR * latest.work;
}

/* In nanoseconds, or JOB_DONE if none is called for. */
static uint64_t time_to_round(bool for_barrier)
{
    const bool is_sparse = tally_slabs_are_sparse();
    const bool was_watching = atomic_exchange(&is_watching, is_sparse);
    if (!is_sparse)
        return JOB_DONE;
    const uint64_t now = tally_now();
    const uint64_t taken = relaxed_load(&tally_slab_totals.taken);
    const uint64_t used = slab_used_bytes(&tally_slab_totals);
    if (!was_watching || used + taken / FALL_DIVISOR < watch.used)
        watch = (struct watch){.used = used, .wait = FIRST_WAIT, .due = now + FIRST_WAIT};

    const bool is_promising =
        !watch.has_tried || (latest.relocation.missed && watch.wait < LONGEST_WAIT);
    if (!is_promising && taken == latest.taken && used == latest.used)
        return JOB_DONE;
    const uint64_t due = max_u64(watch.due, rest_ends);
    return now >= due || (for_barrier && is_promising) ? 0 : due - now;
}

/* One slice of the job. Sets *began if it began a round, which it does only if that is false. */
static uint64_t work(bool for_barrier, bool *began)
{
    if (!latest.is_running) {
        const uint64_t delay = *began ? JOB_DONE : time_to_round(for_barrier);
        if (delay > 0)
            return delay;
        begin_round();
        *began = true;
    }
    advance_round();
    if (!latest.is_running)
        end_round();
    return 0;
}

/* A barrier finishes the round that is running, and then makes one of its own if that is due. */
static uint64_t compact(enum job_occasion occasion)
{
    if (!atomic_load(&is_watching) && !tally_slabs_are_sparse())
        return JOB_DONE;
    const bool for_barrier = occasion == FOR_BARRIER;
    bool began = false;
    uint64_t delay;
    do {
        if (!lock_with(&round_lock, for_barrier ? MAY_WAIT : MUST_NOT_WAIT))
            return JOB_SLICE;
        tally_fork_exemption_begin();
        delay = work(for_barrier, &began);
        tally_fork_exemption_end();
        lock_release(&round_lock);
    } while (for_barrier && delay == 0);
    return delay;
}
