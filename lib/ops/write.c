#include "ops/write.h"

#include "table/profile.h"

bool tally_wait_for_chain(struct call call, struct bucket *head, bucket_version version)
{
    tally_note_collision(call.table, call.line, head);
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
    tally_pause_end_lock_wait(call.table, began);
    return false;
}

tally_status tally_add_slow(tally_table *table, struct key key, uint64_t value, uint64_t *existing)
{
    tally_status status;
    do
        status = attempt_add(SLOW_PATH, table, key, value, existing);
    while (status == START_AGAIN);
    return status;
}

tally_status tally_put_slow(tally_table *table, struct key key, uint64_t value, uint64_t *previous)
{
    tally_status status;
    do
        status = attempt_put(SLOW_PATH, table, key, value, previous);
    while (status == START_AGAIN);
    return status;
}

tally_status tally_update_slow(tally_table *table, struct key key, struct updater updater)
{
    tally_status status;
    do
        status = attempt_update(SLOW_PATH, table, key, updater);
    while (status == START_AGAIN);
    return status;
}

tally_status tally_remove_slow(tally_table *table, struct key key, struct removal removal,
                               uint64_t *previous)
{
    tally_status status;
    do
        status = attempt_remove(SLOW_PATH, table, key, removal, previous);
    while (status == START_AGAIN);
    return status;
}
