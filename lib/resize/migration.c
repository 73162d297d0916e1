#include "resize/migration.h"

#include "base/pages.h"
#include "resize/plan.h"
#include "storage/sizing.h"
#include "table/profile.h"

#include <stdlib.h>

/* A chunk is as many heads as have this many words of slots, which is 256 heads of integer pairs.
 * Moving one takes some twenty microseconds. */
enum { CHUNK_WORDS = 256 * TALLY_HEAD_SLOTS * 2, SURVEY_CHUNK_HEADS = 1024 };

/* A small table keeps the arrays that it grows out of, up to this many bytes, and frees them with
 * the first array that it does retire. So it needs no grace period, and starts no helper. */
enum { MOST_OUTGROWN_BYTES = 32 << 10 };

/* A chunk's state means nothing until `claims` has passed it. All begin as CHUNK_CLAIMED, so that
 * claiming one for the first time need only advance `claims`. */
enum chunk_state { CHUNK_WAITING, CHUNK_CLAIMED, CHUNK_DONE };

struct worklist tally_unfinished_resizes = {.items =
                                                CDS_LIST_HEAD_INIT(tally_unfinished_resizes.items)};

static bool is_survey(const struct resize *resize)
{
    return !resize->rehash.to;
}

/* ---- Ending ---- */

/* Frees an array, and those that it outgrew, each with the resize that replaced it. */
static void free_array(struct array *array)
{
    for (struct array *older = array->outgrown, *next; older; older = next) {
        next = older->outgrown;
        free(array_resize(older));
        tally_array_free(older);
    }
    tally_array_free(array);
}

void tally_migration_free_arrays(struct array *array)
{
    struct resize *resize = array_resize(array);
    if (resize) {
        if (!is_survey(resize))
            tally_array_free(resize->rehash.to);
        tally_resize_log_release(resize->notes.log);
        free(resize);
    }
    free_array(array);
}

static void release_old_array(void *finished, void *unused)
{
    (void)unused;
    struct resize *resize = finished;
    tally_note_readers_gone(&resize->notes);
    free_array(resize->rehash.from);
    tally_note_freed(&resize->notes);
}

static void finish_move(struct resize *resize)
{
    tally_table *table = resize->table;
    struct array *from = resize->rehash.from, *to = resize->rehash.to;
    ASSERT(atomic_load(&table->resizing) && table_array(table) == from);
    /* Refund the old array's bytes and the prepayment, less the new array's real cost. */
    const uint64_t old_bytes = tally_array_bytes(from);
    const uint64_t cost =
        tally_array_fixed_bytes(to->size, to->shape) + atomic_load(&to->overflow.movers_bytes);
    budget_return_bytes(table_budget(table), old_bytes + atomic_load(&from->prepaid_bytes) - cost);
    const bool is_kept =
        old_bytes <= MOST_OUTGROWN_BYTES && to->size > from->size && !table_budget(table);
    if (is_kept) {
        to->outgrown = from;
        relaxed_store(&to->outgrown_bytes, old_bytes);
    }
    atomic_store(&table->array, to);
    TALLY_SYNC_POINT(AFTER_ARRAY_SWITCHED);
    tally_note_switched(&resize->notes, table);
    if (is_kept) {
        tally_note_readers_gone(&resize->notes);
        tally_note_freed(&resize->notes);
    }
    atomic_store(&table->resizing, false);
    if (!is_kept) {
        resize->retirement.item = (struct retired){.release = release_old_array, .object = resize};
        tally_retire_block(&resize->retirement, old_bytes);
    }
}

/* Ends a survey: stores the factor, or 0 if it is unknown, and unlocks the resize lock. It also
 * stores the table's counts, which later show whether the result is out of date. They are taken at
 * the survey's end, or busy writers could make every result out of date before it was used. */
static void record_survey(tally_table *table, uint32_t factor)
{
    struct survey_result *result = &table_array(table)->survey;
    const struct census census = tally_counters_census(&table->counters);
    atomic_store(&result->entries, census_most(census));
    atomic_store(&result->removes, census.removes);
    atomic_store(&result->factor, factor);
    atomic_store(&table->resizing, false);
}

static void release_nothing(void *survey, void *unused)
{
    (void)survey, (void)unused;
}

/* It is retired rather than freed, since other threads may still be looking for a chunk in it. */
static void finish_survey(struct resize *survey)
{
    atomic_store(&survey->rehash.from->resize, NULL);
    record_survey(survey->table, atomic_load(&survey->factor));
    survey->retirement.item = (struct retired){.release = release_nothing, .object = survey};
    tally_retire_block(&survey->retirement, 0);
}

/* `start` is that of the old array's heads or of its slots, which have `bytes` for each head. Gives
 * the system those of their huge pages that end within this chunk. They then read as zeros, which
 * is STATE_MOVED. */
static void return_pages(struct resize *resize, uint32_t chunk, const void *start, size_t bytes)
{
    const struct rehash *rehash = &resize->rehash;
    const uint64_t group_bytes = rehash->from_heads * bytes;
    const uint64_t from = as_bits(start) + chunk * resize->chunk_groups * group_bytes;
    const uint64_t to =
        as_bits(start) + min_u64((chunk + 1) * resize->chunk_groups, rehash->groups) * group_bytes;
    const uint64_t first = max_u64(from / HUGE_PAGE, divide_up(as_bits(start), HUGE_PAGE));
    if (first < to / HUGE_PAGE) {
        const uint64_t began = tally_pause_clock(resize->table);
        tally_pages_release(as_pointer(first * HUGE_PAGE), (to / HUGE_PAGE - first) * HUGE_PAGE);
        tally_note_pages_released(&resize->notes, began);
        TALLY_SYNC_POINT(AFTER_PAGES_RELEASED);
    }
}

/* Raises the watermark past the chunks that are done and releases the old pages below it, so that
 * the two arrays are never both resident in full. True for the one thread that raises it to the
 * end. A mover stores CHUNK_DONE and then loads the other states, all with sequential consistency,
 * so of two movers at least one sees the other's chunk. */
static bool raise_watermark(struct resize *resize)
{
    for (uint32_t chunk = atomic_load(&resize->watermark);
         chunk < resize->chunks && atomic_load(&resize->states[chunk]) == CHUNK_DONE;) {
        if (!atomic_compare_exchange_strong(&resize->watermark, &chunk, chunk + 1))
            continue;
        const struct array *from = resize->rehash.from;
        if (!is_survey(resize)) {
            return_pages(resize, chunk, array_head(from, 0), sizeof(struct tally_head));
            return_pages(resize, chunk, from->slots, TALLY_HEAD_SLOTS * slot_bytes(from->shape));
        }
        if (++chunk == resize->chunks)
            return true;
    }
    return false;
}

/* ---- Moving ---- */

static bool claim_fresh(struct resize *resize, uint32_t *chunk)
{
    if (atomic_load(&resize->claims) >= resize->chunks)
        return false;
    *chunk = atomic_fetch_add(&resize->claims, 1);
    return *chunk < resize->chunks;
}

static bool claim_given_back(struct resize *resize, uint32_t *chunk)
{
    for (*chunk = atomic_load(&resize->watermark);
         *chunk < resize->chunks && atomic_load(&resize->given_back) > 0; ++*chunk) {
        uint8_t waiting = CHUNK_WAITING;
        if (atomic_compare_exchange_strong(&resize->states[*chunk], &waiting, CHUNK_CLAIMED)) {
            atomic_fetch_sub(&resize->given_back, 1);
            return true;
        }
    }
    return false;
}

static void survey_heads(struct resize *survey, uint64_t first, uint64_t end)
{
    uint32_t least = atomic_load(&survey->factor);
    const uint32_t factor = tally_plan_survey(survey->rehash.from, first, end, least);
    while (factor < least && !atomic_compare_exchange_weak(&survey->factor, &least, factor)) {
    }
}

/* The thread that starts a resize holds its first chunk, so the resize cannot end before that
 * thread has added it to tally_unfinished_resizes. One that is over in a single chunk is never
 * added. */
static enum progress do_chunk(struct resize *resize, uint32_t chunk, bool starting)
{
    ASSERT(section_is_open() && atomic_load(&resize->states[chunk]) == CHUNK_CLAIMED);
    TALLY_SYNC_POINT(AFTER_CHUNK_CLAIMED);
    const uint64_t first = chunk * resize->chunk_groups;
    const uint64_t end = min_u64(first + resize->chunk_groups, resize->rehash.groups);
    uint64_t moved = 0;
    const uint64_t began = tally_pause_clock(resize->table);
    enum progress progress = ADVANCED;
    if (is_survey(resize))
        survey_heads(resize, first, end);
    else
        progress = tally_rehash_groups(&resize->rehash, first, end, &moved);
    tally_note_moved(&resize->notes, moved, progress == ADVANCED, began);
    const bool over_at_once = starting && progress == ADVANCED && resize->chunks == 1;
    if (starting && !over_at_once)
        tally_background_add(&tally_unfinished_resizes, &resize->work, resize->table);

    if (progress != ADVANCED) {
        atomic_store(&resize->states[chunk], CHUNK_WAITING);
        atomic_fetch_add(&resize->given_back, 1);
        return progress;
    }
    atomic_store(&resize->states[chunk], CHUNK_DONE);
    if (!raise_watermark(resize))
        return ADVANCED;
    if (!over_at_once)
        tally_background_remove(&resize->work);
    if (is_survey(resize))
        finish_survey(resize);
    else
        finish_move(resize);
    return FINISHED;
}

/* A chunk that was given back comes first, since it holds the watermark down. */
enum progress tally_migration_help(const tally_table *table)
{
    struct resize *resize = array_resize(table_array(table));
    enum progress progress = BLOCKED;
    uint32_t chunk;
    if (resize && claim_given_back(resize, &chunk))
        progress = do_chunk(resize, chunk, false);
    if (resize && progress == BLOCKED && claim_fresh(resize, &chunk))
        progress = do_chunk(resize, chunk, false);
    return progress;
}

enum progress tally_migration_begin(struct resize *resize)
{
    return do_chunk(resize, 0, true);
}

/* ---- Starting ---- */

/* Its first chunk is the caller's. */
static struct resize *resize_new(tally_table *table, struct rehash rehash, uint64_t chunk_heads)
{
    const uint64_t chunk_groups = divide_up(chunk_heads, rehash.from_heads);
    const uint32_t chunks = (uint32_t)divide_up(rehash.groups, chunk_groups);
    struct resize *resize = malloc(sizeof *resize + chunks);
    if (!resize)
        return NULL;
    *resize = (struct resize){.rehash = rehash,
                              .table = table,
                              .chunk_groups = chunk_groups,
                              .chunks = chunks,
                              .claims = 1,
                              .factor = LARGEST_FACTOR};
    resize->began = resize->last_check = chunks > 1 ? tally_now() : 0;
    for (uint32_t chunk = 0; chunk < chunks; chunk++)
        atomic_init(&resize->states[chunk], CHUNK_CLAIMED);
    return resize;
}

tally_status tally_migration_prepare(tally_table *table, uint64_t size, tally_cause cause,
                                     struct resize **out)
{
    const uint64_t began = tally_pause_clock(table);
    struct budget *budget = table_budget(table);
    struct array *from = table_array(table);
    ASSERT(atomic_load(&table->resizing) && !array_resize(from) && size == size_round_up(size));
    atomic_store(&from->is_shrinking, size < from->size);
    const bool is_paid = array_prepay(from, tally_plan_prepayment(from, size));
    struct array *to = is_paid ? tally_array_allocate(size, from->shape, budget) : NULL;
    struct resize *resize =
        to ? resize_new(table, tally_rehash_plan(from, to, table->seed),
                        CHUNK_WORDS / TALLY_HEAD_SLOTS / max_u64(from->shape.words, 2))
           : NULL;
    if (!resize) {
        if (to)
            tally_array_free(to);
        atomic_store(&from->is_shrinking, false);
        budget_return_bytes(budget, atomic_exchange(&from->prepaid_bytes, 0));
        return is_paid ? TALLY_NO_MEMORY : TALLY_FULL;
    }
    /* A mover usually resets the new heads of its group. But tally_reserve() can grow a table by
     * more than LARGEST_FACTOR, and a group then has so many that it would be a long pause for a
     * writer. So in that case they are all reset now. */
    resize->rehash.to_is_reset = size > LARGEST_FACTOR * from->size;
    if (resize->rehash.to_is_reset)
        tally_array_reset(to, 0, size);

    tally_note_allocated(&resize->notes, table,
                         (struct resize_plan){cause, from->size, size, resize->chunks}, began);
    race_checker_publish(table);
    atomic_store(&from->successor, to);
    atomic_store(&from->resize, resize);
    TALLY_SYNC_POINT(AFTER_RESIZE_PUBLISHED);
    *out = resize;
    return TALLY_OK;
}

enum progress tally_migration_survey(tally_table *table)
{
    struct array *array = table_array(table);
    if (array->size <= SURVEY_CHUNK_HEADS) {
        record_survey(table, tally_plan_survey(array, 0, array->size, LARGEST_FACTOR));
        return FINISHED;
    }
    const struct rehash heads = {.from = array, .groups = array->size, .from_heads = 1};
    struct resize *survey = resize_new(table, heads, SURVEY_CHUNK_HEADS);
    if (!survey) {
        record_survey(table, 0);
        return NOTHING_DUE;
    }
    race_checker_publish(table);
    atomic_store(&array->resize, survey);
    return tally_migration_begin(survey);
}

/* ---- fork ---- */

/* In a child: whether no thread vanished with a chunk or a lock that the resize needs. */
static bool can_be_finished(const struct resize *resize)
{
    const struct rehash *rehash = &resize->rehash;
    const uint32_t first = atomic_load(&resize->watermark);
    if (first == resize->chunks || atomic_load(&resize->states[first]) == CHUNK_DONE)
        return false;
    int32_t waiting = 0;
    for (uint32_t i = first; i < min_u64(atomic_load(&resize->claims), resize->chunks); i++) {
        if (atomic_load(&resize->states[i]) == CHUNK_CLAIMED)
            return false;
        waiting += atomic_load(&resize->states[i]) == CHUNK_WAITING;
    }
    if (waiting != atomic_load(&resize->given_back))
        return false;
    const uint64_t unmoved = first * resize->chunk_groups * rehash->from_heads;
    for (uint64_t i = unmoved; i < rehash->from->size; i++) {
        if (head_state(array_head(rehash->from, i)) & TALLY_LOCKED)
            return false;
    }
    return is_survey(resize) || !tally_overflow_is_locked(&rehash->to->overflow);
}

/* A resize that cannot be finished is taken off the list, or the child's helper would try it for
 * ever. */
static void unlist_broken_resizes(void)
{
    const struct cds_list_head *list = &tally_unfinished_resizes.items;
    for (struct cds_list_head *node = list->next, *next; node != list; node = next) {
        next = node->next;
        struct resize *resize = CONTAINER_OF(node, struct resize, work.node);
        if (!can_be_finished(resize))
            tally_background_remove(&resize->work);
    }
}

FORK_GUARD(guard, .in_child = unlist_broken_resizes);
