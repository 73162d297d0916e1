#include "ops/watch.h"

#include "base/lock.h"

/* Watches are static, so a writer can read them with no lock while sweeps come and go. */
static struct watch {
    _Alignas(CACHE_LINE) _Atomic(const tally_table *) table; /* NULL while it is free */
    _Atomic uint64_t word;                                   /* the entry's first */
    _Atomic uint64_t fingerprint;                            /* the entry's, or ENDED */
} watches[MOST_THREADS];

static _Atomic uint64_t watches_used; /* the most that have been open at once */

enum { ENDED = 0 };

/* Many entries may share a first word, under a weak hash, so this hashes what tells them apart. The
 * address of a record is no use for that, since a record can be moved. */
static uint64_t fingerprint_of(const tally_table *table, struct entry entry)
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

struct watch *tally_watch_open(tally_table *table)
{
    for (struct watch *watch = watches; watch < watches + MOST_THREADS; watch++) {
        const tally_table *none = NULL;
        if (!atomic_load(&watch->table) &&
            atomic_compare_exchange_strong(&watch->table, &none, table)) {
            raise_to(&watches_used, (uint64_t)(watch - watches) + 1);
            atomic_fetch_add(&table->sweeps, 1);
            return watch;
        }
    }
    return NULL;
}

void tally_watch_close(struct watch *watch, tally_table *table)
{
    atomic_fetch_sub(&table->sweeps, 1);
    atomic_store(&watch->fingerprint, ENDED);
    atomic_store(&watch->table, NULL);
}

void tally_watch_entry(struct watch *watch, const tally_table *table, struct entry entry)
{
    atomic_store_explicit(&watch->word, entry.words[0], memory_order_release);
    atomic_store(&watch->fingerprint, fingerprint_of(table, entry));
}

bool tally_watch_holds(const struct watch *watch, const tally_table *table, struct entry entry)
{
    return atomic_load(&watch->fingerprint) == fingerprint_of(table, entry);
}

/* The exchange fails if the sweep has gone on to another entry. */
void tally_watch_store(const tally_table *table, struct entry entry)
{
    for (uint64_t i = 0; i < atomic_load(&watches_used); i++) {
        uint64_t watched = atomic_load(&watches[i].fingerprint);
        if (watched != ENDED && atomic_load(&watches[i].table) == table &&
            atomic_load(&watches[i].word) == TALLY_LOAD(entry.words) &&
            watched == fingerprint_of(table, entry))
            atomic_compare_exchange_strong(&watches[i].fingerprint, &watched, ENDED);
    }
}

/* The thread that forked was in no sweep, or the child could make no call. */
static void close_all(void)
{
    for (uint64_t i = 0; i < atomic_load(&watches_used); i++)
        atomic_store(&watches[i].table, NULL);
}

FORK_GUARD(guard, .in_child = close_all);
