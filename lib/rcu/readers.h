/* The threads that read, by number, and their places in liburcu's register.
 *
 * liburcu takes locks of its own as a thread joins its register, as one leaves, and for a whole
 * grace period. A child that inherited one would hang. liburcu's fork hooks are no answer, since
 * they deadlock if a second copy of tally or the program calls them too. So a thread says here when
 * it is inside liburcu, and a fork waits for that to end. */
#ifndef TALLY_LIB_RCU_READERS_H
#define TALLY_LIB_RCU_READERS_H

#include "rcu/liburcu.h"

/* Threads past this many at once have no number, and use each table's shared counters. */
enum { MOST_THREADS = 1 << 14, NO_NUMBER = MOST_THREADS };

/* Whether a thread may be holding one of liburcu's locks, and why. */
enum whereabouts {
    OUTSIDE_LIBURCU,
    JOINING_LIBURCU,
    WAITING_IN_LIBURCU,
    PRESUMED_LOCKED_OUT, /* waiting there, but for a lock that the program has taken to fork */
    LEAVING_LIBURCU,     /* the thread is ending, and liburcu's exit hook may run at any moment */
};

struct reader {
    /* liburcu's counter for the thread, or NULL. */
    _Atomic(_Atomic uint64_t *) counter;
    _Atomic(enum whereabouts) whereabouts;
    /* 0 if the number is free. If it was taken during a fork, the id of the process in which that
     * happened, and otherwise UINT32_MAX. */
    _Atomic uint32_t taken;

    /* For finding a thread that holds up freeing. A time is 0 for never. */
    _Atomic uint32_t thread_id;       /* the kernel's */
    _Atomic uint32_t awaited_epoch;   /* of the last section that a grace period found open */
    _Atomic uint64_t awaited_since;   /* when it did */
    _Atomic uint64_t releasing_since; /* when the release that the thread is running began */
};

/* For inspect/beacon.h. Other code uses the functions. */
extern INTERNAL struct reader tally_readers[MOST_THREADS + 1];
extern INTERNAL struct thread_counts {
    _Atomic uint64_t numbers, unnumbered;
} tally_thread_counts;

struct reader *tally_reader(uint32_t number);

/* One more than the highest number ever given out. */
uint32_t tally_thread_numbers(void);

/* Advances just after a number is taken, and just after one is returned. */
uint64_t tally_thread_turnover(void);

/* The value of its counter, or 0 if it has none. */
uint64_t tally_reader_look(const struct reader *reader);

/* Whether some thread has no number, so that only liburcu knows what it is doing. */
bool tally_readers_are_unnumbered(void);

/* ---- For the calling thread ---- */

/* The lowest free number, or NO_NUMBER. */
uint32_t tally_reader_take_number(void);
void tally_reader_return_number(uint32_t number);

/* Joins the register, and keeps liburcu's exit hook from running until tally_reader_leave(). */
void tally_reader_arrive(uint32_t number);

/* For a thread that is ending. Call it again if the thread has to join the register once more. */
void tally_reader_leave(uint32_t number);

/* liburcu's grace period. It has no deadline, so the caller must be able to wait for any reader. */
void tally_readers_synchronize(uint32_t number);

/* False in the child of a fork that may have interrupted one of liburcu's grace periods. */
bool tally_readers_can_synchronize(void);

/* In the child of a fork: closes the sections of the threads that are gone, and frees their
 * numbers. Threads that an earlier fork hook of the program's has started are left alone. */
void tally_readers_forget_others(uint32_t own_number);

/* ---- Stalls ---- */

/* The latest stall of each kind that was long enough to be a finding, for after it has ended. */
extern INTERNAL struct past_stalls {
    struct past_stall {
        _Atomic uint64_t since, seen_at; /* when it began, and was last known to be going on */
        _Atomic uint32_t thread_id;
    } reader, release;
} tally_past_stalls;

/* The thread has been holding up freeing from the time `since` until now. */
void tally_stall_note(struct past_stall *past, const struct reader *reader, uint64_t since,
                      uint64_t now);

#endif
