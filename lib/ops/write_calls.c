#include "ops/write_calls.h"

/* A call's setbacks count towards its turn at a lock until its last attempt. */
static bool must_retry(tally_status status)
{
    if (status != START_AGAIN)
        tally_chain_lock_done();
    return status == START_AGAIN;
}

tally_status tally_write_slow(enum write_kind kind, tally_table *table, struct key key,
                              uint64_t operand, void *out)
{
    tally_status status;
    while (must_retry(status = attempt_write(kind, SLOW_PATH, table, key, operand, out)))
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

/* The attempt in the head has checked the caller, so no message can need its name. */
#define PAST_HEAD_CALL(name, kind_of_write)                                                     \
    tally_status name(tally_table *table, uint64_t word, uint64_t operand, void *out,           \
                      uint64_t rest, uint8_t length)                                            \
    {                                                                                           \
        return table->kind == TALLY_STR                                                         \
                   ? write_anywhere(kind_of_write, table,                                       \
                                    key_with_tail(word, (struct tail){rest, length}, NULL),     \
                                    operand, out)                                               \
                   : write_anywhere(kind_of_write, table,                                       \
                                    key_make(TALLY_U64, BY_WORD, word, NULL, 0, NULL), operand, \
                                    out);                                                       \
    }

PAST_HEAD_CALL(tally_add_past_head, ADD)
PAST_HEAD_CALL(tally_put_past_head, PUT)
PAST_HEAD_CALL(tally_increment_past_head, INCREMENT)
PAST_HEAD_CALL(tally_remove_past_head, REMOVE)
