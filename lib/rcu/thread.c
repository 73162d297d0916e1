/* A lookup may be a thread's first call. So nothing here allocates, and only joining liburcu's
 * register can wait. */
#include "rcu/thread.h"

#include "base/misuse.h"
#include "rcu/process.h"
#include "rcu/readers.h"
#include "rcu/section.h"
#include "table/counters.h"

#include <pthread.h>

_Thread_local struct thread tally_self = {.fast_number = SLOW_PATH_ONLY, .number = NO_NUMBER};

static _Atomic uint64_t taken[MOST_THREADS / 64];
static _Atomic uint32_t numbers;
static _Atomic uint64_t arrivals;
static pthread_key_t exit_key;
static bool have_exit_key;
static bool refusing;

uint32_t tally_thread_numbers(void)
{
    return atomic_load(&numbers);
}

static uint64_t number_bit(uint32_t number)
{
    return UINT64_C(1) << number % 64;
}

/* Acquires what the number's last holder released when it returned it. */
bool tally_thread_number_borrow(uint32_t number)
{
    if (atomic_fetch_or(&taken[number / 64], number_bit(number)) & number_bit(number))
        return false;
    race_checker_observe(taken);
    return true;
}

void tally_thread_number_return(uint32_t number)
{
    race_checker_publish(taken);
    atomic_fetch_and(&taken[number / 64], ~number_bit(number));
}

static uint32_t take_lowest_number(void)
{
    for (uint32_t word = 0; word < MOST_THREADS / 64; word++) {
        for (uint64_t vacant; (vacant = ~atomic_load(&taken[word])) != 0;) {
            const uint32_t number = 64 * word + lowest_bit(vacant);
            if (!tally_thread_number_borrow(number))
                continue;
            uint32_t seen = atomic_load(&numbers);
            while (seen <= number && !atomic_compare_exchange_weak(&numbers, &seen, number + 1)) {
            }
            return number;
        }
    }
    return NO_NUMBER;
}

static void give_up_number(void)
{
    tally_reader_gone(tally_self.number);
    tally_thread_number_return(tally_self.number);
    tally_self.number = NO_NUMBER;
    tally_self.fast_number = SLOW_PATH_ONLY;
}

/* Comes round again until liburcu's exit hook has run. A later hook that calls the library takes a
 * number anew, and this runs again after that too. */
static void on_thread_exit(void *self)
{
    if (!tally_reader_is_registered() || pthread_setspecific(exit_key, self) != 0)
        give_up_number();
}

static void prepare_process(void)
{
    have_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    tally_fork_hooks_install();
}

static void enrol(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    tally_self.draws = atomic_fetch_add(&arrivals, 1) << 32;
    tally_self.number = have_exit_key ? take_lowest_number() : NO_NUMBER;
    /* Now, because registering under one of the library's locks could deadlock with a fork. */
    tally_reader_arrive(tally_self.number);
    if (tally_self.number != NO_NUMBER && pthread_setspecific(exit_key, &tally_self) != 0)
        give_up_number();
}

/* As early as can be: the program's own fork hooks then run outside tally's, the key is among the
 * first 32, which glibc sets without allocating, and liburcu maps its register while there is room.
 * Another constructor may still call first. */
__attribute__((constructor)) static void enrol_loading_thread(void)
{
    if (tally_self.number == NO_NUMBER)
        enrol();
}

void tally_thread_admit(enum access access, const char *call)
{
    if (refusing)
        tally_misuse(call, "this process was forked inside a read section or a release function, "
                           "so it may only exec or _exit");
    if (tally_self.fast_number == RUNNING_UPDATE) {
        if (access == WRITES)
            tally_misuse(call, "an update function may read tables, but must not write to one");
        return;
    }
    if (tally_self.number == NO_NUMBER)
        enrol();
    if (tally_self.number != NO_NUMBER && fast_sections_work() && !race_checker_is_blind())
        tally_self.fast_number = counters_offset(tally_self.number);
}

void tally_threads_forget_others(void)
{
    for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
        if (number != tally_self.number)
            tally_thread_number_return(number);
    }
}

void tally_threads_refuse(void)
{
    refusing = true;
    tally_self.fast_number = SLOW_PATH_ONLY;
}

bool tally_threads_are_refused(void)
{
    return refusing;
}
