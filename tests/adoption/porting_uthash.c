/* The table of docs/porting-uthash.md, beside uthash. */
#include "porting.h"

#include <tally/typed.h>
#include <uthash.h>

struct record {
    struct item item;
    UT_hash_handle hh;
};

static struct record *head;
static tally_table *ours;

static struct record *record_new(const struct step *step)
{
    return item_new(step, THEIRS, sizeof(struct record));
}

static struct record *record_named(const char *name)
{
    struct record *record;
    HASH_FIND_STR(head, name, record);
    return record;
}

static void record_delete(struct record *record)
{
    require(head);
    HASH_DEL(head, record);
}

static void find(const struct step *step)
{
    require_twins(record_named(step->name), tally_obj_get(ours, step->name));
    require(HASH_COUNT(head) == tally_count(ours));
}

static void find_by_hash(const struct step *step)
{
    const unsigned length = (unsigned)strlen(step->name);
    unsigned hash;
    struct record *record;
    HASH_VALUE(step->name, length, hash);
    HASH_FIND_BYHASHVALUE(hh, head, step->name, length, hash, record);
    require_twins(record, tally_obj_get_hashed(ours, tally_hash_cstr(step->name), step->name));
}

static void find_or_add(const struct step *step)
{
    struct record *record = record_new(step), *found = record_named(step->name);
    if (found)
        item_free(record);
    else
        HASH_ADD_STR(head, item.name, record);

    struct item *item = our_item(step);
    void *winner;
    require(tally_obj_add(ours, item->name, item, &winner) == (found ? TALLY_EXISTS : TALLY_OK));
    if (winner != item)
        item_free(item);
    require_twins(found ? found : record, winner);
}

static void replace(const struct step *step)
{
    struct record *record = record_new(step), *replaced;
    HASH_REPLACE_STR(head, item.name, record, replaced);

    struct item *item = our_item(step);
    void *previous;
    tally_read_lock();
    require(tally_obj_put(ours, item->name, item, &previous) >= 0);
    require_twins(replaced, previous);
    tally_read_unlock();
    if (replaced)
        item_free(replaced);
}

static void delete_and_free(const struct step *step)
{
    struct record *record = record_named(step->name);
    if (!record)
        return;
    record_delete(record);
    item_free(record);
    require(tally_obj_remove_exact(ours, step->name, tally_obj_get(ours, step->name)));
}

static void delete_and_keep(const struct step *step)
{
    struct record *record = record_named(step->name);
    struct item *item = tally_obj_steal(ours, step->name);
    require_twins(record, item);
    if (!record)
        return;
    record_delete(record);
    item_free(record);
    require(tally_defer(item_free, item) == TALLY_OK);
}

static void delete_some(const struct step *step)
{
    uint32_t serial = step->serial;
    size_t deleted = 0, removed = 0;
    struct record *record, *next;
    HASH_ITER(hh, head, record, next)
    {
        if (item_is_picked(record, &serial)) {
            record_delete(record);
            item_free(record);
            deleted++;
        }
    }
    if (serial % 2 == 0) {
        require(tally_obj_remove_if(ours, item_is_picked, &serial, &removed) == TALLY_OK);
    } else {
        tally_obj_for_each (ours, object) {
            const struct item *item = object;
            if (item_is_picked(object, &serial))
                removed += tally_obj_remove_exact(ours, item->name, item);
        }
    }
    require(removed == deleted);
}

static void delete_all_records(void)
{
    struct record *record = head;
    HASH_CLEAR(hh, head);
    while (record) {
        struct record *next = record->hh.next;
        item_free(record);
        record = next;
    }
}

static void delete_all(const struct step *step)
{
    delete_all_records();
    tally_clear(ours);
    find(step);
}

static void compare(void)
{
    uint64_t iterated = 0, visited = 0;
    struct record *record, *next;
    HASH_ITER(hh, head, record, next)
    {
        add_digest(record, &iterated);
    }
    tally_obj_for_each (ours, item)
        add_digest(item, &visited);
    require(iterated == visited);
}

START_TEST(same_results_and_releases)
{
    static const struct operation operations[] = {
        {find, 400},      {find_by_hash, 200},    {find_or_add, 600},
        {replace, 300},   {delete_and_free, 200}, {delete_and_keep, 100},
        {delete_some, 5}, {delete_all, 1},
    };
    const tally_options options = item_options();
    ours = tally_obj_new(&options);
    run_operations(operations, sizeof operations / sizeof *operations, compare);
    delete_all_records();
    tally_free(ours);
    require_all_released();
}
END_TEST

/* ---- Other keys. One struct is in a table of each, and none of them owns it. ---- */

struct keyed {
    int number;
    const void *pointer;
    uint16_t bytes[2];
    UT_hash_handle hh;
};

struct span {
    const void *bytes;
    size_t length;
};

static uint64_t hash_int(int key, void *context)
{
    (void)context;
    return tally_hash_u64((uint64_t)key);
}

static bool has_int(const struct keyed *keyed, int key, void *context)
{
    (void)context;
    return keyed->number == key;
}

static uint64_t hash_pointer(const void *key, void *context)
{
    (void)context;
    return tally_hash_u64((uintptr_t)key);
}

static bool has_pointer(const struct keyed *keyed, const void *key, void *context)
{
    (void)context;
    return keyed->pointer == key;
}

static uint64_t hash_span(struct span key, void *context)
{
    (void)context;
    return tally_hash_bytes(key.bytes, key.length);
}

static bool has_span(const struct keyed *keyed, struct span key, void *context)
{
    (void)context;
    return key.length == sizeof keyed->bytes && memcmp(keyed->bytes, key.bytes, key.length) == 0;
}

TALLY_TYPED(ints, struct keyed, int, .hash = hash_int, .match = has_int);
TALLY_TYPED(pointers, struct keyed, const void *, .hash = hash_pointer, .match = has_pointer);
TALLY_TYPED(spans, struct keyed, struct span, .hash = hash_span, .match = has_span);

START_TEST(other_keys)
{
    enum { KEYS = 1000 };
    /* A handle serves one table, so uthash needs three copies. */
    static struct keyed copies[3][KEYS];
    struct keyed *heads[3] = {0}, *found[3];
    ints_table *ints = tally_typed_new(ints, NULL);
    pointers_table *pointers = tally_typed_new(pointers, NULL);
    spans_table *spans = tally_typed_new(spans, NULL);

    uint64_t state = test_seed();
    for (unsigned step = 0; step < 2 * KEYS; step++) {
        const uint16_t i = (uint16_t)random_below(&state, KEYS);
        struct keyed *keyed = &copies[0][i];
        const struct keyed key = {.number = i - KEYS / 2, .pointer = keyed, .bytes = {0, i}};
        const struct span span = {key.bytes, sizeof key.bytes};
        /* NOLINTBEGIN(clang-analyzer-core.Undefined*): it cannot read a key as bytes. */
        HASH_FIND_INT(heads[0], &key.number, found[0]);
        HASH_FIND_PTR(heads[1], &key.pointer, found[1]);
        HASH_FIND(hh, heads[2], key.bytes, sizeof key.bytes, found[2]);
        /* NOLINTEND(clang-analyzer-core.Undefined*) */
        require(ints_get(ints, key.number) == found[0]);
        require(pointers_get(pointers, key.pointer) == (found[1] ? keyed : NULL));
        require(spans_get(spans, span) == (found[2] ? keyed : NULL));
        if (found[0])
            continue;

        copies[0][i] = copies[1][i] = copies[2][i] = key;
        HASH_ADD_INT(heads[0], number, &copies[0][i]);
        HASH_ADD_PTR(heads[1], pointer, &copies[1][i]);
        HASH_ADD_KEYPTR(hh, heads[2], copies[2][i].bytes, sizeof key.bytes, &copies[2][i]);
        require(ints_add(ints, key.number, keyed, NULL) == TALLY_OK);
        require(pointers_add(pointers, key.pointer, keyed, NULL) == TALLY_OK);
        require(spans_add(spans, span, keyed, NULL) == TALLY_OK);
    }
    size_t looped = 0;
    tally_typed_for_each (ints, ints, keyed)
        looped += keyed == &copies[0][keyed->bytes[1]];
    ck_assert_uint_eq(looped, HASH_COUNT(heads[0]));
    for (unsigned i = 0; i < 3; i++)
        HASH_CLEAR(hh, heads[i]);
    ints_free(ints);
    pointers_free(pointers);
    spans_free(spans);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, other_keys);
    tcase_add_test(tests, same_results_and_releases);
}
