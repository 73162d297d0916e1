#include "rcu/drafts.h"

#include "base/lock.h"
#include "rcu/readers.h"

static _Alignas(2 * CACHE_LINE) struct tally_draft drafts[MOST_THREADS + 1];
static struct spinlock shared_lock;

_Static_assert(sizeof *drafts % (2 * CACHE_LINE) == 0, "no two threads write one cache line");

struct tally_draft *tally_draft_of(uint32_t thread_number)
{
    return &drafts[thread_number];
}

/* All that have ever been given out, and after them the shared one. NULL at the end. */
static struct tally_draft *draft_after(struct tally_draft *draft)
{
    if (draft == &drafts[NO_NUMBER])
        return NULL;
    return draft + 1 < drafts + tally_thread_numbers() ? draft + 1 : &drafts[NO_NUMBER];
}

const uint64_t *tally_draft_or(const uint64_t *target)
{
    struct tally_draft *draft = drafts;
    while (draft && TALLY_LOAD(&draft->target) != target)
        draft = draft_after(draft);
    TALLY_SYNC_POINT(AFTER_DRAFT_SOUGHT);
    return draft ? draft->value : target;
}

void tally_shared_draft_take(void)
{
    spin_lock(&shared_lock);
}

void tally_shared_draft_return(void)
{
    spin_unlock(&shared_lock);
}

/* The writers are gone, and new threads will reuse their drafts. Their chains stay locked, but can
 * still be read. */
static void finish_drafts(void)
{
    for (struct tally_draft *draft = drafts; draft; draft = draft_after(draft)) {
        if (!draft->target)
            continue;
        for (uint64_t i = 0; i < draft->words; i++)
            draft->target[i] = draft->value[i];
        draft->target = NULL;
    }
    atomic_store(&shared_lock.held, false);
}

FORK_GUARD(guard, .in_child = finish_drafts);
