#include "rcu/backlog.h"

#include "base/lock.h"
#include "base/misuse.h"
#include "base/pages.h"
#include "rcu/grace.h"
#include "rcu/heap_trim.h"
#include "rcu/readers.h"
#include "rcu/thread.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    RESERVE_BUNDLEES = 1024,
    GENERATIONS = 64, /* that can be unreleased at once, and so the most barriers that overlap */
    LEAD = 8,         /* how many items ahead releasing prefetches */
};

static struct lock lock;

/* Under the lock. */
static CDS_LIST_HEAD(queued_backlogs);
static CDS_LIST_HEAD(releasing_backlogs);
static uint64_t queued_count, bundles_served;
struct releases tally_releases;
static struct {
    struct bundle_of_one bundles[RESERVE_BUNDLEES];
    struct bundle *returned;
    uint32_t ever_used;
    _Atomic uint32_t in_use;
} reserve;

static uint8_t newer_class;

_Atomic uint64_t tally_current_generation;
static _Atomic uint64_t unreleased[GENERATIONS]; /* bundles */

static _Atomic uint32_t bundles_being_freed;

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

static struct amount amount_add(struct atomic_amount *total, struct amount more)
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

/* A bundle leaves `unreleased` only after any that its release functions opened have entered it, so
 * the count does not touch 0 in between. */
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

/* ---- Bundles ---- */

static struct bundle *take_from_reserve(void)
{
    lock_acquire(&lock);
    struct bundle *bundle = reserve.returned;
    if (bundle)
        reserve.returned = bundle->next;
    else if (reserve.ever_used < RESERVE_BUNDLEES)
        bundle = &reserve.bundles[reserve.ever_used++].bundle;
    atomic_fetch_add(&reserve.in_use, bundle != NULL);
    lock_release(&lock);
    return bundle;
}

/* The room for the first item is not counted, since a bundle of one may not have come from
 * tally_bundle_new(). */
static uint64_t counted_bytes(const struct bundle *bundle)
{
    return (bundle->room - 1U) * sizeof(struct retired);
}

struct bundle *tally_bundle_new(uint16_t room)
{
    struct bundle *allocated = malloc(sizeof *allocated + room * sizeof(struct retired));
    struct bundle *bundle = allocated ? allocated : take_from_reserve();
    if (bundle) {
        bundle->room = allocated ? room : 1;
        tally_malloc_total_add((int64_t)counted_bytes(bundle));
    }
    return bundle;
}

bool tally_bundle_reserve_is_ample(void)
{
    return atomic_load(&reserve.in_use) < RESERVE_BUNDLEES / 2;
}

static void bundle_free(struct bundle *bundle)
{
    if (as_bits(bundle) - as_bits(reserve.bundles) >= sizeof reserve.bundles) {
        tally_malloc_total_add(-(int64_t)counted_bytes(bundle));
        free(bundle);
        tally_heap_trim_review();
        return;
    }
    /* A leak checker must not take the old item for a reference. */
    *bundle_items(bundle) = (struct retired){0};
    lock_acquire(&lock);
    *bundle = (struct bundle){.next = reserve.returned};
    reserve.returned = bundle;
    atomic_fetch_sub(&reserve.in_use, 1);
    lock_release(&lock);
}

struct amount tally_bundle_open(struct bundle *bundle, struct backlog *backlog,
                                struct amount charge)
{
    *bundle = (struct bundle){.backlog = backlog,
                              .charge = charge,
                              .unspent = charge,
                              .generation = own_generation(),
                              .room = bundle->room};
    tally_backlog_ref(backlog);
    atomic_fetch_add(&unreleased[bundle->generation % GENERATIONS], 1);
    return amount_add(&backlog->charged, charge);
}

/* ---- The queues, under the lock ---- */

static void queue_if_ready(struct backlog *backlog)
{
    atomic_store(&backlog->state, backlog->first ? BACKLOG_QUEUED : BACKLOG_NONE_READY);
    if (backlog->first) {
        cds_list_add_tail(&backlog->node, &queued_backlogs);
        queued_count++;
    }
}

/* After the bundles of earlier generations, of which there are hardly ever any. */
static void put_first(struct bundle *bundle)
{
    struct backlog *backlog = bundle->backlog;
    struct bundle **place = &backlog->first;
    while (*place && (*place)->generation < bundle->generation)
        place = &(*place)->next;
    bundle->next = *place;
    if (!bundle->next)
        backlog->last = bundle;
    *place = bundle;
}

/* A bundle that a barrier is waiting for goes ahead of later ones. */
static void make_ready(struct bundle *bundle)
{
    struct backlog *backlog = bundle->backlog;
    if (!backlog->first || bundle->generation < backlog->last->generation) {
        put_first(bundle);
    } else {
        bundle->next = NULL;
        backlog->last->next = bundle;
        backlog->last = bundle;
    }
    if (atomic_load(&backlog->state) == BACKLOG_NONE_READY) {
        backlog->progress_seen_at = 0;
        queue_if_ready(backlog);
    }
}

static void note_age(struct bundle *bundle, uint64_t oldest)
{
    if (tally_releases.age_classes[!newer_class].bundles == 0)
        newer_class = !newer_class;
    struct age_class *ages = &tally_releases.age_classes[newer_class];
    ages->oldest = ages->bundles++ == 0 ? oldest : min_u64(ages->oldest, oldest);
    bundle->age_class = newer_class;
}

void tally_bundles_make_ready(struct bundle *list, uint64_t oldest)
{
    for (struct bundle *bundle = list, *next; bundle; bundle = next) {
        next = bundle->next;
        lock_acquire(&lock);
        note_age(bundle, oldest);
        make_ready(bundle);
        lock_release(&lock);
    }
}

static struct bundle *begin_releasing(struct backlog *backlog)
{
    ASSERT(atomic_load(&backlog->state) == BACKLOG_QUEUED && backlog->first);
    backlog->releasing = backlog->first;
    backlog->first = backlog->first->next;
    cds_list_move(&backlog->node, &releasing_backlogs);
    queued_count--;
    atomic_store(&backlog->state, BACKLOG_RELEASING);
    backlog->progress_seen_at = 0;
    return backlog->releasing;
}

static void end_releasing(struct backlog *backlog)
{
    cds_list_del(&backlog->node);
    queue_if_ready(backlog);
    backlog->progress_seen_at = 0;
    bundles_served++;
}

/* ---- Releasing ---- */

static struct bundle *take_from(struct backlog *backlog)
{
    if (atomic_load(&backlog->state) != BACKLOG_QUEUED)
        return NULL;
    lock_acquire(&lock);
    struct bundle *bundle =
        atomic_load(&backlog->state) == BACKLOG_QUEUED ? begin_releasing(backlog) : NULL;
    lock_release(&lock);
    return bundle;
}

static struct bundle *take_from_next(uint64_t generation)
{
    struct bundle *bundle = NULL;
    for (uint64_t passed = 0, more = true; more && !bundle; passed++) {
        lock_acquire(&lock);
        more = passed < queued_count;
        if (more) {
            struct backlog *backlog = CONTAINER_OF(queued_backlogs.next, struct backlog, node);
            if (backlog->first->generation <= generation) {
                bundle = begin_releasing(backlog);
            } else {
                cds_list_del(&backlog->node);
                cds_list_add_tail(&backlog->node, &queued_backlogs);
            }
        }
        lock_release(&lock);
    }
    return bundle;
}

/* Records since when this thread has been in the program's release function, or with 0 that it is
 * not in one. Other threads' `struct reader` share the cache line, so it is written only when the
 * coarse clock has moved. */
static void note_release_time(uint64_t now)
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

/* An item is counted as done before it runs, so that the child of a fork never runs it again. */
static void run_items(struct bundle *bundle, const _Atomic bool *stop)
{
    const struct retired *items = bundle_items(bundle);
    while (bundle->done < bundle->count && !atomic_load_explicit(stop, memory_order_relaxed)) {
        const struct retired *item = &items[bundle->done++];
        /* Most releases write to an object that no cache of this processor holds. */
        if (bundle->done + LEAD <= bundle->count &&
            !(as_bits(item[LEAD].context) & RELEASE_DOES_NOT_TOUCH))
            tally_fetch(item[LEAD].object, true);
        release_add(&bundle->backlog->progress, 1);
        if (UNLIKELY(being_released != bundle->backlog))
            note_progress();
        if (bundle->backlog->calls_program_directly)
            note_release_time(tally_coarse_now());
        item->release(item->object, item->context);
        TALLY_SYNC_POINT(AFTER_RELEASE);
    }
    note_release_time(0);
}

static void run_bundle(struct bundle *bundle, const _Atomic bool *stop)
{
    ASSERT(!own_section_is_open() && !tally_self.releasing);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const uint64_t generation = tally_generation_adopt(bundle->generation);
    being_released = bundle->backlog;
    tally_self.releasing = true;
    run_items(bundle, stop);
    tally_self.releasing = false;
    being_released = NULL;
    tally_generation_adopt(generation);
    pthread_setcancelstate(cancel_state, NULL);
}

/* The counts change under the lock, so that a fork comes before all of them or after. */
static void finish_bundle(struct bundle *bundle)
{
    struct backlog *backlog = bundle->backlog;
    ASSERT(backlog->releasing == bundle &&
           !amount_exceeds(bundle->charge, backlog_amount(backlog)));
    lock_acquire(&lock);
    amount_add(&backlog->released, bundle->charge);
    tally_releases.ever.items += bundle->count;
    tally_releases.ever.bytes += bundle->charge.bytes - bundle->unspent.bytes;
    tally_releases.age_classes[bundle->age_class].bundles--;
    end_releasing(backlog);
    const bool none_is_ready = !backlog->first;
    atomic_fetch_add(&bundles_being_freed, 1);
    race_checker_publish(unreleased);
    atomic_fetch_sub(&unreleased[bundle->generation % GENERATIONS], 1);
    lock_release(&lock);

    if (none_is_ready && atomic_load(&backlog->waiters) > 0)
        tally_futex_wake(&backlog->wakeups, INT_MAX);
    bundle_free(bundle);
    tally_backlog_unref(backlog);
    atomic_fetch_sub(&bundles_being_freed, 1);
}

bool tally_bundles_are_being_freed(void)
{
    return atomic_load(&bundles_being_freed) != 0;
}

static void put_back(struct backlog *backlog)
{
    put_first(backlog->releasing);
    end_releasing(backlog);
}

bool tally_release_bundle(struct backlog *backlog, uint64_t generation, const _Atomic bool *stop)
{
    struct bundle *bundle = backlog ? take_from(backlog) : take_from_next(generation);
    if (!bundle)
        return false;
    run_bundle(bundle, stop);
    if (bundle->done == bundle->count) {
        finish_bundle(bundle);
        return true;
    }
    lock_acquire(&lock);
    put_back(bundle->backlog);
    lock_release(&lock);
    return false;
}

bool tally_release_rest(struct backlog *backlog)
{
    ASSERT(tally_self.releasing && being_released != backlog);
    note_release_time(0);
    uint64_t progress = relaxed_load(&backlog->progress);
    for (unsigned round = 0; atomic_load(&backlog->state) != BACKLOG_NONE_READY;) {
        struct bundle *bundle = take_from(backlog);
        if (bundle) {
            run_items(bundle, &tally_never_stop);
            finish_bundle(bundle);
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
        note_release_time(tally_coarse_now());
}

/* ---- Watching ---- */

uint64_t tally_backlog_stalled_for(struct backlog *backlog)
{
    const uint64_t now = tally_now();
    lock_acquire(&lock);
    uint64_t progress = relaxed_load(&backlog->progress);
    uint64_t known = 0; /* a reader may have stalled before this backlog needed it */
    if (atomic_load(&backlog->state) == BACKLOG_NONE_READY) {
        progress = atomic_load(&tally_grace_times.progressed);
        known = progress ? time_from(progress, now) : 0;
    } else if (atomic_load(&backlog->state) == BACKLOG_QUEUED) {
        progress = bundles_served << 32;
        for (const struct cds_list_head *node = releasing_backlogs.next;
             node != &releasing_backlogs; node = node->next)
            progress += relaxed_load(&CONTAINER_OF(node, struct backlog, node)->progress);
    }
    if (progress != backlog->progress_seen || backlog->progress_seen_at == 0) {
        backlog->progress_seen = progress;
        backlog->progress_seen_at = now;
    }
    const uint64_t stalled_for = max_u64(time_from(backlog->progress_seen_at, now), known);
    lock_release(&lock);
    return stalled_for;
}

struct release_totals tally_release_totals(const struct releases *releases)
{
    lock_acquire(&lock);
    struct release_totals totals = {releases->ever, UINT64_MAX};
    for (const struct age_class *ages = releases->age_classes; ages < releases->age_classes + 2;
         ages++) {
        if (ages->bundles > 0)
            totals.oldest = min_u64(totals.oldest, ages->oldest);
    }
    lock_release(&lock);
    return totals;
}

/* A fork does not wait for release functions, which may want a lock that the forking thread holds.
 * One that was running then is never finished in the child. */
static void forget_releasers(void)
{
    atomic_store(&bundles_being_freed, 0);
    while (!cds_list_empty(&releasing_backlogs))
        put_back(CONTAINER_OF(releasing_backlogs.next, struct backlog, node));
}

FORK_GUARD(guard, .lock = &lock, .in_child = forget_releasers);
