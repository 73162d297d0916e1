#include "rcu/liburcu.h"

#include "base/misuse.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For the layout of a record, and for variables that only this form of the header declares. None of
 * its code is used. */
#define _LGPL_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <urcu/urcu-bp.h>

/* That form also replaces these two calls with inline code. */
#undef urcu_bp_read_lock
#undef urcu_bp_read_unlock
void urcu_bp_read_lock(void);
void urcu_bp_read_unlock(void);

_Static_assert(URCU_BP_GP_CTR_NEST_MASK == UINT32_MAX, "see nesting_of()");
_Static_assert(URCU_BP_GP_COUNT == 1, "see tally_open_section()");
_Static_assert(URCU_BP_GP_CTR_PHASE == UINT64_C(1) << 32, "see epoch_of()");
_Static_assert(offsetof(struct urcu_bp_reader, ctr) == 0, "a record begins with its counter");
_Static_assert(sizeof((struct urcu_bp_reader){0}.alloc) == sizeof(uint32_t), "see signature_in()");

/* liburcu 0.13 does not align its records as their type asks, so fields are reached by offset. */
static _Atomic uint32_t *signature_in(_Atomic uint64_t *counter)
{
    return as_pointer(as_bits(counter) + offsetof(struct urcu_bp_reader, alloc));
}

static const pthread_t *owner_in(_Atomic uint64_t *counter)
{
    return as_pointer(as_bits(counter) + offsetof(struct urcu_bp_reader, tid));
}

/* The assertions above are about the header, and this is about the library behind it. */
void tally_liburcu_check(void)
{
    _Atomic uint64_t *counter = tally_liburcu_own_counter();
    bool as_expected = counter && pthread_equal(*owner_in(counter), pthread_self()) &&
                       nesting_of(atomic_load(tally_liburcu_global_counter())) == 1;
    if (as_expected) {
        const uint32_t before = nesting_of(atomic_load(counter));
        urcu_bp_read_lock();
        as_expected = nesting_of(atomic_load(counter)) == before + 1;
        urcu_bp_read_unlock();
    }
    if (!as_expected)
        tally_misuse("liburcu", "this version keeps its read sections in a way that tally does not "
                                "know; versions 0.13 to 0.15 are supported");
}

/* ---- Counters ---- */

_Atomic uint64_t *tally_liburcu_own_counter(void)
{
    return as_pointer(as_bits(URCU_TLS(urcu_bp_reader)));
}

_Atomic uint64_t *tally_liburcu_global_counter(void)
{
    return as_pointer(as_bits(&urcu_bp_gp.ctr));
}

/* Adding 2 leaves alone the bit that liburcu compares. */
void tally_liburcu_advance_past(uint32_t epoch)
{
    _Atomic uint64_t *global = tally_liburcu_global_counter();
    if (epoch_of(atomic_load(global)) == epoch)
        atomic_fetch_add(global, 2 * URCU_BP_GP_CTR_PHASE);
}

/* ---- Fences and grace periods ---- */

bool tally_liburcu_has_membarrier(void)
{
    return urcu_bp_has_sys_membarrier;
}

/* musl's header may lack these. */
enum { PRIVATE_EXPEDITED = 8, REGISTER_PRIVATE_EXPEDITED = 16 };

static bool call_membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0) == 0;
}

/* liburcu registers the process for membarrier() once, as it loads. On Linux a child inherits that,
 * but under gVisor it has to register again. */
void tally_liburcu_fence_readers(void)
{
    const int saved = errno;
    if (!tally_liburcu_has_membarrier())
        cmm_smp_mb();
    else if (!call_membarrier(PRIVATE_EXPEDITED) &&
             !(call_membarrier(REGISTER_PRIVATE_EXPEDITED) && call_membarrier(PRIVATE_EXPEDITED)))
        tally_misuse("membarrier", "the system refuses a call that it allowed at first");
    errno = saved;
}

/* liburcu aborts if membarrier() fails, so a fence of ours goes first, to register if need be. It
 * also sleeps in poll(), a cancellation point, with its locks held. */
void tally_liburcu_synchronize(void)
{
    tally_liburcu_fence_readers();
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    urcu_bp_synchronize_rcu();
    pthread_setcancelstate(cancel_state, NULL);
}

/* ---- Threads that end, and fork ---- */

/* liburcu does not export its pthread key, so we search for the key whose value is this thread's
 * record. A second copy of tally finds none, since the first has cleared the value, and leaves the
 * hook to that copy. */
void tally_liburcu_set_exit_hook(bool enabled)
{
    static _Atomic pthread_key_t exit_key = PTHREAD_KEYS_MAX;
    const void *record = URCU_TLS(urcu_bp_reader);
    for (pthread_key_t key = 0; atomic_load(&exit_key) == PTHREAD_KEYS_MAX; key++) {
        if (key == PTHREAD_KEYS_MAX)
            return;
        if (pthread_getspecific(key) == record)
            atomic_store(&exit_key, key);
    }
    pthread_setspecific(atomic_load(&exit_key), enabled ? record : NULL);
}

/* A signature says which thread a record belongs to. It goes in `alloc`, so it must be neither 0
 * nor 1. The record's own `tid` cannot serve: a child's new threads get the stacks of the lost
 * ones, and with them the same pthread_t. */
static uint32_t signature_of(uint32_t thread_id)
{
    return thread_id + 2;
}

void tally_liburcu_sign_record(uint32_t thread_id)
{
    _Atomic uint64_t *counter = tally_liburcu_own_counter();
    if (counter)
        atomic_store(signature_in(counter), signature_of(thread_id));
}

/* The record stays in the register, where an empty counter holds nobody up. */
void tally_liburcu_close_sections(_Atomic uint64_t *counter, uint32_t thread_id)
{
    if (counter != tally_liburcu_own_counter() &&
        atomic_load(signature_in(counter)) == signature_of(thread_id))
        atomic_store(counter, 0);
}

bool tally_liburcu_seems_locked_for_fork(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, SIGSEGV) && sigismember(&blocked, SIGTERM);
}
