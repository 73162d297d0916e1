#include "base/scratch.h"

#include <stdlib.h>

THREAD_LOCAL struct scratch tally_scratch;

struct scratch_chunk {
    struct scratch_chunk *older;
    size_t room;
    char bytes[];
};

/* Chunks double between these sizes, so a few keys take little and many waste little. */
enum { SMALLEST_CHUNK = 1000, LARGEST_CHUNK = 64000 };

static bool add_chunk(size_t least)
{
    struct scratch_chunk *older = tally_scratch.chunks;
    const size_t room =
        max_u64(least, older ? min_u64(2 * older->room, LARGEST_CHUNK) : SMALLEST_CHUNK);
    struct scratch_chunk *chunk = room <= UINT32_MAX ? malloc(sizeof *chunk + room) : NULL;
    if (!chunk)
        return false;
    chunk->older = older;
    chunk->room = room;
    tally_scratch.chunks = chunk;
    tally_scratch.used = 0;
    return true;
}

/* Even free(NULL) could take a lock in some allocator, and a thread that only reads takes none. */
static void free_unpinned(void)
{
    if (tally_scratch.unpinned)
        free(tally_scratch.unpinned);
    tally_scratch.unpinned = NULL;
}

char *tally_scratch_alloc(size_t bytes)
{
    if (!scratch_is_pinned()) {
        free_unpinned();
        tally_scratch.unpinned = bytes > FIRST_SCRATCH_BYTES ? malloc(bytes) : NULL;
        return bytes > FIRST_SCRATCH_BYTES ? tally_scratch.unpinned : tally_scratch.first;
    }
    const size_t room = tally_scratch.chunks ? tally_scratch.chunks->room : FIRST_SCRATCH_BYTES;
    if (bytes > room - tally_scratch.used && !add_chunk(bytes))
        return NULL;
    char *block = (tally_scratch.chunks ? tally_scratch.chunks->bytes : tally_scratch.first) +
                  tally_scratch.used;
    tally_scratch.used += (uint32_t)bytes;
    return block;
}

void tally_scratch_free(void)
{
    for (struct scratch_chunk *older; tally_scratch.chunks; tally_scratch.chunks = older) {
        older = tally_scratch.chunks->older;
        free(tally_scratch.chunks);
    }
    tally_scratch.used = 0;
}

void tally_scratch_free_all(void)
{
    tally_scratch_free();
    free_unpinned();
}
