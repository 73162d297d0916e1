#include "rcu/backlog.h"

#include "base/heap_share.h"
#include "base/lock.h"
#include "base/misuse.h"
#include "rcu/grace.h"
#include "rcu/heap_trim.h"
#include "rcu/stalls.h"
#include "rcu/thread.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    RESERVE_BATCHES = 1024,
    GENERATIONS = 64, /* that can be unreleased at once, and so the most barriers that overlap */
    LEAD = 8,         /* items by which releasing fetches ahead */
};

static struct lock lock;

/* Under the lock. */
static CDS_LIST_HEAD(queued_backlogs);
static CDS_LIST_HEAD(releasing_backlogs);
static uint64_t queued_count, turns_taken;
struct releases tally_releases;
static struct {
    struct bundle_of_one batches[RESERVE_BATCHES];
    struct batch *returned;
    uint32_t ever_used;
    _Atomic uint32_t in_use;
} reserve;

static uint8_t newer_class;

_Atomic uint64_t tally_current_generation;
static _Atomic uint64_t unreleased[GENERATIONS]; /* batches */

static _Atomic uint32_t batches_being_freed;

THREAD_LOCAL uint64_t tally_adopted_generation = ANY_GENERATION;
static THREAD_LOCAL struct backlog *being_released;

/* ---- Backlogs ---- */

struct backlog *tally_backlog_new(bool any_thread_may_release)
{
    static _Atomic uint32_t serials;
    struct backlog *backlog = malloc(sizeof *backlog);
    if (backlog)
        *backlog = (struct backlog){.serial = atomic_fetch_add(&serials, 1),
                                    .has_table = true,
                                    .any_thread_may_release = any_thread_may_release,
                                    .calls_program_directly = !any_thread_may_release};
    return backlog;
}

void tally_backlog_ref(struct backlog *backlog)
{
    atomic_fetch_add(&backlog->references, 1);
}

void tally_backlog_unref(struct backlog *backlog)
{
    race_checker_publish(backlog);
    if (atomic_fetch_sub(&backlog->references, 1) == 0) {
        race_checker_observe(backlog);
        free(atomic_load(&backlog->waits));
        free(backlog);
    }
}

static struct amount weight_add(struct atomic_amount *total, struct amount more)
{
    return (struct amount){atomic_fetch_add(&total->items, more.items) + more.items,
                           atomic_fetch_add(&total->bytes, more.bytes) + more.bytes};
}

/* ---- Generations ---- */

uint64_t tally_generation_end(void)
{
    for (unsigned round = 0;; round++) {
        uint64_t ended = atomic_load(&tally_current_generation);
        if (atomic_load(&unreleased[(ended + 1) % GENERATIONS]) == 0 &&
            atomic_compare_exchange_strong(&tally_current_generation, &ended, ended + 1))
            return ended;
        tally_back_off(round);
    }
}

uint64_t tally_generation_adopt(uint64_t generation)
{
    const uint64_t previous = tally_adopted_generation;
    tally_adopted_generation = generation;
    return previous;
}

/* A batch is counted out only after those that its releases opened have been counted in. */
bool tally_generation_is_released(uint64_t generation)
{
    const uint64_t current = atomic_load(&tally_current_generation);
    for (uint64_t age = current - generation; age < GENERATIONS; age++) {
        if (atomic_load(&unreleased[(current - age) % GENERATIONS]) != 0)
            return false;
    }
    race_checker_observe(unreleased);
    return true;
}

/* ---- Batches ---- */

static struct batch *take_from_reserve(void)
{
    lock_acquire(&lock);
    struct batch *batch = reserve.returned;
    if (batch)
        reserve.returned = batch->next;
    else if (reserve.ever_used < RESERVE_BATCHES)
        batch = &reserve.batches[reserve.ever_used++].batch;
    atomic_fetch_add(&reserve.in_use, batch != NULL);
    lock_release(&lock);
    return batch;
}

/* A batch of one may not have come from tally_batch_new(), and so is not counted. */
static uint64_t share_of_heap(const struct batch *batch)
{
    return (batch->room - 1U) * sizeof(struct retired);
}

struct batch *tally_batch_new(uint16_t room)
{
    struct batch *allocated = malloc(sizeof *allocated + room * sizeof(struct retired));
    struct batch *batch = allocated ? allocated : take_from_reserve();
    if (batch) {
        batch->room = allocated ? room : 1;
        tally_heap_share_change((int64_t)share_of_heap(batch));
    }
    return batch;
}

bool tally_bundle_reserve_is_ample(void)
{
    return atomic_load(&reserve.in_use) < RESERVE_BATCHES / 2;
}

static void batch_free(struct batch *batch)
{
    if (as_bits(batch) - as_bits(reserve.batches) >= sizeof reserve.batches) {
        tally_heap_share_change(-(int64_t)share_of_heap(batch));
        free(batch);
        tally_heap_trim_review();
        return;
    }
    /* A leak checker must not take the old item for a reference. */
    *batch_items(batch) = (struct retired){0};
    lock_acquire(&lock);
    *batch = (struct batch){.next = reserve.returned};
    reserve.returned = batch;
    atomic_fetch_sub(&reserve.in_use, 1);
    lock_release(&lock);
}

struct amount tally_batch_open(struct batch *batch, struct backlog *backlog, struct amount charge)
{
    *batch = (struct batch){.backlog = backlog,
                            .charge = charge,
                            .unspent = charge,
                            .generation = own_generation(),
                            .room = batch->room};
    tally_backlog_ref(backlog);
    atomic_fetch_add(&unreleased[batch->generation % GENERATIONS], 1);
    return weight_add(&backlog->charged, charge);
}

/* ---- The queues, under the lock ---- */

static void queue_if_ripe(struct backlog *backlog)
{
    atomic_store(&backlog->state, backlog->first ? BACKLOG_QUEUED : BACKLOG_UNRIPE);
    if (backlog->first) {
        cds_list_add_tail(&backlog->turn, &queued_backlogs);
        queued_count++;
    }
}

/* After the batches of earlier generations, of which there are hardly ever any. */
static void put_first(struct batch *batch)
{
    struct backlog *backlog = batch->backlog;
    struct batch **place = &backlog->first;
    while (*place && (*place)->generation < batch->generation)
        place = &(*place)->next;
    batch->next = *place;
    if (!batch->next)
        backlog->last = batch;
    *place = batch;
}

/* A batch that a barrier is waiting for goes ahead of later ones. */
static void ripen(struct batch *batch)
{
    struct backlog *backlog = batch->backlog;
    if (!backlog->first || batch->generation < backlog->last->generation) {
        put_first(batch);
    } else {
        batch->next = NULL;
        backlog->last->next = batch;
        backlog->last = batch;
    }
    if (atomic_load(&backlog->state) == BACKLOG_UNRIPE) {
        backlog->progress_seen_at = 0;
        queue_if_ripe(backlog);
    }
}

static void note_age(struct batch *batch, uint64_t oldest)
{
    if (tally_releases.age_classes[!newer_class].batches == 0)
        newer_class = !newer_class;
    struct age_class *ages = &tally_releases.age_classes[newer_class];
    ages->oldest = ages->batches++ == 0 ? oldest : min_u64(ages->oldest, oldest);
    batch->age_class = newer_class;
}

void tally_batches_ripen(struct batch *list, uint64_t oldest)
{
    for (struct batch *batch = list, *next; batch; batch = next) {
        next = batch->next;
        lock_acquire(&lock);
        note_age(batch, oldest);
        ripen(batch);
        lock_release(&lock);
    }
}

static struct batch *begin_turn(struct backlog *backlog)
{
    ASSERT(atomic_load(&backlog->state) == BACKLOG_QUEUED && backlog->first);
    backlog->releasing = backlog->first;
    backlog->first = backlog->first->next;
    cds_list_move(&backlog->turn, &releasing_backlogs);
    queued_count--;
    atomic_store(&backlog->state, BACKLOG_RELEASING);
    backlog->progress_seen_at = 0;
    return backlog->releasing;
}

static void end_turn(struct backlog *backlog)
{
    cds_list_del(&backlog->turn);
    queue_if_ripe(backlog);
    backlog->progress_seen_at = 0;
    turns_taken++;
}

/* ---- Releasing ---- */

static struct batch *take_from(struct backlog *backlog)
{
    if (atomic_load(&backlog->state) != BACKLOG_QUEUED)
        return NULL;
    lock_acquire(&lock);
    struct batch *batch =
        atomic_load(&backlog->state) == BACKLOG_QUEUED ? begin_turn(backlog) : NULL;
    lock_release(&lock);
    return batch;
}

static struct batch *take_in_turn(uint64_t generation)
{
    struct batch *batch = NULL;
    for (uint64_t passed = 0, more = true; more && !batch; passed++) {
        lock_acquire(&lock);
        more = passed < queued_count;
        if (more) {
            struct backlog *backlog = CONTAINER_OF(queued_backlogs.next, struct backlog, turn);
            if (backlog->first->generation <= generation) {
                batch = begin_turn(backlog);
            } else {
                cds_list_del(&backlog->turn);
                cds_list_add_tail(&backlog->turn, &queued_backlogs);
            }
        }
        lock_release(&lock);
    }
    return batch;
}

/* For stalls.h, which times the program's code and not a wait for another thread's: 0 stops the
 * clock. Other threads' records share the cache line, so it is written only once a tick. */
static void date_release(uint64_t now)
{
    const uint64_t since = relaxed_load(&tally_self.reader->releasing_since);
    if (since == now)
        return;
    if (since != 0)
        tally_stall_note(&tally_past_stalls.release, tally_self.reader, since,
                         now != 0 ? now : tally_coarse_now());
    relaxed_store(&tally_self.reader->releasing_since, now);
}

static void note_progress(void)
{
    if (being_released)
        release_add(&being_released->progress, 1);
}

/* An item is done with before it runs, so that the child of a fork never runs it again. */
static void run_items(struct batch *batch, const _Atomic bool *stop)
{
    const struct retired *items = batch_items(batch);
    while (batch->done < batch->count && !atomic_load_explicit(stop, memory_order_relaxed)) {
        const struct retired *item = &items[batch->done++];
        /* Most releases write to an object that no cache of this processor holds. */
        if (batch->done + LEAD <= batch->count &&
            !(as_bits(item[LEAD].context) & RELEASE_DOES_NOT_TOUCH))
            tally_fetch(item[LEAD].object, true);
        release_add(&batch->backlog->progress, 1);
        if (UNLIKELY(being_released != batch->backlog))
            note_progress();
        if (batch->backlog->calls_program_directly)
            date_release(tally_coarse_now());
        item->release(item->object, item->context);
        TALLY_SYNC_POINT(AFTER_RELEASE);
    }
    date_release(0);
}

static void run_batch(struct batch *batch, const _Atomic bool *stop)
{
    ASSERT(!own_section_is_open() && !tally_self.releasing);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const uint64_t generation = tally_generation_adopt(batch->generation);
    being_released = batch->backlog;
    tally_self.releasing = true;
    run_items(batch, stop);
    tally_self.releasing = false;
    being_released = NULL;
    tally_generation_adopt(generation);
    pthread_setcancelstate(cancel_state, NULL);
}

/* The counts change under the lock, so that a fork comes before all of them or after. */
static void finish_batch(struct batch *batch)
{
    struct backlog *backlog = batch->backlog;
    ASSERT(backlog->releasing == batch && !weight_exceeds(batch->charge, backlog_amount(backlog)));
    lock_acquire(&lock);
    weight_add(&backlog->released, batch->charge);
    tally_releases.ever.items += batch->count;
    tally_releases.ever.bytes += batch->charge.bytes - batch->unspent.bytes;
    tally_releases.age_classes[batch->age_class].batches--;
    end_turn(backlog);
    const bool dry = !backlog->first;
    atomic_fetch_add(&batches_being_freed, 1);
    race_checker_publish(unreleased);
    atomic_fetch_sub(&unreleased[batch->generation % GENERATIONS], 1);
    lock_release(&lock);

    if (dry && atomic_load(&backlog->waiters) > 0)
        tally_futex_wake(&backlog->wakeups, INT_MAX);
    batch_free(batch);
    tally_backlog_unref(backlog);
    atomic_fetch_sub(&batches_being_freed, 1);
}

bool tally_batches_are_being_freed(void)
{
    return atomic_load(&batches_being_freed) != 0;
}

static void put_back(struct backlog *backlog)
{
    put_first(backlog->releasing);
    end_turn(backlog);
}

bool tally_release_batch(struct backlog *backlog, uint64_t generation, const _Atomic bool *stop)
{
    struct batch *batch = backlog ? take_from(backlog) : take_in_turn(generation);
    if (!batch)
        return false;
    run_batch(batch, stop);
    if (batch->done == batch->count) {
        finish_batch(batch);
        return true;
    }
    lock_acquire(&lock);
    put_back(batch->backlog);
    lock_release(&lock);
    return false;
}

bool tally_release_rest(struct backlog *backlog)
{
    ASSERT(tally_self.releasing && being_released != backlog);
    date_release(0);
    uint64_t progress = relaxed_load(&backlog->progress);
    for (unsigned round = 0; atomic_load(&backlog->state) != BACKLOG_UNRIPE;) {
        struct batch *batch = take_from(backlog);
        if (batch) {
            run_items(batch, &tally_never_stop);
            finish_batch(batch);
            continue;
        }
        tally_back_off(round++);
        if (relaxed_load(&backlog->progress) != progress)
            note_progress();
        progress = relaxed_load(&backlog->progress);
    }
    race_checker_observe(unreleased);
    return backlog_amount(backlog).items == 0;
}

void tally_release_progress(void)
{
    note_progress();
    if (being_released)
        date_release(tally_coarse_now());
}

/* ---- Watching ---- */

uint64_t tally_backlog_standstill(struct backlog *backlog)
{
    const uint64_t now = tally_now();
    lock_acquire(&lock);
    uint64_t progress = relaxed_load(&backlog->progress);
    uint64_t known = 0; /* a reader may have stalled before this backlog needed it */
    if (atomic_load(&backlog->state) == BACKLOG_UNRIPE) {
        progress = atomic_load(&tally_grace_times.progressed);
        known = progress ? time_from(progress, now) : 0;
    } else if (atomic_load(&backlog->state) == BACKLOG_QUEUED) {
        progress = turns_taken << 32;
        for (const struct cds_list_head *node = releasing_backlogs.next;
             node != &releasing_backlogs; node = node->next)
            progress += relaxed_load(&CONTAINER_OF(node, struct backlog, turn)->progress);
    }
    if (progress != backlog->progress_seen || backlog->progress_seen_at == 0) {
        backlog->progress_seen = progress;
        backlog->progress_seen_at = now;
    }
    const uint64_t standstill = max_u64(time_from(backlog->progress_seen_at, now), known);
    lock_release(&lock);
    return standstill;
}

struct release_totals tally_release_totals(const struct releases *releases)
{
    lock_acquire(&lock);
    struct release_totals totals = {releases->ever, UINT64_MAX};
    for (const struct age_class *ages = releases->age_classes; ages < releases->age_classes + 2;
         ages++) {
        if (ages->batches > 0)
            totals.oldest = min_u64(totals.oldest, ages->oldest);
    }
    lock_release(&lock);
    return totals;
}

/* A fork does not wait for release functions, which may want a lock that the forking thread holds.
 * One that was running then is never finished in the child. */
static void forget_releasers(void)
{
    atomic_store(&batches_being_freed, 0);
    while (!cds_list_empty(&releasing_backlogs))
        put_back(CONTAINER_OF(releasing_backlogs.next, struct backlog, turn));
}

FORK_GUARD(guard, .lock = &lock, .in_child = forget_releasers);
