#include "resize.h"

#include "helper.h"
#include "move.h"
#include "pages.h"
#include "process.h"
#include "resize_log.h"
#include "retire.h"
#include "sizing.h"
#include "tracker.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    /* A writer's share of a resize: some ten microseconds. */
    CHUNK_HEADS = 256,
    /* A chain this deep, in a table whose resize cannot be advanced, means a preempted mover. */
    OVERLOADED_DEPTH = 4,
    /* Writers that claim this many chunks in one tick need no help. */
    BRISK_CHUNKS = 16,
};

enum chunk_state { CHUNK_WAITING, CHUNK_CLAIMED, CHUNK_DONE };

struct resize {
    struct move move;
    tally_table *table;
    uint64_t chunk_groups;
    uint32_t chunks;
    struct retired_node node;
    struct resize_notes notes;

    /* Under the process lock. */
    TAILQ_ENTRY(resize) open;
    bool is_listed, is_new_to_helper;
    uint32_t claims_seen;

    _Atomic uint32_t claims;    /* the first chunk that has never been claimed */
    _Atomic uint32_t watermark; /* the first chunk that is not done */
    _Atomic int32_t given_back; /* chunks below `claims` that are waiting again */
    _Atomic uint8_t states[];
};

/* Resizes that the helper may have to finish. Under the process lock. */
static TAILQ_HEAD(, resize) open_resizes = TAILQ_HEAD_INITIALIZER(open_resizes);
static size_t open_count;

enum progress { NOTHING_DUE, STUCK, STARVED, ADVANCED, FINISHED };

static struct resize *array_resize(const struct array *array)
{
    return atomic_load_explicit(&array->resize, memory_order_acquire);
}

/* ---- The helper's list ---- */

static void list_for_helper(struct resize *resize)
{
    tally_process_lock();
    if (!(atomic_load(&resize->table->helper_status) & CLOSED_TO_HELPER)) {
        TAILQ_INSERT_TAIL(&open_resizes, resize, open);
        resize->is_listed = resize->is_new_to_helper = true;
        open_count++;
    }
    tally_process_unlock();
    if (!helper_is_wanted())
        tally_helper_summon();
}

static void unlist_locked(struct resize *resize)
{
    if (resize->is_listed) {
        TAILQ_REMOVE(&open_resizes, resize, open);
        resize->is_listed = false;
        open_count--;
    }
}

/* ---- Ending ---- */

static void release_old_array(void *finished, void *unused)
{
    (void)unused;
    struct resize *resize = finished;
    tally_note_readers_gone(&resize->notes);
    tally_array_free(resize->move.from);
    tally_note_freed(&resize->notes);
    free(resize);
}

static void finish(struct resize *resize, bool may_be_listed)
{
    tally_table *table = resize->table;
    const uint64_t old_bytes = tally_array_bytes(resize->move.from);
    if (may_be_listed) {
        tally_process_lock();
        unlist_locked(resize);
        tally_process_unlock();
    }
    atomic_store(&table->array, resize->move.to);
    PAUSE(AFTER_ARRAY_SWITCHED);
    tally_array_hold_back_room(resize->move.to);
    tally_note_switched(&resize->notes, table);
    budget_return_bytes(table_budget(table), old_bytes);
    atomic_store(&table->resizing, false);
    tally_retire_with_node(
        (struct retired){.release = release_old_array, .object = resize, .bytes = old_bytes},
        &resize->node);
}

/* Whole huge pages of the old array that lie below a chunk. */
static uint64_t huge_pages_below(const struct resize *resize, uint32_t chunk)
{
    const struct move *move = &resize->move;
    const uint64_t groups = min_u64(chunk * resize->chunk_groups, move->groups);
    return groups * move->from_heads * HEAD_BYTES / HUGE_PAGE;
}

/* Raises the watermark past the chunks that are done and releases the old pages below it, so that
 * the two arrays are never both resident in full. True for the one thread that raises it to the
 * end. All accesses are sequentially consistent, so of two movers one sees the other's chunk. */
static bool raise_watermark(struct resize *resize)
{
    for (uint32_t mark = atomic_load(&resize->watermark);
         mark < resize->chunks && atomic_load(&resize->states[mark]) == CHUNK_DONE;) {
        if (!atomic_compare_exchange_strong(&resize->watermark, &mark, mark + 1))
            continue;
        const uint64_t first = huge_pages_below(resize, mark++);
        const uint64_t end = huge_pages_below(resize, mark);
        if (first < end) {
            const uint64_t began = tally_pause_clock(resize->table);
            tally_pages_release(resize->move.from->heads + first * HUGE_PAGE,
                                (end - first) * HUGE_PAGE);
            tally_note_pages_released(&resize->notes, began);
            PAUSE(AFTER_PAGES_RELEASED);
        }
        if (mark == resize->chunks)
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

/* The thread that starts a resize holds its first chunk, so the resize cannot end before that
 * thread has listed it. One that is over in a single chunk never touches the list. */
static enum progress move_chunk(struct resize *resize, uint32_t chunk, bool starting)
{
    PAUSE(AFTER_CHUNK_CLAIMED);
    const uint64_t first = chunk * resize->chunk_groups;
    const uint64_t end = min_u64(first + resize->chunk_groups, resize->move.groups);
    uint64_t moved = 0;
    const uint64_t began = tally_pause_clock(resize->table);
    const tally_status status = tally_move_groups(&resize->move, first, end, &moved);
    tally_note_moved(&resize->notes, moved, status == TALLY_OK, began);
    const bool over_at_once = starting && status == TALLY_OK && resize->chunks == 1;
    if (starting && !over_at_once)
        list_for_helper(resize);

    if (status != TALLY_OK) {
        atomic_store(&resize->states[chunk], CHUNK_WAITING);
        atomic_fetch_add(&resize->given_back, 1);
        return status == TALLY_BUSY ? STUCK : STARVED;
    }
    atomic_store(&resize->states[chunk], CHUNK_DONE);
    if (!raise_watermark(resize))
        return ADVANCED;
    finish(resize, !over_at_once);
    return FINISHED;
}

/* A chunk that was given back comes first, since it holds the watermark down. */
static enum progress help(struct resize *resize)
{
    enum progress progress = STUCK;
    uint32_t chunk;
    if (resize && claim_given_back(resize, &chunk))
        progress = move_chunk(resize, chunk, false);
    if (resize && progress == STUCK && claim_fresh(resize, &chunk))
        progress = move_chunk(resize, chunk, false);
    return progress;
}

/* ---- Starting ---- */

static bool try_resize_lock(tally_table *table)
{
    return !atomic_load(&table->resizing) && !atomic_exchange(&table->resizing, true);
}

/* Under a byte limit, the links that the move will want must be affordable too. */
static tally_status successor_new(const struct array *from, uint64_t size, struct array **to)
{
    struct budget *budget = from->links.budget;
    if (size < from->size)
        budget_hold_back(budget, 0);
    tally_status status = tally_array_new(size, budget, to);
    if (status == TALLY_OK && budget && budget->bytes.limit != 0) {
        status = tally_links_stock(&(*to)->links, tally_links_used(&from->links) + size / 8);
        if (status != TALLY_OK)
            tally_array_discard(*to);
    }
    tally_array_hold_back_room(from);
    return status;
}

/* With the resize lock held. Publishes a resize whose first chunk is the caller's. */
static tally_status start(tally_table *table, uint64_t size, tally_cause cause, struct resize **out)
{
    const uint64_t began = tally_pause_clock(table);
    struct array *from = table_array(table);
    struct array *to;
    const tally_status status = successor_new(from, size, &to);
    if (status != TALLY_OK)
        return status;
    struct move move = tally_move_plan(from, to, table->seed);
    const uint64_t chunk_groups = divide_up(CHUNK_HEADS, move.from_heads);
    const uint32_t chunks = (uint32_t)divide_up(move.groups, chunk_groups);

    struct resize *resize = malloc(sizeof *resize + chunks);
    if (!resize) {
        tally_array_discard(to);
        return TALLY_NO_MEMORY;
    }
    /* Only a reservation jumps further. Its groups are too large to reset in a writer's call. */
    move.to_is_reset = size > LARGEST_FACTOR * from->size;
    if (move.to_is_reset)
        tally_array_reset(to);

    *resize = (struct resize){
        .move = move, .table = table, .chunk_groups = chunk_groups, .chunks = chunks, .claims = 1};
    for (uint32_t chunk = 0; chunk < chunks; chunk++)
        atomic_init(&resize->states[chunk], CHUNK_CLAIMED);
    tally_note_allocated(&resize->notes, table,
                         (struct resize_plan){cause, from->size, size, chunks}, began);
    race_checker_publish(table);
    atomic_store(&from->successor, to);
    atomic_store(&from->resize, resize);
    PAUSE(AFTER_RESIZE_PUBLISHED);
    *out = resize;
    return TALLY_OK;
}

/* 0 if the table is the right size. */
static uint64_t size_wanted(const tally_table *table)
{
    const uint64_t size = table_array(table)->size;
    const struct census census = tally_counters_census(&table->counters);
    const uint64_t due =
        size_due(size, atomic_load(&table->floor), census_least(census), census_most(census));
    return due != size ? due : 0;
}

/* Moves one chunk, of a running resize or of one that is due. */
static enum progress step(tally_table *table)
{
    if (atomic_load(&table->resizing))
        return help(array_resize(table_array(table)));
    if (size_wanted(table) == 0)
        return NOTHING_DUE;
    PAUSE(AFTER_RESIZE_DUE);
    if (!try_resize_lock(table))
        return STUCK;
    PAUSE(AFTER_RESIZE_LOCKED);

    /* Again, since another thread may have acted on the same evidence. Without the memory for a new
     * array, the table simply runs denser. */
    const uint64_t size = size_wanted(table);
    PAUSE(AFTER_SIZE_CHOSEN);
    struct resize *resize;
    const tally_cause cause = size > table_array(table)->size ? TALLY_GROWTH : TALLY_SHRINKAGE;
    if (size != 0 && start(table, size, cause, &resize) == TALLY_OK)
        return move_chunk(resize, 0, true);
    atomic_store(&table->resizing, false);
    /* Writers that saw the lock held have left the review to this thread. */
    return size == 0 ? FINISHED : NOTHING_DUE;
}

/* Writers carry on during a resize, so the next may be due as soon as it ends. */
static enum progress review(tally_table *table)
{
    enum progress progress;
    do
        progress = step(table);
    while (progress == FINISHED);
    return progress;
}

/* ---- Writers ---- */

void tally_resize_after_spill(tally_table *table, const struct array *array,
                              const struct bucket *head, unsigned depth)
{
    const struct link_shard *shard = tally_link_shard(&array->links, array_index(array, head));
    const uint64_t links = atomic_load_explicit(&shard->used, memory_order_relaxed);
    if (!atomic_load(&table->resizing) &&
        !links_suggest_growth(links * array->links.shard_count, array->size))
        return;
    if (review(table) == STUCK && depth >= OVERLOADED_DEPTH)
        sched_yield();
    tally_pause_end_share(table);
}

/* Three empty chains in a row turn up once in 90 at the load where a table shrinks, and once in a
 * million at the load it was sized for. The last entry to leave always finds them. */
static bool neighbours_are_empty(const struct array *array, const struct bucket *head)
{
    const uint64_t index = array_index(array, head);
    const uint64_t first = index >= 2 ? index - 2 : index + 1;
    return (bucket_tags(array_at(array, first)) | bucket_tags(array_at(array, first + 1))) == 0;
}

void tally_resize_after_drain(tally_table *table, const struct array *array,
                              const struct bucket *head)
{
    if (atomic_load(&table->resizing) ||
        (size_may_shrink(array->size, atomic_load(&table->floor)) &&
         (bucket_tags(head) != 0 || neighbours_are_empty(array, head)))) {
        review(table);
        tally_pause_end_share(table);
    }
}

void tally_resize_settle(tally_table *table)
{
    for (enum progress progress = ADVANCED; progress == ADVANCED;) {
        section_enter();
        progress = review(table);
        section_leave();
    }
    tally_pause_end_share(table);
    retire_pace();
}

/* With the resize lock held, which a resize that this starts then keeps. */
static tally_status reserve_locked(tally_table *table, uint64_t floor)
{
    struct resize *resize = NULL;
    const tally_status status = table_array(table)->size < floor
                                    ? start(table, floor, TALLY_RESERVATION, &resize)
                                    : TALLY_OK;
    if (status == TALLY_OK)
        atomic_store(&table->floor, (uint32_t)floor);
    if (resize)
        move_chunk(resize, 0, true);
    else
        atomic_store(&table->resizing, false);
    return status;
}

/* Sees a running resize to its end, waiting for other movers. False if it runs out of memory. */
static bool await_resize(tally_table *table)
{
    for (unsigned round = 0; atomic_load(&table->resizing);) {
        section_enter();
        const enum progress progress = review(table);
        section_leave();
        if (progress == STARVED)
            return false;
        if (progress == STUCK)
            tally_back_off(round++);
    }
    return true;
}

tally_status tally_reserve(tally_table *table, size_t capacity)
{
    thread_admit(WRITES, __func__);
    if (capacity > TALLY_MAX_CAPACITY)
        return TALLY_INVALID;
    const uint64_t floor = size_for_capacity(capacity);
    section_enter();
    const bool needs_array = floor > 0 && table_array(table) == &tally_no_array;
    tally_status status = needs_array ? tally_table_first_array(table, floor) : TALLY_OK;
    section_leave();
    if (status != TALLY_OK)
        return status;

    while (!try_resize_lock(table)) {
        if (!await_resize(table)) {
            tally_pause_end_share(table);
            return TALLY_NO_MEMORY;
        }
    }
    section_enter();
    status = reserve_locked(table, floor);
    section_leave();
    if (status == TALLY_OK) {
        track_reservation(table, capacity);
        tally_resize_settle(table);
        await_resize(table);
    }
    tally_pause_end_share(table);
    return status;
}

/* ---- Freeing a table ---- */

/* The helper marks a table before it does anything that could clear `resizing`. */
bool tally_resize_close(tally_table *table)
{
    if (!atomic_load(&table->resizing) && atomic_load(&table->helper_status) == 0)
        return false;
    section_enter();
    tally_process_lock();
    const uint8_t status = atomic_fetch_or(&table->helper_status, CLOSED_TO_HELPER);
    struct resize *resize = array_resize(table_array(table));
    if (resize)
        unlist_locked(resize);
    tally_process_unlock();
    section_leave();
    return (status & TOUCHED_BY_HELPER) != 0;
}

void tally_resize_abandon(struct array *array)
{
    struct resize *resize = array_resize(array);
    if (resize) {
        tally_array_free(resize->move.to);
        tally_resize_log_release(resize->notes.log);
        free(resize);
    }
}

/* ---- The collector ---- */

/* Sends the first resize to the back of the list. Returns its table if it wants help. */
static tally_table *take_turn(bool even_if_brisk)
{
    tally_table *table = NULL;
    tally_process_lock();
    struct resize *resize = TAILQ_FIRST(&open_resizes);
    if (resize) {
        TAILQ_REMOVE(&open_resizes, resize, open);
        TAILQ_INSERT_TAIL(&open_resizes, resize, open);
        const uint32_t claims = atomic_load(&resize->claims);
        if (even_if_brisk ||
            (!resize->is_new_to_helper && claims - resize->claims_seen < BRISK_CHUNKS)) {
            table = resize->table;
            atomic_fetch_or(&table->helper_status, TOUCHED_BY_HELPER);
        }
        resize->is_new_to_helper = false;
        resize->claims_seen = claims;
    }
    tally_process_unlock();
    return table;
}

/* The read section keeps the table allocated, should its owner free it meanwhile. */
static void tend_one(bool even_if_brisk, uint64_t deadline)
{
    tally_work_lock();
    section_enter();
    tally_table *table = take_turn(even_if_brisk);
    while (table && !(atomic_load(&table->helper_status) & CLOSED_TO_HELPER) &&
           review(table) == ADVANCED) {
        if (tally_now() < deadline)
            continue;
        /* These claims were the helper's own, and must not pass for the writers'. */
        tally_process_lock();
        struct resize *resize = array_resize(table_array(table));
        if (resize)
            resize->claims_seen = atomic_load(&resize->claims);
        tally_process_unlock();
        break;
    }
    section_leave();
    tally_work_unlock();
    tally_resize_share = 0; /* no call was paused */
}

static size_t count_open(void)
{
    tally_process_lock();
    const size_t count = open_count;
    tally_process_unlock();
    return count;
}

bool tally_resizes_are_open(void)
{
    return count_open() > 0;
}

bool tally_resizes_tend(uint64_t deadline)
{
    const size_t count = count_open();
    for (size_t i = 0; i < count && tally_now() < deadline; i++)
        tend_one(false, deadline);
    return count > 0;
}

void tally_resizes_finish(void)
{
    for (size_t count = count_open(); count > 0; count--)
        tend_one(true, UINT64_MAX);
}

/* A writer that vanished with a chunk or a lock would leave the helper trying for ever. */
static bool is_unattended(const struct resize *resize)
{
    const struct move *move = &resize->move;
    for (uint32_t chunk = 0; chunk < min_u64(atomic_load(&resize->claims), resize->chunks);
         chunk++) {
        if (atomic_load(&resize->states[chunk]) == CHUNK_CLAIMED)
            return false;
    }
    const uint64_t unmoved =
        atomic_load(&resize->watermark) * resize->chunk_groups * move->from_heads;
    for (uint64_t i = unmoved; i < move->from->size; i++) {
        if (bucket_state(array_at(move->from, i)) & STATE_LOCKED)
            return false;
    }
    return !tally_links_are_locked(&move->to->links);
}

void tally_resizes_forget_writers(void)
{
    for (struct resize *resize = TAILQ_FIRST(&open_resizes), *next; resize; resize = next) {
        next = TAILQ_NEXT(resize, open);
        if (!is_unattended(resize))
            unlist_locked(resize);
    }
}
