#include "change.h"

bool tally_wait_for_chain(struct call call, struct bucket *head, bucket_version version)
{
    (void)call;
    for (unsigned round = 0;; round++) {
        const uint32_t state = bucket_state(head);
        if ((state | STATE_LOCKED) != version)
            return false;
        if (state != version && bucket_try_lock(head, version))
            return true;
        tally_back_off(round);
    }
}
