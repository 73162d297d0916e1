#include "report/succession.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    _Atomic(_Atomic pid_t *) owner; /* in memory that forks share, so that one heir wins */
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

/* The child cannot ask for itself, since its parent may be gone before it runs. */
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
