/* A program as a user would write it, for checkers to watch while it runs with the ordinary shared
 * library. Its threads share plain data and order it through tables alone.
 *
 * With no argument it is correct. An argument plants a mistake that the checker must still find. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tally/typed.h>
#include <unistd.h>

enum { THREADS = 3, GENERATIONS = 2, ROUNDS = 3, KEYS = 1500, ACCOUNTS = 4, NAME_BYTES = 32 };

/* From 100 on, a name is too long for a slot. */
#define NAME_FORMAT "item numbered %lu"
enum { NAME_PREFIX = sizeof "item numbered" };

struct item {
    char name[NAME_BYTES];
    uint64_t number;
    _Atomic unsigned references;
};

TALLY_MAP(notes, uint64_t, struct item *, tally_map_hash_integer, tally_map_equal_integer);

/* Whoever takes an item out of this frees it. */
static notes_table *handed_over;

static tally_table *by_number, *by_name, *objects, *accounts;

/* Reachable at exit, and the only way to reach a great many items. */
static tally_table *volatile survivors[2];

static void check(bool condition)
{
    if (!condition)
        abort();
}

static struct item *as_item(uint64_t value)
{
    return (struct item *)value; /* NOLINT(performance-no-int-to-ptr) */
}

static struct item *item_new(uint64_t number)
{
    struct item *item = malloc(sizeof *item);
    check(item);
    *item = (struct item){.number = number, .references = 1};
    snprintf(item->name, sizeof item->name, NAME_FORMAT, (unsigned long)number);
    return item;
}

static void item_read(const struct item *item)
{
    check(strtoull(item->name + NAME_PREFIX, NULL, 10) == item->number);
}

static void item_release(void *object, void *context)
{
    (void)context;
    struct item *item = object;
    if (--item->references == 0)
        free(item);
}

static bool item_acquire(void *object, void *context)
{
    (void)context;
    ((struct item *)object)->references++;
    return true;
}

static size_t item_size(const void *object, void *context)
{
    (void)context;
    return strlen(((const struct item *)object)->name);
}

static uint64_t item_hash(const void *name, void *context)
{
    (void)context;
    return tally_hash_cstr(name);
}

static bool item_match(const void *object, const void *name, void *context)
{
    (void)context;
    return strcmp(((const struct item *)object)->name, name) == 0;
}

/* ---- The work ---- */

static tally_action deposit(bool found, uint64_t *value, void *context)
{
    (void)context;
    if (!found)
        *value = (uintptr_t)item_new(0);
    as_item(*value)->number++;
    return TALLY_STORE;
}

static void store(uint64_t number, const char *name)
{
    check(tally_u64_put(by_number, number, (uintptr_t)item_new(number), NULL) >= 0);
    check(tally_cstr_put(by_name, name, (uintptr_t)item_new(number), NULL) >= 0);
    struct item *item = item_new(number);
    void *winner;
    tally_read_lock();
    if (tally_obj_add(objects, name, item, &winner) == TALLY_EXISTS)
        free(item);
    item_read(winner);
    tally_read_unlock();
    check(tally_u64_update(accounts, number % ACCOUNTS, deposit, NULL) >= 0);
    if (notes_put(handed_over, number, item_new(number), &item) == TALLY_EXISTS)
        check(tally_defer(free, item) == TALLY_OK);
}

static void look_up(uint64_t number, const char *name)
{
    uint64_t value;
    tally_read_lock();
    if (tally_u64_get(by_number, number, &value))
        item_read(as_item(value));
    if (tally_u64_get_many(by_number, &number, 1, &value, NULL) == 1)
        item_read(as_item(value));
    if (tally_cstr_get(by_name, name, &value))
        item_read(as_item(value));
    struct item *item;
    if (notes_get(handed_over, number, &item))
        item_read(item);
    tally_read_unlock();
    item = tally_obj_acquire(objects, name);
    if (item) {
        item_read(item);
        item_release(item, NULL);
    }
}

static void discard(uint64_t number, const char *name)
{
    uint64_t value;
    if (tally_u64_steal(by_number, number, &value))
        check(tally_defer(free, as_item(value)) == TALLY_OK);
    tally_read_lock();
    if (tally_cstr_remove(by_name, name, &value))
        item_read(as_item(value));
    tally_read_unlock();
    tally_obj_remove(objects, name);
    struct item *item;
    if (notes_remove(handed_over, number, &item))
        check(tally_defer(free, item) == TALLY_OK);
}

static bool visit_name(const void *key, size_t length, uint64_t value, void *context)
{
    (void)context;
    return memcmp(key, as_item(value)->name, length + 1) == 0;
}

static bool is_odd(void *object, void *context)
{
    (void)context;
    return ((const struct item *)object)->number % 2 == 1;
}

static void survey(void)
{
    check(tally_str_each(by_name, visit_name, NULL) == TALLY_OK);
    check(tally_obj_remove_if(objects, is_odd, NULL, NULL) == TALLY_OK);
    tally_read_lock();
    tally_map_for_each (notes, handed_over, number, noted)
        item_read(noted);
    const struct item *item = tally_obj_random(objects);
    if (item)
        item_read(item);
    tally_read_unlock();

    FILE *sink = fopen("/dev/null", "w");
    check(sink);
    for (tally_format format = TALLY_TEXT; format <= TALLY_PPROF; format++) {
        const tally_status status = tally_report(by_name, format, sink);
        check(status == TALLY_OK || status == TALLY_UNSUPPORTED);
    }
    fclose(sink);
}

static void for_each_key(void (*action)(uint64_t number, const char *name))
{
    for (uint64_t number = 0; number < KEYS; number++) {
        char name[NAME_BYTES];
        snprintf(name, sizeof name, NAME_FORMAT, (unsigned long)number);
        action(number, name);
    }
}

/* A table that is freed in the middle of whatever resize it has reached. */
static void use_a_private_table(void)
{
    tally_table *table = tally_str_new(&(tally_options){.name = "private"});
    check(table);
    for (uint64_t key = 0; key < 2 * KEYS; key++)
        check(tally_str_add(table, &key, sizeof key, key, NULL) == TALLY_OK);
    tally_free(table);
}

static void *work(void *unused)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        for_each_key(store);
        for_each_key(look_up);
        survey();
        if (round == 0)
            tally_clear(by_name);
        for_each_key(discard);
        use_a_private_table();
    }
    return unused;
}

static void run(void *(*function)(void *))
{
    pthread_t threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++)
        check(pthread_create(&threads[i], NULL, function, NULL) == 0);
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void work_on_threads(void)
{
    for (unsigned generation = 0; generation < GENERATIONS; generation++)
        run(work);
    uint64_t value;
    check(tally_u64_get(accounts, 0, &value));
    check(as_item(value)->number == GENERATIONS * THREADS * ROUNDS * KEYS / ACCOUNTS);
}

/* ---- Keys that are moved together while they are being read ---- */

enum { LONG_KEYS = 500, LONG_KEY_WORDS = 1000, SPACING = 10, THINNINGS = 8 };

static tally_table *thinned;
static _Atomic unsigned arrivals;

/* The last thread to arrive has the keys moved. The relaxed count tells the checker nothing. */
static void *read_or_compact(void *unused)
{
    uint64_t key[LONG_KEY_WORDS] = {0};
    if (atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed) == THREADS - 1) {
        tally_barrier();
        atomic_store_explicit(&arrivals, 0, memory_order_relaxed);
    }
    for (; atomic_load_explicit(&arrivals, memory_order_relaxed) != 0;
         key[0] = (key[0] + SPACING) % LONG_KEYS)
        check(tally_str_get(thinned, key, sizeof key, NULL));
    return unused;
}

static void read_keys_as_they_move(void)
{
    for (unsigned round = 0; round < THINNINGS; round++) {
        tally_table *others = tally_str_new(NULL);
        thinned = tally_str_new(NULL);
        check(others && thinned);
        for (uint64_t key[LONG_KEY_WORDS] = {0}; key[0] < LONG_KEYS; key[0]++)
            check(tally_str_add(key[0] % SPACING == 0 ? thinned : others, key, sizeof key, 0,
                                NULL) == TALLY_OK);
        tally_free(others);
        run(read_or_compact);
        tally_free(thinned);
    }
}

/* ---- Mistakes ---- */

/* A read section keeps an item allocated, but is no lock. No thread exits until all have written,
 * and the relaxed count tells the checker nothing. */
static void *write_to_a_borrowed_item(void *unused)
{
    static _Atomic unsigned arrived, written;
    uint64_t value;
    tally_count(accounts);
    const unsigned turn = atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrived, memory_order_relaxed) < THREADS ||
           atomic_load_explicit(&written, memory_order_relaxed) < turn)
        usleep(1000);
    tally_read_lock();
    check(tally_u64_get(accounts, 0, &value));
    as_item(value)->number++;
    tally_read_unlock();
    atomic_fetch_add_explicit(&written, 1, memory_order_relaxed);
    while (atomic_load_explicit(&written, memory_order_relaxed) < THREADS)
        usleep(1000);
    return unused;
}

/* What is stolen is the caller's to free. A vacated slot may still point to it, and hide the leak,
 * so it takes many to be sure of a report. */
static void steal_and_forget(uint64_t number, const char *name)
{
    (void)name;
    tally_u64_steal(survivors[0], number, NULL);
}

int main(int argc, char **argv)
{
    const tally_options owning = {.release = item_release};
    by_number = tally_u64_new(&owning);
    accounts = tally_u64_new(&owning);
    by_name = tally_str_new(&(tally_options){
        .name = "names", .release = item_release, .size = item_size, .max_bytes = 1 << 30});
    objects = tally_obj_new(&(tally_options){
        .hash = item_hash, .match = item_match, .release = item_release, .acquire = item_acquire});
    survivors[0] = tally_u64_new(&owning);
    survivors[1] = tally_str_new(&owning);
    handed_over = tally_typed_new(notes, NULL);
    check(handed_over && by_number && accounts && by_name && objects && survivors[0] &&
          survivors[1]);

    for (uint64_t key = 0; key < 60 * KEYS; key++) {
        check(tally_u64_add(survivors[0], key, (uintptr_t)item_new(key), NULL) == TALLY_OK);
        if (key < 10 * KEYS)
            check(tally_str_add(survivors[1], &key, sizeof key, 0, NULL) == TALLY_OK);
    }

    const char *mistake = argc > 1 ? argv[1] : "";
    if (strcmp(mistake, "leak") == 0)
        for_each_key(steal_and_forget);
    else
        work_on_threads();
    if (argc == 1)
        read_keys_as_they_move();
    if (strcmp(mistake, "race") == 0)
        run(write_to_a_borrowed_item);

    tally_free(by_number);
    tally_free(by_name);
    tally_free(objects);
    tally_free(accounts);
    notes_free(handed_over);
    tally_barrier();
    return EXIT_SUCCESS;
}
