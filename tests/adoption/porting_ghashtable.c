/* The table of docs/porting-ghashtable.md, beside GLib. */
#include "porting.h"

#include <glib.h>

static GHashTable *theirs;
static tally_table *ours;

static struct item *their_item(const struct step *step)
{
    return item_new(step, THEIRS, sizeof(struct item));
}

static void *pointer_of(uint64_t value)
{
    return (void *)(uintptr_t)value; /* NOLINT(performance-no-int-to-ptr): as the page says */
}

static void add_their_digest(gpointer key, gpointer item, gpointer sum)
{
    (void)key;
    add_digest(item, sum);
}

static gboolean pick_theirs(gpointer key, gpointer item, gpointer serial)
{
    (void)key;
    return item_is_picked(item, serial);
}

static uint64_t their_digest(void)
{
    uint64_t visited = 0, iterated = 0;
    g_hash_table_foreach(theirs, add_their_digest, &visited);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, theirs);
    for (gpointer item; g_hash_table_iter_next(&iterator, NULL, &item);)
        add_digest(item, &iterated);
    require(visited == iterated);
    return visited;
}

static void size(const struct step *step)
{
    (void)step;
    require(g_hash_table_size(theirs) == tally_count(ours));
}

static void remove_all(const struct step *step)
{
    g_hash_table_remove_all(theirs);
    tally_clear(ours);
    size(step);
}

static void destroy(void)
{
    g_hash_table_destroy(theirs);
    tally_free(ours);
    require_all_released();
}

/* ---- String keys ---- */

static void insert(const struct step *step)
{
    const bool added = g_hash_table_insert(theirs, g_strdup(step->name), their_item(step));
    require(tally_cstr_put(ours, step->name, (uintptr_t)our_item(step), NULL) ==
            (added ? TALLY_OK : TALLY_EXISTS));
}

static void replace(const struct step *step)
{
    const bool added = g_hash_table_replace(theirs, g_strdup(step->name), their_item(step));
    require(tally_cstr_put(ours, step->name, (uintptr_t)our_item(step), NULL) ==
            (added ? TALLY_OK : TALLY_EXISTS));
}

static void lookup(const struct step *step)
{
    uint64_t value = 0;
    const bool found = tally_cstr_get(ours, step->name, &value);
    require_twins(g_hash_table_lookup(theirs, step->name), pointer_of(value));
    require(g_hash_table_lookup_extended(theirs, step->name, NULL, NULL) == found);
    require(g_hash_table_contains(theirs, step->name) == tally_cstr_get(ours, step->name, NULL));
}

static void remove_key(const struct step *step)
{
    require(g_hash_table_remove(theirs, step->name) == tally_cstr_remove(ours, step->name, NULL));
}

static void steal(const struct step *step)
{
    gpointer key, item;
    uint64_t value;
    const bool found = g_hash_table_steal_extended(theirs, step->name, &key, &item);
    require(tally_cstr_steal(ours, step->name, &value) == found);
    if (!found)
        return;
    require_twins(item, pointer_of(value));
    g_free(key);
    item_free(item);
    require(tally_defer(item_free, pointer_of(value)) == TALLY_OK);
}

static bool pick_string(const void *key, size_t length, uint64_t value, void *serial)
{
    (void)key, (void)length;
    return item_is_picked(pointer_of(value), serial);
}

static void foreach_remove(const struct step *step)
{
    uint32_t serial = step->serial;
    size_t removed;
    require(tally_str_remove_if(ours, pick_string, &serial, &removed) == TALLY_OK);
    require(g_hash_table_foreach_remove(theirs, pick_theirs, &serial) == removed);
}

static bool add_string_digest(const void *key, size_t length, uint64_t value, void *sum)
{
    struct item *item = pointer_of(value);
    require(length == strlen(item->name) && strcmp(key, item->name) == 0);
    return add_digest(item, sum);
}

static void find(const struct step *step)
{
    uint32_t serial = step->serial;
    bool found = false;
    tally_str_for_each (ours, key, length, value) {
        found = item_is_picked(pointer_of(value), &serial);
        if (found)
            break;
    }
    require(found == (g_hash_table_find(theirs, pick_theirs, &serial) != NULL));
}

static void compare_strings(void)
{
    uint64_t looped = 0, visited = 0, scanned = 0;
    tally_str_for_each (ours, key, length, value)
        add_string_digest(key, length, value, &looped);
    require(tally_str_each(ours, add_string_digest, &visited) == TALLY_OK);
    tally_cursor cursor = {0};
    while (tally_str_scan(ours, &cursor, add_string_digest, &scanned) == TALLY_MORE)
        continue;
    require(visited == their_digest() && looped == visited && scanned == visited);
}

START_TEST(string_keys)
{
    static const struct operation operations[] = {
        {insert, 600}, {replace, 300}, {lookup, 600},       {remove_key, 200}, {steal, 100},
        {size, 100},   {find, 20},     {foreach_remove, 5}, {remove_all, 1},
    };
    theirs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, item_free);
    ours = tally_str_new(&(tally_options){.release = item_options().release});
    run_operations(operations, G_N_ELEMENTS(operations), compare_strings);
    destroy();
}
END_TEST

START_TEST(counting)
{
    theirs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ours = tally_str_new(NULL);
    uint64_t random = test_seed();
    for (unsigned i = 0; i < 2000; i++) {
        char *word = g_strdup_printf("word%u", (unsigned)random_below(&random, 300));
        require(tally_cstr_increment(ours, word, 1, NULL) >= 0);
        const uintptr_t count = (uintptr_t)g_hash_table_lookup(theirs, word);
        g_hash_table_insert(theirs, word, pointer_of(count + 1));
    }
    tally_str_for_each (ours, word, length, count) {
        require(g_hash_table_lookup(theirs, word) == pointer_of(count));
        g_hash_table_remove(theirs, word);
    }
    ck_assert_uint_eq(g_hash_table_size(theirs), 0);
    g_hash_table_destroy(theirs);
    tally_free(ours);
}
END_TEST

/* ---- Integer and pointer keys ---- */

static void insert_direct(const struct step *step)
{
    const bool added = g_hash_table_insert(theirs, pointer_of(step->number), their_item(step));
    require(tally_u64_put(ours, step->number, (uintptr_t)our_item(step), NULL) ==
            (added ? TALLY_OK : TALLY_EXISTS));
}

static void lookup_direct(const struct step *step)
{
    uint64_t value = 0;
    tally_u64_get(ours, step->number, &value);
    require_twins(g_hash_table_lookup(theirs, pointer_of(step->number)), pointer_of(value));
}

static void remove_direct(const struct step *step)
{
    require(g_hash_table_remove(theirs, pointer_of(step->number)) ==
            tally_u64_remove(ours, step->number, NULL));
}

static void compare_integers(void)
{
    uint64_t visited = 0;
    tally_u64_for_each (ours, key, value) {
        require_twins(g_hash_table_lookup(theirs, pointer_of(key)), pointer_of(value));
        add_digest(pointer_of(value), &visited);
    }
    require(visited == their_digest());
}

START_TEST(direct_keys)
{
    static const struct operation operations[] = {
        {insert_direct, 900}, {lookup_direct, 600}, {remove_direct, 300},
        {size, 100},          {remove_all, 1},
    };
    theirs = g_hash_table_new_full(g_direct_hash, g_direct_equal, NULL, item_free);
    ours = tally_u64_new(&(tally_options){.release = item_options().release});
    run_operations(operations, G_N_ELEMENTS(operations), compare_integers);
    destroy();
}
END_TEST

/* ---- A set of structs that hold their own keys ---- */

static guint hash_item(gconstpointer item)
{
    return g_str_hash(((const struct item *)item)->name);
}

static gboolean items_equal(gconstpointer a, gconstpointer b)
{
    return g_str_equal(((const struct item *)a)->name, ((const struct item *)b)->name);
}

static uint64_t call_hash(const void *key, void *context)
{
    (void)context;
    return hash_item(key);
}

static bool call_equal(const void *object, const void *key, void *context)
{
    (void)context;
    return items_equal(object, key);
}

static struct item probe_for(const struct step *step)
{
    struct item probe = {0};
    memcpy(probe.name, step->name, sizeof probe.name);
    return probe;
}

static void add_member(const struct step *step)
{
    const bool added = g_hash_table_add(theirs, their_item(step));
    struct item *item = our_item(step);
    require(tally_obj_put(ours, item, item, NULL) == (added ? TALLY_OK : TALLY_EXISTS));
}

static void lookup_member(const struct step *step)
{
    const struct item probe = probe_for(step);
    require_twins(g_hash_table_lookup(theirs, &probe), tally_obj_get(ours, &probe));
}

static void remove_member(const struct step *step)
{
    const struct item probe = probe_for(step);
    require(g_hash_table_remove(theirs, &probe) == (tally_obj_remove(ours, &probe) != NULL));
}

static void compare_members(void)
{
    uint64_t visited = 0;
    tally_obj_for_each (ours, item)
        add_digest(item, &visited);
    require(visited == their_digest());
}

START_TEST(struct_keys)
{
    static const struct operation operations[] = {
        {add_member, 900}, {lookup_member, 600}, {remove_member, 300}, {size, 100}, {remove_all, 1},
    };
    theirs = g_hash_table_new_full(hash_item, items_equal, item_free, NULL);
    ours = tally_obj_new(&(tally_options){
        .hash = call_hash, .match = call_equal, .release = item_options().release});
    run_operations(operations, G_N_ELEMENTS(operations), compare_members);
    destroy();
}
END_TEST

/* ---- Where they differ ---- */

static void count_release(void *counter, void *context)
{
    (void)context;
    ++*(unsigned *)counter;
}

static void count_destroy(gpointer counter)
{
    count_release(counter, NULL);
}

START_TEST(storing_the_same_pointer_again)
{
    unsigned destroyed = 0, released = 0;
    theirs = g_hash_table_new_full(NULL, NULL, NULL, count_destroy);
    ours = tally_u64_new(&(tally_options){.release = count_release});
    for (unsigned i = 0; i < 2; i++) {
        g_hash_table_insert(theirs, NULL, &destroyed);
        tally_u64_put(ours, 0, (uintptr_t)&released, NULL);
    }
    g_hash_table_destroy(theirs);
    tally_free(ours);
    tally_barrier();
    ck_assert_uint_eq(destroyed, 2);
    ck_assert_uint_eq(released, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, string_keys);
    tcase_add_test(tests, counting);
    tcase_add_test(tests, direct_keys);
    tcase_add_test(tests, struct_keys);
    tcase_add_test(tests, storing_the_same_pointer_again);
}
