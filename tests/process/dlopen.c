/* A program that is not linked with the library, and loads it from LIBRARY_PATH. */
#include "aborts.h"
#include "suite.h"
#include "workers.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <tally/tally.h>
#include <unistd.h>

enum { KEYS = 5000 };

static _Atomic uint64_t releases;

static void count_release(void *object, void *context)
{
    (void)object;
    (void)context;
    releases++;
}

static void *find(void *library, const char *name)
{
    void *symbol = dlsym(library, name);
    require(symbol);
    return symbol;
}

#define CALL(library, function) (__extension__(__typeof__(&(function))) find(library, #function))

/* Closes the library with releases still to run. */
static void load_use_and_close(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        ck_abort_msg("%s", dlerror());
    tally_table *table = CALL(library, tally_u64_new)(&(tally_options){.release = count_release});
    require(table);
    for (uint64_t key = 0, value; key < KEYS; key++) {
        require(CALL(library, tally_u64_add)(table, key, key, NULL) == TALLY_OK);
        require(CALL(library, tally_u64_get)(table, key, &value) && value == key);
    }
    CALL(library, tally_free)(table);
    require(dlclose(library) == 0);
}

START_TEST(releases_run_after_dlclose_and_the_library_loads_again)
{
    ck_assert_ptr_null(dlopen(LIBRARY_PATH, RTLD_NOW | RTLD_NOLOAD));
    for (uint64_t round = 1; round <= 3; round++) {
        load_use_and_close(LIBRARY_PATH);
        await(releases == round * KEYS);
    }
}
END_TEST

static void use_and_exit(unsigned index, void *context)
{
    (void)index;
    (void)context;
    load_use_and_close(LIBRARY_PATH);
}

/* The threads are running before the library and its thread-local variables are loaded. */
START_TEST(threads_exit_and_the_process_forks_after_dlclose)
{
    enum { COUNT = 4 };
    run_threads(COUNT, use_and_exit, NULL);
    await(releases == COUNT * KEYS);
    const pid_t child = spawn();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    ck_assert_int_eq(reap(child), 0);
}
END_TEST

/* liburcu's thread-local variable is then where only the general model can reach it. */
START_TEST(the_library_loads_after_liburcu_has_been_used)
{
    void *urcu = dlopen(LIBURCU_PATH, RTLD_NOW);
    ck_assert_ptr_nonnull(urcu);
    (__extension__(void (*)(void)) find(urcu, "urcu_bp_read_lock"))();
    (__extension__(void (*)(void)) find(urcu, "urcu_bp_read_unlock"))();
    load_use_and_close(LIBRARY_PATH);
    await(releases == KEYS);
}
END_TEST

/* As if its sections counted in twos. */
static void load_beside_a_strange_liburcu(const void *unused)
{
    (void)unused;
    void *urcu = dlopen(LIBURCU_PATH, RTLD_NOW);
    require(urcu);
    *(unsigned long *)find(urcu, "urcu_bp_gp") = 2;
    dlopen(LIBRARY_PATH, RTLD_NOW);
}

START_TEST(loading_stops_at_a_liburcu_whose_counters_are_different)
{
    require_abort(load_beside_a_strange_liburcu, NULL, "liburcu", "supported");
}
END_TEST

static void use_both_copies(unsigned index, void *context)
{
    (void)context;
    load_use_and_close(index % 2 ? LIBRARY_PATH : COPY_PATH);
    load_use_and_close(index % 2 ? COPY_PATH : LIBRARY_PATH);
}

/* As when two plugins each have the static library inside. They share one liburcu. */
START_TEST(two_copies_share_threads_and_forks)
{
    enum { COUNT = 4 };
    use_both_copies(0, NULL);
    run_threads(COUNT, use_both_copies, NULL);
    await(releases == 2 * (COUNT + 1) * KEYS);
    const pid_t child = spawn();
    if (child == 0) {
        releases = 0;
        if (CHILD_MAY_START_THREADS) {
            use_both_copies(0, NULL);
            await(releases == 2 * KEYS);
        }
        _exit(EXIT_SUCCESS);
    }
    require_success(child);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_library_loads_after_liburcu_has_been_used);
    tcase_add_test(tests, loading_stops_at_a_liburcu_whose_counters_are_different);
    tcase_add_test(tests, two_copies_share_threads_and_forks);
    tcase_add_test(tests, releases_run_after_dlclose_and_the_library_loads_again);
    tcase_add_test(tests, threads_exit_and_the_process_forks_after_dlclose);
}
