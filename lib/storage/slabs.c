#include "storage/slabs.h"

#include "rcu/helper.h"
#include "storage/slab.h"

#define TRIM_INTERVAL (200 * MILLISECOND)

enum {
    /* A full slab is used again once an eighth of it is free, so that it serves several allocations
     * in a row. */
    REOPEN_DIVISOR = 8,
    /* An arena adds to the process's total in steps of this many bytes. */
    FLUSH_STEP = 32 << 10,
    /* This much waste never counts as sparse, since each arena has some partly filled slabs. */
    TOLERATED_BYTES = 2 << 20,
    LARGEST_RUN_CELL = HUGE_PAGE - SLAB_RESERVED_BYTES,
};

/* An arena is a set of slabs under one lock. Threads choose among the common ones. FIXED_ARENA has
 * the cells that never move, and PACKED_ARENA the slabs that compaction is filling. */
enum { COMMON_ARENAS = 64, FIXED_ARENA = COMMON_ARENAS, PACKED_ARENA, ARENAS };

/* A slab changes arena only under the lock of the one it leaves. */
static struct arena {
    _Alignas(2 * CACHE_LINE) struct lock lock;
    _Atomic(const struct choice *) last_taker; /* the last thread to take a cell */
    int64_t unflushed; /* the change that tally_slab_totals.used does not yet show */
    /* For each size, the "open" slabs, which have room. Cells come from the first. Only the last
     * can be empty. */
    struct cds_list_head open[SIZE_CLASSES];
} arenas[ARENAS];

/* For each size, a bit for each common arena that may have more than one open slab. */
static _Atomic uint64_t lenders[SIZE_CLASSES];

/* ---- Choosing an arena ----
 *
 * Each arena in use costs a partly filled slab of each size, so there should be no more of them
 * than threads that really run at once. All threads start with the first. One that finds another
 * taking cells from its arena tries the next, and brings a new one into use if that keeps
 * happening. While slabs are sparse, each trim halves the arenas in use, and any that are needed
 * soon come back. */

/* A thread's `contention` rises by this much each time that it finds its arena locked, and falls by
 * 1 with each cell. */
enum { FOUND_LOCKED = 64, MOST_CONTENTION = 2 * FOUND_LOCKED };

static _Atomic uint64_t last_arena_in_use, last_arena_ever;

static THREAD_LOCAL struct choice {
    uint8_t arena;
    uint8_t contention;
} own;

static OUT_OF_LINE struct arena *lock_contended_arena(struct arena *arena)
{
    do {
        /* If we allocated here last, a free or a fork is in the way, so wait instead of changing
         * arena. Wait too if we have changed often, and no new arena could be added. */
        if (atomic_load(&arena->last_taker) == &own || own.contention > MOST_CONTENTION) {
            lock_acquire(&arena->lock);
            break;
        }
        const uint64_t last = relaxed_load(&last_arena_in_use);
        own.contention += FOUND_LOCKED;
        if (own.contention > MOST_CONTENTION && last + 1 < COMMON_ARENAS && !fork_is_in_the_way()) {
            raise_to(&last_arena_ever, last + 1);
            raise_to(&last_arena_in_use, last + 1);
            own = (struct choice){.arena = (uint8_t)(last + 1)};
        } else {
            own.arena = own.arena < last ? own.arena + 1 : 0;
        }
        arena = &arenas[own.arena];
    } while (!lock_try(&arena->lock));
    return arena;
}

static ALWAYS_INLINE struct arena *lock_own_arena(void)
{
    if (UNLIKELY(own.arena > relaxed_load(&last_arena_in_use)))
        own.arena = 0;
    struct arena *arena = &arenas[own.arena];
    if (UNLIKELY(!lock_try(&arena->lock)))
        arena = lock_contended_arena(arena);
    if (UNLIKELY(own.contention > 0))
        own.contention--;
    atomic_store_explicit(&arena->last_taker, &own, memory_order_relaxed);
    return arena;
}

/* Acquire: pairs with the release in hand_over(), so the slab is seen as its last arena left it. */
static ALWAYS_INLINE struct arena *lock_arena_of(const struct slab *slab)
{
    for (;;) {
        struct arena *arena = atomic_load_explicit(&slab->arena, memory_order_relaxed);
        lock_acquire(&arena->lock);
        if (LIKELY(atomic_load_explicit(&slab->arena, memory_order_acquire) == arena))
            return arena;
        lock_release(&arena->lock);
    }
}

/* ---- Under an arena's lock ---- */

static struct cds_list_head *open_slabs(struct arena *arena, uint32_t size_class)
{
    struct cds_list_head *list = &arena->open[size_class];
    if (UNLIKELY(!list->next))
        CDS_INIT_LIST_HEAD(list);
    return list;
}

static bool has_several(const struct cds_list_head *list)
{
    return list->next != list->prev;
}

static struct slab *slab_listed_at(const struct cds_list_head *node)
{
    return CONTAINER_OF(node, struct slab, open);
}

static void open_slab(struct arena *arena, struct slab *slab)
{
    struct cds_list_head *list = open_slabs(arena, slab->size_class);
    cds_list_add(&slab->open, list);
    slab->is_open = true;
    const uint64_t bit = arena < arenas + COMMON_ARENAS ? UINT64_C(1) << (arena - arenas) : 0;
    if (has_several(list) && (bit & ~relaxed_load(&lenders[slab->size_class])))
        atomic_fetch_or(&lenders[slab->size_class], bit);
}

static void close_slab(struct slab *slab)
{
    cds_list_del(&slab->open);
    slab->is_open = false;
}

/* For a closed slab, which the caller may not touch again without the new arena's lock. */
static void hand_over(struct slab *slab, struct arena *arena)
{
    atomic_store_explicit(&slab->arena, arena, memory_order_release);
}

/* Takes an open slab that another arena can spare, so that what one thread frees another reuses. It
 * only tries the second lock, and so cannot deadlock. */
static OUT_OF_LINE bool borrow_slab(struct arena *arena, uint32_t size_class)
{
    for (uint64_t rest = relaxed_load(&lenders[size_class]); rest != 0; rest &= rest - 1) {
        struct arena *lender = &arenas[lowest_bit(rest)];
        if (lender == arena || !lock_try(&lender->lock))
            continue;
        const struct cds_list_head *list = open_slabs(lender, size_class);
        struct slab *slab = has_several(list) ? slab_listed_at(list->prev) : NULL;
        if (slab) {
            close_slab(slab);
            hand_over(slab, arena);
            open_slab(arena, slab);
        } else {
            atomic_fetch_and(&lenders[size_class], ~(rest & -rest));
        }
        lock_release(&lender->lock);
        if (slab)
            return true;
    }
    return false;
}

static void flush_use(struct arena *arena)
{
    atomic_fetch_add(&tally_slab_totals.used, arena->unflushed);
    arena->unflushed = 0;
}

/* Returns whether it updated the process's total. */
static ALWAYS_INLINE bool count_use(struct arena *arena, int64_t bytes)
{
    arena->unflushed += bytes;
    if (LIKELY(arena->unflushed > -FLUSH_STEP && arena->unflushed < FLUSH_STEP))
        return false;
    flush_use(arena);
    return true;
}

/* ---- Trimming ---- */

static void return_slab(struct slab *slab)
{
    address_checker_allow(slab, SLAB_BYTES);
    tally_slabs_return(slab, 1);
}

static void trim_arena(struct arena *arena)
{
    struct slab *empty[SIZE_CLASSES];
    size_t count = 0;
    lock_acquire(&arena->lock);
    for (uint32_t size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        const struct cds_list_head *list = open_slabs(arena, size_class);
        if (list->prev != list && slab_is_empty(slab_listed_at(list->prev))) {
            empty[count] = slab_listed_at(list->prev);
            close_slab(empty[count++]);
        }
    }
    flush_use(arena);
    lock_release(&arena->lock);
    while (count > 0)
        return_slab(empty[--count]);
}

/* The helper's job. It returns the empty slabs that arenas have kept, and then trims the regions.
 */
static uint64_t trim(enum job_occasion occasion)
{
    static _Atomic uint64_t next_trim;
    const bool thorough = occasion == HELPER_ENDING || occasion == FOR_BARRIER;
    const uint64_t now = tally_now();
    if (thorough || now >= atomic_load(&next_trim)) {
        atomic_store(&next_trim, now + TRIM_INTERVAL);
        for (uint64_t i = 0; i <= relaxed_load(&last_arena_ever); i++)
            trim_arena(&arenas[i]);
        trim_arena(&arenas[FIXED_ARENA]);
        trim_arena(&arenas[PACKED_ARENA]);
        if (tally_slabs_are_sparse())
            relaxed_store(&last_arena_in_use, relaxed_load(&last_arena_in_use) / 2);
    }
    return tally_regions_trim(thorough);
}

static struct job trim_job = {.run = trim};

/* A request for any job runs them all, so this starts compaction too. */
static void request_trim_if_due(void)
{
    if (too_many_slabs_are_idle() || tally_slabs_are_sparse())
        tally_job_request(&trim_job);
}

/* ---- Cells that share a slab ---- */

/* Returns the first cell of a new slab. If it may not wait for the arena's lock, the slab stays
 * closed until that cell is freed. */
static OUT_OF_LINE char *start_slab(struct arena *arena, struct cell_size size,
                                    enum patience patience)
{
    struct slab *slab = tally_slabs_take(1, patience);
    if (!slab)
        return NULL;
    slab_init(slab, arena, size);
    char *cell = slab_take_cell(slab);
    if (lock_with(&arena->lock, patience)) {
        open_slab(arena, slab);
        lock_release(&arena->lock);
    }
    tally_job_add(&trim_job);
    return cell;
}

/* Takes a cell from a locked arena, and unlocks it. */
static ALWAYS_INLINE void *take_and_unlock(struct arena *arena, struct cell_size size, size_t bytes,
                                           enum patience patience)
{
    char *cell = NULL;
    const struct cds_list_head *list = open_slabs(arena, size.size_class);
    if (LIKELY(list->next != list) ||
        (arena < arenas + COMMON_ARENAS && borrow_slab(arena, size.size_class))) {
        struct slab *slab = slab_listed_at(list->next);
        cell = slab_take_cell(slab);
        if (UNLIKELY(slab_free_cells(slab) == 0)) {
            close_slab(slab);
            if (arena == &arenas[PACKED_ARENA])
                hand_over(slab, &arenas[0]);
        }
        count_use(arena, (int64_t)bytes);
    }
    lock_release(&arena->lock);
    if (UNLIKELY(!cell)) {
        cell = start_slab(arena, size, patience);
        if (!cell)
            return NULL;
        atomic_fetch_add(&tally_slab_totals.used, (int64_t)bytes);
    }
    /* The cells that come next are most likely the ones that follow. */
    tally_fetch(cell + 2 * CACHE_LINE, true);
    address_checker_allow(cell, bytes);
    return cell;
}

static void free_shared(void *cell, size_t bytes)
{
    struct slab *slab = slab_of(cell);
    struct arena *arena = lock_arena_of(slab);
    slab_put_cell(slab, cell);
    if (!slab->is_open && slab_free_cells(slab) >= slab->cell_count / REOPEN_DIVISOR)
        open_slab(arena, slab);
    /* The only open slab of its size stays even when empty, until a trim. */
    const bool is_spare = slab_is_empty(slab) && has_several(&arena->open[slab->size_class]);
    if (is_spare)
        close_slab(slab);
    const bool flushed = count_use(arena, -(int64_t)bytes);
    lock_release(&arena->lock);

    if (UNLIKELY(is_spare))
        return_slab(slab);
    if (UNLIKELY(is_spare || flushed))
        request_trim_if_due();
}

/* ---- Cells too large to share a slab ---- */

static uint32_t run_length(size_t bytes)
{
    return (uint32_t)divide_up(SLAB_RESERVED_BYTES + bytes, SLAB_BYTES);
}

static OUT_OF_LINE void *new_large(size_t bytes)
{
    if (bytes > LARGEST_RUN_CELL)
        return tally_block_new(bytes);
    char *run = tally_slabs_take(run_length(bytes), MAY_WAIT);
    if (!run)
        return NULL;
    atomic_fetch_add(&tally_slab_totals.used, (int64_t)bytes);
    tally_job_add(&trim_job);
    return run + SLAB_RESERVED_BYTES;
}

static OUT_OF_LINE void free_large(void *cell, size_t bytes)
{
    if (bytes > LARGEST_RUN_CELL) {
        tally_block_free(cell, bytes);
        return;
    }
    tally_slabs_return(slab_of(cell), run_length(bytes));
    atomic_fetch_sub(&tally_slab_totals.used, (int64_t)bytes);
    request_trim_if_due();
}

/* ---- Calls ---- */

void *tally_cell_new(size_t bytes)
{
    if (UNLIKELY(bytes > LARGEST_SHARING_CELL))
        return new_large(bytes);
    const struct cell_size size = cell_size_for(bytes);
    return take_and_unlock(lock_own_arena(), size, bytes, MAY_WAIT);
}

/* FIXED_ARENA has its own size classes, the powers of two, which is what aligns its cells. */
void *tally_cell_try_fixed(size_t bytes)
{
    ASSERT(bytes <= LARGEST_FIXED_CELL);
    const uint32_t shift = floor_log2(max_u64(bytes, SMALLEST_CELL) - 1) + 1;
    struct arena *arena = &arenas[FIXED_ARENA];
    if (!lock_try(&arena->lock))
        return NULL;
    return take_and_unlock(arena, (struct cell_size){shift, UINT32_C(1) << shift}, bytes,
                           MUST_NOT_WAIT);
}

void tally_cell_free(void *cell, size_t bytes)
{
    if (UNLIKELY(bytes > LARGEST_SHARING_CELL))
        free_large(cell, bytes);
    else
        free_shared(cell, bytes);
}

/* Compaction leaves each slab at least two thirds full, and rounding wastes at most a fifth of most
 * cells. So it can bring the slabs back under twice the bytes in use. */
bool tally_slabs_are_sparse(void)
{
    return relaxed_load(&tally_slab_totals.taken) >
           2 * slab_used_bytes(&tally_slab_totals) + TOLERATED_BYTES;
}

/* A slab of PACKED_ARENA has room only because compaction is still filling it. Once full, it passes
 * to the first common arena. */
bool tally_cell_should_move(const void *cell, size_t bytes)
{
    const struct slab *slab = slab_of(cell);
    return bytes <= LARGEST_SHARING_CELL && 3 * slab_free_cells(slab) > slab->cell_count &&
           atomic_load_explicit(&slab->arena, memory_order_relaxed) != &arenas[PACKED_ARENA];
}

void *tally_cell_new_packed(size_t bytes)
{
    lock_acquire(&arenas[PACKED_ARENA].lock);
    return take_and_unlock(&arenas[PACKED_ARENA], cell_size_for(bytes), bytes, MAY_WAIT);
}

static bool any_is_locked(uint64_t waited)
{
    (void)waited;
    bool locked = false;
    for (const struct arena *arena = arenas; arena < arenas + ARENAS; arena++)
        locked |= lock_is_held(&arena->lock);
    return locked;
}

FORK_GUARD(guard, .is_busy = any_is_locked);
