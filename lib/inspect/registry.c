/* Tables of one name, or unnamed ones of one origin, are a family. When a table is freed its
 * counters go to its family's freed-table summary, in the same step that takes it off the list, so
 * a report counts it exactly once and a family's total does not fall.
 *
 * The first families to need a freed-table summary get one for good, from a fixed stock. A later
 * family has one only while it has a live table, and after that joins "(other)". */
#include "inspect/registry.h"

#include "model/figures.h"
#include "rcu/process.h"
#include "table/profile.h"

#include <stdlib.h>
#include <string.h>

enum { LISTS = 2048, STOCK = 64 };

struct freed_summary {
    LIST_ENTRY(freed_summary) peers;
    uint64_t family;
    bool allocated;
    tally_snapshot snapshot;
};

/* All under the process lock. */
static struct list {
    LIST_HEAD(, profile) live;
    LIST_HEAD(, freed_summary) ended;
} lists[LISTS];
static size_t live_count, summary_count, stock_used;
static struct freed_summary stock[STOCK];
static tally_snapshot others;
static struct end_listener {
    tally_end_fn *function;
    void *context;
} end_listener;

static struct list *list_of(uint64_t family)
{
    return &lists[family % LISTS];
}

void tally_registry_add(struct profile *profile)
{
    tally_process_lock();
    LIST_INSERT_HEAD(&list_of(profile->family)->live, profile, peers);
    live_count++;
    tally_process_unlock();
}

uint64_t tally_registry_count(void)
{
    tally_process_lock();
    const uint64_t count = live_count;
    tally_process_unlock();
    return count;
}

/* ---- Ending ---- */

static bool family_lives(uint64_t family)
{
    const struct profile *profile = LIST_FIRST(&list_of(family)->live);
    while (profile && profile->family != family)
        profile = LIST_NEXT(profile, peers);
    return profile != NULL;
}

static struct freed_summary *summary_of(uint64_t family)
{
    struct freed_summary *freed_summary = LIST_FIRST(&list_of(family)->ended);
    while (freed_summary && freed_summary->family != family)
        freed_summary = LIST_NEXT(freed_summary, peers);
    return freed_summary;
}

/* Allocating here is rare: it takes more than STOCK families, and a second table in this one. */
static struct freed_summary *summary_new(uint64_t family)
{
    struct freed_summary *freed_summary = NULL;
    const bool allocated = stock_used == STOCK;
    if (!allocated)
        freed_summary = &stock[stock_used++];
    else if (family_lives(family))
        freed_summary = calloc(1, sizeof *freed_summary);
    if (freed_summary) {
        freed_summary->allocated = allocated;
        freed_summary->family = family;
        LIST_INSERT_HEAD(&list_of(family)->ended, freed_summary, peers);
        summary_count++;
    }
    return freed_summary;
}

static void remember(uint64_t family, const tally_snapshot *last)
{
    struct freed_summary *freed_summary = summary_of(family);
    if (!freed_summary)
        freed_summary = summary_new(family);
    const bool expires = freed_summary && freed_summary->allocated && !family_lives(family);
    tally_snapshot_absorb(freed_summary ? &freed_summary->snapshot : &others, last);
    if (expires) {
        tally_snapshot_absorb(&others, &freed_summary->snapshot);
        LIST_REMOVE(freed_summary, peers);
        summary_count--;
        free(freed_summary);
    }
}

static void end_with(struct profile *profile, tally_snapshot *last)
{
    tally_snapshot_get(profile->table, 0, last);
    last->ended = true;
    tally_process_lock();
    LIST_REMOVE(profile, peers);
    live_count--;
    remember(profile->family, last);
    const struct end_listener told = end_listener;
    tally_process_unlock();
    if (told.function)
        told.function(last, told.context);
}

/* A snapshot is large for a small stack, so this is only for when there is no memory. */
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
    tally_process_lock();
    end_listener = (struct end_listener){function, context};
    tally_process_unlock();
}

/* ---- Visiting ---- */

struct listed_table {
    uint64_t id;
    struct profile *profile; /* with a reference */
};

/* The registry at one moment. */
struct listing {
    struct listed_table *live;
    tally_snapshot *ended; /* with one to spare, for the live tables to use in turn */
    size_t live_count, ended_count;
};

static void copy_lists(struct listing *listing, bool with_ended)
{
    for (struct list *list = lists; list < lists + LISTS; list++) {
        for (struct profile *it = LIST_FIRST(&list->live); it; it = LIST_NEXT(it, peers)) {
            it->references++;
            listing->live[listing->live_count++] = (struct listed_table){it->table->created, it};
        }
        for (struct freed_summary *it = LIST_FIRST(&list->ended); it && with_ended;
             it = LIST_NEXT(it, peers))
            listing->ended[listing->ended_count++] = it->snapshot;
    }
    if (with_ended && others.tables > 0) {
        tally_snapshot *copy = &listing->ended[listing->ended_count++];
        *copy = others;
        strcpy(copy->name, "(other)"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    }
}

static void listing_free(struct listing *listing)
{
    free(listing->live);
    free(listing->ended);
}

static bool listing_take(struct listing *listing, bool with_ended)
{
    for (size_t live_room = 0, ended_room = 0;;) {
        *listing = (struct listing){.live = malloc((live_room + 1) * sizeof *listing->live),
                                    .ended = malloc((ended_room + 2) * sizeof *listing->ended)};
        if (!listing->live || !listing->ended) {
            listing_free(listing);
            return false;
        }
        tally_process_lock();
        const size_t ended = with_ended ? summary_count : 0;
        const bool fits = live_count <= live_room && ended <= ended_room;
        if (fits)
            copy_lists(listing, with_ended);
        live_room = 2 * live_count;
        ended_room = ended + ended / 4;
        tally_process_unlock();
        if (fits)
            return true;
        listing_free(listing);
    }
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

tally_status tally_each_tracked(unsigned flags, tally_snapshot_visit_fn *visit, void *context)
{
    thread_admit(READS, __func__);
    if (!visit || (flags & ~ALL_FLAGS))
        return TALLY_INVALID;
    struct listing listing;
    if (!listing_take(&listing, flags & TALLY_ENDED))
        return TALLY_NO_MEMORY;
    qsort(listing.live, listing.live_count, sizeof *listing.live, by_id);
    qsort(listing.ended, listing.ended_count, sizeof *listing.ended, by_table_id);

    bool going = true;
    tally_snapshot *snapshot = &listing.ended[listing.ended_count];
    for (size_t i = 0; i < listing.live_count; i++) {
        if (going)
            tally_snapshot_get(listing.live[i].profile->table, flags, snapshot);
        tally_profile_release(listing.live[i].profile);
        going = going && visit(snapshot, context);
    }
    for (size_t i = 0; going && i < listing.ended_count; i++)
        going = visit(&listing.ended[i], context);
    listing_free(&listing);
    return TALLY_OK;
}
