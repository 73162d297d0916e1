#include "rcu/lanes.h"

#include "base/lock.h"

enum {
    /* Backlogs that a lane can be filling batches for at once. */
    OPEN_BATCHES = 16,
    /* A lane's batches for a backlog start small and double, so a quiet table costs little. */
    SMALLEST_BATCH = 2,
    LARGEST_BATCH = 256,
    /* What a batch is charged for each item to come, if the first is no guide. */
    USUAL_BYTES = 128,
};

static struct lane {
    _Alignas(2 * CACHE_LINE) struct lock lock;
    struct load retired;
    struct batch *first, *last;
    uint64_t first_opened;
    struct opening {
        const struct backlog *backlog; /* only to compare with: it may have been freed */
        struct batch *batch;           /* NULL once it has been gathered */
        uint16_t room;
    } open[OPEN_BATCHES];
} lanes[LANES];

static struct opening *opening_for(struct lane *lane, const struct backlog *backlog)
{

    return &lane->open[(as_bits(backlog) * GOLDEN_RATIO >> 32) % OPEN_BATCHES];
}

static void append(struct lane *lane, struct batch *batch, const struct retired *item,
                   struct load weight)
{
    batch_items(batch)[batch->count++] = *item;
    batch->unspent.items -= weight.items;
    batch->unspent.bytes -= weight.bytes;
    lane->retired.items++;
    lane->retired.bytes += weight.bytes;
}

bool tally_lane_add(struct backlog *backlog, const struct retired *item, struct load weight)
{
    struct lane *lane = &lanes[own_lane()];
    const struct opening *opening = opening_for(lane, backlog);
    lock_acquire(&lane->lock);
    struct batch *batch = opening->batch;
    const bool fits = batch && batch->backlog == backlog && batch->count < batch->room &&
                      !load_exceeds(weight, batch->unspent) &&
                      batch->generation == own_generation();
    if (LIKELY(fits))
        append(lane, batch, item, weight);
    lock_release(&lane->lock);
    return fits;
}

static uint16_t room_wanted(struct lane *lane, const struct backlog *backlog)
{
    struct opening *opening = opening_for(lane, backlog);
    lock_acquire(&lane->lock);
    if (opening->backlog != backlog)
        *opening = (struct opening){.backlog = backlog, .room = SMALLEST_BATCH};
    else if (opening->batch && opening->batch->count == opening->room)
        opening->room = (uint16_t)min_u64(2 * opening->room, LARGEST_BATCH);
    const uint16_t room = opening->room;
    lock_release(&lane->lock);
    return room;
}

bool tally_lane_open(struct backlog *backlog, const struct retired *item, struct load weight,
                     struct load share, struct batch *batch, struct load *charged)
{
    struct lane *lane = &lanes[own_lane()];
    if (!batch) {
        const uint64_t affordable = max_u64(share.items / weight.items, 1);
        batch = tally_batch_new((uint16_t)min_u64(room_wanted(lane, backlog), affordable));
        if (!batch)
            return false;
    }
    const uint64_t bytes_to_come = (batch->room - 1U) * max_u64(2 * weight.bytes, USUAL_BYTES);
    const struct load charge = {
        batch->room * weight.items,
        max_u64(weight.bytes, min_u64(weight.bytes + bytes_to_come, share.bytes))};

    lock_acquire(&lane->lock);
    *charged = tally_batch_open(batch, backlog, charge);
    append(lane, batch, item, weight);
    opening_for(lane, backlog)->batch = batch;
    if (lane->first) {
        lane->last->next = batch;
    } else {
        lane->first = batch;
        lane->first_opened = tally_now();
    }
    lane->last = batch;
    lock_release(&lane->lock);
    return true;
}

static void close_batches(struct lane *lane)
{
    for (size_t i = 0; i < OPEN_BATCHES; i++)
        lane->open[i].batch = NULL;
}

struct gathering tally_lanes_gather(void)
{
    struct gathering all = {NULL, UINT64_MAX};
    for (struct lane *lane = lanes, *end = lanes + lanes_used(); lane < end; lane++) {
        lock_acquire(&lane->lock);
        if (lane->first) {
            lane->last->next = all.list;
            all = (struct gathering){lane->first, min_u64(all.oldest, lane->first_opened)};
            lane->first = lane->last = NULL;
            close_batches(lane);
        }
        lock_release(&lane->lock);
    }
    return all;
}

struct lane_totals tally_lane_totals(void)
{
    struct lane_totals totals = {.oldest = UINT64_MAX};
    for (struct lane *lane = lanes, *end = lanes + lanes_used(); lane < end; lane++) {
        lock_acquire(&lane->lock);
        totals.retired.items += lane->retired.items;
        totals.retired.bytes += lane->retired.bytes;
        if (lane->first)
            totals.oldest = min_u64(totals.oldest, lane->first_opened);
        lock_release(&lane->lock);
    }
    return totals;
}

static bool any_is_locked(uint64_t waited)
{
    (void)waited;
    bool locked = false;
    for (uint32_t i = 0; i < lanes_used(); i++)
        locked |= lock_is_held(&lanes[i].lock);
    return locked;
}

/* The child has no helper, and only opening a batch asks for one. */
static void close_all(void)
{
    for (uint32_t i = 0; i < lanes_used(); i++)
        close_batches(&lanes[i]);
}

FORK_GUARD(guard, .is_busy = any_is_locked, .in_child = close_all);
