/* A walk divides the range of hashes into as many parts as the table has heads when it starts, and
 * keeps that division however the table resizes. Each key belongs to one part, so each is met once.
 *
 * The parts form 8 to 15 columns of a power of two of rows, and a step takes one row. The rows are
 * taken in bit-reversed order from a random start. A program that removes what it meets then thins
 * the table evenly. In hash order it would empty one end, and the next shrink would pack the other
 * end into a few huge chains. */
#include "ops/walk.h"

#include "rcu/retire.h"
#include "storage/record.h"
#include "storage/sizing.h"

#include <string.h>

enum {
    COLUMNS = 16, /* at most */
    /* A step ends early unless it has room for a chain of LONG_CHAIN, so those need no memory. */
    STEP_ENTRIES = 160,
    LONG_CHAIN = 64,
    PREFETCH_FROM = 4096, /* heads; fewer are likely to be cached */
};

struct position {
    uint64_t parts; /* 0 before the walk starts */
    uint64_t turn;  /* rows done times COLUMNS, plus columns done */
    uint64_t salt;
    uint64_t hash; /* where to resume within a part that spans several chains, or 0 */
};

_Static_assert(sizeof(struct position) == sizeof(tally_cursor), "a cursor is a position");

static unsigned row_bits(const struct position *position)
{
    return floor_log2(position->parts | 8) - 3;
}

/* The row that comes `ahead` after the current one. */
static uint64_t row_at(const struct position *position, uint64_t ahead)
{
    uint32_t bits = __builtin_bswap32((uint32_t)(position->turn / COLUMNS + ahead));
    bits = (bits & 0x0f0f0f0fU) << 4 | (bits >> 4 & 0x0f0f0f0fU);
    bits = (bits & 0x33333333U) << 2 | (bits >> 2 & 0x33333333U);
    bits = (bits & 0x55555555U) << 1 | (bits >> 1 & 0x55555555U);
    return (uint64_t)(bits ^ (uint32_t)position->salt) >> (32 - row_bits(position));
}

/* Each column has its rows in a different order. Otherwise the heads of a row would be a large
 * power of two apart, and would push each other out of the same cache set. */
static uint64_t part_at(uint64_t row, uint64_t column, unsigned bits)
{
    return column << bits | ((row ^ column) & ((UINT64_C(1) << bits) - 1));
}

struct step {
    struct entry *entries;
    size_t count, room;
    struct entry local[STEP_ENTRIES];
};

static bool step_grow(struct step *step, size_t room)
{
    struct entry *entries = malloc(room * sizeof *entries);
    if (!entries)
        return false;
    memcpy(entries, step->entries, step->count * sizeof *entries);
    if (step->entries != step->local)
        free(step->entries);
    step->entries = entries;
    step->room = room;
    return true;
}

/* Appends the chain that holds `hash`. Returns the array it was in, or NULL for lack of memory. */
static const struct array *step_copy_chain(struct step *step, const struct array *array,
                                           uint64_t hash)
{
    for (;;) {
        const size_t room = step->room - step->count;
        const size_t length =
            tally_chain_read(array, array_head(array, hash), 0, step->entries + step->count, room);
        if (length == CHAIN_MOVED) {
            array = array_successor(array);
        } else if (length <= room) {
            step->count += length;
            return array;
        } else if (!step_grow(step, 2 * (step->count + length))) {
            return NULL;
        }
    }
}

static void step_keep_range(struct step *step, size_t from, uint64_t seed, uint64_t first,
                            uint64_t last)
{
    const size_t end = step->count;
    step->count = from;
    for (size_t i = from; i < end; i++) {
        const uint64_t hash = hash_mix(step->entries[i].word, seed);
        if (hash >= first && hash <= last)
            step->entries[step->count++] = step->entries[i];
    }
}

/* Takes what one chain holds of the current part, and moves the position past it. */
static bool step_take_range(struct step *step, const tally_table *table, struct position *position,
                            uint64_t part)
{
    const size_t before = step->count;
    const uint64_t first =
        position->hash != 0 ? position->hash : hash_part_start(part, position->parts);
    const struct array *array = step_copy_chain(step, table_array(table), first);
    if (!array)
        return false;
    const uint64_t part_last = hash_part_start(part + 1, position->parts) - 1;
    const uint64_t last = min_u64(part_last, array_chain_end(array, first) - 1);
    step_keep_range(step, before, table->seed, first, last);
    position->hash = last == part_last ? 0 : last + 1;
    position->turn += last == part_last;
    return true;
}

/* Usually the table has not resized, and the part is just the chain with its number. */
static bool step_take_chain(struct step *step, const struct array *array, struct position *position,
                            uint64_t part)
{
    if (array->size != position->parts || position->hash != 0)
        return false;
    const size_t room = step->room - step->count;
    const size_t length =
        tally_chain_read(array, array_at(array, part), 0, step->entries + step->count, room);
    if (length > room)
        return false;
    step->count += length;
    position->turn++;
    return true;
}

/* The heads are far apart, so fetch those of the row after next, and the overflow buckets of the
 * next. */
static void prefetch_rows(const struct array *array, const struct position *position)
{
    if (array->size != position->parts || array->size < PREFETCH_FROM)
        return;
    const unsigned bits = row_bits(position);
    const uint64_t next = row_at(position, 1);
    const uint64_t after_next = row_at(position, 2);
    for (uint64_t column = 0; column < array->size >> bits; column++) {
        bucket_prefetch(array_at(array, part_at(after_next, column, bits)));
        array_prefetch_overflow(array, part_at(next, column, bits));
    }
}

static tally_status step_fill(struct step *step, const tally_table *table,
                              struct position *position)
{
    const struct array *array = table_array(table);
    const unsigned bits = row_bits(position);
    const uint64_t row = row_at(position, 0);
    prefetch_rows(array, position);
    for (unsigned chains = 0;; chains++) {
        const uint64_t part = part_at(row, position->turn % COLUMNS, bits);
        if (part >= position->parts)
            break;
        if (chains == COLUMNS || step->count > STEP_ENTRIES - LONG_CHAIN)
            return TALLY_MORE;
        if (!step_take_chain(step, array, position, part) &&
            !step_take_range(step, table, position, part))
            return TALLY_NO_MEMORY;
    }
    position->turn += COLUMNS - position->turn % COLUMNS;
    return position->turn / COLUMNS >> bits == 0 ? TALLY_MORE : TALLY_OK;
}

tally_status tally_walk_scan(const tally_table *table, tally_cursor *cursor, walk_visit_fn *visit,
                             void *visitor, const char *name)
{
    thread_admit(READS, name);
    struct position position;
    memcpy(&position, cursor, sizeof position);
    if (position.parts > UINT32_MAX || position.parts != size_round_up(position.parts))
        return TALLY_INVALID;
    struct step step;
    step.entries = step.local;
    step.count = 0;
    step.room = STEP_ENTRIES;

    long_section_enter();
    if (position.parts == 0)
        position = (struct position){.parts = table_array(table)->size, .salt = table_draw(table)};
    tally_status status = step_fill(&step, table, &position);
    for (size_t i = 0; table->kind == TALLY_STR && i < step.count; i++)
        step.entries[i].value = payload_value(TALLY_STR, step.entries[i].payload);
    race_checker_observe(table);
    if (!visit(step.entries, step.count, visitor))
        status = TALLY_OK;
    long_section_leave();

    if (step.entries != step.local)
        free(step.entries);
    if (status == TALLY_OK)
        position = (struct position){0};
    memcpy(cursor, &position, sizeof position);
    settle_if_due();
    return status;
}

tally_status tally_walk_each(const tally_table *table, walk_visit_fn *visit, void *visitor,
                             const char *name)
{
    tally_cursor cursor = {{0}};
    tally_status status;
    do
        status = tally_walk_scan(table, &cursor, visit, visitor, name);
    while (status == TALLY_MORE);
    return status;
}

/* Taking a random chain's random entry would favour entries with few neighbours. So a try picks one
 * of FAIR_LENGTH positions, and fails if the chain is too short to have it: every entry of a chain
 * up to that long is then equally likely. After FAIR_TRIES the table is evidently sparse, and has
 * few neighbours to be unfair to. */
enum { FAIR_LENGTH = 12, FAIR_TRIES = 64 };

static bool pick_at_random(const tally_table *table, struct entry *out)
{
    for (uint64_t tries = 0;; tries++) {
        if (tries % FAIR_TRIES == FAIR_LENGTH && tally_count(table) == 0)
            return false;
        const uint64_t hash = table_draw(table);
        const struct array *array = array_holding(table_array(table), hash);
        const struct bucket *head = array_head(array, hash);
        const size_t length = tally_chain_read(array, head, 0, NULL, 0);
        if (length == 0 || length == CHAIN_MOVED)
            continue;
        const size_t positions = tries < FAIR_TRIES ? max_u64(length, FAIR_LENGTH) : length;
        const size_t skip = hash_part(table_draw(table), positions);
        const size_t now = skip < length ? tally_chain_read(array, head, skip, out, 1) : 0;
        if (now != CHAIN_MOVED && skip < now) {
            out->value = payload_value(table->kind, out->payload);
            race_checker_observe(table);
            return true;
        }
    }
}

bool tally_walk_random(const tally_table *table, struct entry *out, const char *name)
{
    thread_admit(READS, name);
    section_enter();
    const bool found = pick_at_random(table, out);
    section_leave();
    return found;
}
