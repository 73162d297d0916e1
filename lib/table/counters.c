#include "table/counters.h"

#include "base/pages.h"
#include "base/sanitizers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct counter_sheet {
    struct counter_sheet *outgrown;
    uint32_t bytes;
    bool mapped;
};

/* A lookup may not call malloc, whose lock a suspended writer could hold. So a sheet that a lookup
 * makes is a whole page, and takes more calls to earn. */
enum { WRITES_FOR_A_SHEET = 512, READS_FOR_A_SHEET = 2048, SMALLEST_SHEET = 1024 };

/* A census is taken again while more than this many removes fall between its bounds. */
enum { CENSUS_TOLERANCE = 16, CENSUS_TRIES = 3 };

static uint32_t sheet_limit(const struct counter_sheet *sheet)
{
    return sheet->bytes - COUNTER_LINE_BYTES + 1;
}

static void sheet_free(struct counter_sheet *sheet)
{
    if (sheet->mapped) {
        leak_checker_forget(sheet, sizeof *sheet);
        tally_pages_unmap(sheet, sheet->bytes);
    } else {
        free(sheet);
    }
}

static struct counter_sheet *sheet_new(uint32_t bytes, bool mapped, struct counter_sheet *outgrown)
{
    struct counter_sheet *sheet =
        mapped ? tally_pages_map(bytes) : aligned_alloc(SHEET_HEADER_BYTES, bytes);
    if (!sheet)
        return NULL;
    if (mapped)
        leak_checker_scan(sheet, sizeof *sheet);
    else
        memset(sheet, 0, bytes);
    *sheet = (struct counter_sheet){.outgrown = outgrown, .bytes = bytes, .mapped = mapped};
    return sheet;
}

/* Publishes a sheet that has a line at `offset`, unless another thread publishes one first. */
static void add_sheet(struct counters *counters, struct budget *budget, uint32_t offset,
                      enum access access)
{
    struct counter_sheet *old = atomic_load(&counters->sheet);
    if (!old || offset >= sheet_limit(old)) {
        const bool mapped = access == READS;
        const uint64_t needed = UINT64_C(2) << floor_log2(offset + COUNTER_LINE_BYTES);
        const uint32_t bytes =
            (uint32_t)max_u64(needed, mapped ? (uint64_t)getpagesize() : SMALLEST_SHEET);
        if (!budget_take_bytes(budget, bytes))
            return;
        struct counter_sheet *sheet = sheet_new(bytes, mapped, old);
        if (!sheet || !atomic_compare_exchange_strong(&counters->sheet, &old, sheet)) {
            if (sheet)
                sheet_free(sheet);
            budget_return_bytes(budget, bytes);
            return;
        }
        old = sheet;
    }
    uint32_t limit = atomic_load(&counters->limit);
    while (limit < sheet_limit(old) &&
           !atomic_compare_exchange_weak(&counters->limit, &limit, sheet_limit(old))) {
    }
}

struct counter_line *tally_counters_find_line(struct counters *counters, struct budget *budget,
                                              enum access access)
{
    if (tally_self.number == NO_NUMBER)
        return NULL;
    const uint32_t offset = counters_offset(tally_self.number);
    if (!counters_cover(counters, offset)) {
        uint32_t calls = atomic_load_explicit(&counters->shared_calls, memory_order_relaxed) + 1;
        if (calls >= (access == WRITES ? WRITES_FOR_A_SHEET : READS_FOR_A_SHEET)) {
            add_sheet(counters, budget, offset, access);
            calls = 0;
        }
        atomic_store_explicit(&counters->shared_calls, calls, memory_order_relaxed);
    }
    return counters_cover(counters, offset) ? counters_line(counters, offset) : NULL;
}

static uint64_t line_sum(const struct counter_line *line, enum counter first, enum counter last)
{
    uint64_t sum = 0;
    for (unsigned counter = first; counter <= last; counter++)
        sum += atomic_load_explicit(&line->counts[counter], memory_order_acquire);
    return sum;
}

uint64_t tally_counters_sum(const struct counters *counters, enum counter first, enum counter last)
{
    uint64_t sum = line_sum(&counters->shared, first, last);
    const uint32_t end = counters_offset(tally_thread_numbers());
    for (const struct counter_sheet *sheet = atomic_load(&counters->sheet); sheet;
         sheet = sheet->outgrown) {
        for (uint32_t offset = counters_offset(0); offset < min_u64(end, sheet_limit(sheet));
             offset += COUNTER_LINE_BYTES)
            sum += line_sum((const void *)((const char *)sheet + offset), first, last);
    }
    return sum;
}

void tally_counters_each_line(const struct counters *counters,
                              void (*visit)(struct counter_line *line, void *context),
                              void *context)
{
    const uint32_t end = counters_offset(tally_thread_numbers());
    for (struct counter_sheet *sheet = atomic_load(&counters->sheet); sheet;
         sheet = sheet->outgrown) {
        for (uint32_t offset = counters_offset(0); offset < min_u64(end, sheet_limit(sheet));
             offset += COUNTER_LINE_BYTES)
            visit((void *)((char *)sheet + offset), context);
    }
}

/* An add is counted before its chain is unlocked, and so before its remove can be. Summing the
 * removes first therefore never gives more removes than adds. */
struct census tally_counters_census(const struct counters *counters)
{
    struct census census = {.later_removes =
                                tally_counters_sum(counters, REMOVE_REMOVED, BULK_REMOVED)};
    for (unsigned tries = 0; tries < CENSUS_TRIES; tries++) {
        census.removes = census.later_removes;
        census.adds = tally_counters_sum(counters, ADD_ADDED, UPDATE_ADDED);
        census.later_removes = tally_counters_sum(counters, REMOVE_REMOVED, BULK_REMOVED);
        if (census.later_removes - census.removes <= CENSUS_TOLERANCE)
            break;
    }
    return census;
}

uint64_t tally_counters_bytes(const struct counters *counters)
{
    uint64_t bytes = 0;
    for (const struct counter_sheet *sheet = atomic_load(&counters->sheet); sheet;
         sheet = sheet->outgrown)
        bytes += sheet->bytes;
    return bytes;
}

void tally_counters_free(struct counters *counters)
{
    for (struct counter_sheet *sheet = atomic_load(&counters->sheet), *outgrown; sheet;
         sheet = outgrown) {
        outgrown = sheet->outgrown;
        sheet_free(sheet);
    }
}
