#include "report/destination.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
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

/* ---- Who writes it ---- */

static struct {
    _Atomic(_Atomic pid_t *) owner; /* in memory that forks share, so only one child takes over */
    _Atomic bool owned;             /* by this process */
    _Atomic pid_t forker;          /* the last to call fork(), which in a new child is its parent */
    _Atomic pid_t parent, session; /* this process's first parent, and the first owner's session */
} succession;

bool tally_succession_begin(void)
{
    if (atomic_load(&succession.owned))
        return true;
    _Atomic pid_t *owner =
        mmap(NULL, sizeof *owner, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (owner == MAP_FAILED)
        return false;
    atomic_store(owner, getpid());
    atomic_store(&succession.owner, owner);
    atomic_store(&succession.session, getsid(0));
    atomic_store(&succession.owned, true);
    return true;
}

/* The child cannot rely on getppid(), since its parent may be gone before it runs. */
void tally_succession_before_fork(void)
{
    atomic_store(&succession.forker, getpid());
}

void tally_succession_in_child(void)
{
    atomic_store(&succession.parent, atomic_load(&succession.forker));
    atomic_store(&succession.owned, false);
}

/* A worker never takes over while its master lives. A parent of 0 is in another pid namespace. */
bool tally_succession_claim(void)
{
    if (atomic_load(&succession.owned))
        return true;
    const pid_t first_parent = atomic_load(&succession.parent), parent = getppid();
    if (parent == first_parent || parent == 0)
        return false;
    _Atomic pid_t *shared = atomic_load(&succession.owner);
    pid_t owner = atomic_load(shared);
    const bool ended = owner == first_parent || (kill(owner, 0) != 0 && errno == ESRCH);
    if (!ended || !atomic_compare_exchange_strong(shared, &owner, getpid()))
        return false;
    atomic_store(&succession.owned, true);
    return true;
}

bool tally_succession_claim_at_exit(void)
{
    return atomic_load(&succession.owned) ||
           (getsid(0) != atomic_load(&succession.session) && tally_succession_claim());
}
