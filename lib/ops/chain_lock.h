/* Locking a chain that another writer holds.
 *
 * A waiter spins and yields briefly, and then sleeps until the chain is unlocked. Whoever comes
 * first then takes it, which is fastest, but lets a thread that never pauses win every time. So a
 * writer that keeps losing claims the next turn. That closes the table's fast path for writes, and
 * on the slow path other writers to the chain wait until the turn has been taken. */
#ifndef TALLY_LIB_OPS_CHAIN_LOCK_H
#define TALLY_LIB_OPS_CHAIN_LOCK_H

#include "ops/search.h"

enum { ROUNDS_BEFORE_SLEEP = SPIN_ROUNDS + 4 };

/* Locks the chain if it stays at `version`. False if it does not, and also after a sleep, which has
 * to be reported with no lock held. */
bool tally_chain_lock(struct call call, struct bucket *head, bucket_version version);

/* Ends a call that may have claimed a turn. */
void tally_chain_lock_done(void);

/* Whether the thread holds nothing from an earlier wait, as it must between calls. */
bool tally_chain_lock_is_done(void);

/* Locks the chain that a search ended in, at the version that it saw. */
static ALWAYS_INLINE bool place_lock(struct call call, const struct place *place)
{
    call_publish(call);
    if (call.fast ? UNLIKELY(!bucket_try_lock(place->head, place->version))
                  : place->array == &tally_no_array ||
                        !tally_chain_lock(call, place->head, place->version))
        return false;
    call_observe(call);
    return true;
}

#endif
