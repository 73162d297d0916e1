#include "storage/slabs.h"

#include "base/misuse.h"
#include "base/spawn.h"
#include "rcu/helper.h"
#include "rcu/thread.h"
#include "storage/regions.h"

#include <string.h>
#include <urcu/list.h>

#define TRIM_INTERVAL (200 * MILLISECOND)

enum {
    GRAIN = 8,
    SMALLEST_CELL = 16,
    SIZE_CLASSES = LARGEST_FITTED_CELL / GRAIN + 6,
    /* A full slab is used again once this part of it is free, so that allocations come in runs. */
    REOPEN_DIVISOR = 8,
    HEAPS = 64,
};

/* Under its heap's lock. */
struct slab {
    char reserved[SLAB_RESERVED_BYTES];
    struct cds_list_head open;
    struct slab *next_arrival;
    struct heap *heap;
    uint32_t cell_bytes, cell_count, free_count;
    uint32_t first_word; /* no earlier word of `vacant` has a bit set */
    bool is_open;
    uint64_t vacant[SLAB_BYTES / SMALLEST_CELL / 64];
    _Alignas(2 * CACHE_LINE) char cells[];
};

/* Each thread allocates from the heap that its number selects. */
static struct heap {
    _Alignas(2 * CACHE_LINE) struct lock lock;
    /* New slabs, which need no lock to be left here and so are never lost for want of it. */
    _Atomic(struct slab *) arrivals;
    /* Slabs with room. Those that are empty are last. */
    struct cds_list_head open[SIZE_CLASSES];
} heaps[HEAPS];

static size_t cell_size(size_t bytes)
{
    return bytes <= LARGEST_FITTED_CELL ? divide_up(max_u64(bytes, SMALLEST_CELL), GRAIN) * GRAIN
                                        : (size_t)2 << floor_log2(bytes - 1);
}

static size_t size_class(size_t cell_bytes)
{
    return cell_bytes <= LARGEST_FITTED_CELL
               ? cell_bytes / GRAIN
               : LARGEST_FITTED_CELL / GRAIN + floor_log2(cell_bytes / LARGEST_FITTED_CELL);
}

/* ---- Under a heap's lock ---- */

static struct cds_list_head *open_slabs(struct heap *heap, size_t size)
{
    struct cds_list_head *list = &heap->open[size];
    if (UNLIKELY(!list->next))
        CDS_INIT_LIST_HEAD(list);
    return list;
}

static void close_slab(struct slab *slab)
{
    cds_list_del(&slab->open);
    slab->is_open = false;
}

static void open_arrivals(struct heap *heap)
{
    struct slab *slab = atomic_exchange(&heap->arrivals, NULL);
    race_checker_observe(&heap->arrivals);
    for (; slab; slab = slab->next_arrival) {
        cds_list_add_tail(&slab->open, open_slabs(heap, size_class(slab->cell_bytes)));
        slab->is_open = true;
    }
}

static char *take_cell(struct slab *slab)
{
    ASSERT(slab->free_count > 0);
    while (slab->vacant[slab->first_word] == 0)
        slab->first_word++;
    uint64_t *word = &slab->vacant[slab->first_word];
    char *cell = slab->cells + (slab->first_word * 64 + lowest_bit(*word)) * slab->cell_bytes;
    *word &= *word - 1;
    if (--slab->free_count == 0)
        close_slab(slab);
    return cell;
}

/* ---- Trimming ---- */

static bool return_slab(struct slab *slab)
{
    address_checker_allow(slab, SLAB_BYTES);
    return tally_slab_return(slab);
}

static struct slab *take_empty_slab(struct heap *heap, size_t size)
{
    struct slab *slab = NULL;
    lock_acquire(&heap->lock);
    open_arrivals(heap);
    struct cds_list_head *list = open_slabs(heap, size);
    if (!cds_list_empty(list))
        slab = CONTAINER_OF(list->prev, struct slab, open);
    if (slab && slab->free_count == slab->cell_count)
        close_slab(slab);
    else
        slab = NULL;
    lock_release(&heap->lock);
    return slab;
}

static struct heap *end_of_heaps(void)
{
    return heaps + min_u64(tally_thread_numbers(), HEAPS);
}

/* Without a helper, no later moment will be known to be idle. */
static uint64_t trim(enum job_occasion occasion)
{
    static _Atomic uint64_t next_trim;
    const uint64_t now = tally_now();
    if ((occasion == ON_HELPER || occasion == STANDING_IN) && now < atomic_load(&next_trim))
        return JOB_DONE;
    atomic_store(&next_trim, now + TRIM_INTERVAL);
    for (struct heap *heap = heaps; heap < end_of_heaps(); heap++) {
        for (size_t size = 0; size < SIZE_CLASSES; size++) {
            for (struct slab *slab; (slab = take_empty_slab(heap, size));)
                return_slab(slab);
        }
    }
    tally_regions_trim(occasion == HELPER_ENDING ||
                       (occasion == FOR_BARRIER && atomic_load(&tally_threads_are_forbidden)));
    return JOB_DONE;
}

static struct job trim_job = {.run = trim};

/* ---- Cells ---- */

static OUT_OF_LINE bool add_slab(struct heap *heap, size_t cell_bytes, enum patience patience)
{
    struct slab *slab = tally_slab_take(patience);
    if (!slab)
        return false;
    const uint32_t count = (uint32_t)((SLAB_BYTES - sizeof *slab) / cell_bytes);
    memset(&slab->open, 0, sizeof *slab - offsetof(struct slab, open));
    slab->heap = heap;
    slab->cell_bytes = (uint32_t)cell_bytes;
    slab->cell_count = slab->free_count = count;
    memset(slab->vacant, 0xff, count / 64 * sizeof(uint64_t));
    slab->vacant[count / 64] = (UINT64_C(1) << count % 64) - 1;
    address_checker_forbid(slab->cells, SLAB_BYTES - sizeof *slab);

    slab->next_arrival = atomic_load(&heap->arrivals);
    do
        race_checker_publish(&heap->arrivals);
    while (!atomic_compare_exchange_weak(&heap->arrivals, &slab->next_arrival, slab));
    tally_job_add(&trim_job);
    return true;
}

static ALWAYS_INLINE void *cell_new(size_t bytes, enum patience patience)
{
    ASSERT(bytes <= LARGEST_CELL);
    const size_t cell_bytes = cell_size(bytes);
    struct heap *heap = &heaps[tally_self.number % HEAPS];
    char *cell = NULL;
    do {
        if (!lock_with(&heap->lock, patience))
            return NULL;
        struct cds_list_head *list = open_slabs(heap, size_class(cell_bytes));
        if (UNLIKELY(cds_list_empty(list)))
            open_arrivals(heap);
        if (LIKELY(!cds_list_empty(list)))
            cell = take_cell(CONTAINER_OF(list->next, struct slab, open));
        lock_release(&heap->lock);
    } while (UNLIKELY(!cell) && add_slab(heap, cell_bytes, patience));
    if (UNLIKELY(!cell))
        return NULL;

    /* The cells that come next are most likely the ones that follow. */
    __builtin_prefetch(cell + 2 * CACHE_LINE, 1);
    address_checker_allow(cell, bytes);
    return cell;
}

void *tally_cell_new(size_t bytes)
{
    return cell_new(bytes, MAY_WAIT);
}

void *tally_cell_try_new(size_t bytes)
{
    return cell_new(bytes, MUST_NOT_WAIT);
}

void tally_cell_free(void *cell)
{
    struct slab *slab = as_pointer(as_bits(cell) & -(uint64_t)SLAB_BYTES);
    struct heap *heap = slab->heap;
    const uint32_t index = (uint32_t)((char *)cell - slab->cells) / slab->cell_bytes;
    address_checker_forbid(cell, slab->cell_bytes);

    lock_acquire(&heap->lock);
    ASSERT(!(slab->vacant[index / 64] >> index % 64 & 1));
    slab->vacant[index / 64] |= UINT64_C(1) << index % 64;
    slab->first_word = (uint32_t)min_u64(slab->first_word, index / 64);
    slab->free_count++;
    if (!slab->is_open && slab->free_count >= slab->cell_count / REOPEN_DIVISOR) {
        cds_list_add(&slab->open, open_slabs(heap, size_class(slab->cell_bytes)));
        slab->is_open = true;
    }
    /* The only open slab of its size stays even when empty, until a trim. */
    const bool spare = slab->free_count == slab->cell_count && slab->open.next != slab->open.prev;
    if (spare)
        close_slab(slab);
    lock_release(&heap->lock);

    if (spare && return_slab(slab))
        tally_job_request(&trim_job);
}

void tally_release_cell(void *cell, void *unused)
{
    (void)unused;
    tally_cell_free(cell);
}

static bool any_is_locked(uint64_t waited)
{
    (void)waited;
    bool locked = false;
    for (const struct heap *heap = heaps; heap < end_of_heaps(); heap++)
        locked |= lock_is_held(&heap->lock);
    return locked;
}

FORK_GUARD(guard, .is_busy = any_is_locked);
