/* Programs that use liburcu themselves. */
#include "common.h"
#include "load.h"

#include <unistd.h>
#include <urcu/urcu-bp.h>

/* liburcu's headers declare only the flavour that is included first. */
extern const struct rcu_flavor_struct urcu_memb_flavor, urcu_qsbr_flavor;

enum { KEYS = 1000, FORKS = 6 };

static const struct rcu_flavor_struct *const flavours[] = {&urcu_bp_flavor, &urcu_memb_flavor,
                                                           &urcu_qsbr_flavor};
enum { BP, MEMB, QSBR, FLAVOURS };

static const struct rcu_flavor_struct *flavour;
static struct subject subject;
static _Atomic uint64_t releases;

/* The first call comes before the thread registers on half of the threads, and the last comes after
 * it has unregistered. Each kind of section is nested in the other. */
static void mix_sections(unsigned index, void *context)
{
    (void)context;
    const uint64_t first = (uint64_t)index * KEYS;
    if (index % 2 == 0)
        require(!subject_get(subject, first, NULL));
    flavour->register_thread();
    for (uint64_t key = first; key < first + KEYS; key++) {
        flavour->read_lock();
        fill(subject, key, key + 1);
        flavour->read_unlock();

        tally_read_lock();
        flavour->read_lock();
        drain(subject, key, key + 1);
        flavour->read_unlock();
        tally_read_unlock();

        flavour->read_quiescent_state();
        if (key % (KEYS / 4) == 0)
            flavour->update_synchronize_rcu();
    }
    flavour->unregister_thread();
    require(!subject_get(subject, first, NULL));
}

START_TEST(the_programs_sections_and_grace_periods_mix_with_the_librarys)
{
    enum { COUNT = 4 };
    flavour = flavours[_i];
    subject = counting_subject(STRINGS, &releases);
    run_threads(COUNT, mix_sections, NULL);
    require_keys(subject, 0);
    tally_free(subject.table);
    tally_barrier();
    ck_assert_uint_eq(releases, COUNT * KEYS);
}
END_TEST

START_TEST(another_flavours_reader_holds_up_nothing)
{
    flavour = flavours[_i];
    flavour->register_thread();
    flavour->read_lock();
    use_a_new_table(OBJECTS);
    flavour->read_unlock();
    flavour->unregister_thread();
}
END_TEST

/* A lookup puts back the count that it found, and so must not end the program's section. */
START_TEST(a_call_leaves_the_programs_bp_section_open)
{
    subject = subject_new(INTEGERS, (tally_options){0});
    urcu_bp_read_lock();
    fill(subject, 0, KEYS);
    ck_assert_int_eq(tally_defer(count_call, &releases), TALLY_OK);
    for (unsigned i = 0; i < 100; i++, nap())
        require_keys(subject, KEYS);
    ck_assert(urcu_bp_read_ongoing());
    ck_assert_uint_eq(releases, 0);
    urcu_bp_read_unlock();
    ck_assert(!urcu_bp_read_ongoing());
    await(releases == 1);
    tally_free(subject.table);
}
END_TEST

static void *fork_and_wait_for_readers(void *unused)
{
    const pid_t child = spawn();
    if (child == 0) {
        urcu_bp_synchronize_rcu();
        _exit(0);
    }
    require_success(child);
    return unused;
}

/* The second time, the reader that is lost is the thread that made the first fork. */
START_TEST(a_reader_that_a_fork_lost_does_not_hold_up_liburcu)
{
    struct stalled_reader reader;
    stall_reader(&reader);
    const pid_t child = spawn();
    if (child == 0) {
        urcu_bp_synchronize_rcu();
        tally_read_lock();
        pthread_join(start_thread(fork_and_wait_for_readers, NULL), NULL);
        _exit(0);
    }
    require_success(child);
    resume_reader(&reader);
}
END_TEST

/* ---- Writes inside the program's own bp sections ---- */

enum { LIMIT = 64, BOUND = 512, WRITES = 20 * BOUND };

static _Atomic int64_t replaced, most_waiting;
static _Atomic unsigned stalls;

static void release_slowly(void *object, void *context)
{
    (void)object, (void)context;
    for (volatile unsigned spins = 0; spins < 2000; spins++) {
    }
    releases++;
}

static void note_stall(const tally_pause *pause, void *context)
{
    (void)context;
    stalls += pause->kind == TALLY_PAUSE_GRACE_PERIOD;
}

static void replace_in_bp_sections(unsigned index, void *context)
{
    (void)context;
    for (uint64_t value = 0; value < WRITES; value++) {
        urcu_bp_read_lock();
        if (value % 2)
            tally_read_lock();
        require(subject_put(subject, index, LIMIT + value, NULL) == TALLY_EXISTS);
        if (value % 2)
            tally_read_unlock();
        urcu_bp_read_unlock();
        const int64_t total = ++replaced, waiting = total - (int64_t)releases;
        if (waiting > most_waiting)
            most_waiting = waiting;
    }
}

/* A round is repeated if a busy machine made one of its writers look like a stalled reader. */
START_TEST(writes_in_bp_sections_keep_to_the_bound)
{
    tally_set_helper_thread(_i % 2);
    tally_on_pause(0.2, note_stall, NULL);
    for (unsigned round = 0; round == 0 || (most_waiting > BOUND && stalls > 0 && round < 3);
         round++) {
        releases = 0;
        replaced = 0;
        most_waiting = 0;
        stalls = 0;
        subject =
            subject_new(INTEGERS, (tally_options){.max_entries = LIMIT, .release = release_slowly});
        fill(subject, 0, LIMIT);
        run_threads(_i < 2 ? 1 : 4, replace_in_bp_sections, NULL);
        tally_free(subject.table);
        tally_barrier();
    }
    ck_assert_int_le(most_waiting, BOUND);
}
END_TEST

static void fail_on_throttle(const tally_pause *pause, void *context)
{
    (void)context;
    require(pause->kind != TALLY_PAUSE_THROTTLE);
}

START_TEST(a_writer_does_not_wait_for_its_own_bp_section)
{
    tally_set_helper_thread(false);
    tally_on_pause(0, fail_on_throttle, NULL);
    subject = subject_new(INTEGERS, (tally_options){.max_entries = 1, .release = release_slowly});
    urcu_bp_read_lock();
    for (uint64_t value = 0; value < WRITES; value++)
        require(subject_put(subject, 0, value, NULL) >= 0);
    ck_assert_uint_eq(releases, 0);
    urcu_bp_read_unlock();
    tally_on_pause(0, NULL, NULL);
    tally_free(subject.table);
    tally_barrier();
    ck_assert_uint_eq(releases, WRITES);
}
END_TEST

/* ---- Programs that call bp's fork hooks ---- */

/* The pause lets the helper reach a grace period, and block on the lock that the hook has taken. */
static void before_fork(void)
{
    urcu_bp_before_fork();
    usleep(15000);
}

static const struct fork_hooks hooks = {before_fork, urcu_bp_after_fork_parent,
                                        urcu_bp_after_fork_child};

enum { CALLED_DIRECTLY, INSTALLED_BEFORE_FIRST_CALL, INSTALLED_AFTER_FIRST_CALL, HOOK_STYLES };

static void install_hooks(void)
{
    require(pthread_atfork(hooks.before, hooks.after_in_parent, hooks.after_in_child) == 0);
}

static void fork_repeatedly(unsigned index, void *style)
{
    (void)index;
    for (unsigned i = 0; i < FORKS; i++)
        fork_under_load(*(const int *)style == CALLED_DIRECTLY ? &hooks : NULL);
}

/* The thread that forks has never called the library or liburcu. */
START_TEST(a_program_may_call_the_fork_hooks_itself)
{

    if (_i == INSTALLED_BEFORE_FIRST_CALL)
        install_hooks();
    load_start();
    if (_i == INSTALLED_AFTER_FIRST_CALL)
        install_hooks();
    run_threads(1, fork_repeatedly, &(int){_i});
    load_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_programs_sections_and_grace_periods_mix_with_the_librarys, 0,
                        FLAVOURS);
    tcase_add_loop_test(tests, another_flavours_reader_holds_up_nothing, MEMB, FLAVOURS);
    tcase_add_test(tests, a_call_leaves_the_programs_bp_section_open);
    tcase_add_test(tests, a_reader_that_a_fork_lost_does_not_hold_up_liburcu);
    tcase_add_loop_test(tests, writes_in_bp_sections_keep_to_the_bound, 0, 4);
    tcase_add_test(tests, a_writer_does_not_wait_for_its_own_bp_section);
    tcase_add_loop_test(tests, a_program_may_call_the_fork_hooks_itself, 0, HOOK_STYLES);
}
