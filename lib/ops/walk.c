#include "ops/walk.h"

#include "ops/walk_order.h"
#include "rcu/retire.h"

#include <string.h>

enum {
    PREFETCH_FROM = 4096, /* heads; fewer are likely to be cached */
    ROWS_AHEAD = 2,       /* for overflow buckets; heads are fetched twice as far ahead */
    /* Once a table has shrunk until a walk has this many parts left for each chain, the walk goes
     * on chain by chain instead. */
    PARTS_PER_CHAIN = 4,
};

/* ---- Random picks ---- */

/* Taking a random chain's random entry would favour entries with few neighbours. So a try picks one
 * of FAIR_LENGTH positions, and fails if the chain is too short to have it: every entry of a chain
 * up to that long is then equally likely. After FAIR_TRIES the table must be sparse, so any chain
 * that is not empty will do. Once in so many tries, we check that the table is not empty. */
enum { FAIR_LENGTH = 17, FAIR_TRIES = 64, FIRST_EMPTY_CHECK = 17, TRIES_FOR_A_START = 16 };

/* Picks one of `positions` positions in the chain that holds `hash`, or of more if the chain is
 * longer. Returns whether an entry is there, and copies it unless `out` is NULL. */
static bool try_pick(const tally_table *table, uint64_t hash, size_t positions,
                     const struct copies *out)
{
    const struct array *array = array_holding(table_array(table), hash);
    const uint64_t index = array_index_of(array, hash);
    const size_t length = chain_length(array, index);
    if (length == 0 || length == CHAIN_MOVED)
        return false;
    const size_t skip = tally_part(table_draw(table), max_u64(length, positions));
    if (skip >= length || !out)
        return skip < length;
    const size_t now = tally_chain_read(array, index, (struct selection){.skip = skip}, out);
    return now != CHAIN_MOVED && skip < now;
}

static bool pick_at_random(const tally_table *table, const struct copies *out)
{
    for (uint64_t tries = 0;; tries++) {
        if (tries % FAIR_TRIES == FIRST_EMPTY_CHECK &&
            census_most(tally_counters_census(&table->counters)) == 0)
            return false;
        if (try_pick(table, table_draw(table), tries < FAIR_TRIES ? FAIR_LENGTH : 1, out))
            return true;
    }
}

unsigned tally_walk_random(const tally_table *table, uint64_t *words, const char *name)
{
    uint8_t tag = 0;
    thread_admit(READS, name);
    section_enter();
    const bool found = pick_at_random(
        table, &(struct copies){words, &tag, table_format(table)->shape.words, .room = 1});
    race_checker_observe(table);
    section_leave();
    return found ? tag : 0;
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
    return (struct position){.parts = (uint32_t)parts, .start = (uint32_t)tally_part(hash, parts)};
}

/* ---- The fast case: the table has not resized, so each part is one chain ---- */

/* Returns whether it took any. */
static bool take_rows(struct walk_step *step, const struct array *array, struct position *position,
                      size_t chains)
{
    if (array->size != position->parts || position->hash != 0)
        return false;
    const uint32_t columns = column_count(position);
    size_t left = chains;
    while (left > 0 && position->row < row_count(position)) {
        uint32_t parts[MOST_COLUMNS];
        row_parts(position, parts);
        /* Many walks are stopped within their first row, which therefore fetches nothing ahead. */
        const bool fetches = array->size >= PREFETCH_FROM && position->row > 0;
        const size_t wanted = min_u64(columns - position->column, left);
        const size_t taken = tally_chain_gather(
            array, parts + position->column, wanted, fetches ? row_flips(position, ROWS_AHEAD) : 0,
            fetches ? row_flips(position, 2 * ROWS_AHEAD) : 0, &step->copies);
        position_advance(position, taken);
        left -= taken;
        if (taken < wanted)
            break;
    }
    return left < chains;
}

/* ---- The general case: a range of hashes at a time ---- */

static bool step_grow(struct walk_step *step, size_t room)
{
    struct copies *copies = &step->copies;
    const size_t entry_bytes = copies->width * sizeof *copies->words;
    uint64_t *words = malloc(room * (entry_bytes + 1));
    if (!words)
        return false;
    uint8_t *tags = memcpy(words + room * copies->width, copies->tags, copies->count);
    memcpy(words, copies->words, copies->count * entry_bytes);
    tally_walk_step_end(step);
    copies->words = words;
    copies->tags = tags;
    copies->room = room;
    return true;
}

static uint64_t hash_of_copy(const struct copies *copies, size_t i, uint64_t seed)
{
    return tally_mix(copies->words[i * copies->width], seed);
}

/* The least and greatest hash among the copies between `count` and `room`. */
static struct hash_range range_of_rest(const struct copies *copies, uint64_t seed)
{
    struct hash_range range = {UINT64_MAX, 0};
    for (size_t i = copies->count; i < copies->room; i++) {
        const uint64_t hash = hash_of_copy(copies, i, seed);
        range = (struct hash_range){min_u64(range.first, hash), max_u64(range.last, hash)};
    }
    return range;
}

/* Appends the entries from the start of the range to the end of one chain, or fewer if those do not
 * fit. It shortens the range to what it took. Returns false for lack of memory. */
static bool take_range(struct walk_step *step, const tally_table *table, struct hash_range *range)
{
    struct copies *copies = &step->copies;
    /* A value of several words may be half rewritten in a chain that is locked, so the iterator
     * must look such entries up again. */
    step->has_values &=
        table_format(table)->shape.words <= table_format(table)->shape.key_words + 1;
    for (const struct array *array = table_array(table);;) {
        range->last = min_u64(range->last, array_chain_end(array, range->first) - 1);
        const size_t length = tally_chain_read(array, array_index_of(array, range->first),
                                               (struct selection){range, table->seed, 0}, copies);
        if (length == CHAIN_MOVED) {
            array = array_successor(array);
            continue;
        }
        if (copies->count + length <= copies->room) {
            copies->count += length;
            copies->longest_chain = max_u64(copies->longest_chain, length);
            return true;
        }
        const struct hash_range copied = range_of_rest(copies, table->seed);
        if (copied.first < copied.last)
            range->last = copied.first + (copied.last - copied.first) / 2;
        else if (!step_grow(step, 2 * (copies->count + length)))
            return false;
    }
}

static bool step_has_room(const struct walk_step *step, unsigned chains)
{
    return chains < SCANNED_CHAINS && step->copies.count + LEAST_ROOM <= step->copies.room;
}

/* Goes no further than the end of the row. False for lack of memory. */
static bool take_parts(struct walk_step *step, const tally_table *table, struct position *position)
{
    const uint32_t row = position->row;
    for (unsigned chains = 0; position->row == row && step_has_room(step, chains); chains++) {
        const uint64_t part = position_part(position);
        const uint64_t part_last = hash_part_start(part + 1, position->parts) - 1;
        struct hash_range range = {max_u64(position->hash, hash_part_start(part, position->parts)),
                                   part_last};
        if (!take_range(step, table, &range))
            return false;
        position->hash = range.last == part_last ? 0 : range.last + 1;
        position_advance(position, range.last == part_last);
    }
    return true;
}

static tally_status take_chains(struct walk_step *step, const tally_table *table,
                                struct position *position)
{
    struct copies *copies = &step->copies;
    for (unsigned chains = 0; step_has_room(step, chains); chains++) {
        size_t kept = copies->count;
        struct hash_range range = {position->chain_hash, UINT64_MAX};
        if (!take_range(step, table, &range))
            return TALLY_NO_MEMORY;
        for (size_t i = kept; i < copies->count; i++) {
            if (position_has_passed(position, hash_of_copy(copies, i, table->seed)))
                continue;
            slot_copy_out(copies->words + kept * copies->width, copies_at(copies, i).words,
                          copies->width);
            copies->tags[kept++] = copies->tags[i];
        }
        copies->count = kept;
        if (range.last == UINT64_MAX)
            return TALLY_OK;
        position->chain_hash = range.last + 1;
    }
    return TALLY_MORE;
}

/* ---- Shares ---- */

tally_cursor tally_cursor_part(size_t part, size_t parts)
{
    tally_cursor cursor;
    struct share *share = (void *)&cursor;
    *share = (struct share){SHARE_MARKER, .range = {1, 0}}; /* which is not valid */
    if (part < parts)
        share->range =
            (struct hash_range){hash_part_start(part, parts), hash_part_start(part + 1, parts) - 1};
    share->next = share->range.first;
    return cursor;
}

tally_cursor tally_cursor_rewound(tally_cursor cursor)
{
    struct share *share = (void *)&cursor;
    share->next = share->range.first;
    return share->marker == SHARE_MARKER ? cursor : (tally_cursor){{0}};
}

/* Takes whole chains, if the share has some from `next` on and they can be had. Returns whether it
 * took any. The chain that holds the share's last hash is never among them. */
static bool take_whole_chains(struct walk_step *step, const struct array *array,
                              struct share *share)
{
    uint32_t indexes[SCANNED_CHAINS];
    const uint64_t first = array_index_of(array, share->next);
    const size_t count = min_u64(array_index_of(array, share->range.last) - first, SCANNED_CHAINS);
    if (share->next > 0 && array_index_of(array, share->next - 1) == first)
        return false;
    for (size_t i = 0; i < count; i++) {
        indexes[i] = (uint32_t)(first + i);
        array_prefetch_overflow(array, first + SCANNED_CHAINS + i);
    }
    const size_t taken = tally_chain_gather(array, indexes, count, 0, 0, &step->copies);
    if (taken > 0)
        share->next = hash_part_start(first + taken, array->size);
    return taken > 0;
}

static tally_status take_share(struct walk_step *step, const tally_table *table,
                               struct share *share)
{
    if (take_whole_chains(step, table_array(table), share))
        return TALLY_MORE;
    struct hash_range range = {share->next, share->range.last};
    if (!take_range(step, table, &range))
        return TALLY_NO_MEMORY;
    share->next = range.last + 1;
    return range.last == share->range.last ? TALLY_OK : TALLY_MORE;
}

/* ---- Steps ---- */

static void fetch_pointed_to(struct slot_format format, struct copies copies)
{
    if (format.form == FORM_RECORD_MAP) {
        for (size_t i = 0; i < copies.count; i++)
            entry_prefetch(&format, copies_at(&copies, i));
        return;
    }
    /* A second word with its low bit set is part of a short string, not a record's address. */
    for (size_t i = 0; i < copies.count; i++) {
        const uint64_t word = copies.words[i * copies.width + 1];
        if (format.form == FORM_OBJECT || word % 2 == 0)
            tally_fetch(as_pointer(word), false);
    }
}

static size_t whole_room(size_t width)
{
    return width <= 2 ? STEP_ENTRIES : STEP_WORDS / width;
}

static tally_status step_fill(struct walk_step *step, const tally_table *table,
                              struct position *position, size_t chains)
{
    const struct array *array = table_array(table);
    position->by_chains |= position_parts_left(position) > PARTS_PER_CHAIN * array->size;
    if (position->by_chains)
        return take_chains(step, table, position);
    const bool took_any = take_rows(step, array, position, chains);
    if (!took_any && !take_parts(step, table, position))
        return TALLY_NO_MEMORY;
    return position->row < row_count(position) ? TALLY_MORE : TALLY_OK;
}

void tally_walk_step_begin(struct walk_step *step, const tally_table *table, size_t chains)
{
    const struct slot_format *format = table_format(table);
    const struct tally_shape shape = format->shape;
    const unsigned width = shape.words <= TALLY_MOST_KEY_WORDS ? shape.words : shape.key_words;
    /* What is left over is for tally_walk_take_hash(). */
    const size_t room =
        max_u64(whole_room(width) - (form_has_pointers(format->form) ? LEAST_ROOM : 0), LEAST_ROOM);
    step->copies =
        (struct copies){step->words, step->tags, width,
                        .room = chains > SCANNED_CHAINS ? room : min_u64(room, SCANNED_ENTRIES)};
    step->has_values = width == shape.words;
}

tally_status tally_walk_step(const tally_table *table, tally_cursor *cursor, size_t chains,
                             struct walk_step *step)
{
    tally_walk_step_begin(step, table, chains);
    struct position *position = (void *)cursor;
    struct share *share = (void *)cursor;
    const bool is_share = share->marker == SHARE_MARKER;
    if (position->parts == 0)
        *position = position_new(table);
    else if (is_share ? !share_is_valid(share) : !position_is_valid(position))
        return TALLY_INVALID;
    const tally_status status =
        is_share ? take_share(step, table, share) : step_fill(step, table, position, chains);

    if (form_has_pointers(table_format(table)->form))
        fetch_pointed_to(*table_format(table), step->copies);
    race_checker_observe(table);
    return status;
}

void tally_walk_step_end(struct walk_step *step)
{
    if (step->copies.words != step->words)
        free(step->copies.words);
}

bool tally_walk_take_hash(struct walk_step *step, const tally_table *table, uint64_t hash)
{
    if (step->copies.words == step->words)
        step->copies.room = whole_room(step->copies.width);
    return take_range(step, table, &(struct hash_range){hash, hash});
}
