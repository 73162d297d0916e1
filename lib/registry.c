/* Tables of one name, or unnamed ones of one origin, are a family. When a table is freed its
 * counters go to its family's memorial, in the same step that takes it off the list, so a report
 * counts it exactly once and a family's total does not fall.
 *
 * The first families to need a memorial get one for good, from a fixed stock. A later family has
 * one only while it has a live table, and after that joins "(other)". */
#include "registry.h"

#include "figures.h"
#include "process.h"
#include "tracker.h"

#include <stdlib.h>
#include <string.h>

enum { LISTS = 2048, STOCK = 64 };

struct memorial {
    LIST_ENTRY(memorial) peers;
    uint64_t family;
    bool allocated;
    tally_snapshot snapshot;
};

/* All under the process lock. */
static struct list {
    LIST_HEAD(, tracker) live;
    LIST_HEAD(, memorial) ended;
} lists[LISTS];
static size_t live_count, memorial_count, stock_used;
static struct memorial stock[STOCK];
static tally_snapshot others;
static struct mourner {
    tally_end_fn *function;
    void *context;
} mourner;

static struct list *list_of(uint64_t family)
{
    return &lists[family % LISTS];
}

void tally_registry_add(struct tracker *tracker)
{
    tally_process_lock();
    LIST_INSERT_HEAD(&list_of(tracker->family)->live, tracker, peers);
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
    const struct tracker *tracker = LIST_FIRST(&list_of(family)->live);
    while (tracker && tracker->family != family)
        tracker = LIST_NEXT(tracker, peers);
    return tracker != NULL;
}

static struct memorial *memorial_of(uint64_t family)
{
    struct memorial *memorial = LIST_FIRST(&list_of(family)->ended);
    while (memorial && memorial->family != family)
        memorial = LIST_NEXT(memorial, peers);
    return memorial;
}

/* Allocating here is rare: it takes more than STOCK families, and a second table in this one. */
static struct memorial *memorial_new(uint64_t family)
{
    struct memorial *memorial = NULL;
    const bool allocated = stock_used == STOCK;
    if (!allocated)
        memorial = &stock[stock_used++];
    else if (family_lives(family))
        memorial = calloc(1, sizeof *memorial);
    if (memorial) {
        memorial->allocated = allocated;
        memorial->family = family;
        LIST_INSERT_HEAD(&list_of(family)->ended, memorial, peers);
        memorial_count++;
    }
    return memorial;
}

static void remember(uint64_t family, const tally_snapshot *last)
{
    struct memorial *memorial = memorial_of(family);
    if (!memorial)
        memorial = memorial_new(family);
    const bool expires = memorial && memorial->allocated && !family_lives(family);
    tally_snapshot_absorb(memorial ? &memorial->snapshot : &others, last);
    if (expires) {
        tally_snapshot_absorb(&others, &memorial->snapshot);
        LIST_REMOVE(memorial, peers);
        memorial_count--;
        free(memorial);
    }
}

static void end_with(struct tracker *tracker, tally_snapshot *last)
{
    tally_snapshot_get(tracker->table, 0, last);
    last->ended = true;
    tally_process_lock();
    LIST_REMOVE(tracker, peers);
    live_count--;
    remember(tracker->family, last);
    const struct mourner told = mourner;
    tally_process_unlock();
    if (told.function)
        told.function(last, told.context);
}

/* A snapshot is large for a small stack, so this is only for when there is no memory. */
static OUT_OF_LINE void end_on_stack(struct tracker *tracker)
{
    tally_snapshot last;
    end_with(tracker, &last);
}

void tally_registry_end(struct tracker *tracker)
{
    tally_snapshot *last = malloc(sizeof *last);
    if (last)
        end_with(tracker, last);
    else
        end_on_stack(tracker);
    free(last);
}

void tally_on_end(tally_end_fn *function, void *context)
{
    thread_admit(READS, __func__);
    tally_process_lock();
    mourner = (struct mourner){function, context};
    tally_process_unlock();
}

/* ---- Visiting ---- */

struct entrant {
    uint64_t id;
    struct tracker *tracker; /* with a reference */
};

/* The registry at one moment. */
struct roll {
    struct entrant *live;
    tally_snapshot *ended; /* with one to spare, for the live tables to use in turn */
    size_t live_count, ended_count;
};

static void copy_lists(struct roll *roll, bool with_ended)
{
    for (struct list *list = lists; list < lists + LISTS; list++) {
        for (struct tracker *it = LIST_FIRST(&list->live); it; it = LIST_NEXT(it, peers)) {
            it->references++;
            roll->live[roll->live_count++] = (struct entrant){it->table->created, it};
        }
        for (struct memorial *it = LIST_FIRST(&list->ended); it && with_ended;
             it = LIST_NEXT(it, peers))
            roll->ended[roll->ended_count++] = it->snapshot;
    }
    if (with_ended && others.tables > 0) {
        tally_snapshot *copy = &roll->ended[roll->ended_count++];
        *copy = others;
        strcpy(copy->name, "(other)"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    }
}

static void roll_free(struct roll *roll)
{
    free(roll->live);
    free(roll->ended);
}

static bool roll_take(struct roll *roll, bool with_ended)
{
    for (size_t live_room = 0, ended_room = 0;;) {
        *roll = (struct roll){.live = malloc((live_room + 1) * sizeof *roll->live),
                              .ended = malloc((ended_room + 2) * sizeof *roll->ended)};
        if (!roll->live || !roll->ended) {
            roll_free(roll);
            return false;
        }
        tally_process_lock();
        const size_t ended = with_ended ? memorial_count : 0;
        const bool fits = live_count <= live_room && ended <= ended_room;
        if (fits)
            copy_lists(roll, with_ended);
        live_room = 2 * live_count;
        ended_room = ended + ended / 4;
        tally_process_unlock();
        if (fits)
            return true;
        roll_free(roll);
    }
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_id(const void *a, const void *b)
{
    return compare(((const struct entrant *)a)->id, ((const struct entrant *)b)->id);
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
    struct roll roll;
    if (!roll_take(&roll, flags & TALLY_ENDED))
        return TALLY_NO_MEMORY;
    qsort(roll.live, roll.live_count, sizeof *roll.live, by_id);
    qsort(roll.ended, roll.ended_count, sizeof *roll.ended, by_table_id);

    bool going = true;
    tally_snapshot *snapshot = &roll.ended[roll.ended_count];
    for (size_t i = 0; i < roll.live_count; i++) {
        if (going)
            tally_snapshot_get(roll.live[i].tracker->table, flags, snapshot);
        tally_tracker_release(roll.live[i].tracker);
        going = going && visit(snapshot, context);
    }
    for (size_t i = 0; going && i < roll.ended_count; i++)
        going = visit(&roll.ended[i], context);
    roll_free(&roll);
    return TALLY_OK;
}
