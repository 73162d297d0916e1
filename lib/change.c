#include "change.h"

#include "pauses.h"

bool tally_wait_for_chain(struct call call, struct bucket *head, bucket_version version)
{
    tally_trace_collision(call, head);
    for (unsigned round = 0; round < SPIN_ROUNDS; round++) {
        const uint32_t state = bucket_state(head);
        if ((state | STATE_LOCKED) != version)
            return false;
        if (state != version && bucket_try_lock(head, version))
            return true;
        tally_back_off(round);
    }
    const uint64_t began = tally_pause_clock(call.table);
    for (unsigned round = SPIN_ROUNDS; bucket_state(head) == version; round++)
        tally_back_off(round);
    tally_pause_end(TALLY_PAUSE_LOCK, call.table, began);
    return false;
}
