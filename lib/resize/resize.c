#include "resize/resize.h"

#include "rcu/helper.h"
#include "resize/migration.h"
#include "table/profile.h"
#include "table/troubles.h"

#include <sched.h>
#include <stdlib.h>

enum {
    /* If a chain gets this many overflow buckets while the resize is blocked, a mover has most
     * likely been preempted, so the writer yields to it. */
    OVERLOADED_DEPTH = 4,
    /* The helper leaves a resize to the writers while they claim this many chunks in a tick. */
    BRISK_CHUNKS = 16,
};

static bool try_resize_lock(tally_table *table)
{
    return !atomic_load(&table->resizing) && !atomic_exchange(&table->resizing, true);
}

/* With the resize lock held, which passes to what this starts. If memory is lacking for more than a
 * doubling, it tries a doubling. Failing that, the table just gets denser. */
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
    /* Writers that found the lock held did nothing, so have the caller plan once more. */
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
        return BLOCKED;
    TALLY_SYNC_POINT(AFTER_RESIZE_LOCKED);

    /* Plan again, since another thread may have resized the table before we had the lock. */
    const struct plan plan = tally_plan(table, aim);
    TALLY_SYNC_POINT(AFTER_SIZE_CHOSEN);
    return carry_out(table, plan);
}

/* The same, but it goes on if that ends the resize, since writes may have made another one due. */
static enum progress advance(tally_table *table, enum aim aim)
{
    enum progress progress;
    do
        progress = step(table, aim);
    while (progress == FINISHED);
    return progress;
}

/* ---- The helper ---- */

static bool is_neglected(struct resize *resize)
{
    const uint64_t now = tally_now();
    if (now >= resize->last_check + HELPER_TICK) {
        const uint32_t claims = atomic_load(&resize->claims);
        resize->is_neglected = (int32_t)(claims - resize->claims_seen) < BRISK_CHUNKS;
        resize->claims_seen = claims;
        resize->last_check = now;
    }
    return resize->is_neglected;
}

/* Moves one chunk if writers are neglecting the resize, or for a barrier, if the resize began
 * first. Returns whether there may be more to move. */
static bool advance_in_background(struct resize *resize, uint64_t barrier_began)
{
    if (barrier_began != 0 ? resize->began > barrier_began : !is_neglected(resize))
        return false;
    resize->claims_seen++; /* so that this claim is not taken for a writer's */
    const enum progress progress = advance(resize->table, KEEP_FAST);
    tally_resize_time = 0; /* the time was not a pause in any call */
    /* If that ended one resize and started the next, the job carries straight on with it. */
    struct resize *next = array_resize(table_array(resize->table));
    if (next && next != resize) {
        next->began = 0;
        next->is_neglected = true;
    }
    return progress == ADVANCED;
}

static bool advance_first_listed(uint64_t barrier_began)
{
    if (!tally_background_lock(barrier_began != 0 ? MAY_WAIT : MUST_NOT_WAIT))
        return false;
    struct work_item *item = tally_background_enter(&tally_unfinished_resizes);
    bool advanced = false;
    if (item) {
        advanced = advance_in_background(CONTAINER_OF(item, struct resize, work), barrier_began);
        tally_background_leave(item, true);
    }
    tally_background_unlock();
    return advanced;
}

/* The job. It goes round the list until no resize advances. A barrier takes the lock at least once,
 * and so waits for a chunk that the helper is moving. */
static uint64_t finish_resizes(enum job_occasion occasion)
{
    const _Atomic uint64_t *count = &tally_unfinished_resizes.count;
    const uint64_t began = tally_now();
    const bool for_barrier = occasion == FOR_BARRIER;
    for (uint64_t failures = 0; failures < atomic_load(count) + for_barrier;) {
        failures = advance_first_listed(for_barrier ? began : 0) ? 0 : failures + 1;
        if (!for_barrier && time_since(began) >= JOB_SLICE)
            return failures == 0 ? 0 : JOB_SLICE;
    }
    return atomic_load(count) > 0 ? HELPER_TICK : JOB_DONE;
}

/* For the program's threads, which move one chunk and may never come back. */
static enum progress advance_and_delegate(tally_table *table, enum aim aim)
{
    static struct job job = {.run = finish_resizes};
    const enum progress progress = advance(table, aim);
    if (progress != NOTHING_DUE)
        tally_job_request(&job);
    return progress;
}

/* ---- Writers ---- */

/* Sets has_long_chain if this chain has LONG_CHAIN different first words. Keys with the same word
 * stay together at any size, so they count as one. Returns whether both the flag is set and this
 * chain has that many entries. */
static bool note_long_chain(struct array *array, uint64_t index, unsigned depth)
{
    if (!depth_is_long(depth))
        return false;
    if (!atomic_load(&array->has_long_chain) && tally_chain_words(array, index) >= LONG_CHAIN)
        atomic_store(&array->has_long_chain, true);
    return atomic_load(&array->has_long_chain);
}

void tally_resize_after_overflow(tally_table *table, struct array *array, uint64_t index,
                                 unsigned depth)
{
    const uint64_t overflow = overflow_estimate(&array->overflow, index);
    if (!note_long_chain(array, index, depth) && !atomic_load(&table->resizing) &&
        !overflow_suggests_growth(overflow, array->size))
        return;
    if (advance_and_delegate(table, KEEP_FAST) == BLOCKED && depth >= OVERLOADED_DEPTH)
        sched_yield();
    tally_note_resizing(table);
}

void tally_resize_help(tally_table *table)
{
    advance_and_delegate(table, KEEP_FAST);
    tally_note_resizing(table);
}

/* Three empty chains in a row turn up once in 400 at the load where a table shrinks, and once in a
 * billion at the load it was sized for. The last entry to leave always finds them. */
static bool neighbours_are_empty(const struct array *array, uint64_t index)
{
    const uint64_t first = index >= 2 ? index - 2 : index + 1;
    return !slots_in_use(array_head(array, first)) && !slots_in_use(array_head(array, first + 1));
}

void tally_resize_after_remove(tally_table *table, const struct array *array, uint64_t index)
{
    if (atomic_load(&table->resizing) ||
        (size_may_shrink(array->size, atomic_load(&table->floor)) &&
         (slots_in_use(array_head(array, index)) || neighbours_are_empty(array, index))))
        tally_resize_help(table);
}

/* ---- Writers at the limit of max_bytes ---- */

/* A shrink prepays overflow buckets for the entries that there are as it starts. A later entry may
 * find a free slot in the old array and need an overflow bucket in the new, so it prepays its share
 * of one, with a margin for the pool's directory. The shrink sets is_shrinking and then reads the
 * count of entries, and a writer raises the count and then reads is_shrinking, so at least one of
 * the two pays for each entry. */
bool tally_resize_admits(const tally_table *table, struct array *array, uint64_t index)
{
    return atomic_load(&array->is_shrinking) ? array_prepay(array, overflow_bytes(array->shape) / 2)
                                             : !tally_plan_is_cramped(table, array, index);
}

bool tally_resize_make_room(tally_table *table, uint64_t bytes)
{
    const struct budget *budget = table_budget(table);
    const struct array *before = table_array(table);
    if (!budget_limits_bytes(budget) || before == NO_ARRAY)
        return false;
    const enum progress progress = advance_and_delegate(table, SAVE_BYTES);
    tally_note_resizing(table);
    if (table_array(table) != before)
        return true;
    if (allowance_used(&budget->entries) > 0)
        return false;
    /* The caller has nothing left to evict, so it must wait for the resize that holds the bytes. */
    if (progress == BLOCKED)
        tally_back_off(SPIN_ROUNDS);
    const bool fits_now = allowance_used(&budget->bytes) + bytes <= allowance_most(&budget->bytes);
    return fits_now || progress == BLOCKED || progress == ADVANCED;
}

/* ---- Calls on the whole table ---- */

/* Such calls take as long as a survey or a rebuild anyway, so this forgets the last survey. */
void tally_resize_catch_up(tally_table *table)
{
    section_enter();
    struct survey_result *survey = &table_array(table)->survey;
    if (atomic_load(&survey->factor) != 0)
        atomic_store(&survey->factor, 0);
    section_leave();
    for (enum progress progress = ADVANCED; progress == ADVANCED;) {
        section_enter();
        progress = advance_and_delegate(table, SAVE_BYTES);
        section_leave();
    }
    tally_note_resizing(table);
    throttle_if_due();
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

/* Helps a running resize until it ends, waiting for other movers if need be. */
static tally_status await_resize(tally_table *table)
{
    for (unsigned round = 0; atomic_load(&table->resizing);) {
        section_enter();
        const enum progress progress = advance_and_delegate(table, KEEP_FAST);
        section_leave();
        if (progress == OUT_OF_MEMORY)
            return TALLY_NO_MEMORY;
        if (progress == BLOCKED)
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
        tally_resize_catch_up(table);
        profile_note_reservation(table, capacity);
        await_resize(table);
    }
    tally_note_resizing(table);
    return status;
}

bool tally_resize_close(tally_table *table)
{
    if (!background_knows(table))
        return false;
    const bool is_entered = tally_background_close(table);
    if (atomic_load(&table->compaction))
        tally_background_remove(atomic_load(&table->compaction));
    section_enter();
    struct resize *resize = array_resize(table_array(table));
    if (resize)
        tally_background_remove(&resize->work);
    section_leave();
    return is_entered;
}

void tally_resize_free(tally_table *table)
{
    if (table_array(table) != NO_ARRAY)
        tally_migration_free_arrays(table_array(table));
    free(atomic_load(&table->compaction));
}
