/* After any history of long keys, resident memory settles near what the tables report. */
#include "fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_TABLES = 2000, ALLOWANCE = 8 * MIB };

/* The library's call of getpagesize() comes here. */
static int pretended_page;

int getpagesize(void)
{
    return pretended_page != 0 ? pretended_page : (int)sysconf(_SC_PAGESIZE);
}

enum aftermath {
    IDLE,    /* no further call */
    BUSY,    /* keys keep coming and going */
    BARRIER, /* one call of tally_barrier(), and nothing in the background */
    IN_CHILD,
};

enum thinning { BY_REMOVING, IN_ONE_SECTION, BY_FREEING_TABLES };

/* One key, or one table, in `spacing` survives. Key k is in table k % tables. */
static const struct history {
    uint64_t keys;
    size_t shortest, longest;
    uint64_t spacing;
    unsigned tables, threads;
    enum aftermath aftermath;
    enum thinning thinning;
    bool without_helper;
    int page;
} histories[] = {
    {600000, 40, 40, 97, 1, 1, .aftermath = IDLE},
    {300000, 17, 250, 97, 1, 1, .aftermath = BUSY},
    {300000, 17, 250, 97, 1, 1, .aftermath = BUSY, .without_helper = true},
    {300000, 17, 250, 97, 1, 1, .aftermath = BARRIER, .without_helper = true},
    {300000, 17, 250, 97, 1, 1, .aftermath = IN_CHILD},
    {300000, 17, 250, 97, 1, 1, .aftermath = IDLE, .page = 64 * KIB},
    {100000, 200, 900, 97, 1, 12, .aftermath = BUSY},
    {10000, 2000, 9000, 97, 1, 2, .aftermath = IDLE},
    {1000, 20000, 100000, 47, 1, 2, .aftermath = IDLE},
    {40, 1000000, 3000000, 19, 1, 1, .aftermath = IDLE},
    {600000, 30, 60, 97, 100, 2, .aftermath = IDLE, .thinning = BY_FREEING_TABLES},
    {1200000, 30, 60, 97, 2000, 2, .aftermath = IDLE, .thinning = BY_FREEING_TABLES},
    {1200000, 30, 60, 97, 2000, 2, .aftermath = BUSY},
    {1000000, 20, 20, 97, 1, 1, .aftermath = IDLE, .thinning = IN_ONE_SECTION},
};

static const struct history *history;
static tally_table *tables[MOST_TABLES];

static char *key_room(void)
{
    char *room = calloc(1, history->longest);
    require(room);
    return room;
}

/* Writes a key to `room`, and returns its length. Both its ends tell it from the others. */
static size_t spell(uint64_t number, char *room)
{
    uint64_t state = number;
    const size_t length =
        history->shortest + random_below(&state, history->longest - history->shortest + 1);
    memset(room, 'k', length);
    memcpy(room, &number, sizeof number);
    memcpy(room + length - sizeof number, &number, sizeof number);
    return length;
}

static tally_table *table_of(uint64_t number)
{
    return tables[number % history->tables];
}

static bool survives(uint64_t number)
{
    return (history->thinning == BY_FREEING_TABLES ? number % history->tables : number) %
               history->spacing ==
           0;
}

static void add_share(unsigned thread, void *unused)
{
    (void)unused;
    char *key = key_room();
    for (uint64_t i = thread; i < history->keys; i += history->threads)
        require(tally_str_add(table_of(i), key, spell(i, key), i, NULL) == TALLY_OK);
    free(key);
}

static void thin_share(unsigned thread, void *unused)
{
    (void)unused;
    char *key = key_room();
    if (history->thinning == IN_ONE_SECTION)
        tally_read_lock();
    for (uint64_t i = thread; i < history->keys; i += history->threads)
        require(survives(i) || tally_str_remove(table_of(i), key, spell(i, key), NULL));
    if (history->thinning == IN_ONE_SECTION)
        tally_read_unlock();
    free(key);
}

static void thin(void)
{
    if (history->thinning != BY_FREEING_TABLES)
        run_threads(history->threads, thin_share, NULL);
    for (unsigned i = 0; history->thinning == BY_FREEING_TABLES && i < history->tables; i++) {
        if (!survives(i)) {
            tally_free(tables[i]);
            tables[i] = NULL;
        }
    }
}

static size_t bound(void)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < history->tables; i++)
        bytes += tables[i] ? figures(tables[i]).bytes : 0;
    return 3 * bytes + ALLOWANCE;
}

/* musl gives pages back lazily. They are the kernel's to take, but count as resident until it does.
 */
static size_t held_bytes(void)
{
    static const char field[] = "LazyFree:";
    const size_t resident = resident_bytes();
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    require(file);
    size_t lazy = 0;
    for (char line[128]; fgets(line, sizeof line, file);) {
        if (strncmp(line, field, strlen(field)) == 0)
            lazy = strtoull(line + strlen(field), NULL, 10) * KIB;
    }
    fclose(file);
    return resident > lazy ? resident - lazy : 0;
}

static void stir(uint64_t number)
{
    char *key = key_room();
    const size_t length = spell(number, key);
    require(tally_str_add(tables[0], key, length, number, NULL) == TALLY_OK);
    require(tally_str_remove(tables[0], key, length, NULL));
    free(key);
}

static bool has_settled(size_t before)
{
    static uint64_t stirs;
    if (held_bytes() <= before + bound())
        return true;
    if (history->aftermath == BUSY)
        stir(history->keys + stirs++);
    return false;
}

static void require_survivors(void)
{
    char *key = key_room();
    for (uint64_t i = 0, value; i < history->keys; i++)
        require(!survives(i) ||
                (tally_str_get(table_of(i), key, spell(i, key), &value) && value == i));
    free(key);
}

static void begin(const struct history *chosen)
{
    history = chosen;
    if (history->tables > 1)
        forgo_sampling(); /* `bytes` leaves out what tracking takes */
    pretended_page = history->page;
    tally_set_helper_thread(!history->without_helper);
    for (unsigned i = 0; i < history->tables; i++)
        require((tables[i] = tally_str_new(NULL)));
}

START_TEST(resident_memory_settles_near_the_reported_bytes)
{
    const size_t before = resident_bytes();
    begin(&histories[_i]);
    run_threads(history->threads, add_share, NULL);
    const size_t peak = resident_bytes() - before;
    const pid_t child = history->aftermath == IN_CHILD ? spawn() : 0;
    if (child != 0) {
        require_success(child);
        return;
    }
    thin();
    if (history->aftermath == BARRIER) {
        tally_barrier();
        ck_assert_uint_le(held_bytes(), before + bound());
    }
    await(has_settled(before));
    ck_assert_uint_gt(peak, 2 * bound());
    require_survivors();
    if (history->aftermath == IN_CHILD)
        _exit(0);
}
END_TEST

static uint64_t spare_bytes(void)
{
    tally_process_snapshot process;
    tally_process_snapshot_get(&process);
    return process.spare_bytes;
}

/* A third of the keys are removed, which is too few for any to be moved. */
START_TEST(the_process_reports_what_removed_keys_leave_behind)
{
    begin(&(struct history){100000, 200, 200, 1, 1, 1, .without_helper = true});
    ck_assert_uint_eq(spare_bytes(), 0);
    add_share(0, NULL);
    tally_barrier();
    const uint64_t spare = spare_bytes();
    const uint64_t literals = figures(tables[0]).literal_bytes;
    ck_assert_uint_lt(spare, literals / 20 + 2 * MIB);

    char *key = key_room();
    for (uint64_t i = history->keys / 10; i < history->keys; i += 3)
        require(tally_str_remove(tables[0], key, spell(i, key), NULL));
    free(key);
    tally_barrier();
    ck_assert_uint_eq(spare_bytes() - spare, literals - figures(tables[0]).literal_bytes);
    tally_free(tables[0]);
    tally_barrier();
    ck_assert_uint_eq(spare_bytes(), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, resident_memory_settles_near_the_reported_bytes, 0,
                        LENGTH(histories));
    tcase_add_test(tests, the_process_reports_what_removed_keys_leave_behind);
}
