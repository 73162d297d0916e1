/* A walk divides the range of hashes into as many parts as the table has heads when it starts, and
 * keeps that division however the table resizes. Each key belongs to one part, so each is met once.
 *
 * The parts are taken in bit-reversed order from a random start. A program that removes what it
 * meets then thins the table evenly. In hash order it would empty one end, and the next shrink
 * would pack the other end into a few huge chains. */
#include "walk.h"

#include "record.h"
#include "retire.h"

#include <string.h>

enum {
    STEP_CHAINS = 8,
    /* A step ends early once it holds half of this, so a chain of up to half needs no memory. */
    STEP_ENTRIES = 128,
};

struct position {
    uint64_t parts; /* 0 before the walk starts */
    uint64_t turn;  /* counts up to the power of two at or above `parts` */
    uint64_t salt;
    uint64_t hash; /* where to resume within a part that spans several chains, or 0 */
};

_Static_assert(sizeof(struct position) == sizeof(tally_cursor), "a cursor is a position");

static unsigned turn_bits(const struct position *position)
{
    return floor_log2((position->parts - 1) | 1) + 1;
}

/* It may be past the last part, and that turn is skipped. */
static uint64_t part_of_turn(const struct position *position, uint64_t turn)
{
    uint32_t bits = __builtin_bswap32((uint32_t)turn);
    bits = (bits & 0x0f0f0f0fU) << 4 | (bits >> 4 & 0x0f0f0f0fU);
    bits = (bits & 0x33333333U) << 2 | (bits >> 2 & 0x33333333U);
    bits = (bits & 0x55555555U) << 1 | (bits >> 1 & 0x55555555U);
    return (bits ^ (uint32_t)position->salt) >> (32 - turn_bits(position));
}

static bool position_at_end(const struct position *position)
{
    return position->turn >> turn_bits(position) != 0;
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
static bool step_take(struct step *step, const tally_table *table, struct position *position,
                      uint64_t part)
{
    const size_t before = step->count;
    const bool whole_part = position->hash == 0;
    const uint64_t first = whole_part ? hash_part_start(part, position->parts) : position->hash;
    const struct array *array = step_copy_chain(step, table_array(table), first);
    if (!array)
        return false;
    if (array->size != position->parts || !whole_part) {
        const uint64_t part_last = hash_part_start(part + 1, position->parts) - 1;
        const uint64_t last = min_u64(part_last, array_chain_end(array, first) - 1);
        step_keep_range(step, before, table->seed, first, last);
        position->hash = last == part_last ? 0 : last + 1;
    }
    position->turn += position->hash == 0;
    return true;
}

/* The heads are far apart, so fetch the head for a later turn, and the link for a nearer one. */
static void prefetch_ahead(const tally_table *table, const struct position *position)
{
    const struct array *array = table_array(table);
    if (array->size != position->parts)
        return;
    const uint64_t far = part_of_turn(position, position->turn + UINT64_C(4) * STEP_CHAINS);
    const uint64_t near = part_of_turn(position, position->turn + UINT64_C(2) * STEP_CHAINS);
    if (far < array->size)
        bucket_prefetch(array_at(array, far));
    array_prefetch_link(array, near);
}

static tally_status step_fill(struct step *step, const tally_table *table,
                              struct position *position)
{
    for (unsigned chains = 0; chains < STEP_CHAINS && step->count <= STEP_ENTRIES / 2;) {
        if (position_at_end(position))
            break;
        prefetch_ahead(table, position);
        const uint64_t part = part_of_turn(position, position->turn);
        if (part >= position->parts)
            position->turn++;
        else if (step_take(step, table, position, part))
            chains++;
        else
            return TALLY_NO_MEMORY;
    }
    return position_at_end(position) ? TALLY_OK : TALLY_MORE;
}

tally_status tally_walk_scan(const tally_table *table, tally_cursor *cursor, walk_visit_fn *visit,
                             void *visitor, const char *name)
{
    thread_admit(READS, name);
    struct position position;
    memcpy(&position, cursor, sizeof position);
    if (position.parts > UINT32_MAX)
        return TALLY_INVALID;
    struct step step;
    step.entries = step.local;
    step.count = 0;
    step.room = STEP_ENTRIES;

    section_enter();
    if (position.parts == 0)
        position = (struct position){.parts = table_array(table)->size, .salt = table_draw(table)};
    tally_status status = step_fill(&step, table, &position);
    for (size_t i = 0; i < step.count; i++)
        step.entries[i].value = payload_value(table->kind, step.entries[i].payload);
    race_checker_observe(table);
    if (!visit(step.entries, step.count, visitor))
        status = TALLY_OK;
    section_leave();

    if (step.entries != step.local)
        free(step.entries);
    if (status == TALLY_OK)
        position = (struct position){0};
    memcpy(cursor, &position, sizeof position);
    retire_pace();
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
