/* A family's counters must not start again when its last table goes, so its summary outlives its
 * tables. But a program may give every table a new name, so summaries cannot be kept for ever.
 *
 * The first families get permanent summaries from a static stock, which takes no allocation. Past a
 * limit, the family that has gone longest without a table is forgotten, and its counters are added
 * to "(other)". */
#include "inspect/freed.h"

#include "model/sums.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    STOCK = 64,
    MOST_SUMMARIES = 1024, /* exceeded only for families that have live tables */
    /* More than the one summary that a call can add, so that the count comes back down. */
    EXAMINED_AT_A_TIME = 4,
};

struct freed_tables tally_freed;

static struct freed_summary stock[STOCK];
static _Atomic size_t stock_used;
static struct freed_summary *by_family[MOST_SUMMARIES];

struct freed_summary *tally_freed_spare_new(void)
{
    struct freed_summary *spare = atomic_load(&stock_used) == STOCK ? malloc(sizeof *spare) : NULL;
    if (spare)
        spare->next = NULL;
    return spare;
}

void tally_freed_spares_free(struct freed_summary *spares)
{
    for (struct freed_summary *next; spares; spares = next) {
        next = spares->next;
        free(spares);
    }
}

/* Where the family's summary is in the index, or would be. */
static struct freed_summary **place_of(uint64_t family)
{
    struct freed_summary **place = &by_family[family % MOST_SUMMARIES];
    while (*place && (*place)->family != family)
        place = &(*place)->next;
    return place;
}

static void enqueue(struct freed_summary *summary)
{
    summary->newer = NULL;
    summary->older = tally_freed.newest;
    *(summary->older ? &summary->older->newer : &tally_freed.oldest) = summary;
    tally_freed.newest = summary;
    tally_freed.count++;
}

static void dequeue(const struct freed_summary *summary)
{
    *(summary->older ? &summary->older->newer : &tally_freed.oldest) = summary->newer;
    *(summary->newer ? &summary->newer->older : &tally_freed.newest) = summary->older;
    tally_freed.count--;
}

/* NULL for lack of memory. */
static struct freed_summary *summary_new(uint64_t family, struct freed_summary **spares)
{
    const bool from_stock = atomic_load(&stock_used) < STOCK;
    struct freed_summary *summary = from_stock ? &stock[atomic_fetch_add(&stock_used, 1)] : *spares;
    if (!summary)
        return NULL;
    if (!from_stock)
        *spares = summary->next;
    summary->next = NULL;
    summary->family = family;
    summary->permanent = from_stock;
    summary->snapshot.tables = 0;
    return summary;
}

static void forget_oldest(family_lives_fn *lives, struct freed_summary **spares)
{
    struct freed_summary *oldest = tally_freed.oldest;
    dequeue(oldest);
    if (oldest->permanent || lives(oldest->family)) {
        enqueue(oldest);
        return;
    }
    tally_snapshot_absorb(&tally_freed.others, &oldest->snapshot, 1);
    *place_of(oldest->family) = oldest->next;
    oldest->next = *spares;
    *spares = oldest;
}

void tally_freed_remember(uint64_t family, const tally_snapshot *last,
                          const tally_snapshot *carried, family_lives_fn *lives,
                          struct freed_summary **spares)
{
    struct freed_summary **place = place_of(family);
    if (*place)
        dequeue(*place);
    else
        *place = summary_new(family, spares);
    if (*place)
        enqueue(*place);
    tally_snapshot *sum = *place ? &(*place)->snapshot : &tally_freed.others;
    tally_snapshot_absorb(sum, last, last->weight);
    if (carried)
        tally_snapshot_add_counters(sum, carried, 1);
    for (int i = 0; i < EXAMINED_AT_A_TIME && tally_freed.count > MOST_SUMMARIES; i++)
        forget_oldest(lives, spares);
}

size_t tally_freed_copy(tally_snapshot *out)
{
    size_t count = 0;
    for (const struct freed_summary *it = tally_freed.oldest; it; it = it->newer)
        out[count++] = it->snapshot;
    if (tally_freed.others.tables > 0) {
        out[count] = tally_freed.others;
        memcpy(out[count++].name, OTHERS_NAME, sizeof OTHERS_NAME);
    }
    return count;
}
