#include "proc.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *open_file(pid_t id, const char *file)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", id, file);
    return fopen(path, "re");
}

const char *proc_value(pid_t id, const char *file, const char *key,
                       char value[static PROC_VALUE_BYTES])
{
    FILE *stream = open_file(id, file);
    *value = '\0';
    for (char line[PROC_VALUE_BYTES]; stream && !*value && fgets(line, sizeof line, stream);) {
        if (strncmp(line, key, strlen(key)) == 0)
            sscanf(line + strlen(key), " %255[^\n]", value);
    }
    if (stream)
        fclose(stream);
    return value;
}

/* ---- Threads ---- */

/* The first thread that passes the test, or 0. */
static pid_t find_thread(pid_t pid, bool (*test)(pid_t thread, const void *context),
                         const void *context)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    pid_t found = 0;
    for (const struct dirent *entry; threads && found == 0 && (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread != 0 && test(thread, context))
            found = thread;
    }
    if (threads)
        closedir(threads);
    return found;
}

static bool has_memory(pid_t thread, const void *unused)
{
    (void)unused;
    char value[PROC_VALUE_BYTES];
    return *proc_value(thread, "status", "VmSize:", value) != '\0';
}

pid_t proc_living_thread(pid_t pid)
{
    return find_thread(pid, has_memory, NULL);
}

/* The thread's id in its own PID namespace, or 0 if that namespace is ours. NSpid lists its id in
 * each namespace, from ours inwards. */
static uint64_t inner_id_of(pid_t thread)
{
    char value[PROC_VALUE_BYTES];
    const char *last = strrchr(proc_value(thread, "status", "NSpid:", value), '\t');
    return last ? strtoull(last, NULL, 10) : 0;
}

static bool has_inner_id(pid_t thread, const void *id)
{
    return inner_id_of(thread) == *(const uint64_t *)id;
}

pid_t proc_outer_thread_id(pid_t pid, uint64_t inner_id)
{
    return inner_id == 0 || inner_id_of(pid) == 0 ? (pid_t)inner_id
                                                  : find_thread(pid, has_inner_id, &inner_id);
}

/* ---- Identity ---- */

/* Fields are numbered as in proc(5). The second is the command, in brackets, and may hold
 * anything. */
static uint64_t stat_field(pid_t id, unsigned number)
{
    char text[1024] = "";
    FILE *stream = open_file(id, "stat");
    if (stream) {
        text[fread(text, 1, sizeof text - 1, stream)] = '\0';
        fclose(stream);
    }
    const char *field = strrchr(text, ')');
    for (unsigned i = 2; field && i < number; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

struct proc_identity proc_identity_of(pid_t pid)
{
    enum { START_TIME = 22, START_STACK = 28 };
    const pid_t thread = proc_living_thread(pid);
    return (struct proc_identity){.is_running = thread != 0,
                                  .start_time = stat_field(pid, START_TIME),
                                  .stack = stat_field(thread, START_STACK)};
}

/* ---- Children ---- */

bool proc_lists_children(void)
{
    return access("/proc/thread-self/children", F_OK) == 0;
}

struct child_visit {
    pid_t parent;
    void (*visit)(pid_t child, void *context);
    void *context;
};

/* Each thread has a list of the children that it made. Returns false so that find_thread() goes on
 * to every thread. */
static bool visit_children(pid_t thread, const void *context)
{
    const struct child_visit *children = context;
    char file[32], *word = NULL;
    snprintf(file, sizeof file, "task/%d/children", thread);
    FILE *stream = open_file(children->parent, file);
    for (size_t room = 0; stream && getdelim(&word, &room, ' ', stream) > 0;)
        children->visit((pid_t)strtol(word, NULL, 10), children->context);
    free(word);
    if (stream)
        fclose(stream);
    return false;
}

void proc_each_child(pid_t pid, void (*visit)(pid_t child, void *context), void *context)
{
    find_thread(pid, visit_children, &(struct child_visit){pid, visit, context});
}
