#include "mappings.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct mapping {
    uint64_t start, end, offset;
    char path[PATH_MAX];
};

/* Parses a line of /proc/PID/maps. False unless the mapping is of a file and is safe to read.
 * Devices are left out, since merely reading one can disturb it. */
static bool parse(const char *line, struct mapping *out)
{
    char access[5];
    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
    return sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %4095[^\n]", &out->start,
                  &out->end, access, &out->offset, out->path) == 5 &&
           strncmp(access, "---", 3) != 0 && *out->path == '/' &&
           (strncmp(out->path, "/dev/", 5) != 0 || strncmp(out->path, "/dev/shm/", 9) == 0);
}

/* Whether `next` belongs to the same module as `previous`. A module's segments are mapped in the
 * order in which they lie in its file, and overlap there by at most a page. */
static bool continues(const struct mapping *previous, const struct mapping *next)
{
    return strcmp(previous->path, next->path) == 0 &&
           next->offset + (uint64_t)getpagesize() >=
               previous->offset + (previous->end - previous->start);
}

void mappings_report(struct image *image, pid_t thread, Dwfl *dwfl)
{
    char line[PATH_MAX + 128];
    snprintf(line, sizeof line, "/proc/%d/maps", thread);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return;
    struct mapping previous = {0}, next;
    uint64_t module_start = 0;
    while (fgets(line, sizeof line, maps)) {
        if (!parse(line, &next))
            continue;
        if (next.offset == 0)
            image_add_start(image, next.start);
        if (!continues(&previous, &next)) {
            if (*previous.path)
                dwfl_report_module(dwfl, previous.path, module_start, previous.end);
            module_start = next.start;
        }
        previous = next;
    }
    if (*previous.path)
        dwfl_report_module(dwfl, previous.path, module_start, previous.end);
    fclose(maps);
}
