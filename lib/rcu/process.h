/* The two process-wide locks, and keeping them sound across fork(). Take them in this order. */
#ifndef TALLY_LIB_RCU_PROCESS_H
#define TALLY_LIB_RCU_PROCESS_H

/* Held while the collector moves chains, which a fork must not cut in two: the program cannot know
 * that such a table is being written. Never taken inside a read section. */
void tally_work_lock(void);
void tally_work_unlock(void);

/* Guards the process-wide lists, on slow paths only. Its holder waits for nothing else, enters no
 * read section and calls no function of the program's. */
void tally_process_lock(void);
void tally_process_unlock(void);

void tally_fork_hooks_install(void);

#endif
