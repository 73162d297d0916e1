#include "resize/resize.h"

#include "storage/chain.h"
#include "storage/sizing.h"
#include "table/profile.h"
#include "table/troubles.h"

#include <sched.h>

/* A chain this deep, in a table whose resize cannot be advanced, means a preempted mover. */
enum { OVERLOADED_DEPTH = 4 };

static bool try_resize_lock(tally_table *table)
{
    return !atomic_load(&table->resizing) && !atomic_exchange(&table->resizing, true);
}

/* With the resize lock held, which passes to what this starts. Without the memory for a larger
 * jump the table doubles, and without that it simply runs denser. */
static enum progress carry_out(tally_table *table, struct plan plan)
{
    struct resize *resize;
    const tally_cause cause = plan.size > table_array(table)->size ? TALLY_GROWTH : TALLY_SHRINKAGE;
    const uint64_t doubled = size_doubled(table_array(table)->size);
    if (plan.action == PLAN_SURVEY)
        return tally_migration_survey(table);
    if (plan.action == PLAN_MOVE) {
        tally_status status = tally_migration_prepare(table, plan.size, cause, &resize);
        if (status != TALLY_OK && plan.size > doubled)
            status = tally_migration_prepare(table, doubled, cause, &resize);
        if (status == TALLY_OK)
            return tally_migration_begin(resize);
    }
    atomic_store(&table->resizing, false);
    /* Writers that saw the lock held have left the review to this thread. */
    return plan.action == PLAN_NOTHING ? FINISHED : NOTHING_DUE;
}

/* Moves one chunk, of a running resize or of one that is due. */
static enum progress step(tally_table *table, enum aim aim)
{
    if (atomic_load(&table->resizing))
        return tally_migration_help(table);
    if (tally_plan(table, aim).action == PLAN_NOTHING)
        return NOTHING_DUE;
    TALLY_SYNC_POINT(AFTER_RESIZE_DUE);
    if (!try_resize_lock(table))
        return STUCK;
    TALLY_SYNC_POINT(AFTER_RESIZE_LOCKED);

    /* Again, since another thread may have acted on the same evidence. */
    const struct plan plan = tally_plan(table, aim);
    TALLY_SYNC_POINT(AFTER_SIZE_CHOSEN);
    return carry_out(table, plan);
}

/* Writers carry on during a resize, so the next may be due as soon as it ends. */
static enum progress review(tally_table *table, enum aim aim)
{
    enum progress progress;
    do
        progress = step(table, aim);
    while (progress == FINISHED);
    return progress;
}

/* ---- The helper ---- */

static bool advance_in_background(tally_table *table)
{
    const enum progress progress = review(table, KEEP_FAST);
    tally_resize_share = 0; /* no call was paused */
    return progress == ADVANCED;
}

static uint64_t finish_pending(enum job_occasion occasion)
{
    return tally_pending_run(occasion, advance_in_background);
}

enum progress tally_resize_review_for(tally_table *table, enum aim aim)
{
    static struct job job = {.run = finish_pending};
    const enum progress progress = review(table, aim);
    if (progress != NOTHING_DUE)
        tally_job_request(&job);
    return progress;
}

/* ---- Writers ---- */

/* Whether the chain is deep, in an array that is known to have a long one. Keys with the very same
 * word stay together at any size, so they count as one. */
static bool note_long_chain(struct array *array, uint64_t index, unsigned depth)
{
    if (depth < chain_depth_of(LONG_CHAIN - 1))
        return false;
    if (!atomic_load(&array->has_long_chain) && tally_chain_words(array, index) >= LONG_CHAIN)
        atomic_store(&array->has_long_chain, true);
    return atomic_load(&array->has_long_chain);
}

void tally_resize_after_spill(tally_table *table, struct array *array, uint64_t index,
                              unsigned depth)
{
    const uint64_t overflow = overflow_estimate(&array->overflow, index);
    if (!note_long_chain(array, index, depth) && !atomic_load(&table->resizing) &&
        !overflow_suggests_growth(overflow, array->size))
        return;
    if (tally_resize_review(table) == STUCK && depth >= OVERLOADED_DEPTH)
        sched_yield();
    tally_note_resizing(table);
}

void tally_resize_help(tally_table *table)
{
    tally_resize_review(table);
    tally_note_resizing(table);
}

/* Three empty chains in a row turn up once in 400 at the load where a table shrinks, and once in a
 * billion at the load it was sized for. The last entry to leave always finds them. */
static bool neighbours_are_empty(const struct array *array, uint64_t index)
{
    const uint64_t first = index >= 2 ? index - 2 : index + 1;
    return !slots_in_use(array_head(array, first)) && !slots_in_use(array_head(array, first + 1));
}

void tally_resize_after_drain(tally_table *table, const struct array *array, uint64_t index)
{
    if (atomic_load(&table->resizing) ||
        (size_may_shrink(array->size, atomic_load(&table->floor)) &&
         (slots_in_use(array_head(array, index)) || neighbours_are_empty(array, index))))
        tally_resize_help(table);
}

void tally_resize_after_forecast(tally_table *table, struct forecast *forecast)
{
    tally_forecast_close(forecast);
    section_enter();
    tally_resize_review(table);
    section_leave();
    tally_note_resizing(table);
    settle_if_due();
}

/* ---- Calls on the whole table ---- */

void tally_resize_settle(tally_table *table)
{
    section_enter();
    struct verdict *verdict = &table_array(table)->verdict;
    if (atomic_load(&verdict->factor) != 0)
        atomic_store(&verdict->factor, 0);
    section_leave();
    for (enum progress progress = ADVANCED; progress == ADVANCED;) {
        section_enter();
        progress = tally_resize_review_for(table, SAVE_BYTES);
        section_leave();
    }
    tally_note_resizing(table);
    settle_if_due();
}

/* With the resize lock held, which a resize that this starts then keeps. */
static tally_status reserve_locked(tally_table *table, uint64_t floor)
{
    struct resize *resize = NULL;
    const tally_status status =
        table_array(table)->size < floor
            ? tally_migration_prepare(table, floor, TALLY_RESERVATION, &resize)
            : TALLY_OK;
    if (status == TALLY_OK)
        atomic_store(&table->floor, (uint32_t)floor);
    if (resize)
        tally_migration_begin(resize);
    else
        atomic_store(&table->resizing, false);
    return status;
}

/* Sees a running resize to its end, waiting for other movers. */
static tally_status await_resize(tally_table *table)
{
    for (unsigned round = 0; atomic_load(&table->resizing);) {
        section_enter();
        const enum progress progress = tally_resize_review(table);
        section_leave();
        if (progress == STARVED)
            return TALLY_NO_MEMORY;
        if (progress == STUCK)
            tally_back_off(round++);
    }
    return TALLY_OK;
}

tally_status tally_reserve(tally_table *table, size_t capacity)
{
    thread_admit(WRITES, __func__);
    if (capacity > TALLY_MAX_CAPACITY)
        return TALLY_INVALID;
    const uint64_t floor = size_for_capacity(capacity);
    section_enter();
    const bool needs_array = floor > 0 && table_array(table) == NO_ARRAY;
    tally_status status = needs_array ? tally_table_first_array(table, floor) : TALLY_OK;
    section_leave();
    if (status != TALLY_OK)
        return status;

    while (!try_resize_lock(table)) {
        status = await_resize(table);
        if (status != TALLY_OK) {
            tally_note_resizing(table);
            return status;
        }
    }
    section_enter();
    status = reserve_locked(table, floor);
    section_leave();
    if (status == TALLY_OK) {
        tally_resize_settle(table);
        profile_note_reservation(table, capacity);
        await_resize(table);
    }
    tally_note_resizing(table);
    return status;
}
