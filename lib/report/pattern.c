#include "report/pattern.h"

#include <stdio.h>
#include <unistd.h>

enum { PID_ROOM = 16 };

/* False if it does not fit. */
static bool expand(const char *pattern, char *path, bool *has_pid)
{
    size_t length = 0;
    *has_pid = false;
    for (const char *c = pattern; *c && length < PATH_MAX - PID_ROOM; c++) {
        if (c[0] == '%' && c[1] == 'p') {
            length += (size_t)snprintf(path + length, PID_ROOM, "%d", getpid());
            *has_pid = true;
        } else {
            path[length++] = *c;
        }
        c += c[0] == '%' && (c[1] == 'p' || c[1] == '%');
    }
    path[length] = '\0';
    return length < PATH_MAX - PID_ROOM;
}

void tally_pattern_expand(const struct pattern *pattern, char path[PATH_MAX])
{
    bool has_pid;
    expand(pattern->text, path, &has_pid);
}

/* The directory's name may have a % of its own. */
tally_status tally_pattern_make(struct pattern *pattern, const char *given)
{
    char path[PATH_MAX] = "", *out = pattern->text;
    if (*given != '/' && !getcwd(path, sizeof path))
        return TALLY_IO_ERROR;
    size_t length = 0;
    for (const char *c = path; *c && length < PATH_MAX - 2; c++) {
        if (*c == '%')
            out[length++] = '%';
        out[length++] = *c;
    }
    const size_t room = PATH_MAX - length;
    const int wanted = snprintf(out + length, room, "%s%s", length > 0 ? "/" : "", given);
    return (size_t)wanted < room && expand(out, path, &pattern->has_pid) ? TALLY_OK : TALLY_INVALID;
}
