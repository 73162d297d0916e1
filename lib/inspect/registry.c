/* Tables of one name, or unnamed ones of one origin, are a family. When a table is freed its
 * counters go to its family's summary of freed tables, in the same step that takes it off the list,
 * so a report counts it exactly once and a family's total does not fall.
 *
 * Copying the lists takes time in proportion to their length, so a report does it with no lock that
 * another call needs. It freezes them instead: tables may still join, but one that is freed stays
 * listed, and the report takes it off afterwards. */
#include "inspect/registry.h"

#include "base/lock.h"
#include "inspect/freed.h"
#include "model/diagnosis.h"
#include "model/figures.h"
#include "model/sums.h"
#include "ops/dispose.h"
#include "table/profile.h"

#include <stdlib.h>

static struct lock lock;

/* Set under the lock. */
struct registry_list tally_registry_lists[REGISTRY_LISTS];
_Atomic uint64_t tally_tracked_count;
static size_t listed_count;
static bool frozen;
static struct profile *ended_while_frozen; /* each with a reference */
static struct end_listener {
    tally_end_fn *function;
    void *context;
} end_listener;

/* Only reports wait for this. */
static struct spinlock freezing;

static struct registry_list *list_of(uint64_t family)
{
    return &tally_registry_lists[family % REGISTRY_LISTS];
}

void tally_registry_add(struct profile *profile)
{
    struct registry_list *list = list_of(profile->family);
    lock_acquire(&lock);
    struct profile *first = atomic_load(&list->live);
    atomic_init(&profile->next, first);
    if (first)
        first->previous = profile;
    race_checker_publish(tally_registry_lists);
    atomic_store(&list->live, profile);
    atomic_fetch_add(&tally_tracked_count, 1);
    listed_count++;
    lock_release(&lock);
}

void tally_registry_release(struct profile *profile)
{
    race_checker_publish(profile);
    if (atomic_fetch_sub(&profile->references, 1) == 1) {
        race_checker_observe(profile);
        tally_dispose_of_table(profile->table);
    }
}

/* ---- Samples that are promoted ----
 *
 * A sample's counters are exported times its weight. When it is promoted its weight drops to 1, so
 * its family's total would fall, and Prometheus would take that for a restart. To prevent that, it
 * keeps the difference in `carried`, which is exported beside it from then on. */

void tally_registry_drop_weight(struct profile *profile)
{
    if (!atomic_load(&profile->exported) || profile->sample_rate <= 1)
        return;
    tally_snapshot *carried = calloc(1, sizeof *carried), *now = malloc(sizeof *now), *none = NULL;
    if (carried && now) {
        tally_snapshot_get(profile->table, 0, now);
        now->ended = true;
        tally_snapshot_absorb(carried, now, profile->sample_rate - 1);
        race_checker_publish(profile);
        if (atomic_compare_exchange_strong(&profile->carried, &none, carried))
            carried = NULL;
    }
    free(carried);
    free(now);
}

/* What to count beside this snapshot of the table, or NULL. */
static const tally_snapshot *carried_by(const struct profile *profile, const tally_snapshot *table)
{
    const tally_snapshot *carried = atomic_load(&profile->carried);
    race_checker_observe(profile);
    return table->reason == TALLY_SAMPLED ? NULL : carried;
}

/* ---- Ending, under the lock ---- */

static void unlist(struct profile *profile)
{
    struct profile *next = atomic_load(&profile->next);
    atomic_store(profile->previous ? &profile->previous->next : &list_of(profile->family)->live,
                 next);
    if (next)
        next->previous = profile->previous;
    listed_count--;
}

static bool family_lives(uint64_t family)
{
    const struct profile *profile = atomic_load(&list_of(family)->live);
    while (profile && profile->family != family)
        profile = atomic_load(&profile->next);
    return profile != NULL;
}

/* ---- Ending ---- */

static void take_last_snapshot(const struct profile *profile, tally_snapshot *last)
{
    tally_snapshot_get(profile->table, 0, last);
    last->ended = true;
    tally_diagnose_table(last, GETS_NO_MORE);
}

static void move_to_freed(struct profile *profile, const tally_snapshot *last)
{
    struct freed_summary *spares = tally_freed_spare_new();
    lock_acquire(&lock);
    if (frozen) {
        atomic_fetch_add(&profile->references, 1);
        profile->next_ended = ended_while_frozen;
        ended_while_frozen = profile;
    } else {
        unlist(profile);
        tally_freed_remember(profile->family, last, carried_by(profile, last), family_lives,
                             &spares);
    }
    lock_release(&lock);
    tally_freed_spares_free(spares);
}

static void end_with(struct profile *profile, tally_snapshot *last)
{
    take_last_snapshot(profile, last);
    move_to_freed(profile, last);
    atomic_fetch_sub(&tally_tracked_count, 1);
    lock_acquire(&lock);
    const struct end_listener told = end_listener;
    lock_release(&lock);
    if (told.function)
        told.function(last, told.context);
}

/* A snapshot is too large for a small stack, so this is used only when malloc fails. */
static OUT_OF_LINE void end_on_stack(struct profile *profile)
{
    tally_snapshot last;
    end_with(profile, &last);
}

void tally_registry_end(struct profile *profile)
{
    tally_snapshot *last = malloc(sizeof *last);
    if (last)
        end_with(profile, last);
    else
        end_on_stack(profile);
    free(last);
}

void tally_on_end(tally_end_fn *function, void *context)
{
    thread_admit(READS, __func__);
    lock_acquire(&lock);
    end_listener = (struct end_listener){function, context};
    lock_release(&lock);
}

/* ---- Visiting ---- */

struct listed_table {
    uint64_t id;
    struct profile *profile; /* with a reference */
};

/* The registry at one moment. */
struct registry_copy {
    struct listed_table *live;
    tally_snapshot *ended;
    size_t live_count, ended_count;
    tally_snapshot *scratch;
};

/* A table that joins meanwhile goes in front of `firsts`. */
static void copy_lists(struct registry_copy *copy, struct profile *const *firsts, bool with_ended)
{
    race_checker_observe(tally_registry_lists);
    for (size_t i = 0; i < REGISTRY_LISTS; i++) {
        for (struct profile *it = firsts[i]; it; it = atomic_load(&it->next)) {
            atomic_fetch_add(&it->references, 1);
            copy->live[copy->live_count++] = (struct listed_table){it->table->created, it};
        }
    }
    if (with_ended)
        copy->ended_count = tally_freed_copy(copy->ended);
}

static void thaw(tally_snapshot *scratch)
{
    lock_acquire(&lock);
    frozen = false;
    struct profile *ended = ended_while_frozen;
    ended_while_frozen = NULL;
    lock_release(&lock);
    for (struct profile *next; ended; ended = next) {
        next = ended->next_ended;
        take_last_snapshot(ended, scratch);
        move_to_freed(ended, scratch);
        tally_registry_release(ended);
    }
}

static bool copy_registry(struct registry_copy *copy, bool with_ended)
{
    static struct profile *firsts[REGISTRY_LISTS]; /* under `freezing` */
    *copy = (struct registry_copy){.scratch = malloc(sizeof *copy->scratch)};
    if (!copy->scratch)
        return false;
    spin_lock(&freezing);
    lock_acquire(&lock);
    frozen = true;
    for (size_t i = 0; i < REGISTRY_LISTS; i++)
        firsts[i] = atomic_load_explicit(&tally_registry_lists[i].live, memory_order_relaxed);
    const size_t live = listed_count, ended = with_ended ? tally_freed.count : 0;
    lock_release(&lock);

    copy->live = malloc((live + 1) * sizeof *copy->live);
    copy->ended = malloc((ended + 1) * sizeof *copy->ended);
    if (copy->live && copy->ended)
        copy_lists(copy, firsts, with_ended);
    thaw(copy->scratch);
    spin_unlock(&freezing);
    return copy->live && copy->ended;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_id(const void *a, const void *b)
{
    return compare(((const struct listed_table *)a)->id, ((const struct listed_table *)b)->id);
}

static int by_table_id(const void *a, const void *b)
{
    return compare(((const tally_snapshot *)a)->statistics.table_id,
                   ((const tally_snapshot *)b)->statistics.table_id);
}

static void visit_copy(const struct registry_copy *copy, unsigned flags, bool exporting,
                       tally_snapshot_visit_fn *visit, void *context)
{
    qsort(copy->live, copy->live_count, sizeof *copy->live, by_id);
    qsort(copy->ended, copy->ended_count, sizeof *copy->ended, by_table_id);
    bool going = true;
    for (size_t i = 0; i < copy->live_count; i++) {
        struct profile *profile = copy->live[i].profile;
        if (exporting)
            atomic_store(&profile->exported, true);
        if (going)
            tally_snapshot_get(profile->table, flags, copy->scratch);
        const tally_snapshot *carried =
            going && exporting ? carried_by(profile, copy->scratch) : NULL;
        if (carried)
            going = visit(carried, context);
        tally_registry_release(profile);
        going = going && visit(copy->scratch, context);
    }
    for (size_t i = 0; going && i < copy->ended_count; i++)
        going = visit(&copy->ended[i], context);
}

static tally_status visit_all(unsigned flags, bool exporting, tally_snapshot_visit_fn *visit,
                              void *context)
{
    struct registry_copy copy;
    const bool taken = copy_registry(&copy, flags & TALLY_ENDED);
    if (taken)
        visit_copy(&copy, flags, exporting, visit, context);
    free(copy.live);
    free(copy.ended);
    free(copy.scratch);
    return taken ? TALLY_OK : TALLY_NO_MEMORY;
}

tally_status tally_each_tracked(unsigned flags, tally_snapshot_visit_fn *visit, void *context)
{
    thread_admit(READS, __func__);
    return !visit || (flags & ~ALL_FLAGS) ? TALLY_INVALID : visit_all(flags, false, visit, context);
}

tally_status tally_registry_export(unsigned flags, tally_snapshot_visit_fn *visit, void *context)
{
    return visit_all(flags | TALLY_ENDED, true, visit, context);
}

/* If a fork interrupted a report, the child's next report unlists the tables that ended
 * meanwhile. */
static void forget_reports(void)
{
    frozen = false;
    atomic_store(&freezing.held, false);
}

FORK_GUARD(guard, .lock = &lock, .in_child = forget_reports);
