/* A running process, read through /proc/PID/mem. That neither stops it nor attaches to it.
 *
 * process_vm_readv() would do too, but it pins what it reads, and so makes the children of a fork
 * copy pages that they were sharing. An open file also stays with its process if the id is reused.
 */
#include "image.h"
#include "messages.h"

#include <dirent.h>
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
    pid_t thread; /* one that is alive, which the first need not be */
    int memory;
};

/* ---- /proc ---- */

/* Copies what follows `key` on its line of /proc/ID/FILE. Empty if there is no such line. */
static const char *look_up(pid_t id, const char *file, const char *key, char value[static 64])
{
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/%s", id, file);
    FILE *stream = fopen(path, "re");
    *value = '\0';
    while (stream && !*value && fgets(line, sizeof line, stream)) {
        if (strncmp(line, key, strlen(key)) == 0)
            sscanf(line + strlen(key), " %63[^\n]", value);
    }
    if (stream)
        fclose(stream);
    return value;
}

/* 0 if none has any memory: the process has ended, or is part of the kernel. */
static pid_t thread_with_memory(pid_t pid)
{
    char path[64], value[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    pid_t found = 0;
    for (const struct dirent *entry; threads && found == 0 && (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (*look_up(thread, "status", "VmSize:", value))
            found = thread;
    }
    if (threads)
        closedir(threads);
    return found;
}

/* A process in a time namespace has a monotonic clock of its own. */
static uint64_t clock_offset_of(pid_t id)
{
    char value[64], *rest;
    const long long seconds = strtoll(look_up(id, "timens_offsets", "monotonic", value), &rest, 10);
    return (uint64_t)seconds * 1000000000 + strtoull(rest, NULL, 10);
}

/* ---- Programs and libraries ---- */

/* A path means what the process would mean by it, which in a container is not what we would. */
static int find_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                     char **path, Elf **elf)
{
    (void)module;
    (void)base;
    (void)elf;
    const struct process *process = *context;
    char rooted[PATH_MAX];
    snprintf(rooted, sizeof rooted, "/proc/%d/root%s", process->thread, name);
    struct stat file;
    if (stat(rooted, &file) != 0 || !S_ISREG(file.st_mode))
        return -1;
    *path = strdup(rooted);
    return open(rooted, O_RDONLY | O_CLOEXEC);
}

static int add_module(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                      void *process)
{
    (void)module;
    *context = process;
    /* Merely reading a device's memory can disturb it. */
    if (strncmp(name, "/dev/", 5) != 0 || strncmp(name, "/dev/shm/", 9) == 0)
        image_add_start(process, start);
    return DWARF_CB_OK;
}

static Dwfl *report(struct image *image)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_file,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    Dwfl *dwfl = allocated(dwfl_begin(&callbacks));
    dwfl_linux_proc_report(dwfl, ((struct process *)image)->thread);
    dwfl_report_end(dwfl, NULL, NULL);
    dwfl_getmodules(dwfl, add_module, image, 0);
    return dwfl;
}

/* ---- Memory ---- */

static size_t read_memory(const struct image *image, uint64_t address, void *out, size_t bytes)
{
    const ssize_t got = pread(((const struct process *)image)->memory, out, bytes, (off_t)address);
    return got > 0 ? (size_t)got : 0;
}

static void close_memory(struct image *image)
{
    close(((struct process *)image)->memory);
}

static void explain_refusal(pid_t pid)
{
    char value[64];
    const unsigned long owner = strtoul(look_up(pid, "status", "Uid:", value), NULL, 10);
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
    static const struct image_kind kind = {read_memory, report, close_memory};
    char value[64];
    if (!*look_up(pid, "status", "Tgid:", value)) {
        if (errno == EACCES || errno == EPERM)
            complain("no permission to look at process %d: run tally-top with sudo", pid);
        else if (errno == EMFILE)
            complain("too many open files to read process %d: raise ulimit -n", pid);
        else
            complain("no such process: %d; find the id with pgrep or ps", pid);
        return NULL;
    }
    pid = (pid_t)strtol(value, NULL, 10);
    const pid_t thread = thread_with_memory(pid);
    const int memory = open_memory(pid, thread);
    if (memory < 0)
        return NULL;

    struct process *process = allocated(malloc(sizeof *process));
    *process = (struct process){
        .image = {.kind = &kind,
                  .pid = pid,
                  .clock_offset = clock_offset_of(thread) - clock_offset_of(getpid())},
        .thread = thread,
        .memory = memory,
    };
    struct image *image = &process->image;
    snprintf(image->command, sizeof image->command, "%.16s", look_up(pid, "comm", "", value));
    snprintf(value, sizeof value, "process %d", pid);
    image->title = allocated(strdup(value));
    image_dwfl(image);
    return image;
}
