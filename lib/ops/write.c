#include "ops/write.h"

/* A call's setbacks count towards its turn at a lock until its last attempt. */
static bool must_retry(tally_status status)
{
    if (status != START_AGAIN)
        tally_chain_lock_done();
    return status == START_AGAIN;
}

tally_status tally_add_slow(tally_table *table, struct key key, uint64_t value, void *existing)
{
    tally_status status;
    while (must_retry(status = attempt_add(SLOW_PATH, table, key, value, existing)))
        continue;
    return status;
}

tally_status tally_put_slow(tally_table *table, struct key key, uint64_t value, void *previous)
{
    tally_status status;
    while (must_retry(status = attempt_put(SLOW_PATH, table, key, value, previous)))
        continue;
    return status;
}

tally_status tally_increment_slow(tally_table *table, struct key key, uint64_t amount,
                                  uint64_t *result)
{
    tally_status status;
    while (must_retry(status = attempt_increment(SLOW_PATH, table, key, amount, result)))
        continue;
    return status;
}

tally_status tally_update_slow(tally_table *table, struct key key, struct updater updater)
{
    tally_status status;
    while (must_retry(status = attempt_update(SLOW_PATH, table, key, updater)))
        continue;
    return status;
}

tally_status tally_remove_slow(tally_table *table, struct key key, struct removal removal,
                               void *previous)
{
    tally_status status;
    while (must_retry(status = attempt_remove(SLOW_PATH, table, key, removal, previous)))
        continue;
    return status;
}
