#include "table/counters.h"

#include "base/pages.h"
#include "storage/slabs.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A thread asks for a line once in so many calls that it makes without one, on whichever table
     * that is, and gets it if the table has seen enough such calls. A lookup's line may have to
     * bring a region of slabs with it, and takes more to earn. */
    WRITES_BETWEEN_ASKING = 64,
    READS_BETWEEN_ASKING = 256,
    CALLS_FOR_A_WRITER = 512,
    CALLS_FOR_A_READER = 2048,
    /* Summing this many slots is as quick as consulting a memo. */
    MEMO_ABOVE_SLOTS = 8,

};

union empty_directory tally_no_lines = {.with_slot.slot.owner = NO_OWNER};

/* ---- Memory ----
 *
 * A lookup may not call malloc, whose lock a suspended writer could hold. It takes a cell of the
 * slabs instead, if it can do so without waiting, or for a huge directory a mapping. */

enum source { FROM_MALLOC, FROM_SLABS, FROM_KERNEL };

static void *allocate(size_t bytes, size_t alignment, enum access access, uint8_t *source)
{
    *source = access == WRITES              ? FROM_MALLOC
              : bytes <= LARGEST_FIXED_CELL ? FROM_SLABS
                                            : FROM_KERNEL;
    void *memory = *source == FROM_MALLOC  ? aligned_alloc(alignment, bytes)
                   : *source == FROM_SLABS ? tally_cell_try_fixed(bytes)
                                           : tally_block_new(max_u64(bytes, SMALLEST_MAPPED_BLOCK));
    return memory ? memset(memory, 0, bytes) : NULL;
}

static void deallocate(void *memory, size_t bytes, enum source source)
{
    if (source == FROM_MALLOC)
        free(memory);
    else if (source == FROM_SLABS)
        tally_cell_free(memory, bytes);
    else
        tally_block_free(memory, max_u64(bytes, SMALLEST_MAPPED_BLOCK));
}

static size_t directory_bytes(uint64_t slots)
{
    return divide_up(sizeof(struct line_directory) + slots * sizeof(struct line_slot), CACHE_LINE) *
           CACHE_LINE;
}

static uint8_t *source_of(struct counter_line *line)
{
    return &line_write_statistics(line)->source;
}

/* ---- Adding a line ---- */

static void fill_slot(struct line_directory *directory, uint32_t owner, struct counter_line *line)
{
    struct line_slot *slot = line_slot_for(directory, owner);
    slot->line = line;
    atomic_store(&slot->owner, owner);
    atomic_fetch_add(&directory->lines, 1);
}

/* A copy in which `owner` has a slot to itself: it goes by the lowest bit in which `owner` differs
 * from the thread that has its slot now. */
static struct line_directory *directory_for(struct line_directory *old, uint32_t owner,
                                            enum access access)
{
    const bool first = old == &tally_no_lines.directory;
    const uint32_t rival = atomic_load(&line_slot_for(old, owner)->owner);
    const uint32_t slots =
        first ? 1 : (UINT32_C(2) << lowest_bit(owner ^ rival)) / FAST_NUMBER_STEP;
    uint8_t source;
    struct line_directory *directory =
        allocate(directory_bytes(slots), CACHE_LINE, access, &source);
    if (!directory)
        return NULL;
    directory->mask = (slots - 1) * FAST_NUMBER_STEP;
    directory->source = source;
    directory->outgrown = first ? NULL : old;
    for (uint32_t i = 0; i < slots; i++)
        atomic_init(&line_slot_at(directory, i)->owner, NO_OWNER);
    for (uint32_t i = 0; i < line_slot_count(old); i++) {
        const struct line_slot *slot = line_slot_at(old, i);
        if (line_in(slot))
            fill_slot(directory, atomic_load(&slot->owner), slot->line);
    }
    return directory;
}

static void add_line(struct counters *counters, uint32_t owner, enum access access)
{
    struct line_directory *directory = counters_directory(counters);
    if (atomic_load(&line_slot_for(directory, owner)->owner) == owner)
        return;
    if (directory == &tally_no_lines.directory || line_in(line_slot_for(directory, owner))) {
        directory = directory_for(directory, owner, access);
        if (!directory)
            return;
        atomic_store(&counters->directory, directory);
    }
    uint8_t source;
    struct counter_line *line = allocate(COUNTER_LINE_BYTES, 2 * CACHE_LINE, access, &source);
    if (line) {
        *source_of(line) = source;
        fill_slot(directory, owner, line);
    }
}

/* One thread adds at a time, and any other does without for now. */
void tally_counters_add_line(struct counters *counters, _Atomic uint8_t *flags, uint32_t number,
                             enum access access)
{
    if (atomic_fetch_or(flags, ADDING_A_LINE) & ADDING_A_LINE)
        return;
    race_checker_observe(counters);
    add_line(counters, number * FAST_NUMBER_STEP, access);
    race_checker_publish(counters);
    atomic_fetch_and(flags, (uint8_t)~ADDING_A_LINE);
}

struct counter_line *tally_counters_find_line(struct counters *counters, _Atomic uint8_t *flags,
                                              enum access access)
{
    const uint32_t owner = tally_self.number * FAST_NUMBER_STEP;
    struct counter_line *line;
    if (counters_find(counters, owner, &line))
        return line;
    const unsigned period = access == WRITES ? WRITES_BETWEEN_ASKING : READS_BETWEEN_ASKING;
    if (++tally_self.shared_calls[access] % period != 0 || tally_self.number == NO_NUMBER)
        return NULL;
    const uint64_t calls = line_sum(&counters->shared, ADD_ADDED, BULK_REMOVED) +
                           line_sum(&counters->shared, GET_HIT_HEAD, COUNTERS - 1);
    if (calls >= (access == WRITES ? CALLS_FOR_A_WRITER : CALLS_FOR_A_READER) ||
        !counter_is_kept(GET_MISSED))
        tally_counters_add_line(counters, flags, tally_self.number, access);
    return counters_find(counters, owner, &line) ? line : NULL;
}

/* ---- Summing ---- */

uint64_t tally_counters_sum(const struct counters *counters, enum counter first, enum counter last)
{
    uint64_t sum = line_sum(&counters->shared, first, last);
    const struct line_directory *directory = counters_directory(counters);
    for (uint32_t i = 0; i < line_slot_count(directory); i++) {
        const struct counter_line *line = line_in(line_slot_at(directory, i));
        sum += line ? line_sum(line, first, last) : 0;
    }
    return sum;
}

void tally_counters_each_line(const struct counters *counters,
                              void (*visit)(struct counter_line *line, void *context),
                              void *context)
{
    const struct line_directory *directory = counters_directory(counters);
    for (uint32_t i = 0; i < line_slot_count(directory); i++) {
        struct counter_line *line = line_in(line_slot_at(directory, i));
        if (line)
            visit(line, context);
    }
}

/* ---- The census ----
 *
 * Lines whose threads have ended stand still, so a directory keeps a memo of their sums and a list
 * of the others. It is good until any thread starts or ends, or a line is added. A thread that
 * finds it stale or being rewritten sums every line, and so never waits. */

enum direction { ADDS, REMOVES };

static const enum counter first_of[] = {[ADDS] = ADD_ADDED, [REMOVES] = REMOVE_REMOVED};
static const enum counter last_of[] = {[ADDS] = UPDATE_ADDED, [REMOVES] = BULK_REMOVED};

/* Both parts only rise, so no two states have one stamp. */
static uint64_t stamp_now(const struct line_directory *directory)
{
    return tally_thread_turnover() + atomic_load(&directory->lines);
}

static void refresh_memo(struct line_directory *directory)
{
    const uint64_t stamp = stamp_now(directory);
    uint64_t old = atomic_load(&directory->memo_stamp);
    if (old >= stamp ||
        !atomic_compare_exchange_strong(&directory->memo_stamp, &old, MEMO_BEING_WRITTEN))
        return;
    uint64_t sums[2] = {0};
    uint32_t live = line_slot_count(directory);
    for (uint32_t i = line_slot_count(directory); i-- > 0;) {
        struct line_slot *slot = line_slot_at(directory, i);
        const struct counter_line *line = line_in(slot);
        if (line &&
            atomic_load(&tally_reader(atomic_load(&slot->owner) / FAST_NUMBER_STEP)->taken)) {
            atomic_store(&slot->next_live, live);
            live = i;
        } else if (line) {
            for (enum direction direction = ADDS; direction <= REMOVES; direction++)
                sums[direction] += line_sum(line, first_of[direction], last_of[direction]);
        }
    }
    atomic_store(&directory->first_live, live);
    atomic_store(&directory->ended_sums[ADDS], sums[ADDS]);
    atomic_store(&directory->ended_sums[REMOVES], sums[REMOVES]);
    atomic_store(&directory->memo_stamp, stamp);
}

/* The list only ever runs forwards, so following it ends even while it is being rewritten. */
static ALWAYS_INLINE uint64_t census_sum(const struct counters *counters, enum direction direction)
{
    const enum counter first = first_of[direction], last = last_of[direction];
    struct line_directory *directory = counters_directory(counters);
    if (line_slot_count(directory) > MEMO_ABOVE_SLOTS) {
        refresh_memo(directory);
        const uint64_t stamp = atomic_load(&directory->memo_stamp);
        uint64_t sum = line_sum(&counters->shared, first, last) +
                       atomic_load(&directory->ended_sums[direction]);
        for (uint32_t i = stamp == MEMO_BEING_WRITTEN ? UINT32_MAX
                                                      : atomic_load(&directory->first_live);
             i < line_slot_count(directory);
             i = atomic_load(&line_slot_at(directory, i)->next_live))
            sum += line_sum(line_slot_at(directory, i)->line, first, last);
        if (stamp == stamp_now(directory))
            return sum;
    }
    return tally_counters_sum(counters, first, last);
}

/* An add is counted before its chain is unlocked, and so before its remove can be. Summing the
 * removes first therefore never gives more removes than adds. */
struct census tally_counters_census(const struct counters *counters)
{
    struct census census = {.later_removes = census_sum(counters, REMOVES)};
    for (unsigned tries = 0; tries < CENSUS_TRIES; tries++) {
        census.removes = census.later_removes;
        census.adds = census_sum(counters, ADDS);
        census.later_removes = census_sum(counters, REMOVES);
        if (census.later_removes - census.removes <= CENSUS_TOLERANCE)
            break;
    }
    return census;
}

/* ---- Freeing ---- */

uint64_t tally_counters_bytes(const struct counters *counters)
{
    const struct line_directory *directory = counters_directory(counters);
    uint64_t bytes = (uint64_t)atomic_load(&directory->lines) * COUNTER_LINE_BYTES;
    for (; directory && directory != &tally_no_lines.directory; directory = directory->outgrown)
        bytes += directory_bytes(line_slot_count(directory));
    return bytes;
}

static void free_line(struct counter_line *line, void *unused)
{
    (void)unused;
    deallocate(line, COUNTER_LINE_BYTES, *source_of(line));
}

void tally_counters_free(struct counters *counters)
{
    race_checker_observe(counters);
    tally_counters_each_line(counters, free_line, NULL);
    for (struct line_directory *directory = counters_directory(counters), *outgrown;
         directory && directory != &tally_no_lines.directory; directory = outgrown) {
        outgrown = directory->outgrown;
        deallocate(directory, directory_bytes(line_slot_count(directory)), directory->source);
    }
}
