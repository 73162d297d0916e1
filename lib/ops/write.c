#include "ops/write.h"

tally_status tally_add_slow(tally_table *table, struct key key, uint64_t value, uint64_t *existing)
{
    tally_status status;
    do
        status = attempt_add(SLOW_PATH, table, key, value, existing);
    while (status == START_AGAIN);
    tally_chain_lock_done();
    return status;
}

tally_status tally_put_slow(tally_table *table, struct key key, uint64_t value, uint64_t *previous)
{
    tally_status status;
    do
        status = attempt_put(SLOW_PATH, table, key, value, previous);
    while (status == START_AGAIN);
    tally_chain_lock_done();
    return status;
}

tally_status tally_increment_slow(tally_table *table, struct key key, uint64_t amount,
                                  uint64_t *result)
{
    tally_status status;
    do
        status = attempt_increment(SLOW_PATH, table, key, amount, result);
    while (status == START_AGAIN);
    tally_chain_lock_done();
    return status;
}

tally_status tally_update_slow(tally_table *table, struct key key, struct updater updater)
{
    tally_status status;
    do
        status = attempt_update(SLOW_PATH, table, key, updater);
    while (status == START_AGAIN);
    tally_chain_lock_done();
    return status;
}

tally_status tally_remove_slow(tally_table *table, struct key key, struct removal removal,
                               uint64_t *previous)
{
    tally_status status;
    do
        status = attempt_remove(SLOW_PATH, table, key, removal, previous);
    while (status == START_AGAIN);
    tally_chain_lock_done();
    return status;
}
