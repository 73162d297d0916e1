#include "rcu/readers.h"

#include "base/lock.h"
#include "model/diagnosis.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>
#include <urcu/urcu-bp.h>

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
    const uint32_t process = atomic_load(&tally_forks_running) ? (uint32_t)getpid() : UINT32_MAX;
    for (uint32_t number = 0; number < MOST_THREADS; number++) {
        _Atomic uint32_t *taken = &tally_readers[number].taken;
        if (!atomic_load(taken) && atomic_compare_exchange_strong(taken, &(uint32_t){0}, process)) {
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
    atomic_store(&reader->taken, 0);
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

static void join(uint32_t number)
{
    urcu_bp_register_thread();
    tally_liburcu_sign_record(atomic_load(&tally_readers[number].thread_id));
    atomic_store(&tally_readers[number].counter, tally_liburcu_own_counter());
}

/* liburcu's pthread key was made before ours, so its destructor would run first. We could then
 * neither make it wait for a fork, nor stop other threads from reading the counter that it frees.
 * So it is switched off until our own destructor has run. */
void tally_reader_arrive(uint32_t number)
{
    announce(number, JOINING_LIBURCU);
    join(number);
    tally_liburcu_set_exit_hook(false);
    atomic_store(&tally_readers[number].whereabouts, OUTSIDE_LIBURCU);
}

void tally_reader_leave(uint32_t number)
{
    if (atomic_load(&tally_readers[number].whereabouts) != LEAVING_LIBURCU)
        announce(number, LEAVING_LIBURCU);
    join(number);
    tally_liburcu_set_exit_hook(true);
}

void tally_readers_synchronize(uint32_t number)
{
    const enum whereabouts before = atomic_load(&tally_readers[number].whereabouts);
    announce(number, WAITING_IN_LIBURCU);
    tally_liburcu_synchronize();
    atomic_store(&tally_readers[number].whereabouts, before);
}

/* ---- Stalls ---- */

struct past_stalls tally_past_stalls;

/* Two threads that note stalls at once can leave a mixture of the two, which is still a stall. */
void tally_stall_note(struct past_stall *past, const struct reader *reader, uint64_t since,
                      uint64_t now)
{
    if (in_seconds(time_from(since, now)) < STALLED_SECONDS)
        return;
    atomic_store(&past->thread_id, atomic_load(&reader->thread_id));
    atomic_store(&past->seen_at, now);
    atomic_store(&past->since, since);
}

static void forget_stalls(void)
{
    atomic_store(&tally_past_stalls.reader.since, 0);
    atomic_store(&tally_past_stalls.release.since, 0);
}

FORK_GUARD(stall_guard, .in_child = forget_stalls);

/* ---- fork ---- */

/* A fork does not wait for ever. After LOCKED_OUT_AFTER, it presumes that a thread inside liburcu
 * is blocked on a lock that the program's own fork hook has taken. After ELSEWHERE_AFTER, it
 * presumes that an exiting thread is in some other destructor, which may be waiting for the thread
 * that forks. */
#define LOCKED_OUT_AFTER (30 * MILLISECOND)
#define ELSEWHERE_AFTER (150 * MILLISECOND)

static bool grace_period_was_cut;

bool tally_readers_can_synchronize(void)
{
    return !grace_period_was_cut;
}

/* If the program has taken liburcu's locks to fork, a thread that stays inside liburcu is waiting
 * for them, and has none. No later fork waits for a thread that this one has given up on. */
static bool some_thread_is_inside(uint64_t waited)
{
    bool inside = false;
    for (struct reader *reader = tally_readers; reader < tally_readers + tally_thread_numbers();
         reader++) {
        enum whereabouts seen = atomic_load(&reader->whereabouts);
        if (seen == OUTSIDE_LIBURCU || seen == PRESUMED_LOCKED_OUT)
            continue;
        if ((seen == LEAVING_LIBURCU && waited >= ELSEWHERE_AFTER) ||
            (waited >= LOCKED_OUT_AFTER && tally_liburcu_seems_locked_for_fork()))
            atomic_compare_exchange_strong(&reader->whereabouts, &seen,
                                           seen == WAITING_IN_LIBURCU ? PRESUMED_LOCKED_OUT
                                                                      : OUTSIDE_LIBURCU);
        else
            inside = true;
    }
    return inside;
}

FORK_GUARD(guard, .is_busy = some_thread_is_inside);

static bool began_in_this_process(const struct reader *reader)
{
    const uint32_t process = atomic_load(&reader->taken);
    return process != UINT32_MAX && process == (uint32_t)getpid();
}

void tally_readers_forget_others(uint32_t own_number)
{
    atomic_store(&tally_readers[own_number].thread_id, own_thread_id());
    tally_liburcu_sign_record(own_thread_id());
    for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
        const struct reader *reader = &tally_readers[number];
        if (number == own_number || !atomic_load(&reader->taken) || began_in_this_process(reader))
            continue;
        grace_period_was_cut |= atomic_load(&reader->whereabouts) == PRESUMED_LOCKED_OUT;
        _Atomic uint64_t *counter = atomic_load(&reader->counter);
        if (counter)
            tally_liburcu_close_sections(counter, atomic_load(&reader->thread_id));
        tally_reader_return_number(number);
    }
}
