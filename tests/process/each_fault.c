/* Promise G, wherever the fault falls. One workload runs again and again, each time in a new
 * process and with the next of its requests for memory or a thread refused. meson.build sets KEYS.
 */
#include "common.h"
#include "resources.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Under a constant hash, more than a walk can copy without memory. */
    LONG_CHAIN = 140,
    MOST_KEYS = KEYS + LONG_CHAIN,
    VALUES = 16 * MOST_KEYS,
    ABSENT = 0,
    /* Capacities whose arrays are mapped, and mapped as huge pages. */
    LARGE = 3000,
    VERY_LARGE = 80000,
    /* Enough for lookups to earn counters of their own. */
    LOOKUPS = 2100,
    NO_FAULT_REACHED = 77,
};

static struct subject subject;
static tally_options options;
static uint64_t key_count;

/* The model. Every value is stored once at most. */
static uint64_t values[MOST_KEYS];
static uint64_t last_value, adds;
static bool owed_release[VALUES];
static _Atomic uint64_t releases[VALUES];

static void release(void *object, void *context)
{
    (void)context;
    releases[subject_value_of(subject.kind, object)]++;
}

static size_t size(const void *object, void *context)
{
    (void)context;
    return subject_value_of(subject.kind, object) % 100;
}

static bool acquire(void *object, void *context)
{
    (void)object;
    (void)context;
    return true;
}

/* The only failure allowed is lack of memory, and only after a refusal. */
static bool succeeded(tally_status status)
{
    require(status >= 0 || (status == TALLY_NO_MEMORY && usage().refusals > 0));
    return status >= 0;
}

static tally_status presence(uint64_t key)
{
    return values[key] == ABSENT ? TALLY_OK : TALLY_EXISTS;
}

static void note_stored(uint64_t key, uint64_t value)
{
    adds += values[key] == ABSENT;
    values[key] = value;
    owed_release[value] = options.release != NULL;
}

/* ---- Calls on a key ---- */

static void add(uint64_t key)
{
    uint64_t existing = ABSENT;
    const tally_status status = subject_add(subject, key, ++last_value, &existing);
    if (values[key] != ABSENT)
        require(status == TALLY_EXISTS && existing == values[key]);
    else if (succeeded(status))
        note_stored(key, last_value);
}

static void put(uint64_t key)
{
    uint64_t previous = ABSENT;
    const tally_status status = subject_put(subject, key, ++last_value, &previous);
    if (succeeded(status)) {
        require(status == presence(key) && previous == values[key]);
        note_stored(key, last_value);
    }
}

static bool can_increment(void)
{
    return subject.kind < OBJECTS && !options.release;
}

/* Takes the key to a new value, as a put does. */
static void increment_or_put(uint64_t key)
{
    if (!can_increment()) {
        put(key);
        return;
    }
    uint64_t sum = ABSENT;
    const int64_t amount = (int64_t)(++last_value - values[key]);
    const tally_status status = subject_increment(subject, key, amount, &sum);
    require(sum == (succeeded(status) ? last_value : ABSENT));
    if (sum != ABSENT) {
        require(status == presence(key));
        note_stored(key, sum);
    }
}

struct update {
    uint64_t key;
    tally_action action;
    unsigned calls;
};

static tally_action run_update(bool found, uint64_t *value, void *context)
{
    struct update *update = context;
    require(found == (values[update->key] != ABSENT) && *value == values[update->key]);
    update->calls++;
    *value = ++last_value;
    return update->action;
}

static void update(uint64_t key, tally_action action)
{
    struct update update = {.key = key, .action = action};
    const tally_status status = subject_update(subject, key, run_update, &update);
    require(update.calls == succeeded(status));
    if (update.calls == 0)
        return;
    require(status == presence(key));
    if (action == TALLY_STORE)
        note_stored(key, last_value);
    else if (action == TALLY_REMOVE)
        values[key] = ABSENT;
}

static void take_out(uint64_t key, bool stealing)
{
    uint64_t previous = ABSENT;
    (stealing ? subject_steal : subject_remove)(subject, key, &previous);
    require(previous == values[key]);
    owed_release[previous] &= !stealing;
    values[key] = ABSENT;
}

/* ---- Calls on the whole table ---- */

/* Gives every key a new value, or those before the first failure. */
static void write_many(bool increments)
{
    static uint64_t keys[MOST_KEYS], new_values[MOST_KEYS];
    static int64_t amounts[MOST_KEYS];
    for (uint64_t key = 0; key < key_count; key++) {
        keys[key] = key;
        new_values[key] = ++last_value;
        amounts[key] = (int64_t)(last_value - values[key]);
    }
    size_t done = SIZE_MAX;
    const tally_status status =
        increments ? subject_increment_many(subject, keys, amounts, key_count, &done)
                   : subject_put_many(subject, keys, new_values, key_count, &done);
    require(succeeded(status) ? done == key_count : done < key_count);
    for (uint64_t key = 0; key < done; key++)
        note_stored(key, new_values[key]);
}

static bool visit(uint64_t key, uint64_t value, void *visits)
{
    require(value == values[key]);
    ++*(uint64_t *)visits;
    return true;
}

static void check_contents(void)
{
    uint64_t count = 0;
    for (uint64_t key = 0; key < key_count; key++) {
        uint64_t value = ABSENT;
        count += (options.acquire ? subject_acquire : subject_get)(subject, key, &value);
        require(value == values[key]);
    }
    const tally_statistics statistics = statistics_of(subject);
    require(tally_count(subject.table) == count && statistics.entries == count);
    require(statistics.adds == adds && statistics.removes == adds - count);

    uint64_t key, value, visits = 0;
    if (subject.kind < MAPS)
        require(subject_random(subject, &key, &value) ? value == values[key] : count == 0);
    if (succeeded(subject_each(subject, visit, &visits)))
        require(visits == count);
    /* Only a long chain of equal hashes needs memory, and scarcity.c refuses that to a loop. */
    if (subject.kind != OBJECTS_CONSTANT_HASH) {
        visits = 0;
        subject_loop(subject, visit, &visits);
        require(visits == count);
    }
}

static void look_up_many(void)
{
    uint64_t keys[SUBJECT_BATCH], found_values[SUBJECT_BATCH];
    bool found[SUBJECT_BATCH];
    for (uint64_t key = 0; key < SUBJECT_BATCH; key++)
        keys[key] = key;
    subject_get_many(subject, keys, SUBJECT_BATCH, found_values, found);
    for (uint64_t key = 0; key < SUBJECT_BATCH; key++)
        require((found[key] ? found_values[key] : ABSENT) == values[key]);
    for (unsigned i = 0; i < LOOKUPS; i++)
        require(!subject_get(subject, key_count, NULL));
}

/* A scan that fails resumes where it was, so one refusal costs it nothing. */
static void scan(void)
{
    tally_cursor cursor = {{0}};
    uint64_t visits = 0;
    unsigned failures = 0;
    tally_status status;
    while (failures < 2 && (status = subject_scan(subject, &cursor, visit, &visits)) != TALLY_OK)
        failures += !succeeded(status);
    require(failures == 2 || visits == tally_count(subject.table));
}

static bool is_odd(uint64_t key, uint64_t value, void *context)
{
    (void)value;
    (void)context;
    return key % 2 == 1;
}

static void remove_odd_keys(void)
{
    size_t removed;
    const bool whole = succeeded(subject_remove_if(subject, is_odd, NULL, &removed));
    for (uint64_t key = 1; key < key_count; key += 2) {
        if (values[key] != ABSENT && (whole || !subject_get(subject, key, NULL))) {
            values[key] = ABSENT;
            removed--;
        }
    }
    require(removed == 0);
}

static struct subject try_new(enum subject_kind kind)
{
    errno = 0;
    const struct subject made = subject_new(kind, options);
    require(made.table || (errno == ENOMEM && usage().refusals > 0));
    return made;
}

static void move_to_a_new_table(void)
{
    const struct subject target = try_new(subject.kind);
    if (!target.table)
        return;
    tally_table *emptied = target.table;
    if (succeeded(tally_move(subject.table, target.table, NULL))) {
        emptied = subject.table;
        subject.table = target.table;
        adds = tally_count(target.table);
    }
    require(tally_count(emptied) == 0);
    tally_free(emptied);
}

/* report_faults.c refuses the reports themselves. These are of a table that has been refused. */
static void report(void)
{
    FILE *sink = fopen("/dev/null", "w");
    require(sink);
    for (tally_format format = TALLY_TEXT; format <= TALLY_PPROF; format++) {
        const tally_status status = tally_report_with(NULL, format, TALLY_DETAILED, sink);
        require(status == TALLY_OK || status == TALLY_UNSUPPORTED);
    }
    fclose(sink);
}

static void clear(void)
{
    tally_clear(subject.table);
    for (uint64_t key = 0; key < key_count; key++)
        values[key] = ABSENT;
}

/* ---- The workload ---- */

static void work(void)
{
    for (uint64_t key = 0; key < key_count; key++) {
        subject_prefetch(subject, key);
        if (key % 4 == 0)
            add(key);
        else if (key % 4 == 1)
            put(key);
        else if (key % 4 == 2)
            increment_or_put(key);
        else
            update(key, TALLY_STORE);
    }
    check_contents();
    look_up_many();
    scan();
    move_to_a_new_table();
    check_contents();

    for (uint64_t key = 0; key < key_count; key++) {
        add(key);
        put(key);
        update(key, key % 8 == 0 ? TALLY_REMOVE : TALLY_STORE);
        update(key, TALLY_KEEP);
    }
    check_contents();
    remove_odd_keys();
    succeeded(tally_reserve(subject.table, subject.kind == INTEGERS ? VERY_LARGE : LARGE));
    check_contents();
    for (uint64_t key = 0; key < key_count / 2; key++)
        take_out(key, key % 4 == 0);
    succeeded(tally_reserve(subject.table, 0));
    check_contents();
    clear();
    check_contents();

    const bool has_batch = subject.kind < OBJECTS || subject.kind >= MAPS;
    for (int round = 0; round < has_batch + can_increment(); round++) {
        write_many(round == 1);
        check_contents();
        clear();
    }
}

/* The batch has each key twice. A failure must leave just the keys before it. */
static void work_on_a_set(void)
{
    enum { COUNT = 8 * MOST_KEYS };
    static uint64_t keys[COUNT];
    static bool added[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        keys[i] = i / 2;
    size_t done = SIZE_MAX;
    const tally_status status = subject_add_many(subject, keys, COUNT, added, &done);
    require(succeeded(status) ? done == COUNT : done < COUNT && done % 2 == 0);
    for (size_t i = 0; i < COUNT; i++) {
        require(added[i] == (i < done && i % 2 == 0));
        require(subject_get(subject, keys[i], NULL) == (i < done));
    }
    require(tally_count(subject.table) == done / 2);
}

/* If a write was refused its counters, a lookup takes them, and perhaps their directory, from a
 * region of slabs. It waits for neither, so it may get only the directory, and leave the counters
 * to a later write. */
static bool holds_just(uint64_t bytes)
{
    enum { REGION = 2 << 20, STRIPE = 256, DIRECTORY = 64, FIRST_STRIPE = 384 };
    const uint64_t spare = usage().bytes - bytes;
    return spare == 0 || spare == REGION - STRIPE || spare == REGION - STRIPE - DIRECTORY ||
           spare == REGION - DIRECTORY || spare == REGION - FIRST_STRIPE;
}

/* A failure that kept any of a limit's allowance would show in the last add, or in the bytes. */
static void recover(void)
{
    refuse_nothing();
    if (options.name && subject.kind == INTEGERS)
        report();
    require(tally_reserve(subject.table, 0) == TALLY_OK);
    for (uint64_t key = 0; key < key_count; key++) {
        add(key);
        require(values[key] != ABSENT);
    }
    check_contents();
    if (options.max_entries != 0)
        require(subject_add(subject, key_count, ABSENT, NULL) == TALLY_FULL);
    clear();
    tally_barrier();
    const tally_statistics statistics = statistics_of(subject);
    require(statistics.literal_bytes == 0 && statistics.links == 0 && !statistics.stale);
    const uint64_t bytes = statistics.bytes + statistics.uncharged_bytes;
    await(holds_just(bytes) || usage().threads == 0);
    require(holds_just(bytes));
}

static void live_through(enum subject_kind kind, uint64_t granted, uint64_t refused)
{
    refuse(EVERYTHING, granted, refused);
    subject = try_new(kind);
    if (subject.table && kind >= SETS) {
        work_on_a_set();
        tally_free(subject.table);
    } else if (subject.table) {
        work();
        require(tally_defer(count_call, &releases[++last_value]) == TALLY_OK);
        owed_release[last_value] = true;
        tally_barrier();
        recover();
        tally_free(subject.table);
    }
    tally_barrier();
    for (uint64_t value = 0; value < VALUES; value++)
        require(releases[value] == owed_release[value]);
    require(settled_bytes(0) == 0);
}

static void refuse_each_in_turn(enum subject_kind kind, uint64_t refused)
{
    const uint64_t fewest_requests = kind >= SETS ? 10 : 20;
    for (uint64_t granted = 0;; granted++) {
        const pid_t child = spawn();
        if (child == 0) {
            live_through(kind, granted, refused);
            _exit(usage().refusals > 0 ? EXIT_SUCCESS : NO_FAULT_REACHED);
        }
        const int status = reap(child);
        if (WIFEXITED(status) && WEXITSTATUS(status) == NO_FAULT_REACHED) {
            ck_assert_uint_ge(granted, fewest_requests);
            return;
        }
        if (status != 0) {
            fprintf(stderr, "Wait status %#x after %" PRIu64 " requests\n", status, granted);
            _exit(EXIT_FAILURE);
        }
    }
}

/* Only the first three can own their values. */
static const enum subject_kind kinds[] = {INTEGERS, STRINGS,     OBJECTS_CONSTANT_HASH,
                                          MAPS,     STRING_MAPS, LARGE_STRING_MAPS,
                                          SETS,     LARGE_SETS};
enum { CASES = 2 * sizeof kinds / sizeof *kinds, OWNING_CASES = 2 * 3, CASES_WITH_VALUES = 2 * 6 };

/* Each kind of key with one refusal, and with refusals from then on. */
static void run_case(int number)
{
    const enum subject_kind kind = kinds[number / 2];
    key_count = kind == OBJECTS_CONSTANT_HASH ? LONG_CHAIN : KEYS;
    options.seed = test_seed();
    options.max_entries = options.max_bytes != 0 ? key_count : 0;
    refuse_each_in_turn(kind, number % 2 == 0 ? 1 : FOR_EVER);
}

START_TEST(a_plain_table_survives_each_fault)
{
    run_case(_i);
}
END_TEST

START_TEST(a_sampled_table_survives_each_fault)
{
    tally_set_sample_rate(1);
    run_case(_i);
}
END_TEST

START_TEST(a_named_limited_owning_table_survives_each_fault)
{
    options = (tally_options){.name = "faults",
                              .capacity = 10,
                              .max_bytes = 64 << 20,
                              .release = release,
                              .acquire = acquire,
                              .size = size};
    run_case(_i);
}
END_TEST

START_TEST(a_limited_map_survives_each_fault)
{
    options = (tally_options){.max_bytes = 64 << 20};
    run_case(_i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_limited_map_survives_each_fault, OWNING_CASES, CASES_WITH_VALUES);
    tcase_add_loop_test(tests, a_plain_table_survives_each_fault, 0, CASES);
    tcase_add_loop_test(tests, a_sampled_table_survives_each_fault, 0, 2);
    tcase_add_loop_test(tests, a_named_limited_owning_table_survives_each_fault, 0, OWNING_CASES);
}
