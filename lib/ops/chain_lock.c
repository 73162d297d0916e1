#include "ops/chain_lock.h"

#include "base/lock.h"
#include "table/profile.h"
#include "table/troubles.h"

/* A turn's owner may be suspended, or in a function of the program's that is waiting for us. */
#define LONGEST_TURN (10 * MILLISECOND)

/* A writer claims a turn after this many setbacks. A failed attempt is one, and a sleep is many. */
enum { SETBACKS_FOR_A_TURN = 24, SETBACKS_IN_A_SLEEP = 8 };

/* Chains that share a wait queue also share the right to one turn, which goes to the lowest ticket.
 * Tickets are drawn in order, and are never 0. */
static struct lock_turn {
    _Alignas(CACHE_LINE) _Atomic uint32_t ticket;
    _Atomic(const struct bucket *) head;
} turns[WAIT_QUEUES];

static _Atomic uint32_t tickets;

/* Of the call in progress. */
static THREAD_LOCAL struct {
    tally_table *closed; /* the table whose fast path it has closed, or NULL */
    uint64_t slept;      /* nanoseconds */
    uint32_t ticket;
    uint8_t setbacks, queue;
} own;

/* ---- Turns ---- */

static void end_turn(struct lock_turn *turn, uint32_t ticket)
{
    if (atomic_compare_exchange_strong(&turn->ticket, &ticket, 0))
        unpark_all(turn);
}

void tally_chain_lock_done(void)
{
    if (LIKELY(own.setbacks == 0))
        return;
    if (own.ticket != 0)
        end_turn(&turns[own.queue], own.ticket);
    if (own.closed)
        atomic_fetch_sub(&own.closed->plain_kind, ONE_STARVING_WRITER);
    own.closed = NULL;
    own.slept = 0;
    own.ticket = own.setbacks = 0;
}

bool tally_chain_lock_is_done(void)
{
    return !own.closed && own.ticket == 0 && own.setbacks == 0;
}

static void close_fast_path(tally_table *table)
{
    uint8_t seen = atomic_load(&table->plain_kind);
    while (!own.closed && seen <= UINT8_MAX - ONE_STARVING_WRITER) {
        if (atomic_compare_exchange_weak(&table->plain_kind, &seen, seen + ONE_STARVING_WRITER))
            own.closed = table;
    }
}

static void claim_turn(tally_table *table, const struct bucket *head)
{
    const unsigned queue = wait_queue_of(head);
    if (own.ticket == 0)
        own.ticket = atomic_fetch_add(&tickets, 2) | 1;
    else if (own.queue != queue)
        end_turn(&turns[own.queue], own.ticket);
    own.queue = (uint8_t)queue;
    close_fast_path(table);
    uint32_t holder = atomic_load(&turns[queue].ticket);
    if ((holder == 0 || (int32_t)(own.ticket - holder) <= 0) &&
        atomic_compare_exchange_strong(&turns[queue].ticket, &holder, own.ticket))
        atomic_store(&turns[queue].head, head);
}

/* The ticket of another writer that has the chain's next turn, or 0. */
static uint32_t turn_of_another(const tally_table *table, const struct bucket *head)
{
    if (LIKELY(atomic_load(&table->plain_kind) < ONE_STARVING_WRITER))
        return 0;
    const struct lock_turn *turn = &turns[wait_queue_of(head)];
    const uint32_t ticket = atomic_load(&turn->ticket);
    return ticket != own.ticket && atomic_load(&turn->head) == head ? ticket : 0;
}

/* Their owners are gone, and a lower ticket would keep every new one out. */
static void forget_turns(void)
{
    for (struct lock_turn *turn = turns; turn < turns + WAIT_QUEUES; turn++)
        atomic_store(&turn->ticket, 0);
}

FORK_GUARD(guard, .in_child = forget_turns);

/* ---- Waiting ---- */

static void suffer(unsigned setbacks)
{
    own.setbacks = (uint8_t)min_u64(own.setbacks + setbacks, SETBACKS_FOR_A_TURN);
}

static void sleep_through_turn(const tally_table *table, const struct bucket *head, uint32_t ticket)
{
    const uint64_t began = tally_now();
    struct lock_turn *turn = &turns[wait_queue_of(head)];
    if (!tally_park(turn, &turn->ticket, ticket, LONGEST_TURN))
        end_turn(turn, ticket);
    tally_unpark(turn);
    tally_note_sleep(table, began, &own.slept);
}

/* A writer that is woken has had its chance, even if it finds the chain locked again. */
static void sleep_while_locked(const tally_table *table, const struct bucket *head,
                               bucket_version version)
{
    for (uint64_t longest = MILLISECOND, woken = false; !woken; longest = SECOND) {
        const uint64_t began = tally_now();
        woken = tally_park(head, &head->state, version, longest);
        tally_note_sleep(table, began, &own.slept);
    }
}

enum spin { LOCKED_IT, VERSION_GONE, STILL_HELD };

/* The last rounds yield. A holder that was preempted then runs, whereas waking sleepers would
 * preempt other holders in turn. */
static enum spin spin(struct bucket *head, bucket_version version)
{
    for (unsigned round = 0; round < ROUNDS_BEFORE_SLEEP; round++) {
        const uint32_t state = bucket_state(head);
        if ((state | STATE_LOCKED) != version)
            return VERSION_GONE;
        if (state != version && bucket_try_lock(head, version))
            return LOCKED_IT;
        tally_back_off(round);
    }
    return STILL_HELD;
}

static OUT_OF_LINE bool contend(struct call call, struct bucket *head, bucket_version version)
{
    /* The unlock of any chain in its queue wakes a sleeper, which is no new collision. */
    if (own.slept == 0)
        tally_note_collision(call.table, call.line, head, own.setbacks == 0);
    if (own.setbacks == SETBACKS_FOR_A_TURN)
        claim_turn(call.table, head);
    const uint32_t other = turn_of_another(call.table, head);
    const enum spin outcome = other != 0 ? STILL_HELD : spin(head, version);
    if (outcome != STILL_HELD) {
        suffer(outcome == VERSION_GONE);
        return outcome == LOCKED_IT;
    }
    const uint64_t began = tally_pause_clock(call.table);
    if (other != 0)
        sleep_through_turn(call.table, head, other);
    else
        sleep_while_locked(call.table, head, version);
    suffer(SETBACKS_IN_A_SLEEP);
    tally_pause_end_lock_wait(call.table, began);
    return false;
}

bool tally_chain_lock(struct call call, struct bucket *head, bucket_version version)
{
    if (!(turn_of_another(call.table, head) == 0 && bucket_try_lock(head, version)) &&
        !contend(call, head, version))
        return false;
    tally_chain_lock_done();
    return true;
}
