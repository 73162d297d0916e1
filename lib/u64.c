/* Integer keys.
 *
 * get, add and remove each begin with a leaf: the protocol for a chain that is only a head, in a
 * function that calls nothing and so saves no registers. Anything else starts again in full. */
#include <tally/u64.h>

#include "change.h"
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

/* `kind` is the table's kind or its plain_kind, as the leaf requires. */
static ALWAYS_INLINE bool leaf_begin(const tally_table *table, uint8_t kind,
                                     struct leaf_section *section)
{
    return LIKELY(kind == TALLY_U64) && table_admits_quickly(table) && leaf_section_enter(section);
}

static ALWAYS_INLINE void leaf_end(const tally_table *table, const struct leaf_section *section,
                                   enum counter outcome)
{
    line_add(table_own_line(table), outcome, 1);
    leaf_section_leave(section);
}

/* ---- Reading ---- */

static OUT_OF_LINE bool get_in_full(const tally_table *table, uint64_t number, uint64_t *value)
{
    const struct key key = checked_key(table, number, "tally_u64_get");
    return lookup_get(table, &key, value, "tally_u64_get");
}

bool tally_u64_get(const tally_table *table, uint64_t number, uint64_t *value)
{
    struct leaf_section section;
    if (leaf_begin(table, table->kind, &section)) {
        const struct key key = u64_key(table, number);
        struct place place = {.array = table_array(table)};
        const enum search result = search_head(table, &key, &place);
        if (result == FOUND) {
            leaf_end(table, &section, GET_HIT_HEAD);
            set_if_wanted(value, place.payload);
            return true;
        }
        if (result == ABSENT) {
            leaf_end(table, &section, GET_MISSED);
            return false;
        }
        leaf_section_leave(&section);
    }
    return get_in_full(table, number, value);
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

tally_status tally_u64_add(tally_table *table, uint64_t number, uint64_t value, uint64_t *existing)
{
    struct leaf_section section;
    if (leaf_begin(table, table->plain_kind, &section)) {
        const struct key key = u64_key(table, number);
        struct place place = {.array = table_array(table)};
        const enum search result = search_head(table, &key, &place);
        if (result == FOUND) {
            leaf_end(table, &section, ADD_PRESENT);
            set_if_wanted(existing, place.payload);
            return TALLY_EXISTS;
        }
        /* If the lock is had, the version is the same, and so these tags are still the tags. */
        const slot_set free_slots = tags_free(bucket_tags(place.head));
        if (result == ABSENT && free_slots && bucket_try_lock(place.head, place.version)) {
            bucket_fill(place.head, slots_first(free_slots), tag_of(key.hash), number, value);
            line_add(table_own_line(table), ADD_ADDED, 1);
            bucket_unlock_changed(place.head, place.version);
            if (table_is_traced(table))
                line_trace_insert(table_own_line(table), key.hash, key.hash);
            leaf_section_leave(&section);
            return TALLY_OK;
        }
        leaf_section_leave(&section);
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

bool tally_u64_remove(tally_table *table, uint64_t number, uint64_t *previous)
{
    struct leaf_section section;
    if (leaf_begin(table, table->plain_kind, &section)) {
        const struct key key = u64_key(table, number);
        struct place place = {.array = table_array(table)};
        const enum search result = search_head(table, &key, &place);
        if (result == ABSENT) {
            leaf_end(table, &section, REMOVE_ABSENT);
            return false;
        }
        /* No link to pull from, and not the last entry, whose going may call for a shrink. */
        if (result == FOUND && bucket_next(place.head) == NO_LINK &&
            tags_without(bucket_tags(place.head), place.index) != 0 &&
            bucket_try_lock(place.head, place.version)) {
            const uint64_t value = locked_value(&key, &place);
            line_add(table_own_line(table), REMOVE_REMOVED, 1);
            bucket_vacate(place.head, place.index);
            bucket_unlock_changed(place.head, place.version);
            if (table_is_traced(table))
                line_trace_erase(table_own_line(table), key.hash);
            leaf_section_leave(&section);
            set_if_wanted(previous, value);
            return true;
        }
        leaf_section_leave(&section);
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
