#include "rcu/retire.h"

#include "base/sync_point.h"
#include "base/wait.h"
#include "rcu/helper.h"
#include "rcu/process.h"
#include "rcu/section.h"
#include "storage/slabs.h"
#include "table/pauses.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_ITEMS = 255,
    LEAD = 8, /* items by which the collector fetches ahead */
    RESERVE_NODES = 1024,
    /* The backlog is weighed in bytes, with this much more for each item: a guess at the objects
     * whose size nobody gave. Threads report it in lumps, to keep off the shared total. */
    ITEM_WEIGHT = 128,
    LUMP = 64 << 10,
    HEAVY_BACKLOG = 48 << 20,
    LONGEST_PACE = 50, /* milliseconds */
};

/* A reader that has held up a grace period this long is not waiting for a processor, and slowing
 * the writers will not move it. */
#define STALLED (250 * MILLISECOND)

struct block {
    _Atomic(struct block *) next;
    uint64_t first; /* the position in the queue of items[0] */
    struct retired items[BLOCK_ITEMS];
};

/* One end of a queue. Each step leaves it sound, so a fork may cut in anywhere. */
struct end {
    _Alignas(CACHE_LINE) struct block *block;
    _Atomic uint64_t items, bytes; /* that have ever passed this end */
    uint64_t unreported;           /* weight not yet added to, or taken from, the total */
};

struct queue {
    struct end in;  /* the owner's */
    struct end out; /* the collector's */
    uint64_t ripe;  /* in.items when the current grace period began */
};

static _Atomic(struct queue *) queues[MOST_THREADS + 1]; /* NO_NUMBER has none */

/* Under the process lock. */
static struct {
    struct retired_node *waiting, *ripe, *free;
    uint64_t items, bytes;
    uint32_t reserve_used;
    struct retired_node reserve[RESERVE_NODES];
} nodes;

static _Atomic int64_t backlog_weight;
static _Atomic uint64_t progress;    /* advances while the collector is releasing */
static _Atomic uint64_t clear_until; /* everything retired before this time has been released */
static _Atomic uint64_t grace_began;

/* Returns the lump of weight that is due to be reported, if any. */
static ALWAYS_INLINE int64_t end_pass(struct end *end, uint64_t bytes)
{
    release_add(&end->bytes, bytes);
    /* Release: the collector that sees the count sees the item, and the block that holds it. */
    release_add(&end->items, 1);
    end->unreported += ITEM_WEIGHT + min_u64(bytes, HEAVY_BACKLOG);
    if (end->unreported < LUMP)
        return 0;
    const int64_t lump = (int64_t)end->unreported;
    end->unreported = 0;
    return lump;
}

/* The next position at this end, relative to its block. BLOCK_ITEMS is past the block. */
static uint64_t end_index(const struct end *end)
{
    return atomic_load_explicit(&end->items, memory_order_relaxed) - end->block->first;
}

/* ---- Retiring ---- */

static struct block *block_new(uint64_t first)
{
    struct block *block = malloc(sizeof *block);
    if (block) {
        atomic_init(&block->next, NULL);
        block->first = first;
    }
    return block;
}

static struct queue *queue_new(void)
{
    struct queue *queue = aligned_alloc(CACHE_LINE, sizeof *queue);
    struct block *block = queue ? block_new(0) : NULL;
    if (!block) {
        free(queue);
        return NULL;
    }
    *queue = (struct queue){.in.block = block, .out.block = block};
    race_checker_publish(queues);
    atomic_store(&queues[tally_self.number], queue);
    return queue;
}

/* The calling thread's queue, with room for `items` more; or NULL. */
static OUT_OF_LINE struct queue *own_queue(uint64_t items)
{
    if (UNLIKELY(tally_self.number == NO_NUMBER))
        return NULL;
    struct queue *queue = atomic_load_explicit(&queues[tally_self.number], memory_order_acquire);
    if (UNLIKELY(!queue))
        return queue_new();
    struct block *last = queue->in.block;
    if (UNLIKELY(end_index(&queue->in) + items > BLOCK_ITEMS) && !atomic_load(&last->next)) {
        struct block *next = block_new(last->first + BLOCK_ITEMS);
        if (!next)
            return NULL;
        atomic_store(&last->next, next);
    }
    return queue;
}

bool tally_retire_make_room(void)
{
    return own_queue(2) != NULL;
}

static ALWAYS_INLINE bool push_to_queue(const struct retired *item)
{
    struct queue *queue = atomic_load_explicit(&queues[tally_self.number], memory_order_acquire);
    if (UNLIKELY(!queue || end_index(&queue->in) == BLOCK_ITEMS)) {
        queue = own_queue(1);
        if (!queue)
            return false;
        if (end_index(&queue->in) == BLOCK_ITEMS)
            queue->in.block = atomic_load(&queue->in.block->next);
    }
    queue->in.block->items[end_index(&queue->in)] = *item;
    const int64_t lump = end_pass(&queue->in, item->bytes);
    if (lump > 0 && atomic_fetch_add(&backlog_weight, lump) > HEAVY_BACKLOG)
        tally_self.must_pace = true;
    return true;
}

static OUT_OF_LINE bool push_to_node(const struct retired *item, struct retired_node *node)
{
    tally_process_lock();
    if (!node && nodes.free) {
        node = nodes.free;
        nodes.free = node->next;
    } else if (!node && nodes.reserve_used < RESERVE_NODES) {
        node = &nodes.reserve[nodes.reserve_used++];
    }
    if (node) {
        *node = (struct retired_node){.next = nodes.waiting, .item = *item};
        nodes.waiting = node;
        nodes.items++;
        nodes.bytes += item->bytes;
    }
    tally_process_unlock();
    return node != NULL;
}

/* The read section is how a helper that is about to leave is sure to notice the item. */
static ALWAYS_INLINE bool push(const struct retired *item, struct retired_node *node)
{
    section_enter();
    const bool pushed = push_to_queue(item) || push_to_node(item, node);
    if (UNLIKELY(!helper_is_wanted())) {
        uint64_t never = 0;
        atomic_compare_exchange_strong(&clear_until, &never, tally_now());
        tally_helper_summon();
    }
    section_leave();
    tally_self.retired = true;
    SYNC_POINT(AFTER_RETIRE);
    return pushed;
}

static void run(const struct retired *item)
{
    const bool nested = tally_self.releasing;
    tally_self.releasing = true;
    item->release(item->object, item->context);
    tally_self.releasing = nested;
    SYNC_POINT(AFTER_RELEASE);
}

bool tally_retire(struct retired item)
{
    if (UNLIKELY(!push(&item, NULL))) {
        if (section_is_open())
            return false;
        tally_grace_period();
        run(&item);
    }
    retire_pace();
    return true;
}

void tally_retire_with_node(struct retired item, struct retired_node *node)
{
    push(&item, node);
}

void tally_retire_hurry(void)
{
    if (!helper_is_wanted() && tally_retire_backlog().items > 0)
        tally_helper_summon();
}

static uint64_t since(uint64_t then)
{
    const uint64_t now = tally_now();
    return then != 0 && then < now ? now - then : 0;
}

/* One sleep gives the processor to the collector or to a preempted reader. More are worth it only
 * while releases are being run: the collector may be waiting for a lock that this thread holds. */
void tally_retire_pace(void)
{
    if (section_is_open())
        return;
    tally_self.must_pace = false;
    if (tally_self.releasing || since(atomic_load(&grace_began)) > STALLED)
        return;
    if (!helper_is_wanted()) {
        tally_helper_stand_in();
        return;
    }
    const uint64_t began = tally_now();
    for (unsigned sleeps = 0; sleeps < LONGEST_PACE; sleeps++) {
        const uint64_t before = atomic_load(&progress);
        tally_sleep(MILLISECOND);
        if (atomic_load(&progress) == before || atomic_load(&backlog_weight) <= HEAVY_BACKLOG)
            break;
    }
    tally_pause_end(TALLY_PAUSE_THROTTLE, NULL, began);
}

void tally_release_with_free(void *object, void *unused)
{
    (void)unused;
    free(object);
}

static void call_deferred(void *pointer, void *context)
{
    void (*function)(void *);
    memcpy(&function, &context, sizeof function);
    function(pointer);
}

tally_status tally_defer(void (*function)(void *pointer), void *pointer)
{
    thread_admit(READS, __func__);
    if (!function)
        return TALLY_INVALID;
    struct retired item = {.release = call_deferred, .object = pointer};
    memcpy(&item.context, &function, sizeof function);
    return tally_retire(item) ? TALLY_OK : TALLY_NO_MEMORY;
}

struct backlog tally_retire_backlog(void)
{
    tally_process_lock();
    struct backlog backlog = {.items = nodes.items, .bytes = nodes.bytes};
    for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
        const struct queue *queue = atomic_load(&queues[number]);
        if (queue) {
            backlog.items -= atomic_load(&queue->out.items);
            backlog.bytes -= atomic_load(&queue->out.bytes);
            backlog.items += atomic_load(&queue->in.items);
            backlog.bytes += atomic_load(&queue->in.bytes);
        }
    }
    tally_process_unlock();
    backlog.oldest = backlog.items > 0 ? since(atomic_load(&clear_until)) : 0;
    backlog.grace_period = since(atomic_load(&grace_began));
    return backlog;
}

/* ---- Collecting ---- */

static bool mark_ripe(void)
{
    tally_process_lock();
    while (nodes.waiting) {
        struct retired_node *node = nodes.waiting;
        nodes.waiting = node->next;
        node->next = nodes.ripe;
        nodes.ripe = node;
    }
    bool any = nodes.ripe != NULL;
    tally_process_unlock();

    for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
        struct queue *queue = atomic_load(&queues[number]);
        if (queue) {
            queue->ripe = atomic_load(&queue->in.items);
            any |= queue->ripe != atomic_load(&queue->out.items);
        }
    }
    return any;
}

/* An item leaves the queue before it runs, so that the child of a fork never runs it again. */
static void release_queue(struct queue *queue, const _Atomic bool *stop)
{
    struct end *out = &queue->out;
    while (atomic_load_explicit(&out->items, memory_order_relaxed) < queue->ripe &&
           !atomic_load(stop)) {
        if (end_index(out) == BLOCK_ITEMS) {
            struct block *spent = out->block;
            out->block = atomic_load(&spent->next);
            free(spent);
        }
        const struct retired *next = &out->block->items[end_index(out)];
        const struct retired item = *next;
        /* Most releases write to an object that no cache of this processor holds. Cells do not. */
        if (end_index(out) + LEAD < min_u64(BLOCK_ITEMS, queue->ripe - out->block->first) &&
            next[LEAD].release != tally_release_cell)
            prefetch_to_write(next[LEAD].object);
        const int64_t lump = end_pass(out, item.bytes);
        if (lump > 0)
            atomic_fetch_sub(&backlog_weight, lump);
        release_add(&progress, 1);
        run(&item);
    }
}

static bool take_ripe_node(struct retired *item)
{
    tally_process_lock();
    struct retired_node *node = nodes.ripe;
    if (node) {
        *item = node->item;
        nodes.ripe = node->next;
        nodes.items--;
        nodes.bytes -= item->bytes;
        if (as_bits(node) - as_bits(nodes.reserve) < sizeof nodes.reserve) {
            *node = (struct retired_node){.next = nodes.free};
            nodes.free = node;
        }
    }
    tally_process_unlock();
    return node != NULL;
}

bool tally_retire_collect(const _Atomic bool *stop)
{
    const uint64_t began = tally_now();
    const bool any = mark_ripe();
    if (any) {
        atomic_store(&grace_began, began);
        tally_grace_period();
        atomic_store(&grace_began, 0);
        for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
            struct queue *queue = atomic_load(&queues[number]);
            race_checker_observe(queues);
            if (queue)
                release_queue(queue, stop);
        }
        for (struct retired item; !atomic_load(stop) && take_ripe_node(&item);)
            run(&item);
    }
    atomic_store(&clear_until, began);
    return any;
}

static void free_if_empty(uint32_t number)
{
    struct queue *queue = atomic_load(&queues[number]);
    if (!queue || atomic_load(&queue->in.items) != atomic_load(&queue->out.items))
        return;
    tally_process_lock();
    atomic_store(&queues[number], NULL);
    tally_process_unlock();
    atomic_fetch_add(&backlog_weight,
                     (int64_t)queue->in.unreported - (int64_t)queue->out.unreported);
    for (struct block *block = queue->out.block, *next; block; block = next) {
        next = atomic_load(&block->next);
        free(block);
    }
    free(queue);
}

void tally_retire_trim(void)
{
    for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
        if (number == tally_self.number) {
            free_if_empty(number);
        } else if (tally_thread_number_borrow(number)) {
            free_if_empty(number);
            tally_thread_number_return(number);
        }
    }
    /* The collector may not look again for a long time. The next retirement starts the clock. */
    if (!helper_is_wanted())
        atomic_store(&clear_until, 0);
}

void tally_retire_forget_collector(void)
{
    atomic_store(&grace_began, 0);
}
