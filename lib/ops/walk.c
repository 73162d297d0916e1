#include "ops/walk.h"

#include "ops/walk_order.h"
#include "rcu/retire.h"

#include <string.h>

enum {
    /* A step ends early unless it has this much room, so that 64 entries with one hash always fit,
     * even while one of them shows twice. */
    LEAST_ROOM = 72,
    PREFETCH_FROM = 4096, /* heads; fewer are likely to be cached */
    ROWS_AHEAD = 2,       /* for overflow buckets; heads are fetched twice as far ahead */
    /* A walk goes on by chains once it has this many parts left for each. */
    PARTS_PER_CHAIN = 4,
};

/* ---- Random picks ---- */

/* Taking a random chain's random entry would favour entries with few neighbours. So a try picks one
 * of FAIR_LENGTH positions, and fails if the chain is too short to have it: every entry of a chain
 * up to that long is then equally likely. After FAIR_TRIES the table is evidently sparse, and has
 * few neighbours to be unfair to. */
enum { FAIR_LENGTH = 12, FAIR_TRIES = 64, TRIES_FOR_A_START = 16 };

/* One try, in the chain that holds `hash`, at one of at least `positions`. */
static bool try_pick(const tally_table *table, uint64_t hash, size_t positions, struct entry *out)
{
    const struct array *array = array_holding(table_array(table), hash);
    const struct bucket *head = array_head(array, hash);
    const size_t length = tally_chain_read(array, head, 0, NULL, 0);
    if (length == 0 || length == CHAIN_MOVED)
        return false;
    const size_t skip = hash_part(table_draw(table), max_u64(length, positions));
    if (skip >= length || !out)
        return skip < length;
    const size_t now = tally_chain_read(array, head, skip, out, 1);
    return now != CHAIN_MOVED && skip < now;
}

static bool pick_at_random(const tally_table *table, struct entry *out)
{
    for (uint64_t tries = 0;; tries++) {
        if (tries % FAIR_TRIES == FAIR_LENGTH &&
            census_most(tally_counters_census(&table->counters)) == 0)
            return false;
        if (try_pick(table, table_draw(table), tries < FAIR_TRIES ? FAIR_LENGTH : 1, out))
            return true;
    }
}

bool tally_walk_random(const tally_table *table, struct entry *out, const char *name)
{
    thread_admit(READS, name);
    section_enter();
    const bool found = pick_at_random(table, out);
    race_checker_observe(table);
    section_leave();
    return found;
}

/* A walk starts at the chain of a random entry. A cache that evicts the first entry it meets then
 * takes more from long chains than from short ones, which is what keeps them even. The
 * smallest tables have too few entries for it to be worth the time. */
static struct position position_new(const tally_table *table)
{
    const uint64_t parts = table_array(table)->size;
    uint64_t hash = table_draw(table);
    for (unsigned tries = 1; parts > SHRINK_ABOVE && tries < TRIES_FOR_A_START; tries++) {
        if (try_pick(table, hash, FAIR_LENGTH, NULL))
            break;
        hash = table_draw(table);
    }
    return (struct position){.parts = (uint32_t)parts, .start = (uint32_t)hash_part(hash, parts)};
}

/* ---- A whole row at once, while each part is still one chain ---- */

static bool take_row(struct walk_step *step, const struct array *array, struct position *position)
{
    if (array->size != position->parts || position->column != 0 || position->hash != 0)
        return false;
    struct head_set set;
    set.count = row_parts(position, set.indexes);
    /* Many walks are stopped within their first row, which therefore fetches nothing ahead. */
    if (array->size >= PREFETCH_FROM && position->row > 0)
        tally_gather_prefetch(array, &set, row_flips(position, ROWS_AHEAD),
                              row_flips(position, 2 * ROWS_AHEAD));
    if (!tally_gather(array, &set, step->local, &step->count))
        return false;
    position->row++;
    return true;
}

/* ---- A range of hashes at a time, whatever has become of the table ---- */

static bool step_grow(struct walk_step *step, size_t room)
{
    struct entry *entries = malloc(room * sizeof *entries);
    if (!entries)
        return false;
    memcpy(entries, step->entries, step->count * sizeof *entries);
    tally_walk_step_end(step);
    step->entries = entries;
    step->room = room;
    return true;
}

static struct hash_range range_of(const struct entry *entries, size_t count, uint64_t seed)
{
    struct hash_range range = {UINT64_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t hash = hash_mix(entries[i].word, seed);
        range = (struct hash_range){min_u64(range.first, hash), max_u64(range.last, hash)};
    }
    return range;
}

/* Appends the entries at the start of the range, and cuts the range down to what it took: as far as
 * one chain goes, or less if that is too much to fit. False for lack of memory. */
static bool take_range(struct walk_step *step, const tally_table *table, struct hash_range *range)
{
    for (const struct array *array = table_array(table);;) {
        range->last = min_u64(range->last, array_chain_end(array, range->first) - 1);
        struct entry *out = step->entries + step->count;
        const size_t room = step->room - step->count;
        const size_t length = tally_chain_read_range(array, array_head(array, range->first),
                                                     table->seed, *range, out, room);
        if (length == CHAIN_MOVED) {
            array = array_successor(array);
            continue;
        }
        if (length <= room) {
            step->count += length;
            return true;
        }
        const struct hash_range copied = range_of(out, room, table->seed);
        if (copied.first < copied.last)
            range->last = copied.first + (copied.last - copied.first) / 2;
        else if (!step_grow(step, 2 * (step->count + length)))
            return false;
    }
}

static bool step_has_room(const struct walk_step *step, unsigned chains)
{
    return chains < GATHERED_CHAINS && step->count + LEAST_ROOM <= GATHERED_ENTRIES;
}

/* Goes no further than the end of the row. */
static bool take_parts(struct walk_step *step, const tally_table *table, struct position *position)
{
    for (unsigned chains = 0; step_has_room(step, chains); chains++) {
        const uint64_t part = position_part(position);
        const uint64_t part_last = hash_part_start(part + 1, position->parts) - 1;
        struct hash_range range = {max_u64(position->hash, hash_part_start(part, position->parts)),
                                   part_last};
        if (!take_range(step, table, &range))
            return false;
        position->hash = range.last == part_last ? 0 : range.last + 1;
        if (range.last == part_last && ++position->column == column_count(position)) {
            position->column = 0;
            position->row++;
            break;
        }
    }
    return true;
}

static tally_status take_chains(struct walk_step *step, const tally_table *table,
                                struct position *position)
{
    for (unsigned chains = 0; step_has_room(step, chains); chains++) {
        size_t kept = step->count;
        struct hash_range range = {position->chain_hash, UINT64_MAX};
        if (!take_range(step, table, &range))
            return TALLY_NO_MEMORY;
        for (size_t i = kept; i < step->count; i++) {
            if (!position_has_passed(position, hash_mix(step->entries[i].word, table->seed)))
                step->entries[kept++] = step->entries[i];
        }
        step->count = kept;
        if (range.last == UINT64_MAX)
            return TALLY_OK;
        position->chain_hash = range.last + 1;
    }
    return TALLY_MORE;
}

/* ---- Steps ---- */

static tally_status step_fill(struct walk_step *step, const tally_table *table,
                              struct position *position)
{
    const struct array *array = table_array(table);
    position->by_chains |= position_parts_left(position) > PARTS_PER_CHAIN * array->size;
    if (position->by_chains)
        return take_chains(step, table, position);
    if (!take_row(step, array, position) && !take_parts(step, table, position))
        return TALLY_NO_MEMORY;
    return position->row < row_count(position) ? TALLY_MORE : TALLY_OK;
}

tally_status tally_walk_step(const tally_table *table, tally_cursor *cursor, struct walk_step *step)
{
    step->entries = step->local;
    step->count = 0;
    step->room = GATHERED_ENTRIES;
    struct position *position = (void *)cursor;
    if (position->parts == 0)
        *position = position_new(table);
    else if (!position_is_valid(position))
        return TALLY_INVALID;
    const tally_status status = step_fill(step, table, position);
    for (size_t i = 0; table->kind != TALLY_U64 && i < step->count; i++)
        entry_prefetch(table->kind, table->policy->map, &step->entries[i]);
    race_checker_observe(table);
    return status;
}

void tally_walk_step_end(struct walk_step *step)
{
    if (step->entries != step->local)
        free(step->entries);
}

tally_status tally_walk_show_pointers(const struct entry *entries, size_t count, void *context)
{
    const struct pointer_visitor visitor = *(const struct pointer_visitor *)context;
    for (size_t i = 0; i < count; i++) {
        if (!visitor.visit(as_pointer(entries[i].payload), visitor.context))
            return TALLY_OK;
    }
    return TALLY_MORE;
}

tally_status tally_walk_scan(const tally_table *table, tally_cursor *cursor, walk_visit_fn *visit,
                             void *visitor, const char *name)
{
    thread_admit(READS, name);
    const tally_cursor before = *cursor;
    struct walk_step step;
    section_enter();
    tally_status status = tally_walk_step(table, cursor, &step);
    const tally_status visited = visit(step.entries, step.count, visitor);
    if (visited != TALLY_MORE)
        status = visited;
    if (visited < 0)
        *cursor = before;
    section_leave();
    tally_walk_step_end(&step);
    if (status == TALLY_OK)
        *cursor = (tally_cursor){{0}};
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
