#include "rcu/lanes.h"

#include "base/lock.h"

enum {
    /* A lane's openings for backlogs whose home is another lane. */
    OPENINGS = 1024,
    /* A lane's batches for a backlog start small and double, so a quiet table costs little. */
    SMALLEST_BATCH = 2,
    LARGEST_BATCH = 256,
    /* What a batch is charged for each item to come, if the first is no guide. */
    USUAL_BYTES = 128,
};

struct lane tally_lanes[LANES];

/* Under their lane's lock. Apart, so that the lanes lie on a few pages. */
static struct opening openings[LANES][OPENINGS];

/* A backlog's first lane uses the backlog's own opening, so one thread can write any number of
 * tables. Other lanes go by its serial, so tables that were made in a row do not collide. */
static struct opening *opening_for(uint32_t lane, struct backlog *backlog)
{
    return atomic_load(&backlog->home) == lane + 1 ? &backlog->opening
                                                   : &openings[lane][backlog->serial % OPENINGS];
}

static struct batch *open_batch_of(const struct lane *lane, const struct opening *opening)
{
    return opening->round == lane->round ? opening->batch : NULL;
}

static void append(struct lane *lane, struct batch *batch, const struct retired *item,
                   struct amount weight)
{
    ASSERT(batch->count < batch->room && !weight_exceeds(weight, batch->unspent));
    batch_items(batch)[batch->count++] = *item;
    batch->unspent.items -= weight.items;
    batch->unspent.bytes -= weight.bytes;
    lane->retired.items++;
    lane->retired.bytes += weight.bytes;
}

bool tally_lane_add(struct backlog *backlog, const struct retired *item, struct amount weight)
{
    struct lane *lane = &tally_lanes[own_lane()];
    const struct opening *opening = opening_for(own_lane(), backlog);
    lock_acquire(&lane->lock);
    struct batch *batch = open_batch_of(lane, opening);
    const bool fits = batch && batch->backlog == backlog && batch->count < batch->room &&
                      !weight_exceeds(weight, batch->unspent) &&
                      batch->generation == own_generation();
    if (LIKELY(fits))
        append(lane, batch, item, weight);
    lock_release(&lane->lock);
    return fits;
}

static uint16_t room_wanted(struct lane *lane, struct opening *opening, uint32_t serial)
{
    lock_acquire(&lane->lock);
    const struct batch *batch = open_batch_of(lane, opening);
    if (opening->serial != serial || opening->room == 0)
        *opening = (struct opening){.serial = serial, .room = SMALLEST_BATCH};
    else if (batch && batch->count == opening->room)
        opening->room = (uint16_t)min_u64(2 * opening->room, LARGEST_BATCH);
    const uint16_t room = opening->room;
    lock_release(&lane->lock);
    return room;
}

bool tally_lane_open(struct backlog *backlog, const struct retired *item, struct amount weight,
                     struct amount share, struct batch *batch, struct ticket *ticket)
{
    struct lane *lane = &tally_lanes[own_lane()];
    uint8_t homeless = 0;
    if (atomic_load(&backlog->home) == homeless)
        atomic_compare_exchange_strong(&backlog->home, &homeless, (uint8_t)(own_lane() + 1));
    struct opening *opening = opening_for(own_lane(), backlog);
    if (!batch) {
        const uint64_t affordable = max_u64(share.items / weight.items, 1);
        batch = tally_batch_new(
            (uint16_t)min_u64(room_wanted(lane, opening, backlog->serial), affordable));
        if (!batch)
            return false;
    }
    const uint64_t bytes_to_come = (batch->room - 1U) * max_u64(2 * weight.bytes, USUAL_BYTES);
    const struct amount charge = {
        batch->room * weight.items,
        max_u64(weight.bytes, min_u64(weight.bytes + bytes_to_come, share.bytes))};

    lock_acquire(&lane->lock);
    *ticket = (struct ticket){charge, tally_batch_open(batch, backlog, charge)};
    append(lane, batch, item, weight);
    opening->batch = batch;
    opening->round = lane->round;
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

struct gathering tally_lanes_gather(void)
{
    struct gathering all = {NULL, UINT64_MAX};
    for (struct lane *lane = tally_lanes, *end = tally_lanes + lanes_used(); lane < end; lane++) {
        lock_acquire(&lane->lock);
        if (lane->first) {
            lane->last->next = all.list;
            all = (struct gathering){lane->first, min_u64(all.oldest, lane->first_opened)};
            lane->first = lane->last = NULL;
            lane->round++;
        }
        lock_release(&lane->lock);
    }
    return all;
}

struct lane_totals tally_lane_totals(struct lane *lanes, uint64_t threads)
{
    struct lane_totals totals = {.oldest = UINT64_MAX};
    for (struct lane *lane = lanes, *end = lanes + min_u64(threads, LANES); lane < end; lane++) {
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
        locked |= lock_is_held(&tally_lanes[i].lock);
    return locked;
}

/* The child has no helper, and only opening a batch asks for one. */
static void close_all(void)
{
    for (uint32_t i = 0; i < lanes_used(); i++)
        tally_lanes[i].round++;
}

FORK_GUARD(guard, .is_busy = any_is_locked, .in_child = close_all);
