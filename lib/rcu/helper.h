/* The helper thread, which runs the jobs that it is handed and knows nothing about them.
 *
 * It starts when there is work and ends after half a second without any. One is enough until a slow
 * release function keeps it from another table, whose writers then start a second. Where no thread
 * may or can be started, writers stand in for it. */
#ifndef TALLY_LIB_RCU_HELPER_H
#define TALLY_LIB_RCU_HELPER_H

#include "base/wait.h"

/* How often the helper looks for work that nobody is waiting for. */
#define HELPER_TICK (10 * MILLISECOND)

/* A job that has more to do returns after about this long, so that the others get a turn. */
#define JOB_SLICE MILLISECOND

/* A reader, a release or the system that makes no progress for this long has stalled. */
#define STALL (250 * MILLISECOND)

enum job_occasion {
    ON_HELPER,
    HELPER_ENDING, /* the last helper is about to end, having been idle for a while */
    STANDING_IN,   /* on a writer, with no helper: it must not wait for a reader */
    FOR_BARRIER,   /* in tally_barrier(): finish whatever needs no waiting */
};

#define JOB_DONE UINT64_MAX

struct job {
    /* Returns the nanoseconds until it should run again, or JOB_DONE. It is called outside
     * tally's read sections, on any number of threads at once. */
    uint64_t (*run)(enum job_occasion occasion);
    _Atomic bool known;
    struct job *next;
};

/* From now on the job runs whenever the others do. */
void tally_job_add(struct job *job);

/* Adds the job, and has all jobs run within a tick, starting a helper if need be. Call it after
 * leaving work for the job. */
void tally_job_request(struct job *job);

/* Runs every job on the calling thread. Returns the soonest that one should run again. */
uint64_t tally_jobs_run(enum job_occasion occasion);

/* Has a helper that is asleep run the jobs now. False if each is in the middle of one. */
bool tally_helper_wake(void);

/* Unless one is asleep, or there are too many. */
void tally_helper_start_another(void);

/* Whether the writers have to do the helper's work. */
bool tally_helper_is_unavailable(void);

/* For a thread whose request found no helper, at the end of a write: tries again, or runs the jobs
 * itself if they are due. Returns whether the thread should come back after its next write. */
bool tally_helper_stand_in(void);

/* Set once the helper that is calling should end, and never on any other thread. */
const _Atomic bool *tally_helper_stop_flag(void);

/* Whether the process has begun to exit, after which only a barrier runs release functions. */
bool tally_helper_is_gone_for_good(void);

/* Ends every helper, and waits a short while for them to go. */
void tally_helpers_stop(void);

#endif
