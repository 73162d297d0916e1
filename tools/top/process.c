/* A running process, read through /proc/PID/mem, which neither stops it nor attaches to it.
 *
 * process_vm_readv() would work too, but it pins the pages that it reads, and so makes the children
 * of a fork copy pages that they were sharing. Another advantage of an open file is that it still
 * refers to the same process if the id is reused. */
#include "image.h"
#include "mappings.h"
#include "messages.h"
#include "proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct process {
    struct image image;
    pid_t thread; /* a living thread, since the main thread may have exited */
    int memory;
    int root; /* its root directory, kept open so that its files can be found after it has ended */
};

/* A process in a time namespace has a monotonic clock of its own. */
static uint64_t clock_offset_of(pid_t id)
{
    char value[PROC_VALUE_BYTES], *rest;
    const long long seconds =
        strtoll(proc_value(id, "timens_offsets", "monotonic", value), &rest, 10);
    return (uint64_t)seconds * 1000000000 + strtoull(rest, NULL, 10);
}

/* ---- Programs and libraries ---- */

/* Opens a module's file under the process's own root directory, which in a container is not
 * ours. */
static int find_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                     char **path, Elf **elf)
{
    (void)module;
    (void)base;
    (void)elf;
    const struct process *process = *context;
    char rooted[PATH_MAX];
    snprintf(rooted, sizeof rooted, "/proc/self/fd/%d%s", process->root, name);
    struct stat file;
    if (stat(rooted, &file) != 0 || !S_ISREG(file.st_mode))
        return -1;
    *path = strdup(rooted);
    return open(rooted, O_RDONLY | O_CLOEXEC);
}

static int set_context(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                       void *process)
{
    (void)module;
    (void)name;
    (void)start;
    *context = process;
    return DWARF_CB_OK;
}

static Dwfl *report(struct image *image)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_file,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    Dwfl *dwfl = allocated(dwfl_begin(&callbacks));
    mappings_report(image, ((struct process *)image)->thread, dwfl);
    dwfl_report_end(dwfl, NULL, NULL);
    dwfl_getmodules(dwfl, set_context, image, 0);
    return dwfl;
}

/* ---- Memory ---- */

static size_t read_memory(const struct image *image, uint64_t address, void *out, size_t bytes)
{
    const ssize_t got = pread(((const struct process *)image)->memory, out, bytes, (off_t)address);
    return got > 0 ? (size_t)got : 0;
}

static void close_files(struct image *image)
{
    close(((struct process *)image)->memory);
    close(((struct process *)image)->root);
}

static void explain_refusal(pid_t pid)
{
    char value[PROC_VALUE_BYTES];
    const unsigned long owner = strtoul(proc_value(pid, "status", "Uid:", value), NULL, 10);
    if (geteuid() == 0)
        complain("no permission to read process %d: root needs CAP_SYS_PTRACE for it, which in a "
                 "container is --cap-add=SYS_PTRACE",
                 pid);
    else if (owner != geteuid())
        complain("no permission to read process %d, which belongs to user %lu: run tally-top as "
                 "that user, or with sudo",
                 pid, owner);
    else
        complain("no permission to read process %d, because it is not dumpable or "
                 "kernel.yama.ptrace_scope forbids it: run tally-top with sudo",
                 pid);
}

static int open_memory(pid_t pid, pid_t thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", thread);
    const int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory >= 0)
        return memory;
    if (errno == EACCES || errno == EPERM)
        explain_refusal(pid);
    else if (errno == ENOENT || errno == ESRCH)
        complain("process %d has ended, or is a kernel thread: find a running one with pgrep", pid);
    else
        complain("cannot open %s: %s", path, strerror(errno));
    return -1;
}

struct image *process_open(pid_t pid)
{
    static const struct image_kind kind = {read_memory, report, close_files};
    char value[PROC_VALUE_BYTES];
    if (!*proc_value(pid, "status", "Tgid:", value)) {
        if (errno == EACCES || errno == EPERM)
            complain("no permission to look at process %d: run tally-top with sudo", pid);
        else if (errno == EMFILE)
            complain("too many open files to read process %d: raise ulimit -n", pid);
        else
            complain("no such process: %d; find the id with pgrep or ps", pid);
        return NULL;
    }
    pid = (pid_t)strtol(value, NULL, 10);
    const pid_t thread = proc_living_thread(pid);
    const int memory = open_memory(pid, thread);
    if (memory < 0)
        return NULL;

    snprintf(value, sizeof value, "/proc/%d/root", thread);
    struct process *process = allocated(malloc(sizeof *process));
    *process = (struct process){
        .image = {.kind = &kind,
                  .pid = pid,
                  .clock_offset = clock_offset_of(thread) - clock_offset_of(getpid())},
        .thread = thread,
        .memory = memory,
        .root = open(value, O_PATH | O_CLOEXEC),
    };
    struct image *image = &process->image;
    snprintf(image->command, sizeof image->command, "%.16s", proc_value(pid, "comm", "", value));
    snprintf(value, sizeof value, "process %d", pid);
    image->title = allocated(strdup(value));
    image_dwfl(image);
    return image;
}
