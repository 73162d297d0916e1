/* A model of ops/waiting.h for Spin: three writers and a mover that want the lock of one chain.
 * Each writer makes one call, which ends once it has written or the chain has moved. A writer that
 * has queued may also find that it no longer needs the lock, as when its key has been removed.
 *
 * By default no sleep has a deadline, and each change of state is one step. So a wake-up that the
 * code forgets leaves a writer asleep for ever, which Spin reports. No writer may then take the
 * lock ahead of one that has set TALLY_AWAITED.
 *
 * With DEADLINES defined, the things go wrong that deadlines are there for. A holder's change of
 * state is a load and a store, which can erase TALLY_AWAITED, and the first in the queue may be
 * suspended for good. The lock must still have one holder, and every other writer must finish.
 *
 * Spinning is left out: a writer that fails to lock joins the queue at once. */

#include "faults.pml"

#define WRITERS 3
#define NOBODY WRITERS

#define MOVED 0
#define LOCKED 1
#define LIVE 2
#define AWAITED 4
#define VERSION 8

byte state = LIVE;
byte queue[WRITERS], queued; /* the writers in it, in order, and how many */
bit is_first[WRITERS];
byte asleep_on_state, asleep_on_turn; /* sets of writers */

/* For the assertions. */
byte reserved_for = NOBODY;
bit is_held, has_moved, was_abandoned;

hidden byte i;

/* ---- The holder ---- */

inline begin_holding()
{
    assert(!is_held && !has_moved);
    is_held = true
}

inline head_wake(unless_fault)
{
    d_step {
        asleep_on_state = ((old & AWAITED) != 0 && FAULT != unless_fault -> 0 : asleep_on_state);
        old = 0
    }
}

#if FAULT == FAULT_UNLOCK_ERASES_AWAITED
#define unlocked(value) (((value) + VERSION - LOCKED) & ~AWAITED)
#else
#define unlocked(value) ((value) + VERSION - LOCKED)
#endif

/* With DEADLINES, this is tally_unlock() as a batch has it on x86-64. */
inline unlock()
{
#ifdef DEADLINES
    old = state;
    d_step { state = unlocked(old); is_held = false };
    old = state;
#else
    d_step { old = state; state = unlocked(old); is_held = false };
#endif
    head_wake(FAULT_UNLOCK_WAKES_NOBODY)
}

/* ---- The queue. Each of its changes is one step, since it has a lock of its own. ---- */

inline join()
{
    d_step { is_first[me] = queued == 0; queue[queued] = me; queued++; has_joined = true }
}

inline waiter_leave()
{
    d_step {
        i = 0;
        do
        :: queue[i] != me -> i++
        :: else -> break
        od;
        queued--;
        do
        :: i < queued -> queue[i] = queue[i + 1]; i++
        :: else -> break
        od;
        queue[queued] = 0;
        next = (is_first[me] && queued > 0 -> queue[0] : NOBODY);
        is_first[me] = false;
        if
        :: next != NOBODY -> is_first[next] = true
        :: else
        fi;
        was_abandoned = was_abandoned || reserved_for == me;
        reserved_for = (reserved_for == me -> NOBODY : reserved_for)
    };
    d_step {
        asleep_on_turn = asleep_on_turn & ~(FAULT == FAULT_LEAVE_WAKES_NOBODY -> 0 : 1 << next);
        next = 0
    }
}

/* ---- Sleeping. A deadline passes only when the writer would not just go back to sleep. ---- */

#define is_in(set) ((set & 1 << me) != 0)

inline await_turn()
{
    d_step { asleep_on_turn = asleep_on_turn | (is_first[me] -> 0 : 1 << me) };
    if
    :: !is_in(asleep_on_turn)
#if defined(DEADLINES) && FAULT != FAULT_NOBODY_PASSES
    :: d_step { is_in(asleep_on_turn) && (state & LOCKED) == 0 ->
            asleep_on_turn = asleep_on_turn & ~(1 << me);
            may_pass = true }
#endif
    fi
}

inline set_awaited()
{
    d_step {
        if
        :: state != MOVED || FAULT == FAULT_MOVED_CHAIN_AWAITED ->
            state = state | AWAITED;
            reserved_for = me
        :: else
        fi;
        seen = state
    }
}

inline await_unlock()
{
    do
    :: set_awaited();
        if
        :: (seen & LOCKED) == 0 -> break
        :: else
        fi;
        d_step { asleep_on_state = asleep_on_state | (state == seen -> 1 << me : 0) };
        if
        :: !is_in(asleep_on_state)
#if defined(DEADLINES) && FAULT != FAULT_SLEEP_HAS_NO_DEADLINE
        :: d_step { is_in(asleep_on_state) && state != seen ->
                asleep_on_state = asleep_on_state & ~(1 << me) }
#endif
        fi
    od
}

/* ---- Writers ---- */

/* head_try_lock_past_queue() reads TALLY_AWAITED before its compare-and-swap, and tally_try_lock()
 * expects it to be clear. */
#define goes_first (was_first || may_pass || FAULT == FAULT_LOCK_IGNORES_AWAITED)
#define CLEARED (was_first && FAULT != FAULT_FIRST_KEEPS_AWAITED -> AWAITED : 0)

proctype writer(byte me)
{
    bit has_joined, was_first, may_pass;
    byte seen, old, next;

    do
    :: d_step { seen = state; assert(has_moved == (state == MOVED)) };
        if
        :: seen == MOVED -> break
        :: seen != MOVED && has_joined -> break
#ifdef DEADLINES
        :: seen != MOVED && me == 0 && is_first[me] -> end_suspended: false
#endif
        :: seen != MOVED -> was_first = is_first[me]
        fi;
        seen = (seen & ~(LOCKED | AWAITED)) | (goes_first -> state & AWAITED : 0);
        if
        :: d_step { state == seen ->
#ifndef DEADLINES
                assert(reserved_for == NOBODY || reserved_for == me);
#endif
                reserved_for = (was_first -> NOBODY : reserved_for);
                state = (state & ~CLEARED) + LOCKED;
                begin_holding();
                seen = 0; was_first = false; may_pass = false };
            unlock();
            break
        :: d_step { state != seen -> seen = 0; was_first = false }
        fi;
        /* tally_waiter_wait() */
        if
        :: state == MOVED
        :: else ->
            if
            :: !has_joined -> join()
            :: else -> may_pass = false
            fi;
            if
            :: is_first[me] -> await_unlock()
            :: else -> await_turn()
            fi
        fi
    od;
    if
    :: has_joined -> waiter_leave()
    :: else
    fi;
    d_step { has_joined = false; may_pass = false; seen = 0 }
}

/* It takes the lock even if a sleeper is next in line, and never sleeps. */
proctype mover()
{
    byte old;

    if
    :: skip
    :: d_step { (state & LOCKED) == 0 -> state = state + LOCKED; begin_holding() };
#ifdef DEADLINES
        old = state;
        d_step { state = MOVED; has_moved = true };
#else
        d_step { old = state; state = MOVED; has_moved = true };
#endif
        head_wake(FAULT_MOVE_WAKES_NOBODY)
    fi
}

init
{
    atomic { run writer(0); run writer(1); run writer(2); run mover() };
#ifndef DEADLINES
    /* Attempts cannot lock the chain while the bit is set, so it must not outlast its use. */
    d_step { _nr_pr == 1 -> assert((state & AWAITED) == 0 || was_abandoned) }
#endif
}
