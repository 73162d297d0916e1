/* What the library keeps for each thread, from its first call to its exit, and across fork().
 *
 * The first call gives it the lowest free number, which selects its counters in every table. The
 * number is freed when the thread exits, and the next thread to take it carries on with those. */
#ifndef TALLY_LIB_RCU_THREAD_H
#define TALLY_LIB_RCU_THREAD_H

#include "rcu/readers.h"

/* What inlined calls need is in tally_thread. Its `id` is the thread's number times this. */
enum { ID_STEP = sizeof(struct tally_seat) };

/* The `id` of a thread whose every call must go through tally_thread_admit(): one that is new or
 * ending, has no number, or cannot use inlined read sections. Like TALLY_UPDATING, it matches no
 * table's seat. */
#define SLOW_PATH_ONLY (UINT32_MAX - 1)

enum thread_stage { THREAD_NEW, THREAD_ENROLLED, THREAD_ENDING };

struct thread {
    uint32_t number;
    uint32_t sections;     /* how many section_enter() has open */
    struct reader *reader; /* NULL while the thread has not been admitted */
    uint64_t draws;        /* advances with each random choice */
    void (*at_exit)(void); /* or NULL */
    enum thread_stage stage;
    uint8_t shared_calls[2]; /* by `access`: advances with each call on a table's shared counters */
    bool releasing;          /* a release function is running */
};

extern INTERNAL THREAD_LOCAL struct thread tally_self;

enum access { READS, WRITES };

void tally_thread_admit(enum access access, const char *call);

static inline bool thread_is_fast(void)
{
    return LIKELY(tally_thread.id < SLOW_PATH_ONLY);
}

/* Begins every call: numbers a new thread, and stops the program if it may not make the call. */
static inline void thread_admit(enum access access, const char *call)
{
    if (!thread_is_fast())
        tally_thread_admit(access, call);
}

/* Whether this is the child of a fork that may make no call. */
bool tally_process_is_unusable(void);

/* ThreadSanitizer cannot see liburcu's barriers, so it is told of them through this address. */
#define GRACE_TOKEN tally_reader(NO_NUMBER)

/* Through liburcu's calls, which suit any thread. */
void tally_section_enter(void);
void tally_section_leave(void);
uint32_t tally_section_depth(void);

/* How many sections the thread has open. */
static ALWAYS_INLINE uint32_t section_depth(void)
{
    return thread_is_fast() ? nesting_of(__atomic_load_n(tally_thread.section, __ATOMIC_RELAXED))
                            : tally_section_depth();
}

static ALWAYS_INLINE bool section_is_open(void)
{
    return section_depth() != 0;
}

/* The same, not counting sections that the program has opened through liburcu-bp itself. Inlined
 * calls do not count theirs in `sections`. But they can retire something only from an update
 * function, which the id shows. */
static inline bool own_section_is_open(void)
{
    return tally_self.sections != 0 || tally_thread.id == TALLY_UPDATING;
}

static inline void section_enter(void)
{
    tally_self.sections++;
    if (thread_is_fast())
        tally_open_section(tally_thread.section);
    else
        tally_section_enter();
}

static inline void section_leave(void)
{
    tally_self.sections--;
    if (thread_is_fast())
        tally_add_own(tally_thread.section, UINT64_MAX);
    else
        tally_section_leave();
}

#endif
