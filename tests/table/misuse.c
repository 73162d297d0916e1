/* Each misuse stops the program, with a message that names the call and the mistake. */
#include "aborts.h"
#include "fixtures.h"

#include <string.h>

/* ---- Every call on a table ---- */

enum access { READS, WRITES };
#define ANY_KIND SUBJECT_KINDS

static const uint64_t number = 1;
static const void *const key = &number;
static const char *const string = "k";
static char object[1];
static tally_cursor cursor;

static bool visit_string(const void *bytes, size_t length, uint64_t value, void *context)
{
    (void)bytes, (void)length, (void)value, (void)context;
    return true;
}

static bool visit_object(void *visited, void *context)
{
    (void)visited, (void)context;
    return true;
}

static bool visit_hashed(void *visited, uint64_t hash, void *context)
{
    (void)hash;
    return visit_object(visited, context);
}

static tally_action store_null(bool found, void **stored, void *context)
{
    (void)found, (void)context;
    *stored = NULL;
    return TALLY_STORE;
}

#define CALLS(X)                                                                        \
    X(INTEGERS, READS, tally_u64_get, (table, 1, NULL))                                 \
    X(INTEGERS, READS, tally_u64_acquire, (table, 1, NULL))                             \
    X(INTEGERS, READS, tally_u64_get_many, (table, &number, 1, NULL, NULL))             \
    X(INTEGERS, READS, tally_u64_prefetch, (table, 1))                                  \
    X(INTEGERS, WRITES, tally_u64_increment, (table, 1, 1, NULL))                       \
    X(INTEGERS, WRITES, tally_u64_put_many, (table, &number, &number, 1, NULL))         \
    X(INTEGERS, WRITES, tally_u64_increment_many, (table, &number, NULL, 1, NULL))      \
    X(INTEGERS, WRITES, tally_u64_add, (table, 1, 1, NULL))                             \
    X(INTEGERS, WRITES, tally_u64_put, (table, 1, 1, NULL))                             \
    X(INTEGERS, WRITES, tally_u64_update, (table, 1, increment, NULL))                  \
    X(INTEGERS, WRITES, tally_u64_remove, (table, 1, NULL))                             \
    X(INTEGERS, WRITES, tally_u64_steal, (table, 1, NULL))                              \
    X(INTEGERS, READS, tally_u64_each, (table, always, NULL))                           \
    X(INTEGERS, READS, tally_u64_scan, (table, &cursor, always, NULL))                  \
    X(INTEGERS, WRITES, tally_u64_remove_if, (table, always, NULL, NULL))               \
    X(INTEGERS, READS, tally_u64_random, (table, NULL, NULL))                           \
    X(STRINGS, READS, tally_str_get, (table, "k", 1, NULL))                             \
    X(STRINGS, READS, tally_str_acquire, (table, "k", 1, NULL))                         \
    X(STRINGS, READS, tally_str_get_many, (table, &string, NULL, 1, NULL, NULL))        \
    X(STRINGS, READS, tally_str_prefetch, (table, "k", 1))                              \
    X(STRINGS, WRITES, tally_str_increment, (table, "k", 1, 1, NULL))                   \
    X(STRINGS, WRITES, tally_str_put_many, (table, &string, NULL, &number, 1, NULL))    \
    X(STRINGS, WRITES, tally_str_increment_many, (table, &string, NULL, NULL, 1, NULL)) \
    X(STRINGS, WRITES, tally_str_add, (table, "k", 1, 1, NULL))                         \
    X(STRINGS, WRITES, tally_str_put, (table, "k", 1, 1, NULL))                         \
    X(STRINGS, WRITES, tally_str_update, (table, "k", 1, increment, NULL))              \
    X(STRINGS, WRITES, tally_str_remove, (table, "k", 1, NULL))                         \
    X(STRINGS, WRITES, tally_str_steal, (table, "k", 1, NULL))                          \
    X(STRINGS, READS, tally_str_each, (table, visit_string, NULL))                      \
    X(STRINGS, READS, tally_str_scan, (table, &cursor, visit_string, NULL))             \
    X(STRINGS, WRITES, tally_str_remove_if, (table, visit_string, NULL, NULL))          \
    X(STRINGS, READS, tally_str_random, (table, NULL, NULL, NULL))                      \
    X(OBJECTS, READS, tally_obj_get, (table, &number))                                  \
    X(OBJECTS, READS, tally_obj_get_hashed, (table, 1, &number))                        \
    X(OBJECTS, READS, tally_obj_acquire, (table, &number))                              \
    X(OBJECTS, READS, tally_obj_acquire_hashed, (table, 1, &number))                    \
    X(OBJECTS, READS, tally_obj_prefetch, (table, &number))                             \
    X(OBJECTS, READS, tally_obj_prefetch_hashed, (table, 1))                            \
    X(OBJECTS, WRITES, tally_obj_add, (table, &number, object, NULL))                   \
    X(OBJECTS, WRITES, tally_obj_add_hashed, (table, 1, &number, object, NULL))         \
    X(OBJECTS, WRITES, tally_obj_put, (table, &number, object, NULL))                   \
    X(OBJECTS, WRITES, tally_obj_put_hashed, (table, 1, &number, object, NULL))         \
    X(OBJECTS, WRITES, tally_obj_update, (table, &number, store_null, NULL))            \
    X(OBJECTS, WRITES, tally_obj_update_hashed, (table, 1, &number, store_null, NULL))  \
    X(OBJECTS, WRITES, tally_obj_remove, (table, &number))                              \
    X(OBJECTS, WRITES, tally_obj_remove_hashed, (table, 1, &number))                    \
    X(OBJECTS, WRITES, tally_obj_steal, (table, &number))                               \
    X(OBJECTS, WRITES, tally_obj_steal_hashed, (table, 1, &number))                     \
    X(OBJECTS, WRITES, tally_obj_remove_exact, (table, &number, object))                \
    X(OBJECTS, WRITES, tally_obj_remove_exact_hashed, (table, 1, object))               \
    X(OBJECTS, READS, tally_obj_get_many, (table, &key, 1, NULL))                       \
    X(OBJECTS, READS, tally_obj_each, (table, visit_object, NULL))                      \
    X(OBJECTS, READS, tally_obj_each_with_hash, (table, 1, visit_object, NULL))         \
    X(OBJECTS, READS, tally_obj_scan, (table, &cursor, visit_object, NULL))             \
    X(OBJECTS, READS, tally_obj_scan_hashed, (table, &cursor, visit_hashed, NULL))      \
    X(OBJECTS, WRITES, tally_obj_remove_if, (table, visit_object, NULL, NULL))          \
    X(OBJECTS, READS, tally_obj_random, (table))                                        \
    X(ANY_KIND, READS, tally_count, (table))                                            \
    X(ANY_KIND, WRITES, tally_clear, (table))                                           \
    X(ANY_KIND, WRITES, tally_reserve, (table, 1))                                      \
    X(ANY_KIND, WRITES, tally_move, (table, table, NULL))                               \
    X(ANY_KIND, WRITES, tally_free, (table))

#define DEFINE(kind, access, name, arguments)   \
    static void call_##name(tally_table *table) \
    {                                           \
        (void)name arguments;                   \
    }
CALLS(DEFINE)

#define LOOPS(X)                                                           \
    X(INTEGERS, READS, tally_u64_for_each, (table, visited, value))        \
    X(STRINGS, READS, tally_str_for_each, (table, visited, length, value)) \
    X(OBJECTS, READS, tally_obj_for_each, (table, visited))

#define DEFINE_LOOP(kind, access, name, arguments) \
    static void call_##name(tally_table *table)    \
    {                                              \
        name arguments continue;                   \
    }
LOOPS(DEFINE_LOOP)

#define DESCRIBE(kind, access, name, arguments) {#name, call_##name, kind, access},
static const struct call {
    const char *name;
    void (*make)(tally_table *table);
    enum subject_kind kind;
    enum access access;
} calls[] = {CALLS(DESCRIBE) LOOPS(DESCRIBE)};

/* A busy table lets calls take their fast paths, which must be as strict. */
struct attempt {
    void (*make)(tally_table *table);
    int kind;
    bool busy;
    tally_options options;
};

static struct subject table_for(const struct attempt *attempt)
{
    const struct subject subject = filled(attempt->kind, attempt->options, 3);
    if (attempt->busy)
        make_busy(subject);
    return subject;
}

static void call_directly(const void *context)
{
    const struct attempt *attempt = context;
    attempt->make(table_for(attempt).table);
}

START_TEST(a_call_for_another_kind_of_key_aborts)
{
    static const char *const advice[] = {"use tally_u64_", "use tally_str_", "use tally_obj_"};
    for (const struct call *call = calls; call < calls + LENGTH(calls); call++) {
        const struct attempt attempt = {call->make, _i / 2, .busy = _i % 2};
        if (call->kind != ANY_KIND && (int)call->kind != attempt.kind)
            require_abort(call_directly, &attempt, call->name, advice[attempt.kind]);
    }
}
END_TEST

static size_t weigh_nothing(const void *weighed, void *context)
{
    (void)weighed, (void)context;
    return 0;
}

START_TEST(incrementing_a_pointer_aborts)
{
    static _Atomic uint64_t releases;
    for (const struct call *call = calls; call < calls + LENGTH(calls); call++) {
        if (!strstr(call->name, "increment"))
            continue;
        struct attempt attempt = {call->make, (int)call->kind, _i, {.size = weigh_nothing}};
        require_abort(call_directly, &attempt, call->name, "values are pointers");
        attempt.options = (tally_options){.release = count_release, .context = &releases};
        require_abort(call_directly, &attempt, call->name, "values are pointers");
    }
}
END_TEST

/* ---- From an update function ---- */

struct nested {
    void (*make)(tally_table *table);
    tally_table *table;
};

/* A read comes first, since it must not leave the way open for a write. */
static tally_action make_nested_call(bool found, uint64_t *value, void *context)
{
    (void)found, (void)value;
    const struct nested *nested = context;
    require(tally_count(nested->table) == 3);
    nested->make(nested->table);
    return TALLY_KEEP;
}

static void call_from_an_update_of_another_table(const void *context)
{
    const struct attempt *attempt = context;
    struct nested nested = {attempt->make, table_for(attempt).table};
    const struct subject other = filled(INTEGERS, (tally_options){0}, 0);
    require(subject_update(other, 0, make_nested_call, &nested) == TALLY_OK);
    tally_free(other.table);
    tally_free(nested.table);
}

static struct attempt attempt_of(const struct call *call, bool busy)
{
    return (struct attempt){call->make, call->kind == ANY_KIND ? STRINGS : (int)call->kind,
                            .busy = busy};
}

START_TEST(a_write_from_an_update_function_aborts)
{
    for (const struct call *call = calls; call < calls + LENGTH(calls); call++) {
        const struct attempt attempt = attempt_of(call, _i);
        if (call->access == WRITES)
            require_abort(call_from_an_update_of_another_table, &attempt, call->name,
                          "update function");
    }
}
END_TEST

START_TEST(a_read_from_an_update_function_does_not)
{
    for (const struct call *call = calls; call < calls + LENGTH(calls); call++) {
        struct attempt attempt = attempt_of(call, _i);
        attempt.options.acquire = grant;
        if (call->access == READS)
            call_from_an_update_of_another_table(&attempt);
    }
}
END_TEST

static tally_action return_nonsense(bool found, uint64_t *value, void *context)
{
    (void)found, (void)value, (void)context;
    return (tally_action)3;
}

static void update_with_nonsense(const void *attempt)
{
    subject_update(table_for(attempt), 0, return_nonsense, NULL);
}

START_TEST(an_unknown_action_aborts)
{
    static const char *const names[] = {"tally_u64_update", "tally_str_update", "tally_obj_update"};
    require_abort(update_with_nonsense, &(struct attempt){.kind = _i}, names[_i], "tally_action");
}
END_TEST

START_TEST(storing_a_null_object_aborts)
{
    struct attempt attempt = {call_tally_obj_update, OBJECTS, .busy = _i};
    require_abort(call_directly, &attempt, "tally_obj_update", "NULL object");
    attempt.make = call_tally_obj_update_hashed;
    require_abort(call_directly, &attempt, "tally_obj_update_hashed", "NULL object");
}
END_TEST

/* ---- Functions that the options lack ---- */

static bool never_match(const void *candidate, const void *wanted, void *context)
{
    (void)candidate, (void)wanted, (void)context;
    return false;
}

static void call_without_a_hash(const void *context)
{
    const struct call *call = context;
    call->make(tally_obj_new(&(tally_options){.match = never_match}));
}

static bool hashes_a_key(const struct call *call)
{
    static const char *const others[] = {"_hashed", "_each", "_scan", "_remove_if", "_random"};
    for (size_t i = 0; i < LENGTH(others); i++) {
        if (strstr(call->name, others[i]))
            return false;
    }
    return true;
}

START_TEST(a_call_that_needs_a_missing_function_aborts)
{
    for (const struct call *call = calls; call < calls + LENGTH(calls); call++) {
        const struct attempt attempt = attempt_of(call, true);
        if (strstr(call->name, "acquire"))
            require_abort(call_directly, &attempt, call->name, "no acquire function");
        if (call->kind == OBJECTS && hashes_a_key(call))
            require_abort(call_without_a_hash, call, call->name, "no hash function");
    }
}
END_TEST

/* ---- Barriers that could never end, and unmatched unlocks ---- */

static void barrier_on_table(tally_table *table)
{
    (void)table;
    tally_barrier();
}

static void barrier_in_a_section(const void *attempt)
{
    table_for(attempt);
    tally_read_lock();
    tally_barrier();
}

static bool visit_with_barrier(uint64_t visited, uint64_t value, void *context)
{
    (void)visited, (void)value, (void)context;
    tally_barrier();
    return true;
}

static void barrier_in_a_visitor(const void *attempt)
{
    subject_each(table_for(attempt), visit_with_barrier, NULL);
}

static void barrier_in_a_loop(const void *attempt)
{
    subject_loop(table_for(attempt), visit_with_barrier, NULL);
}

static bool match_with_barrier(const void *candidate, const void *wanted, void *context)
{
    tally_barrier();
    return never_match(candidate, wanted, context);
}

static void barrier_in_a_match(const void *unused)
{
    (void)unused;
    tally_table *table = tally_obj_new(&(tally_options){.match = match_with_barrier});
    tally_obj_add_hashed(table, 1, key, object, NULL);
    tally_obj_get_hashed(table, 1, key);
}

static void release_with_barrier(void *released, void *context)
{
    (void)released, (void)context;
    tally_barrier();
}

static void barrier_in_a_release(const void *attempt)
{
    finish(table_for(attempt));
}

START_TEST(a_barrier_that_could_never_end_aborts)
{
    struct attempt attempt = {barrier_on_table, _i / 2, .busy = _i % 2};
    require_abort(barrier_in_a_section, &attempt, "tally_barrier", "read section");
    require_abort(barrier_in_a_visitor, &attempt, "tally_barrier", "callback");
    require_abort(barrier_in_a_loop, &attempt, "tally_barrier", "loop");
    require_abort(barrier_in_a_match, NULL, "tally_barrier", "callback");
    require_abort(call_from_an_update_of_another_table, &attempt, "tally_barrier", "callback");
    attempt.options.release = release_with_barrier;
    require_abort(barrier_in_a_release, &attempt, "tally_barrier", "release function");
}
END_TEST

static void unlock_too_often(const void *locks)
{
    if (*(const bool *)locks) {
        tally_read_lock();
        tally_read_unlock();
    }
    tally_read_unlock();
}

START_TEST(an_unlock_without_a_lock_aborts)
{
    require_abort(unlock_too_often, &(bool){_i}, "tally_read_unlock", "no read section");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_call_for_another_kind_of_key_aborts, 0, 2 * KEY_KINDS);
    tcase_add_loop_test(tests, incrementing_a_pointer_aborts, 0, 2);
    tcase_add_loop_test(tests, a_write_from_an_update_function_aborts, 0, 2);
    tcase_add_loop_test(tests, a_read_from_an_update_function_does_not, 0, 2);
    tcase_add_loop_test(tests, an_unknown_action_aborts, 0, KEY_KINDS);
    tcase_add_loop_test(tests, storing_a_null_object_aborts, 0, 2);
    tcase_add_test(tests, a_call_that_needs_a_missing_function_aborts);
    tcase_add_loop_test(tests, a_barrier_that_could_never_end_aborts, 0, 2 * KEY_KINDS);
    tcase_add_loop_test(tests, an_unlock_without_a_lock_aborts, 0, 2);
}
