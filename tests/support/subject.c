#include "subject.h"

#include "map_subject.h"
#include "subject_keys.h"

#include <stdlib.h>
#include <string.h>

enum { KEY_BITS = 24 };

static const struct map_calls *map_calls(enum subject_kind kind)
{
    return kind >= SETS ? calls_of_sets[kind - SETS] : calls_of_maps[kind - MAPS];
}

size_t subject_record_bytes(enum subject_kind kind, uint64_t key)
{
    enum { HEADER_AND_NUL = 5 };
    if (kind >= MAPS)
        return map_calls(kind)->record_bytes(key);
    return kind == STRINGS && length_of(key) > 16 ? length_of(key) + HEADER_AND_NUL : 0;
}

/* ---- Strings ---- */

/* The keys of a batch. */
struct texts {
    struct text *texts;
    const char **strings;
    size_t *lengths;
};

static void spell(struct texts out, const uint64_t *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        out.texts[i] = text_key_of(keys[i]);
        out.strings[i] = out.texts[i].bytes;
        out.lengths[i] = out.texts[i].length;
    }
}

static struct texts texts_new(const uint64_t *keys, size_t count)
{
    const struct texts texts = {calloc(count + 1, sizeof *texts.texts),
                                calloc(count + 1, sizeof *texts.strings),
                                calloc(count + 1, sizeof *texts.lengths)};
    require(texts.texts && texts.strings && texts.lengths);
    spell(texts, keys, count);
    return texts;
}

static void texts_free(struct texts texts)
{
    free(texts.texts);
    free(texts.strings);
    free(texts.lengths);
}

/* ---- Objects ---- */

static void *object_of(uint64_t key, uint64_t value)
{
    return (void *)((value + 1) << KEY_BITS | key); /* NOLINT(performance-no-int-to-ptr) */
}

static uint64_t key_of_object(const void *object)
{
    return (uintptr_t)object & ((1U << KEY_BITS) - 1);
}

uint64_t subject_value_of(enum subject_kind kind, const void *object)
{
    return kind >= OBJECTS ? ((uintptr_t)object >> KEY_BITS) - 1 : (uintptr_t)object;
}

static bool deliver(const void *object, uint64_t *value)
{
    if (object && value)
        *value = subject_value_of(OBJECTS, object);
    return object != NULL;
}

static uint64_t good_hash(const void *key, void *context)
{
    (void)context;
    uint64_t state = *(const uint64_t *)key;
    return random_next(&state);
}

static uint64_t identity_hash(const void *key, void *context)
{
    (void)context;
    return *(const uint64_t *)key;
}

static uint64_t constant_hash(const void *key, void *context)
{
    (void)key;
    (void)context;
    return 42;
}

static bool match(const void *object, const void *key, void *context)
{
    (void)context;
    return key_of_object(object) == *(const uint64_t *)key;
}

/* ---- The calls ---- */

struct subject subject_new(enum subject_kind kind, tally_options options)
{
    if (kind == INTEGERS)
        return (struct subject){tally_u64_new(&options), kind};
    if (kind == STRINGS)
        return (struct subject){tally_str_new(&options), kind};
    if (kind >= MAPS)
        return (struct subject){map_calls(kind)->make(&options), kind};
    options.match = match;
    options.hash = kind == OBJECTS                 ? good_hash
                   : kind == OBJECTS_IDENTITY_HASH ? identity_hash
                                                   : constant_hash;
    return (struct subject){tally_obj_new(&options), kind};
}

/* The three spellings of a call that finds a value by its key. */
struct finder {
    bool (*integer)(tally_table *, uint64_t, uint64_t *);
    bool (*string)(tally_table *, const void *, size_t, uint64_t *);
    void *(*object)(tally_table *, const void *);
};

static bool take(struct subject subject, uint64_t key, uint64_t *value, struct finder finder)
{
    if (subject.kind >= MAPS)
        return map_calls(subject.kind)->remove(subject.table, key, value);
    if (subject.kind == INTEGERS)
        return finder.integer(subject.table, key, value);
    if (subject.kind != STRINGS)
        return deliver(finder.object(subject.table, &key), value);
    const struct text text = text_key_of(key);
    return finder.string(subject.table, text.bytes, text.length, value);
}

/* Only a call by name is inlined. */
static bool remove_integer(tally_table *table, uint64_t key, uint64_t *previous)
{
    return tally_u64_remove(table, key, previous);
}

static bool remove_string(tally_table *table, const void *key, size_t length, uint64_t *previous)
{
    return tally_str_remove(table, key, length, previous);
}

bool subject_remove(struct subject subject, uint64_t key, uint64_t *previous)
{
    return take(subject, key, previous,
                (struct finder){remove_integer, remove_string, tally_obj_remove});
}

bool subject_steal(struct subject subject, uint64_t key, uint64_t *previous)
{
    return take(subject, key, previous,
                (struct finder){tally_u64_steal, tally_str_steal, tally_obj_steal});
}

bool subject_remove_exact(struct subject subject, uint64_t key, uint64_t value)
{
    if (subject.kind == INTEGERS)
        return tally_u64_remove_exact(subject.table, key, value);
    if (subject.kind != STRINGS)
        return tally_obj_remove_exact(subject.table, &key, object_of(key, value));
    const struct text text = text_key_of(key);
    return tally_str_remove_exact(subject.table, text.bytes, text.length, value);
}

static bool look_up(struct subject subject, uint64_t key, uint64_t *value, bool acquire)
{
    if (subject.kind >= MAPS)
        return map_calls(subject.kind)->get(subject.table, key, value);
    if (subject.kind == INTEGERS)
        return acquire ? tally_u64_acquire(subject.table, key, value)
                       : tally_u64_get(subject.table, key, value);
    if (subject.kind != STRINGS)
        return deliver((acquire ? tally_obj_acquire : tally_obj_get)(subject.table, &key), value);
    const struct text text = text_key_of(key);
    return acquire ? tally_str_acquire(subject.table, text.bytes, text.length, value)
                   : tally_str_get(subject.table, text.bytes, text.length, value);
}

bool subject_get(struct subject subject, uint64_t key, uint64_t *value)
{
    return look_up(subject, key, value, false);
}

bool subject_acquire(struct subject subject, uint64_t key, uint64_t *value)
{
    return look_up(subject, key, value, true);
}

static tally_status store(struct subject subject, uint64_t key, uint64_t value, uint64_t *old,
                          bool replace)
{
    if (subject.kind >= MAPS)
        return map_calls(subject.kind)->store(subject.table, key, value, old, replace);
    if (subject.kind == INTEGERS)
        return replace ? tally_u64_put(subject.table, key, value, old)
                       : tally_u64_add(subject.table, key, value, old);
    if (subject.kind == STRINGS) {
        const struct text text = text_key_of(key);
        return replace ? tally_str_put(subject.table, text.bytes, text.length, value, old)
                       : tally_str_add(subject.table, text.bytes, text.length, value, old);
    }
    void *other;
    const tally_status status = (replace ? tally_obj_put : tally_obj_add)(
        subject.table, &key, object_of(key, value), &other);
    if (status == TALLY_EXISTS)
        require(deliver(other, old));
    else
        require(other == (status == TALLY_OK && !replace ? object_of(key, value) : NULL));
    return status;
}

tally_status subject_add(struct subject subject, uint64_t key, uint64_t value, uint64_t *existing)
{
    return store(subject, key, value, existing, false);
}

tally_status subject_put(struct subject subject, uint64_t key, uint64_t value, uint64_t *previous)
{
    return store(subject, key, value, previous, true);
}

struct updater {
    uint64_t key;
    tally_update_fn *function;
    void *context;
};

static tally_action update_object(bool found, void **object, void *context)
{
    const struct updater *updater = context;
    uint64_t value = 0;
    require(deliver(*object, &value) == found);
    const tally_action action = updater->function(found, &value, updater->context);
    *object = object_of(updater->key, value);
    return action;
}

tally_status subject_update(struct subject subject, uint64_t key, tally_update_fn *function,
                            void *context)
{
    if (subject.kind >= MAPS)
        return map_calls(subject.kind)->update(subject.table, key, function, context);
    if (subject.kind == INTEGERS)
        return tally_u64_update(subject.table, key, function, context);
    if (subject.kind != STRINGS)
        return tally_obj_update(subject.table, &key, update_object,
                                &(struct updater){key, function, context});
    const struct text text = text_key_of(key);
    return tally_str_update(subject.table, text.bytes, text.length, function, context);
}

tally_status subject_increment(struct subject subject, uint64_t key, int64_t amount,
                               uint64_t *result)
{
    if (subject.kind == INTEGERS)
        return tally_u64_increment(subject.table, key, amount, result);
    const struct text text = text_key_of(key);
    return tally_str_increment(subject.table, text.bytes, text.length, amount, result);
}

void subject_prefetch(struct subject subject, uint64_t key)
{
    if (subject.kind == INTEGERS) {
        tally_u64_prefetch(subject.table, key);
    } else if (subject.kind == STRINGS) {
        const struct text text = text_key_of(key);
        tally_str_prefetch(subject.table, text.bytes, text.length);
    } else if (subject.kind >= MAPS) {
        map_calls(subject.kind)->prefetch(subject.table, key);
    } else {
        tally_obj_prefetch(subject.table, &key);
    }
}

size_t subject_get_many(struct subject subject, const uint64_t *keys, size_t count,
                        uint64_t *values, bool *found)
{
    if (subject.kind >= MAPS && map_calls(subject.kind)->get_many)
        return map_calls(subject.kind)->get_many(subject.table, keys, count, values, found);
    require(count <= SUBJECT_BATCH);
    if (subject.kind >= MAPS) {
        size_t hits = 0;
        for (size_t i = 0; i < count; i++)
            hits += found[i] = map_calls(subject.kind)->get(subject.table, keys[i], &values[i]);
        return hits;
    }
    if (subject.kind == INTEGERS)
        return tally_u64_get_many(subject.table, keys, count, values, found);
    if (subject.kind == STRINGS) {
        struct text texts[SUBJECT_BATCH];
        const char *strings[SUBJECT_BATCH] = {0};
        size_t lengths[SUBJECT_BATCH] = {0};
        spell((struct texts){texts, strings, lengths}, keys, count);
        return tally_str_get_many(subject.table, strings, lengths, count, values, found);
    }
    const void *pointers[SUBJECT_BATCH] = {0};
    void *objects[SUBJECT_BATCH];
    for (size_t i = 0; i < count; i++)
        pointers[i] = &keys[i];
    const size_t hits = tally_obj_get_many(subject.table, pointers, count, objects);
    for (size_t i = 0; i < count; i++)
        found[i] = deliver(objects[i], &values[i]);
    return hits;
}

tally_status subject_update_many(struct subject subject, const uint64_t *keys, size_t count,
                                 nth_update_fn *function, void *context, size_t *done)
{
    return map_calls(subject.kind)
        ->update_many(subject.table, keys, count, function, context, done);
}

tally_status subject_add_many(struct subject subject, const uint64_t *keys, size_t count,
                              bool *added, size_t *done)
{
    return map_calls(subject.kind)->add_many(subject.table, keys, count, added, done);
}

static tally_action store_nth(bool found, uint64_t *value, size_t index, void *values)
{
    (void)found;
    *value = (*(const uint64_t **)values)[index];
    return TALLY_STORE;
}

tally_status subject_put_many(struct subject subject, const uint64_t *keys, const uint64_t *values,
                              size_t count, size_t *done)
{
    if (subject.kind == INTEGERS)
        return tally_u64_put_many(subject.table, keys, values, count, done);
    if (subject.kind >= SETS)
        return subject_add_many(subject, keys, count, NULL, done);
    if (subject.kind >= MAPS && subject.kind < STRING_MAPS)
        return subject_update_many(subject, keys, count, store_nth, (void *)&values, done);
    if (subject.kind == STRINGS) {
        const struct texts texts = texts_new(keys, count);
        const tally_status status =
            tally_str_put_many(subject.table, texts.strings, texts.lengths, values, count, done);
        texts_free(texts);
        return status;
    }
    for (*done = 0; *done < count; ++*done) {
        const tally_status status = subject_put(subject, keys[*done], values[*done], NULL);
        if (status < 0)
            return status;
    }
    return TALLY_OK;
}

tally_status subject_increment_many(struct subject subject, const uint64_t *keys,
                                    const int64_t *amounts, size_t count, size_t *done)
{
    if (subject.kind == INTEGERS)
        return tally_u64_increment_many(subject.table, keys, amounts, count, done);
    const struct texts texts = texts_new(keys, count);
    const tally_status status =
        tally_str_increment_many(subject.table, texts.strings, texts.lengths, amounts, count, done);
    texts_free(texts);
    return status;
}

struct visitor {
    tally_u64_visit_fn *visit;
    void *context;
};

static bool visit_string(const void *key, size_t length, uint64_t value, void *context)
{
    const struct visitor *visitor = context;
    return visitor->visit(text_number(key, length), value, visitor->context);
}

static bool visit_object(void *object, void *context)
{
    const struct visitor *visitor = context;
    return visitor->visit(key_of_object(object), subject_value_of(OBJECTS, object),
                          visitor->context);
}

void subject_loop(struct subject subject, tally_u64_visit_fn *visit, void *context)
{
    struct visitor visitor = {visit, context};
    if (subject.kind == INTEGERS) {
        tally_u64_for_each (subject.table, key, value) {
            if (!visit(key, value, context))
                break;
        }
    } else if (subject.kind == STRINGS) {
        tally_str_for_each (subject.table, key, length, value) {
            if (!visit_string(key, length, value, &visitor))
                break;
        }
    } else if (subject.kind >= MAPS) {
        map_calls(subject.kind)->loop(subject.table, visit, context);
    } else {
        tally_obj_for_each (subject.table, object) {
            if (!visit_object(object, &visitor))
                break;
        }
    }
}

tally_status subject_each(struct subject subject, tally_u64_visit_fn *visit, void *context)
{
    struct visitor visitor = {visit, context};
    if (subject.kind >= MAPS) {
        map_calls(subject.kind)->loop(subject.table, visit, context);
        return TALLY_OK;
    }
    if (subject.kind == INTEGERS)
        return tally_u64_each(subject.table, visit, context);
    return subject.kind == STRINGS ? tally_str_each(subject.table, visit_string, &visitor)
                                   : tally_obj_each(subject.table, visit_object, &visitor);
}

tally_status subject_scan(struct subject subject, tally_cursor *cursor, tally_u64_visit_fn *visit,
                          void *context)
{
    struct visitor visitor = {visit, context};
    if (subject.kind >= MAPS)
        return map_calls(subject.kind)->scan(subject.table, cursor, visit, context);
    if (subject.kind == INTEGERS)
        return tally_u64_scan(subject.table, cursor, visit, context);
    return subject.kind == STRINGS ? tally_str_scan(subject.table, cursor, visit_string, &visitor)
                                   : tally_obj_scan(subject.table, cursor, visit_object, &visitor);
}

tally_status subject_remove_if(struct subject subject, tally_u64_visit_fn *pick, void *context,
                               size_t *removed)
{
    struct visitor visitor = {pick, context};
    if (subject.kind >= MAPS)
        return map_calls(subject.kind)->remove_if(subject.table, pick, context, removed);
    if (subject.kind == INTEGERS)
        return tally_u64_remove_if(subject.table, pick, context, removed);
    return subject.kind == STRINGS
               ? tally_str_remove_if(subject.table, visit_string, &visitor, removed)
               : tally_obj_remove_if(subject.table, visit_object, &visitor, removed);
}

bool subject_random(struct subject subject, uint64_t *key, uint64_t *value)
{
    if (subject.kind == INTEGERS)
        return tally_u64_random(subject.table, key, value);
    if (subject.kind != STRINGS) {
        const void *object = tally_obj_random(subject.table);
        *key = key_of_object(object);
        return deliver(object, value);
    }
    const void *bytes;
    size_t length;
    tally_read_lock();
    const bool found = tally_str_random(subject.table, &bytes, &length, value);
    if (found)
        *key = text_number(bytes, length);
    tally_read_unlock();
    return found;
}
