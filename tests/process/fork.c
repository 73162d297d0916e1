/* fork(), at the worst moments. */
#include "common.h"
#include "load.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEYS = 1000 };

static _Atomic uint64_t releases;
static _Atomic bool parked;

static void park(void *unused)
{
    (void)unused;
    parked = true;
    hold_until(!parked);
}

/* ---- Children that carry on ---- */

START_TEST(a_child_forked_under_load_works)
{
    load_start();
    for (unsigned i = 0; i < 30; i++)
        fork_under_load(NULL);
    load_stop();
}
END_TEST

/* The forks follow one another until the helper has finished the resize. */
START_TEST(a_child_forked_during_a_background_resize_works)
{
    enum { MOST_CHILDREN = 4 };
    const struct subject subject = counting_subject((unsigned)_i, &releases);
    const uint64_t end = fill_until_resizing(subject, 0, 50 * KEYS);
    const uint64_t buckets = statistics_of(subject).buckets;
    pid_t children[MOST_CHILDREN];
    unsigned count = 0;
    do {
        children[count] = spawn();
        if (children[count++] == 0) {
            fill(subject, end, 3 * end); /* at twice, the next doubling is only just due */
            tally_barrier();
            require_keys(subject, 3 * end);
            require(!statistics_of(subject).stale && statistics_of(subject).buckets > buckets);
            exit(EXIT_SUCCESS);
        }
        usleep(7000); /* only spreads the forks out: any moment must do */
    } while (count < MOST_CHILDREN && statistics_of(subject).stale);
    while (count > 0)
        require_success(children[--count]);
    await(!statistics_of(subject).stale);
    require_keys(subject, end);
    tally_free(subject.table);
}
END_TEST

START_TEST(parent_and_child_each_run_the_pending_releases_once)
{
    const struct subject subject = counting_subject((unsigned)_i, &releases);
    fill(subject, 0, KEYS);
    ck_assert_int_eq(tally_defer(park, NULL), TALLY_OK);
    await(parked);
    drain(subject, 1, KEYS);

    const pid_t child = spawn();
    if (child == 0) {
        require(releases == 0);
        drain(subject, 0, 1);
        await(releases == KEYS);
        tally_barrier();
        require(releases == KEYS);
        exit(EXIT_SUCCESS);
    }
    require_success(child);
    parked = false;
    tally_barrier();
    ck_assert_uint_eq(releases, KEYS - 1);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_child_does_not_wait_for_a_reader_that_it_lost)
{
    struct stalled_reader reader;
    stall_reader(&reader);
    if (_i) {
        ck_assert_int_eq(tally_defer(count_call, &releases), TALLY_OK);
        await(grace_period_is_old());
    }
    const pid_t child = spawn();
    if (child == 0) {
        use_a_new_table(STRINGS);
        const pid_t grandchild = spawn();
        use_a_new_table(INTEGERS);
        if (grandchild != 0)
            require_success(grandchild);
        exit(EXIT_SUCCESS);
    }
    require_success(child);
    resume_reader(&reader);
}
END_TEST

static void *reserve_more(void *table)
{
    require(tally_reserve(table, 10 * KEYS) == TALLY_OK);
    return NULL;
}

/* A process that ends by pthread_exit() lasts as long as its helper does. */
START_TEST(a_child_is_not_held_by_a_resize_that_can_never_end)
{
    const struct subject subject = subject_new(INTEGERS, (tally_options){.capacity = 2 * KEYS});
    fill(subject, 0, KEYS);
    struct stalled_reader updater;
    stall_updater(&updater, subject.table);
    const pthread_t resizer = start_thread(reserve_more, subject.table);
    await(process_status("Threads") >= 4 && statistics_of(subject).stale);

    const pid_t child = spawn();
    if (child == 0) {
        require_keys(subject, KEYS);
        use_a_new_table(STRINGS);
        pthread_exit(NULL);
    }
    require_success(child);
    resume_reader(&updater);
    pthread_join(resizer, NULL);
    require_keys(subject, KEYS);
    tally_free(subject.table);
}
END_TEST

static void defer_a_call(void)
{
    require(tally_defer(count_call, &releases) == TALLY_OK);
}

START_TEST(the_programs_own_fork_handlers_may_call_the_library)
{
    ck_assert_int_eq(pthread_atfork(defer_a_call, defer_a_call, defer_a_call), 0);
    use_a_new_table(INTEGERS);
    const pid_t child = spawn();
    tally_barrier();
    if (child == 0)
        exit(releases == 1 || releases == 2 ? EXIT_SUCCESS : EXIT_FAILURE);
    require_success(child);
    ck_assert_uint_eq(releases, 2);
}
END_TEST

/* ---- Children that may only exec or exit ---- */

enum place { IN_READ_SECTION, IN_RELEASE_FUNCTION, IN_UPDATE_FUNCTION, PLACES };

static struct subject subject;
static pid_t forked;

static tally_action fork_in_update(bool found, uint64_t *value, void *context)
{
    (void)found;
    (void)value;
    (void)context;
    forked = spawn();
    return TALLY_KEEP;
}

static void fork_in_release(void *then)
{
    forked = spawn();
    if (forked == 0)
        (*(void (**)(void))then)();
}

/* Returns the child's wait status. `then` must not return. */
static int fork_at(enum place place, void (*then)(void))
{
    subject = counting_subject(INTEGERS, &releases);
    fill(subject, 0, KEYS);
    if (place == IN_READ_SECTION) {
        /* The helper begins a grace period, which then waits for this thread. */
        tally_read_lock();
        drain(subject, KEYS - 1, KEYS);
        await(grace_period_is_running());
        forked = spawn();
        tally_read_unlock();
    } else if (place == IN_UPDATE_FUNCTION) {
        require(subject_update(subject, 0, fork_in_update, NULL) == TALLY_EXISTS);
    } else {
        require(tally_defer(fork_in_release, &then) == TALLY_OK);
        tally_barrier();
    }
    if (forked == 0)
        then();
    tally_free(subject.table);
    tally_barrier();
    require(releases == KEYS);
    return reap(forked);
}

enum { CHOSEN_STATUS = 42 };

static void leave(void)
{
    exit(CHOSEN_STATUS);
}

static void execute(void)
{
    execlp("sh", "sh", "-c", "exit 42", (char *)NULL);
    _exit(EXIT_FAILURE);
}

static void fork_again(void)
{
    const pid_t grandchild = spawn();
    if (grandchild == 0)
        _exit(EXIT_SUCCESS);
    require(reap(grandchild) == 0);
    _exit(CHOSEN_STATUS);
}

static void (*const endings[])(void) = {leave, execute, fork_again};
enum { ENDINGS = sizeof endings / sizeof *endings };

START_TEST(a_child_forked_inside_a_section_or_callback_may_exit_or_exec)
{
    const int status = fork_at((unsigned)_i % PLACES, endings[_i / PLACES]);
    ck_assert(WIFEXITED(status));
    ck_assert_int_eq(WEXITSTATUS(status), CHOSEN_STATUS);
}
END_TEST

static int errors[2];

static void look_up(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(errors[1], STDERR_FILENO);
    subject_get(subject, 0, NULL);
    _exit(EXIT_SUCCESS);
}

static void require_stopped_with_a_message(int status)
{
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    char message[256] = "";
    ck_assert_int_gt(read(errors[0], message, sizeof message - 1), 0);
    ck_assert_msg(strstr(message, "tally_u64_get") && strstr(message, "forked"), "%s", message);
}

START_TEST(a_call_in_such_a_child_stops_it_with_a_message)
{
    ck_assert_int_eq(pipe(errors), 0);
    require_stopped_with_a_message(fork_at((unsigned)_i, look_up));
}
END_TEST

START_TEST(a_child_works_although_a_call_was_holding_up_a_grace_period)
{
    subject = subject_new(INTEGERS, (tally_options){0});
    struct stalled_reader updater;
    stall_updater(&updater, subject.table);
    ck_assert_int_eq(tally_defer(count_call, &releases), TALLY_OK);
    await(grace_period_is_old());
    const pid_t child = spawn();
    if (child == 0) {
        tally_barrier();
        _exit(releases == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    require_success(child);
    resume_reader(&updater);
    await(releases == 1);
    tally_free(subject.table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_child_forked_under_load_works);
    tcase_add_loop_test(tests, a_child_forked_during_a_background_resize_works, 0, KEY_KINDS);
    tcase_add_loop_test(tests, parent_and_child_each_run_the_pending_releases_once, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_child_does_not_wait_for_a_reader_that_it_lost, 0, 2);
    tcase_add_test(tests, a_child_is_not_held_by_a_resize_that_can_never_end);
    tcase_add_test(tests, the_programs_own_fork_handlers_may_call_the_library);
    tcase_add_test(tests, a_child_works_although_a_call_was_holding_up_a_grace_period);
    tcase_add_loop_test(tests, a_child_forked_inside_a_section_or_callback_may_exit_or_exec, 0,
                        ENDINGS * PLACES);
    /* The child of an update function is bound by the same rule, but is not always caught. */
    tcase_add_loop_test(tests, a_call_in_such_a_child_stops_it_with_a_message, 0,
                        IN_UPDATE_FUNCTION);
}
