/* How a sweep, which is a call of remove_if, learns of a store to an entry that it is asking about.
 *
 * An update may change an object in place and store the same pointer, and a map may be given the
 * value that it had. Neither leaves a trace in the slot. So a sweep watches the entry while `pick`
 * runs, and a writer that stores to it ends the watch. Stores to other entries do not.
 *
 *   sweep                              writer
 *   counts itself in table->sweeps     locks the chain
 *   watches the entry                  reads table->sweeps
 *   sees the chain unlocked            reads the watches
 *
 * Each side keeps to that order. So a writer either has unlocked, and `pick` sees all that it did
 * to an object, or has yet to lock, and will see the watch.
 *
 * For the sweep that takes a fence, which is slow. So it has several watches, and sets them for the
 * next few entries at once. */
#ifndef TALLY_LIB_OPS_WATCH_H
#define TALLY_LIB_OPS_WATCH_H

#include "table/table.h"

struct watch {
    _Atomic uint64_t fingerprint; /* of the entry, or WATCH_ENDED */
};

enum { WATCH_ENDED = 0, SWEEP_WATCHES = 7 };

/* Returns an array of SWEEP_WATCHES, or NULL if the process has too many sweeps running. */
struct watch *tally_watches_open(tally_table *table);
void tally_watches_close(struct watch *watches, tally_table *table);

/* Many entries may share a first word, under a weak hash, so this hashes what tells them apart. The
 * address of a record is no use for that, since a record can be moved. */
static ALWAYS_INLINE uint64_t fingerprint_of(const tally_table *table, struct entry entry)
{
    const struct slot_format *format = table_format(table);
    const struct record *record = entry_record(format->form, entry);
    if (record && format->form == FORM_RECORD_MAP) {
        const struct tally_string key = record_key(format, record);
        return tally_hash_with(table->policy->secret, key.bytes, key.length) | 1;
    }
    const size_t count = format->form == FORM_OBJECT ? 2 : record ? 1 : format->shape.key_words;
    uint64_t fingerprint = table->seed;
    for (size_t i = 0; i < count; i++)
        fingerprint = tally_fold(fingerprint ^ TALLY_LOAD(&entry.words[i]), TALLY_FIRST_FACTOR);
    return fingerprint | 1;
}

/* Either the entry's chain must be locked, or tally_fence() must follow. */
static ALWAYS_INLINE void watch_set(struct watch *watch, const tally_table *table,
                                    struct entry entry)
{
    atomic_store_explicit(&watch->fingerprint, fingerprint_of(table, entry), memory_order_release);
}

/* Whether this is that entry, and nothing has been stored to it since. It is another if a map's key
 * was removed, and an equal one with other bytes was added. */
static ALWAYS_INLINE bool watch_holds(const struct watch *watch, const tally_table *table,
                                      struct entry entry)
{
    return atomic_load(&watch->fingerprint) == fingerprint_of(table, entry);
}

/* For a writer that has stored to a slot and still has its chain locked. */
void tally_watch_store(const tally_table *table, struct entry entry);

#endif
