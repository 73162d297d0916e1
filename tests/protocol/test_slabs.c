/* The allocator of records, without a table. */
#include "storage/slab.h"
#include "storage/slabs.h"
#include "suite.h"
#include "workers.h"

#include <tally/tally.h>

enum { CELLS = 20000, CELL_BYTES = 200 };

static void *cells[CELLS];
static _Atomic(struct arena *) arena_of[2];
static pthread_barrier_t meeting;

static uint64_t taken(void)
{
    return atomic_load(&tally_slab_totals.taken);
}

/* Both threads take cells at once, until that has driven them to different arenas. */
static void part_ways(unsigned thread)
{
    for (bool parted = false; !parted;) {
        for (unsigned i = 0; i < CELLS; i++) {
            void *cell = tally_cell_new(SMALLEST_CELL);
            require(cell);
            arena_of[thread] = slab_of(cell)->arena;
            tally_cell_free(cell, SMALLEST_CELL);
        }
        pthread_barrier_wait(&meeting);
        parted = arena_of[0] != arena_of[1];
        pthread_barrier_wait(&meeting);
    }
}

static void fill_gaps(void)
{
    for (size_t i = 0; i < CELLS; i++)
        require(cells[i] || (cells[i] = tally_cell_new(CELL_BYTES)));
}

static void free_or_reuse(unsigned thread, void *unused)
{
    (void)unused;
    part_ways(thread);
    if (thread == 0) {
        fill_gaps();
        for (size_t i = 0; i < CELLS; i++) {
            if (i % 10 != 0) {
                tally_cell_free(cells[i], CELL_BYTES);
                cells[i] = NULL;
            }
        }
    }
    pthread_barrier_wait(&meeting);
    if (thread == 1) {
        const uint64_t before = taken();
        fill_gaps();
        ck_assert_uint_le(taken(), before + 2 * SLAB_BYTES);
    }
}

START_TEST(what_one_thread_frees_another_reuses)
{
    tally_set_helper_thread(false);
    require(pthread_barrier_init(&meeting, NULL, 2) == 0);
    run_threads(2, free_or_reuse, NULL);
}
END_TEST

/* Each size gets a cell that holds it, apart from its neighbour's. */
START_TEST(cells_of_every_size_are_apart_and_aligned)
{
    for (size_t bytes = 1; bytes < 3 * HUGE_PAGE; bytes += 1 + bytes / 50) {
        unsigned char *pair[2];
        for (int i = 0; i < 2; i++) {
            require((pair[i] = tally_cell_new(bytes)) && as_bits(pair[i]) % 8 == 0);
            pair[i][0] = pair[i][bytes - 1] = (unsigned char)i;
        }
        require(pair[0] + bytes <= pair[1] || pair[1] + bytes <= pair[0]);
        for (int i = 0; i < 2; i++)
            tally_cell_free(pair[i], bytes);
    }
    tally_barrier();
    ck_assert_uint_eq(slab_spare_bytes(&tally_slab_totals), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_one_thread_frees_another_reuses);
    tcase_add_test(tests, cells_of_every_size_are_apart_and_aligned);
}
