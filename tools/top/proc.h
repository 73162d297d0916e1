/* What /proc says about a process, other than its memory. Ids are those of our PID namespace. */
#ifndef TALLY_TOP_PROC_H
#define TALLY_TOP_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { PROC_VALUE_BYTES = 256 };

/* Copies what follows `key` on its line of /proc/ID/FILE. Empty if there is no such line. */
const char *proc_value(pid_t id, const char *file, const char *key,
                       char value[static PROC_VALUE_BYTES]);

/* A thread through which the process's memory can be read. The main thread will not do if it has
 * exited before the others. 0 if the process has ended, or is a kernel thread. */
pid_t proc_living_thread(pid_t pid);

/* Translates a thread's id from the process's PID namespace to ours. 0 if there is no such
 * thread. */
pid_t proc_outer_thread_id(pid_t pid, uint64_t inner_id);

struct proc_identity {
    bool is_running;
    uint64_t start_time; /* tells the process from a later one with the same id */
    uint64_t stack;      /* the address at which its stack starts, which changes at exec */
};

struct proc_identity proc_identity_of(pid_t pid);

/* Whether the kernel lists children at all. */
bool proc_lists_children(void);

/* A child may be missed while its siblings are ending. */
void proc_each_child(pid_t pid, void (*visit)(pid_t child, void *context), void *context);

#endif
