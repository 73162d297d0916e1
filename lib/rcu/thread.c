/* A lookup may be a thread's first call. So nothing here allocates, and only joining liburcu's
 * register can wait. */
#include "rcu/thread.h"

#include "base/lock.h"
#include "base/misuse.h"
#include "base/pages.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "rcu/drafts.h"

#include <urcu/urcu-bp.h>

THREAD_LOCAL struct tally_thread tally_thread = {.id = SLOW_PATH_ONLY};
THREAD_LOCAL struct thread tally_self = {.number = NO_NUMBER};

static pthread_key_t exit_key;
static const char *why_unusable;

/* ---- fork ---- */

bool tally_process_is_unusable(void)
{
    return why_unusable != NULL;
}

static void before_fork(void)
{
    if (!why_unusable)
        tally_guards_before_fork();
}

static void after_fork_in_parent(void)
{
    if (!why_unusable)
        tally_guards_after_fork();
}

static void after_fork_in_child(void)
{
    if (why_unusable)
        return;
    const bool sound = tally_guards_in_child();
    if (tally_self.releasing ||
        (tally_self.reader && nesting_of(tally_reader_look(tally_self.reader)) != 0))
        why_unusable = "this process was forked inside a read section or a release function, "
                       "so it may only exec or _exit";
    else if (!sound)
        why_unusable = "this process was forked while another thread was stuck inside tally, "
                       "so it may only exec or _exit";
    if (why_unusable)
        tally_thread.id = SLOW_PATH_ONLY;
    tally_readers_forget_others(tally_self.number);
    tally_guards_after_fork();
}

/* ---- Ending ---- */

/* The destructor of `exit_key`. It lets liburcu's destructor run, and sets the key again, so as to
 * be called again, until that has happened. Other destructors may call the library at any point, so
 * from now on each call checks that the thread is still registered. */
static void on_thread_exit(void *self)
{
    if (tally_self.at_exit)
        tally_self.at_exit();
    tally_scratch_free_all();
    tally_malloc_total_flush();
    tally_thread.id = SLOW_PATH_ONLY;
    if (tally_self.stage != THREAD_ENDING) {
        tally_self.stage = THREAD_ENDING;
        tally_reader_leave(tally_self.number);
        tally_fork_exemption_begin();
    }
    if (tally_liburcu_own_counter() && pthread_setspecific(exit_key, self) == 0)
        return;
    tally_reader_return_number(tally_self.number);
    tally_self.number = NO_NUMBER;
    tally_self.reader = NULL;
}

/* ---- Starting ---- */

static void prepare_process(void)
{
    if (pthread_key_create(&exit_key, on_thread_exit) != 0 ||
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0)
        tally_misuse("pthread_key_create", "the system has no room for the library's hooks");
}

/* If the key cannot be set, the thread keeps its number and its place with liburcu for ever. */
static void enrol(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint64_t arrivals;
    pthread_once(&once, prepare_process);
    tally_self.draws = atomic_fetch_add(&arrivals, 1) << 32;
    tally_self.number = tally_reader_take_number();
    tally_self.reader = tally_reader(tally_self.number);
    tally_thread.draft = tally_draft_of(tally_self.number);
    tally_thread.must_throttle = atomic_load(&tally_threads_are_forbidden);
    if (tally_self.stage == THREAD_NEW) {
        tally_reader_arrive(tally_self.number);
        tally_thread.section = as_pointer(as_bits(tally_liburcu_own_counter()));
        tally_thread.epoch = as_pointer(as_bits(tally_liburcu_global_counter()));
        tally_self.stage = THREAD_ENROLLED;
    }
    pthread_setspecific(exit_key, &tally_self);
}

/* Done as the library loads, so that the key is among the first 32, which glibc sets without
 * allocating, and liburcu maps its register before memory can be short. Another constructor may
 * still call the library first. */
__attribute__((constructor)) static void enrol_loading_thread(void)
{
    if (!tally_self.reader)
        enrol();
    tally_liburcu_check();
}

void tally_thread_admit(enum access access, const char *call)
{
    if (why_unusable)
        tally_misuse(call, why_unusable);
    if (tally_thread.id == TALLY_UPDATING) {
        if (access == WRITES)
            tally_misuse(call, "an update function may read tables, but must not write to one");
        return;
    }
    if (!tally_self.reader)
        enrol();
    if (tally_self.stage == THREAD_ENDING)
        tally_reader_leave(tally_self.number);
    else if (tally_self.number != NO_NUMBER && tally_liburcu_has_membarrier() &&
             !race_checker_is_blind())
        tally_thread.id = tally_self.number * ID_STEP;
}

void tally_section_enter(void)
{
    urcu_bp_read_lock();
}

void tally_section_leave(void)
{
    if (UNLIKELY(__tsan_release))
        __tsan_release(GRACE_TOKEN);
    urcu_bp_read_unlock();
}

uint32_t tally_section_depth(void)
{
    const _Atomic uint64_t *counter = tally_liburcu_own_counter();
    return counter ? nesting_of(relaxed_load(counter)) : 0;
}
