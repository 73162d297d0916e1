/* The library's half of the for_each loops. Each step of the walk has a read section of its own,
 * which stays open while the program goes through the step's entries. */
#include <tally/map.h>

#include "ops/keys.h"
#include "ops/search.h"
#include "ops/walk.h"
#include "rcu/throttle.h"

enum { STRINGS_AT_ONCE = 32, WORDS_IN_A_STRING = 3 };

/* Many loops stop at their first entry, so steps start small and double until they fill up. */
enum { FIRST_CHAINS = 4, MOST_CHAINS = 64 };

struct __attribute__((may_alias)) loop {
    const tally_table *table;
    tally_cursor cursor;
    tally_status status; /* of the last step */
    bool in_step;
    size_t chains;     /* for the next step */
    size_t handed_out; /* of the step's entries */
    struct speller speller;
    uint64_t strings[STRINGS_AT_ONCE * WORDS_IN_A_STRING];
    char short_keys[STRINGS_AT_ONCE][SHORT_KEY_ROOM];
    struct walk_step step;
};

_Static_assert(sizeof(struct loop) <= sizeof(tally_loop), "programs make room for a tally_loop");

static const char *const names[] = {[TALLY_U64] = "tally_u64_for_each",
                                    [TALLY_STR] = "tally_str_for_each",
                                    [TALLY_OBJ] = "tally_obj_for_each",
                                    [TALLY_MAP_KIND] = "tally_map_for_each"};

tally_loop *tally_loop_begin(tally_loop *opaque, const tally_table *table, tally_kind kind)
{
    thread_admit(READS, names[kind]);
    table_check_kind(table, kind, names[kind]);
    struct loop *loop = (void *)opaque;
    loop->table = table;
    loop->cursor = (tally_cursor){{0}};
    loop->status = TALLY_MORE;
    loop->in_step = false;
    loop->chains = FIRST_CHAINS;
    loop->handed_out = loop->step.copies.count = 0;
    return opaque;
}

/* It leaves the table alone, which the program may have freed before it broke out. */
static void end_step(struct loop *loop)
{
    if (!loop->in_step)
        return;
    loop->in_step = false;
    speller_end(&loop->speller);
    section_leave();
    tally_walk_step_end(&loop->step);
    settle_if_due();
}

void tally_loop_end(tally_loop *opaque)
{
    end_step((void *)opaque);
}

/* Takes steps until one has an entry that is not yet handed out. False at the end. */
static bool has_more(struct loop *loop)
{
    while (loop->handed_out == loop->step.copies.count) {
        end_step(loop);
        if (loop->status == TALLY_OK)
            return false;
        section_enter();
        loop->in_step = true;
        loop->handed_out = 0;
        loop->status = tally_walk_step(loop->table, &loop->cursor, loop->chains, &loop->step);
        loop->chains = min_u64(2 * loop->chains, MOST_CHAINS);
        if (UNLIKELY(loop->status < 0))
            tally_misuse(names[loop->table->kind],
                         "no memory to copy more than 64 entries that share one hash");
        loop->speller.loan = NULL;
        if (loop->table->kind == TALLY_STR &&
            !tally_speller_begin(&loop->speller, loop->table, &loop->step.copies))
            tally_misuse(names[TALLY_STR],
                         "no memory to copy keys for the read section around the loop");
    }
    return true;
}

static tally_loop_span hand_out_strings(struct loop *loop)
{
    uint64_t *out = loop->strings;
    const size_t end = min_u64(loop->handed_out + STRINGS_AT_ONCE, loop->step.copies.count);
    struct speller speller = loop->speller;
    for (size_t i = loop->handed_out; i < end; i++) {
        const struct entry entry = copies_at(&loop->step.copies, i);
        const struct string key =
            speller_next(&speller, entry, loop->short_keys[i % STRINGS_AT_ONCE]);
        *out++ = as_bits(key.bytes);
        *out++ = key.length;
        *out++ = entry.words[2];
    }
    loop->speller = speller;
    loop->handed_out = end;
    return (tally_loop_span){loop->strings, out};
}

tally_loop_span tally_loop_refill(tally_loop *opaque)
{
    struct loop *loop = (void *)opaque;
    if (!has_more(loop))
        return (tally_loop_span){NULL, NULL};
    if (loop->table->kind == TALLY_STR)
        return hand_out_strings(loop);
    const struct copies *pairs = &loop->step.copies;
    loop->handed_out = pairs->count;
    return (tally_loop_span){pairs->words, pairs->words + 2 * pairs->count};
}

bool tally_map_next(tally_loop *opaque, void *key, void *value)
{
    struct loop *loop = (void *)opaque;
    while (has_more(loop)) {
        const tally_table *table = loop->table;
        const struct entry entry = copies_at(&loop->step.copies, loop->handed_out++);
        struct key sought;
        struct place place;
        const struct tally_task task = tally_entry_task(TALLY_DO_GET, table, entry, &sought);
        if (!tally_find(table, &task, &place))
            continue;
        uint64_t room[TALLY_MOST_KEY_WORDS];
        memcpy(key, tally_map_key_of(table, place.copy, room), table_format(table)->key_size);
        entry_read_value(table_format(table), place.copy, value);
        race_checker_observe(table);
        return true;
    }
    return false;
}
