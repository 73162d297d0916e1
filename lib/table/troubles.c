#include "table/troubles.h"

#include "table/recent.h"
#include "table/tracking.h"

enum {
    /* A table is troubled once one thread has met this many troubles in one period. A collision or
     * a refusal is one, and a resize that undoes another is several. */
    TOO_MANY_TROUBLES = 16,
    TROUBLES_IN_A_REVERSAL = 4,
    /* Reversals at this many heads or fewer are ignored, since logging such small resizes would
     * cost more than they do. */
    SMALLEST_WATCHED = 256,
    /* Timing a spin takes shared writes, so past so many in a period only some are timed. */
    ALL_TIMED = 256,
    THEN_ONE_IN = 32,
    /* A chain is hot if it is among the last few that the thread waited for. Fewer are remembered
     * in a small table, where that would often happen by chance. */
    FEWEST_REMEMBERED = 4,
    MOST_REMEMBERED = 32,
    CHAINS_FOR_EACH_REMEMBERED = 16,
};

#define TROUBLING_WAIT (50 * MILLISECOND)

/* Longer than writers wait for one that has merely been preempted. */
#define LONG_WAIT (250 * MILLISECOND)

/* Returns the table's profile, if it has one by now, ready for an event to be counted. */
static struct profile *note_troubles(const tally_table *table, struct stripe *stripe,
                                     uint32_t count)
{
    const uint64_t now = tally_coarse_now();
    if (stripe) {
        struct write_statistics *own = stripe_write_statistics(stripe);
        const uint8_t period = (uint8_t)period_at(now);
        own->troubles = (uint16_t)(count + (own->troubles_period == period ? own->troubles : 0));
        own->troubles_period = period;
        if (own->troubles >= TOO_MANY_TROUBLES)
            tally_track_as_troubled(table);
    }
    struct profile *profile = table_profile(table);
    if (profile)
        tally_recent_touch(profile, now);
    return profile;
}

static void count_one(_Atomic uint64_t *count, const struct stripe *stripe)
{
    if (stripe)
        release_add(count, 1);
    else
        atomic_fetch_add(count, 1);
}

/* ---- Chains ---- */

/* When a lock's holder is preempted, every other writer soon piles up on that chain, which is no
 * fault of its keys. So a chain is hot only if the thread has lately waited for it in another
 * call. Returns whether this one is, and remembers it. */
static bool meet_chain(const tally_table *table, const struct tally_head *head)
{
    static THREAD_LOCAL uint16_t met[MOST_REMEMBERED]; /* low bits of addresses, the latest first */
    const uint64_t remembered =
        min_u64(max_u64(table_array(table)->size / CHAINS_FOR_EACH_REMEMBERED, FEWEST_REMEMBERED),
                MOST_REMEMBERED);
    const uint16_t chain = (uint16_t)(as_bits(head) / sizeof *head);
    uint16_t displaced = chain;
    for (unsigned i = 0; i < remembered; i++) {
        const uint16_t older = met[i];
        met[i] = displaced;
        if (older == chain)
            return true;
        displaced = older;
    }
    return false;
}

unsigned tally_note_collision(const tally_table *table, struct stripe *stripe,
                              const struct tally_head *head, bool first_in_call,
                              struct chain_wait *wait)
{
    struct write_statistics *stats = own_write_statistics(table, stripe);
    if (first_in_call)
        wait->is_hot = meet_chain(table, head);
    if (!stats)
        return 0;
    struct profile *profile = note_troubles(table, stripe, 1);
    count_one(&stats->collisions, stripe);
    if (!profile || (stats->troubles > ALL_TIMED && stats->troubles % THEN_ONE_IN != 0))
        return 0;
    const unsigned weight = stats->troubles > ALL_TIMED ? THEN_ONE_IN : 1;
    if (wait->is_hot)
        atomic_fetch_add(&profile->hot_collisions, weight);
    return weight;
}

static void log_wait(const tally_table *table, const struct chain_wait *wait, uint64_t nanoseconds,
                     uint64_t now)
{
    struct profile *profile = table_profile(table);
    const enum wait_kind kind = wait->waited >= LONG_WAIT ? WAIT_LONG
                                : wait->is_hot            ? WAIT_HOT_CHAIN
                                                          : WAIT_OTHER_CHAIN;
    if (profile)
        tally_wait_log_add(&profile->chain_waits, tally_self.number, kind, nanoseconds, now);
}

/* Spinning takes under 20 microseconds. Any more means that the thread was preempted, and is not
 * multiplied by the weight. */
void tally_note_spin(const tally_table *table, const struct chain_wait *wait, uint64_t began,
                     unsigned weight)
{
    const uint64_t now = tally_now(), spun = piece_of_wait(began, now);
    log_wait(table, wait, spun + min_u64(spun, 20 * MICROSECOND) * (weight - 1), now);
}

void tally_note_wait(const tally_table *table, struct chain_wait *wait, uint64_t began)
{
    const uint64_t now = tally_now(), piece = piece_of_wait(began, now);
    wait->waited += piece;
    if (wait->waited >= TROUBLING_WAIT)
        tally_track_as_troubled(table);
    log_wait(table, wait, piece, now);
}

/* ---- Freeing ---- */

/* The wait itself may come after the call has ended, so it is the backlog that logs it. */
void tally_note_retiring(const tally_table *table, const struct backlog *backlog)
{
    const struct wait_log *waits = backlog_waits(backlog);
    if (waits && relaxed_load(&waits->total) >= TROUBLING_WAIT)
        tally_track_as_troubled(table);
    if (table_profile(table))
        tally_recent_touch(table_profile(table), tally_coarse_now());
}

/* ---- Limits ---- */

/* Never 0, which stands for none. */
static uint32_t short_hash(uint64_t hash)
{
    return (uint32_t)hash | 1;
}

/* A refusal does no harm if the thread then evicts an entry, or gets the key in at a later try. So
 * each is counted only when the thread is next refused another key, having done neither. */
void tally_note_refusal(const tally_table *table, struct stripe *stripe, uint64_t hash)
{
    struct write_statistics *stats = own_write_statistics(table, stripe);
    if (!stats)
        return;
    const uint32_t removes = (uint32_t)stripe_sum(
        table_stripe(table, stripe), TALLY_COUNT_REMOVE_REMOVED, TALLY_COUNT_BULK_REMOVED);
    const uint32_t previous = atomic_load(&stats->refused_hash);
    const bool evicted = removes != atomic_load(&stats->removes_at_refusal);
    atomic_store_explicit(&stats->refused_hash, short_hash(hash), memory_order_relaxed);
    atomic_store_explicit(&stats->removes_at_refusal, removes, memory_order_relaxed);
    if (evicted || previous == 0 || previous == short_hash(hash))
        return;
    note_troubles(table, stripe, 1);
    count_one(&stats->refusals, stripe);
}

void tally_note_admission(const tally_table *table, struct stripe *stripe, uint64_t hash)
{
    struct write_statistics *stats = own_write_statistics(table, stripe);
    if (stats && atomic_load(&stats->refused_hash) == short_hash(hash))
        atomic_store_explicit(&stats->refused_hash, 0, memory_order_relaxed);
}

/* ---- Resizes ---- */

static void watch_size(const tally_table *table, struct stripe *stripe)
{
    struct write_statistics *own = stripe_write_statistics(stripe);
    section_enter();
    const uint8_t log_size =
        (uint8_t)floor_log2(max_u64(table_newest_array(table)->size, SMALLEST_WATCHED));
    section_leave();
    if (log_size == own->log_size_seen)
        return;
    const bool shrank = log_size < own->log_size_seen;
    if (shrank != own->saw_shrinking)
        note_troubles(table, stripe, TROUBLES_IN_A_REVERSAL);
    own->saw_shrinking = shrank;
    own->log_size_seen = log_size;
}

void tally_note_resizing(const tally_table *table)
{
    tally_track_if_large(table);
    struct stripe *stripe;
    if (WRITE_STATISTICS_ARE_KEPT && table_may_be_promoted(table) &&
        counters_find(&table->counters, tally_self.number * ID_STEP, &stripe))
        watch_size(table, stripe);
    tally_pause_end_resize(table);
}
