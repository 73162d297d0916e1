/* Integer keys. With nothing to allocate or release, most adds and removes finish at a glance. */
#include <tally/u64.h>

#include "batch.h"
#include "change.h"
#include "glance.h"
#include "walk.h"

static ALWAYS_INLINE struct key u64_key(const tally_table *table, uint64_t key)
{
    return key_make(table, TALLY_U64, BY_WORD, key, NULL, 0);
}

static ALWAYS_INLINE struct key checked_key(const tally_table *table, uint64_t key,
                                            const char *name)
{
    table_check_kind(table, TALLY_U64, name);
    return u64_key(table, key);
}

/* ---- Reading ---- */

static OUT_OF_LINE bool get_in_full(const tally_table *table, uint64_t number, uint64_t *value)
{
    const struct key key = checked_key(table, number, "tally_u64_get");
    return lookup_get(table, &key, value, "tally_u64_get");
}

bool tally_u64_get(const tally_table *table, uint64_t number, uint64_t *value)
{
    const enum sighting sighting = glance_get(table, u64_key(table, number), value);
    return LIKELY(sighting != UNSURE) ? sighting == SEEN : get_in_full(table, number, value);
}

bool tally_u64_acquire(const tally_table *table, uint64_t number, uint64_t *value)
{
    const struct key key = checked_key(table, number, __func__);
    return tally_lookup_acquire(table, &key, value, __func__);
}

static ALWAYS_INLINE struct key batch_key(const tally_table *table, const void *keys, size_t i)
{
    return u64_key(table, ((const uint64_t *)keys)[i]);
}

size_t tally_u64_get_many(const tally_table *table, const uint64_t *keys, size_t count,
                          uint64_t *values, bool *found)
{
    table_check_kind(table, TALLY_U64, __func__);
    const struct batch batch = {TALLY_U64, BY_WORD, batch_key, keys, values, found, NULL};
    return lookup_many(table, batch, count, __func__);
}

/* ---- Writing ---- */

static OUT_OF_LINE tally_status add_in_full(tally_table *table, uint64_t number, uint64_t value,
                                            uint64_t *existing)
{
    const struct key key = checked_key(table, number, "tally_u64_add");
    return change_add(table, &key, value, existing, "tally_u64_add");
}

/* If the lock is had, the version is the same, and so the tags are still the tags. */
static ALWAYS_INLINE bool add_to_head(const tally_table *table, const struct key *key,
                                      const struct glance *glance, uint64_t value)
{
    const slot_set free_slots = bucket_match(glance->head, FREE_PATTERN);
    const bucket_version version = version_of(glance->state);
    if (UNLIKELY(!free_slots) || UNLIKELY(!bucket_try_lock(glance->head, version)))
        return false;
    bucket_fill(glance->head, slots_first(free_slots), tag_of(key->hash), key->word, value);
    line_add(glance->line, ADD_ADDED, 1);
    bucket_unlock_changed(glance->head, version);
    if (table_is_traced(table))
        line_trace_insert(glance->line, key->hash, key->hash);
    return true;
}

tally_status tally_u64_add(tally_table *table, uint64_t number, uint64_t value, uint64_t *existing)
{
    struct key key = u64_key(table, number);
    struct glance glance;
    const enum sighting sighting = glance_begin(table, &table->plain_kind, &key, &glance);
    if (sighting == SEEN) {
        glance_deliver(&glance, TALLY_U64, ADD_PRESENT, existing);
        return TALLY_EXISTS;
    }
    if (LIKELY(sighting == NOT_THERE)) {
        const bool added = add_to_head(table, &key, &glance, value);
        glance_leave(&glance);
        if (LIKELY(added))
            return TALLY_OK;
    }
    return add_in_full(table, number, value, existing);
}

tally_status tally_u64_put(tally_table *table, uint64_t number, uint64_t value, uint64_t *previous)
{
    const struct key key = checked_key(table, number, __func__);
    return change_put(table, &key, value, previous, __func__);
}

tally_status tally_u64_update(tally_table *table, uint64_t number, tally_update_fn *function,
                              void *context)
{
    const struct key key = checked_key(table, number, __func__);
    return change_update(table, &key, function, context, __func__);
}

static OUT_OF_LINE bool remove_in_full(tally_table *table, uint64_t number, uint64_t *previous,
                                       enum fate fate)
{
    const char *name = fate == STOLEN ? "tally_u64_steal" : "tally_u64_remove";
    const struct key key = checked_key(table, number, name);
    return change_remove(table, &key, (struct removal){.fate = fate}, previous, name);
}

/* Not if there is a link to pull from, nor the last entry, whose going may call for a shrink. */
static ALWAYS_INLINE bool remove_from_head(const tally_table *table, const struct key *key,
                                           const struct glance *glance, uint64_t *previous)
{
    struct bucket *head = glance->head;
    const bucket_version version = version_of(glance->state);
    if (UNLIKELY(bucket_next(head) != NO_LINK) ||
        UNLIKELY(tags_without(bucket_tags(head), glance->index) == 0) ||
        UNLIKELY(!bucket_try_lock(head, version)))
        return false;
    set_if_wanted(previous, slot_payload(&head->slots[glance->index]));
    line_add(glance->line, REMOVE_REMOVED, 1);
    bucket_vacate(head, glance->index);
    bucket_unlock_changed(head, version);
    if (table_is_traced(table))
        line_trace_erase(glance->line, key->hash);
    return true;
}

bool tally_u64_remove(tally_table *table, uint64_t number, uint64_t *previous)
{
    struct key key = u64_key(table, number);
    struct glance glance;
    const enum sighting sighting = glance_begin(table, &table->plain_kind, &key, &glance);
    if (sighting == NOT_THERE) {
        glance_end(&glance, REMOVE_ABSENT);
        return false;
    }
    if (LIKELY(sighting == SEEN)) {
        const bool removed = remove_from_head(table, &key, &glance, previous);
        glance_leave(&glance);
        if (LIKELY(removed))
            return true;
    }
    return remove_in_full(table, number, previous, RELEASED);
}

bool tally_u64_steal(tally_table *table, uint64_t number, uint64_t *previous)
{
    return remove_in_full(table, number, previous, STOLEN);
}

/* ---- Walking ---- */

struct visitor {
    tally_u64_visit_fn *visit;
    void *context;
};

static bool show(const struct entry *entries, size_t count, void *context)
{
    const struct visitor visitor = *(const struct visitor *)context;
    for (size_t i = 0; i < count; i++) {
        if (!visitor.visit(entries[i].word, entries[i].value, visitor.context))
            return false;
    }
    return true;
}

tally_status tally_u64_each(const tally_table *table, tally_u64_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_U64, __func__);
    return tally_walk_each(table, show, &(struct visitor){visit, context}, __func__);
}

tally_status tally_u64_scan(const tally_table *table, tally_cursor *cursor,
                            tally_u64_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_U64, __func__);
    return tally_walk_scan(table, cursor, show, &(struct visitor){visit, context}, __func__);
}

tally_status tally_u64_remove_if(tally_table *table, tally_u64_visit_fn *pick, void *context,
                                 size_t *removed)
{
    table_check_kind(table, TALLY_U64, __func__);
    return tally_sweep_if(table, show, &(struct visitor){pick, context}, removed, __func__);
}

bool tally_u64_random(const tally_table *table, uint64_t *key, uint64_t *value)
{
    table_check_kind(table, TALLY_U64, __func__);
    struct entry entry;
    if (!tally_walk_random(table, &entry, __func__))
        return false;
    set_if_wanted(key, entry.word);
    set_if_wanted(value, entry.value);
    return true;
}
