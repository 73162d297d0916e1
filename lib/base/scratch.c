#include "base/scratch.h"

#include <stdlib.h>

THREAD_LOCAL struct loans tally_loans;

struct loan_chunk {
    struct loan_chunk *older;
    size_t room;
    char bytes[];
};

/* Chunks double between these sizes, so a few loans take little and many waste little. */
enum { SMALLEST_CHUNK = 1000, LARGEST_CHUNK = 64000 };

static bool add_chunk(size_t least)
{
    struct loan_chunk *older = tally_loans.chunks;
    const size_t room =
        max_u64(least, older ? min_u64(2 * older->room, LARGEST_CHUNK) : SMALLEST_CHUNK);
    struct loan_chunk *chunk = room <= UINT32_MAX ? malloc(sizeof *chunk + room) : NULL;
    if (!chunk)
        return false;
    chunk->older = older;
    chunk->room = room;
    tally_loans.chunks = chunk;
    tally_loans.used = 0;
    return true;
}

/* Even free(NULL) could take a lock in some allocator, and a thread that only reads takes none. */
static void end_unheld(void)
{
    if (tally_loans.unheld)
        free(tally_loans.unheld);
    tally_loans.unheld = NULL;
}

char *tally_scratch_alloc(size_t bytes)
{
    if (!scratch_is_pinned()) {
        end_unheld();
        tally_loans.unheld = bytes > FIRST_LOAN_BYTES ? malloc(bytes) : NULL;
        return bytes > FIRST_LOAN_BYTES ? tally_loans.unheld : tally_loans.first;
    }
    const size_t room = tally_loans.chunks ? tally_loans.chunks->room : FIRST_LOAN_BYTES;
    if (bytes > room - tally_loans.used && !add_chunk(bytes))
        return NULL;
    char *loan =
        (tally_loans.chunks ? tally_loans.chunks->bytes : tally_loans.first) + tally_loans.used;
    tally_loans.used += (uint32_t)bytes;
    return loan;
}

void tally_loans_end(void)
{
    for (struct loan_chunk *older; tally_loans.chunks; tally_loans.chunks = older) {
        older = tally_loans.chunks->older;
        free(tally_loans.chunks);
    }
    tally_loans.used = 0;
}

void tally_loans_end_all(void)
{
    tally_loans_end();
    end_unheld();
}
