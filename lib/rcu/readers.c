#include "rcu/readers.h"

#include "base/wait.h"
#include "rcu/thread.h"

#include <pthread.h>
#include <stddef.h>

/* For the layout of a reader's record. None of the header's code is used. */
#define _LGPL_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <urcu/urcu-bp.h>

/* Rounds of tally_back_off(), about a second. A thread that is leaving for so long is past the
 * lock, and in some other exit hook, which may be waiting for the thread that forks. */
enum { MOST_ROUNDS = 1000 };

/* An arriving thread and a forking one each set their own and then read the other's. */
static _Atomic uint32_t arriving;
static _Atomic bool forking;

/* Threads that a fork turned away. They poll, so the next fork lets them through first. */
static _Atomic uint32_t barred;

/* By thread number, and set while counted in `arriving`. liburcu never unmaps a record. */
static struct reader {
    _Atomic(const pthread_t *) owner; /* the field of its record that names the thread */
    pthread_t thread;
} readers[MOST_THREADS + 1];

static bool try_to_arrive(void)
{
    atomic_fetch_add(&arriving, 1);
    if (!atomic_load(&forking))
        return true;
    atomic_fetch_sub(&arriving, 1);
    return false;
}

void tally_reader_arrive(uint32_t number)
{
    if (!try_to_arrive()) {
        atomic_fetch_add(&barred, 1);
        for (unsigned round = SPIN_ROUNDS; !try_to_arrive(); round++)
            tally_back_off(round);
        atomic_fetch_sub(&barred, 1);
    }
    urcu_bp_register_thread();
    /* By offset, since liburcu 0.13 misaligns its records. */
    const uint64_t owner = as_bits(URCU_TLS(urcu_bp_reader)) + offsetof(struct urcu_bp_reader, tid);
    readers[number].thread = pthread_self();
    atomic_store(&readers[number].owner, as_pointer(owner));
    atomic_fetch_sub(&arriving, 1);
}

void tally_reader_gone(uint32_t number)
{
    atomic_store(&readers[number].owner, NULL);
}

bool tally_reader_is_registered(void)
{
    return URCU_TLS(urcu_bp_reader) != NULL;
}

/* With the register locked. liburcu wipes the record of a thread that leaves. */
static bool is_leaving(const struct reader *reader)
{
    const pthread_t *owner = atomic_load(&reader->owner);
    return owner && !pthread_equal(*owner, reader->thread);
}

/* An arriving thread needs the register, and a grace period may be waiting for that thread. So
 * arrivals can be neither waited for after liburcu's hook, nor barred before it. */
static bool try_to_bar_arrivals(void)
{
    if (atomic_load(&barred) != 0)
        return false;
    urcu_bp_before_fork();
    atomic_store(&forking, true);
    if (atomic_load(&arriving) == 0)
        return true;
    tally_readers_after_fork_in_parent();
    return false;
}

void tally_readers_before_fork(void)
{
    for (unsigned round = SPIN_ROUNDS; !try_to_bar_arrivals(); round++)
        tally_back_off(round);
    for (uint32_t number = 0, round = 0; number < tally_thread_numbers(); number++) {
        while (is_leaving(&readers[number])) {
            if (round < MOST_ROUNDS && number != tally_self.number)
                tally_back_off(round++);
            else
                tally_reader_gone(number); /* so that no later fork waits for it */
        }
    }
}

void tally_readers_after_fork_in_parent(void)
{
    atomic_store(&forking, false);
    urcu_bp_after_fork_parent();
}

void tally_readers_forget_others(void)
{
    atomic_store(&arriving, 0);
    atomic_store(&barred, 0);
    atomic_store(&forking, false);
    for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
        if (number != tally_self.number)
            tally_reader_gone(number);
    }
}
