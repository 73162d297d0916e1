/* A write from start to end: the attempts that it makes, the quickest first.
 *
 *   in the head   inlined, for a key that fits in its slot (head_write.h)
 *   fast          for what that leaves, or else inlined for any other key (write.h)
 *   slow          as often as it takes, after either has met anything unusual (write.h) */
#ifndef TALLY_LIB_OPS_WRITE_CALLS_H
#define TALLY_LIB_OPS_WRITE_CALLS_H

#include "ops/head_write.h"

/* These go on until the write is done. */
tally_status tally_write_slow(enum write_kind kind, tally_table *table, struct key key,
                              uint64_t operand, void *out);
tally_status tally_update_slow(tally_table *table, struct key key, struct updater updater);
tally_status tally_remove_slow(tally_table *table, struct key key, struct removal removal,
                               void *previous);

/* After PAST_HEAD. The key comes in pieces, so that all the arguments are in registers. */
typedef tally_status past_head_fn(tally_table *table, uint64_t word, uint64_t operand, void *out,
                                  uint64_t rest, uint8_t length);
past_head_fn tally_add_past_head, tally_put_past_head, tally_increment_past_head,
    tally_remove_past_head;

static ALWAYS_INLINE tally_status attempt_write(enum write_kind kind, enum mode mode,
                                                tally_table *table, struct key key,
                                                uint64_t operand, void *out)
{
    switch (kind) {
    case ADD:
        return attempt_add(mode, table, key_copy(&key), operand, out);
    case PUT:
        return attempt_put(mode, table, key_copy(&key), operand, out);
    case INCREMENT:
        return attempt_increment(mode, table, key_copy(&key), operand, out);
    default:
        return attempt_remove(mode, table, key_copy(&key), (struct removal){.fate = RELEASED}, out);
    }
}

static ALWAYS_INLINE tally_status write_anywhere(enum write_kind kind, tally_table *table,
                                                 struct key key, uint64_t operand, void *out)
{
    const tally_status status = attempt_write(kind, FAST_PATH, table, key_copy(&key), operand, out);
    return LIKELY(status != START_AGAIN)
               ? status
               : tally_write_slow(kind, table, key_copy(&key), operand, out);
}

/* A remove ignores `operand`, and returns TALLY_EXISTS if it removed the key. */
static ALWAYS_INLINE tally_status write_key(enum write_kind kind, tally_table *table,
                                            struct key key, uint64_t operand, void *out)
{
    if (!key_fits_slot(&key))
        return write_anywhere(kind, table, key_copy(&key), operand, out);
    const tally_status status = attempt_in_head(kind, table, key_copy(&key), operand, out);
    if (UNLIKELY(status == PAST_HEAD)) {
        past_head_fn *const rest = kind == ADD         ? tally_add_past_head
                                   : kind == PUT       ? tally_put_past_head
                                   : kind == INCREMENT ? tally_increment_past_head
                                                       : tally_remove_past_head;
        return rest(table, key.word, operand, out, key.tail.rest, key.tail.length);
    }
    return LIKELY(status != START_AGAIN)
               ? status
               : tally_write_slow(kind, table, key_copy(&key), operand, out);
}

static ALWAYS_INLINE tally_status write_update(tally_table *table, struct key key,
                                               struct updater updater)
{
    const tally_status status = attempt_update(FAST_PATH, table, key_copy(&key), updater);
    return LIKELY(status != START_AGAIN)
               ? status
               : tally_update_slow(table, key_copy(&key),
                                   (struct updater){updater.function, updater.context,
                                                    updater.map_function, updater.buffer});
}

/* A remove with any fate or condition. It makes no attempt in the head. */
static ALWAYS_INLINE bool write_remove(tally_table *table, struct key key, struct removal removal,
                                       void *previous)
{
    const tally_status status = attempt_remove(FAST_PATH, table, key_copy(&key), removal, previous);
    return LIKELY(status != START_AGAIN)
               ? status == TALLY_EXISTS
               : tally_remove_slow(table, key_copy(&key),
                                   (struct removal){removal.fate, removal.only, removal.mark},
                                   previous) == TALLY_EXISTS;
}

static ALWAYS_INLINE bool write_remove_exact(tally_table *table, struct key key, uint64_t value)
{
    return write_remove(table, key, (struct removal){RELEASED, .only = &value}, NULL);
}

#endif
