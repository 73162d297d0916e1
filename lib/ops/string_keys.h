/* Strings on their way in, as keys to search for, and on their way out, as keys that a walk shows.
 */
#ifndef TALLY_LIB_OPS_STRING_KEYS_H
#define TALLY_LIB_OPS_STRING_KEYS_H

#include "base/loans.h"
#include "ops/search.h"

/* ---- In ---- */

static ALWAYS_INLINE struct key short_string_key(const tally_table *table, const void *bytes,
                                                 size_t length, const char *caller)
{
    struct tail tail;
    const uint64_t word = short_key_pack(table->policy->secret, bytes, length, &tail);
    struct key key = key_with_tail(word, tail, caller);
    key.length = length;
    return key;
}

/* A key that is too long is not read at all. No record has its length, so it matches nothing. */
static ALWAYS_INLINE struct key long_string_key(const tally_table *table, const void *bytes,
                                                size_t length, const char *caller)
{
    const uint64_t word = LIKELY(length <= TALLY_MAX_KEY_LENGTH)
                              ? tally_hash_with(table->policy->secret, bytes, length)
                              : 0;
    return key_make(TALLY_STR, BY_BYTES, word, bytes, length, caller);
}

static ALWAYS_INLINE struct key string_key(const tally_table *table, const void *bytes,
                                           size_t length, const char *caller)
{
    return key_is_short(length) ? short_string_key(table, bytes, length, caller)
                                : long_string_key(table, bytes, length, caller);
}

/* ---- Out ----
 *
 * A short key is nowhere in the table as a string, so it is spelled out for each visit. Inside a
 * read section of the program's own, the copy must last as long as that, and so is a loan. */

struct speller {
    const struct secret *secret;
    char *loan; /* room for the keys to come, or NULL if they need not outlast their visits */
};

/* Prepares to spell these entries. False for lack of memory; otherwise speller_end() must follow.
 */
static inline bool speller_begin(struct speller *speller, const tally_table *table,
                                 const struct entry *entries, size_t count)
{
    *speller = (struct speller){table->policy->secret, NULL};
    if (!loans_are_held())
        return true;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += entries[i].tail.length == LONG_KEY ? 0 : entries[i].tail.length + 1U;
    speller->loan = tally_loan(bytes);
    if (speller->loan)
        loans_hold(); /* in case a visit ends the program's section */
    return speller->loan != NULL;
}

/* `room`, of SHORT_KEY_ROOM bytes, is for a key that needs no loan. */
static ALWAYS_INLINE struct string speller_next(struct speller *speller, const struct entry *entry,
                                                char *room)
{
    const struct string key =
        string_unpack(speller->secret, entry, speller->loan ? speller->loan : room);
    if (speller->loan && key_is_short(key.length))
        speller->loan += key.length + 1;
    return key;
}

static inline void speller_end(const struct speller *speller)
{
    if (speller->loan)
        loans_release();
}

#endif
