#include "rcu/readers.h"

#include "base/lock.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

/* For the layout of the counters. None of the header's code is used. */
#define _LGPL_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <urcu/urcu-bp.h>

_Static_assert(URCU_BP_GP_CTR_NEST_MASK == UINT32_MAX, "see nesting_of()");
_Static_assert(URCU_BP_GP_COUNT == 1, "see tally_open_section()");
_Static_assert(URCU_BP_GP_CTR_PHASE == UINT64_C(1) << 32, "see epoch_of()");
_Static_assert(offsetof(struct urcu_bp_reader, ctr) == 0, "a record begins with its counter");

struct reader tally_readers[MOST_THREADS + 1];
struct thread_counts tally_thread_counts;
static _Atomic uint64_t turnover;

struct reader *tally_reader(uint32_t number)
{
    return &tally_readers[number];
}

uint32_t tally_thread_numbers(void)
{
    return (uint32_t)atomic_load(&tally_thread_counts.numbers);
}

uint64_t tally_thread_turnover(void)
{
    return atomic_load(&turnover);
}

uint64_t tally_reader_look(const struct reader *reader)
{
    const _Atomic uint64_t *counter = atomic_load(&reader->counter);
    return counter ? atomic_load(counter) : 0;
}

/* Of the epoch, liburcu uses only the lowest bit, and carries the others along. This counts in
 * those. A flip of liburcu's at the same moment can undo that, so callers keep asking. */
void tally_readers_leave_epoch(uint32_t epoch)
{
    _Atomic uint64_t *global = as_pointer(as_bits(&urcu_bp_gp.ctr));
    if (epoch_of(atomic_load(global)) == epoch)
        atomic_fetch_add(global, 2 * URCU_BP_GP_CTR_PHASE);
}

bool tally_readers_are_unnumbered(void)
{
    return atomic_load(&tally_thread_counts.unnumbered) != 0;
}

/* ---- Numbers ---- */

/* The kernel's name for a thread's CPU clock holds its id. Unlike gettid(), this takes no system
 * call, which a program's seccomp filter might not allow. */
static uint32_t own_thread_id(void)
{
    clockid_t clock;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(uint32_t)clock >> 3 : 0;
}

/* Acquires what the number's last holder released when it returned it. */
uint32_t tally_reader_take_number(void)
{
    for (uint32_t number = 0; number < MOST_THREADS; number++) {
        _Atomic bool *taken = &tally_readers[number].taken;
        if (!atomic_load(taken) && !atomic_exchange(taken, true)) {
            race_checker_observe(tally_readers);
            atomic_store(&tally_readers[number].thread_id, own_thread_id());
            raise_to(&tally_thread_counts.numbers, number + 1);
            atomic_fetch_add(&turnover, 1);
            return number;
        }
    }
    atomic_fetch_add(&tally_thread_counts.unnumbered, 1);
    return NO_NUMBER;
}

void tally_reader_return_number(uint32_t number)
{
    struct reader *reader = &tally_readers[number];
    atomic_store(&reader->counter, NULL);
    atomic_store(&reader->whereabouts, OUTSIDE_LIBURCU);
    atomic_store(&reader->releasing_since, 0);

    race_checker_publish(tally_readers);
    atomic_store(&reader->taken, false);
    atomic_fetch_add(&turnover, 1);
    if (number == NO_NUMBER)
        atomic_fetch_sub(&tally_thread_counts.unnumbered, 1);
}

/* ---- liburcu's register ---- */

static void announce(uint32_t number, enum whereabouts whereabouts)
{
    do {
        atomic_store(&tally_readers[number].whereabouts, OUTSIDE_LIBURCU);
        tally_hold_back();
        atomic_store(&tally_readers[number].whereabouts, whereabouts);
    } while (fork_is_in_the_way());
}

_Atomic uint64_t *tally_reader_counter(void)
{
    return as_pointer(as_bits(URCU_TLS(urcu_bp_reader)));
}

/* liburcu leaves its register in the destructor of a thread-specific key. Its key is older than
 * ours, so that would happen before we hear that the thread is ending, with no way to hold it back
 * for a fork or to stop using the counter. So the key is found by its value, and is left empty
 * until our own exit hook has run. A second copy of tally finds it empty already. */
static _Atomic pthread_key_t exit_key = PTHREAD_KEYS_MAX;

static void set_exit_key(const void *record)
{
    for (pthread_key_t key = 0; atomic_load(&exit_key) == PTHREAD_KEYS_MAX; key++) {
        if (key == PTHREAD_KEYS_MAX)
            return;
        if (pthread_getspecific(key) == URCU_TLS(urcu_bp_reader))
            atomic_store(&exit_key, key);
    }
    pthread_setspecific(atomic_load(&exit_key), record);
}

static void join(uint32_t number)
{
    urcu_bp_register_thread();
    atomic_store(&tally_readers[number].counter, tally_reader_counter());
}

void tally_reader_arrive(uint32_t number)
{
    announce(number, JOINING_LIBURCU);
    join(number);
    set_exit_key(NULL);
    atomic_store(&tally_readers[number].whereabouts, OUTSIDE_LIBURCU);
}

void tally_reader_leave(uint32_t number)
{
    if (atomic_load(&tally_readers[number].whereabouts) != LEAVING_LIBURCU)
        announce(number, LEAVING_LIBURCU);
    join(number);
    set_exit_key(URCU_TLS(urcu_bp_reader));
}

/* liburcu sleeps in poll(), a cancellation point, with its locks held. */
void tally_readers_synchronize(uint32_t number)
{
    const enum whereabouts before = atomic_load(&tally_readers[number].whereabouts);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    announce(number, WAITING_IN_LIBURCU);
    urcu_bp_synchronize_rcu();
    atomic_store(&tally_readers[number].whereabouts, before);
    pthread_setcancelstate(cancel_state, NULL);
}

/* ---- fork ---- */

/* After these times a fork presumes that a thread inside liburcu is locked out by the program, and
 * that one which is still leaving is in some other exit hook, perhaps waiting for the forker. */
#define LOCKED_OUT_AFTER (30 * MILLISECOND)
#define ELSEWHERE_AFTER (150 * MILLISECOND)

static bool grace_period_was_cut;

bool tally_readers_can_synchronize(void)
{
    return !grace_period_was_cut;
}

/* liburcu's first fork hook returns with its locks held and every signal blocked. If the program
 * has called that, a thread that stays inside liburcu is waiting for the locks, and has none. */
static bool forker_seems_to_have_liburcus_locks(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, SIGSEGV) && sigismember(&blocked, SIGTERM);
}

/* No later fork waits for a thread that this one has given up on. */
static bool some_thread_is_inside(uint64_t waited)
{
    bool inside = false;
    for (struct reader *reader = tally_readers; reader < tally_readers + tally_thread_numbers();
         reader++) {
        enum whereabouts seen = atomic_load(&reader->whereabouts);
        if (seen == OUTSIDE_LIBURCU || seen == PRESUMED_LOCKED_OUT)
            continue;
        if ((seen == LEAVING_LIBURCU && waited >= ELSEWHERE_AFTER) ||
            (waited >= LOCKED_OUT_AFTER && forker_seems_to_have_liburcus_locks()))
            atomic_compare_exchange_strong(&reader->whereabouts, &seen,
                                           seen == WAITING_IN_LIBURCU ? PRESUMED_LOCKED_OUT
                                                                      : OUTSIDE_LIBURCU);
        else
            inside = true;
    }
    return inside;
}

FORK_GUARD(guard, .is_busy = some_thread_is_inside);

/* Their records stay in liburcu's register, where an empty counter holds nobody up. */
void tally_readers_forget_others(uint32_t own_number)
{
    atomic_store(&tally_readers[own_number].thread_id, own_thread_id());
    for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
        if (number == own_number)
            continue;
        grace_period_was_cut |=
            atomic_load(&tally_readers[number].whereabouts) == PRESUMED_LOCKED_OUT;
        _Atomic uint64_t *counter = atomic_load(&tally_readers[number].counter);
        if (counter && counter != tally_reader_counter())
            atomic_store(counter, 0);
        tally_reader_return_number(number);
    }
}
