/* A report is made in memory and written with no stdio buffer, which the child of a fork would
 * inherit and flush into the same file. */
#include "report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct bytes {
    char *data;
    size_t size;
};

static bool write_and_close(int file, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        const ssize_t written = write(file, bytes.data + done, bytes.size - done);
        if (written < 0 && errno != EINTR) {
            const int error = errno;
            close(file);
            errno = error;
            return false;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return close(file) == 0;
}

static bool is_open_as(const char *path, int descriptor)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(descriptor, &opened) == 0 &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/* The descriptor that a path such as /dev/stderr stands for, or -1. Opening such a path again would
 * give a file a second position, and the program would write over the report. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        const size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) != 0)
            continue;
        char *end;
        const long number = strtol(path + length, &end, 10);
        if (end > path + length && !*end && number <= INT_MAX)
            return (int)number;
    }
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0 || is_open_as(path, STDERR_FILENO))
        return STDERR_FILENO;
    return is_open_as(path, STDOUT_FILENO) ? STDOUT_FILENO : -1;
}

/* Without blocking, so that a pipe with no reader is an error and not a hang. */
static int open_stream(const char *path)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    if (file >= 0)
        fcntl(file, F_SETFL, O_APPEND);
    return file;
}

static tally_status append(int file, struct bytes bytes)
{
    return file >= 0 && write_and_close(file, bytes) ? TALLY_OK : TALLY_IO_ERROR;
}

/* Writes a temporary file and renames it. Its name ends in .tmp, so a collector of *.prom ignores
 * it. */
static tally_status replace(const char *path, struct bytes bytes)
{
    static _Atomic unsigned temporaries;
    char *temporary;
    int file;
    do {
        if (asprintf(&temporary, "%s.%d-%u.tmp", path, getpid(),
                     atomic_fetch_add(&temporaries, 1)) < 0)
            return TALLY_NO_MEMORY;
        file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file < 0)
            free(temporary);
    } while (file < 0 && errno == EEXIST);
    if (file < 0)
        return TALLY_IO_ERROR;

    struct stat old;
    if (stat(path, &old) == 0)
        fchmod(file, old.st_mode & 0777);
    const bool replaced = write_and_close(file, bytes) && rename(temporary, path) == 0;
    const int error = errno;
    if (!replaced)
        unlink(temporary);
    free(temporary);
    errno = error;
    return replaced ? TALLY_OK : TALLY_IO_ERROR;
}

/* A symbolic link stays, and its target is made or replaced. The kernel follows it first, and so
 * can refuse one that a stranger has left in a shared folder. */
static tally_status deliver(const char *path, struct bytes bytes)
{
    const int descriptor = descriptor_named(path);
    if (descriptor >= 0)
        return append(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), bytes);
    struct stat found;
    if (lstat(path, &found) != 0 || S_ISREG(found.st_mode))
        return replace(path, bytes);
    const int file = open_stream(path);
    if (file < 0 || fstat(file, &found) != 0 || !S_ISREG(found.st_mode))
        return append(file, bytes);
    close(file);
    char *target = realpath(path, NULL);
    const tally_status status = target ? replace(target, bytes) : TALLY_IO_ERROR;
    free(target);
    return status;
}

/* node_exporter merges the *.prom files of a folder, and drops a series that it has already seen.
 * Their names are all that is sure to differ: processes in containers may even share a pid. */
static void label_by_name(const char *path, char label[NAME_MAX + 1])
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    const bool collected = dot && strcmp(dot, ".prom") == 0;
    snprintf(label, NAME_MAX + 1, "%.*s", collected ? (int)(dot - name) : 0, name);
}

tally_status tally_report_to_file(const tally_table *table, tally_format format, unsigned flags,
                                  const char *path)
{
    if (!path || !*path)
        return TALLY_INVALID;
    struct bytes bytes = {0};
    FILE *memory = open_memstream(&bytes.data, &bytes.size);
    if (!memory)
        return TALLY_NO_MEMORY;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    char label[NAME_MAX + 1];
    label_by_name(path, label);
    tally_status status = tally_report_labelled(table, format, flags, label, memory);
    if (fclose(memory) != 0 || !bytes.data || status == TALLY_IO_ERROR)
        status = TALLY_NO_MEMORY;
    if (status == TALLY_OK)
        status = deliver(path, bytes);
    free(bytes.data);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}
