#include "rcu/lanes.h"

#include "base/lock.h"

enum {
    /* How many backlogs a lane can be filling bundles for, besides those of which it is the
     * `home`. */
    FILLINGS = 1024,
    /* A lane's bundles for a backlog start small and double, so a quiet table costs little. */
    SMALLEST_BUNDLE = 2,
    LARGEST_BUNDLE = 256,
    /* A new bundle is charged at least this many bytes for each item still to come. */
    USUAL_BYTES = 128,
};

struct lane tally_lanes[LANES];

/* Under their lane's lock. They are not in `struct lane`, so that all the lanes fit in a few
 * pages. */
static struct filling fillings[LANES][FILLINGS];

/* The first lane to use a backlog keeps its `filling` in the backlog, so one thread can write any
 * number of tables. Other lanes look in their own array by the backlog's serial number, so tables
 * that were made in a row do not collide. A collision only means that a new bundle is opened
 * early. */
static struct filling *filling_for(uint32_t lane, struct backlog *backlog)
{
    return atomic_load(&backlog->home) == lane + 1 ? &backlog->filling
                                                   : &fillings[lane][backlog->serial % FILLINGS];
}

static struct bundle *open_bundle_of(const struct lane *lane, const struct filling *filling)
{
    return filling->round == lane->round ? filling->bundle : NULL;
}

static void append(struct lane *lane, struct bundle *bundle, const struct retired *item,
                   struct amount amount)
{
    ASSERT(bundle->count < bundle->room && !amount_exceeds(amount, bundle->unspent));
    bundle_items(bundle)[bundle->count++] = *item;
    bundle->unspent.items -= amount.items;
    bundle->unspent.bytes -= amount.bytes;
    lane->retired.items++;
    lane->retired.bytes += amount.bytes;
}

bool tally_lane_add(struct backlog *backlog, const struct retired *item, struct amount amount)
{
    struct lane *lane = &tally_lanes[own_lane()];
    const struct filling *filling = filling_for(own_lane(), backlog);
    lock_acquire(&lane->lock);
    struct bundle *bundle = open_bundle_of(lane, filling);
    const bool fits = bundle && bundle->backlog == backlog && bundle->count < bundle->room &&
                      !amount_exceeds(amount, bundle->unspent) &&
                      bundle->generation == own_generation();
    if (LIKELY(fits))
        append(lane, bundle, item, amount);
    lock_release(&lane->lock);
    return fits;
}

static uint16_t room_wanted(struct lane *lane, struct filling *filling, uint32_t serial)
{
    lock_acquire(&lane->lock);
    const struct bundle *bundle = open_bundle_of(lane, filling);
    if (filling->serial != serial || filling->room == 0)
        *filling = (struct filling){.serial = serial, .room = SMALLEST_BUNDLE};
    else if (bundle && bundle->count == filling->room)
        filling->room = (uint16_t)min_u64(2 * filling->room, LARGEST_BUNDLE);
    const uint16_t room = filling->room;
    lock_release(&lane->lock);
    return room;
}

bool tally_lane_open(struct backlog *backlog, const struct retired *item, struct amount amount,
                     struct amount most_charge, struct bundle *bundle, struct charges *charges)
{
    struct lane *lane = &tally_lanes[own_lane()];
    uint8_t homeless = 0;
    if (atomic_load(&backlog->home) == homeless)
        atomic_compare_exchange_strong(&backlog->home, &homeless, (uint8_t)(own_lane() + 1));
    struct filling *filling = filling_for(own_lane(), backlog);
    if (!bundle) {
        const uint64_t affordable = max_u64(most_charge.items / amount.items, 1);
        bundle = tally_bundle_new(
            (uint16_t)min_u64(room_wanted(lane, filling, backlog->serial), affordable));
        if (!bundle)
            return false;
    }
    const uint64_t bytes_to_come = (bundle->room - 1U) * max_u64(2 * amount.bytes, USUAL_BYTES);
    const struct amount charge = {
        bundle->room * amount.items,
        max_u64(amount.bytes, min_u64(amount.bytes + bytes_to_come, most_charge.bytes))};

    lock_acquire(&lane->lock);
    *charges = (struct charges){charge, tally_bundle_open(bundle, backlog, charge)};
    append(lane, bundle, item, amount);
    filling->bundle = bundle;
    filling->round = lane->round;
    if (lane->first) {
        lane->last->next = bundle;
    } else {
        lane->first = bundle;
        lane->first_opened = tally_now();
    }
    lane->last = bundle;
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

/* The child has no helper, and only opening a bundle starts one. So make its first item open a new
 * bundle. */
static void close_all(void)
{
    for (uint32_t i = 0; i < lanes_used(); i++)
        tally_lanes[i].round++;
}

FORK_GUARD(guard, .is_busy = any_is_locked, .in_child = close_all);
