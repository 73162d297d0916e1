/* The library's half of the for_each loops. Each step of the walk has a read section of its own,
 * which stays open while the program goes through the step's entries. */
#include <tally/loop.h>

#include "ops/string_keys.h"
#include "ops/walk.h"
#include "rcu/throttle.h"

enum { STRINGS_AT_ONCE = 32, WORDS_IN_A_STRING = 3 };

struct __attribute__((may_alias)) loop {
    const tally_table *table;
    tally_cursor cursor;
    tally_status status; /* of the last step */
    bool in_step;
    size_t handed_out; /* of the step's entries */
    struct speller speller;
    uint64_t strings[STRINGS_AT_ONCE * WORDS_IN_A_STRING];
    char short_keys[STRINGS_AT_ONCE][SHORT_KEY_ROOM];
    struct walk_step step;
};

_Static_assert(sizeof(struct loop) <= sizeof(tally_loop), "programs make room for a tally_loop");

_Static_assert(sizeof(struct entry) == TALLY_LOOP_ENTRY_WORDS * sizeof(uint64_t),
               "programs step over entries");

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
    loop->handed_out = loop->step.count = 0;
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

static tally_loop_span hand_out_strings(struct loop *loop)
{
    uint64_t *out = loop->strings;
    const size_t end = min_u64(loop->handed_out + STRINGS_AT_ONCE, loop->step.count);
    struct speller speller = loop->speller;
    for (size_t i = loop->handed_out; i < end; i++) {
        const struct entry *entry = &loop->step.entries[i];
        const struct string key =
            speller_next(&speller, entry, loop->short_keys[i % STRINGS_AT_ONCE]);
        *out++ = as_bits(key.bytes);
        *out++ = key.length;
        *out++ = entry->payload;
    }
    loop->speller = speller;
    loop->handed_out = end;
    return (tally_loop_span){loop->strings, out};
}

tally_loop_span tally_loop_refill(tally_loop *opaque)
{
    struct loop *loop = (void *)opaque;
    while (loop->handed_out == loop->step.count) {
        end_step(loop);
        if (loop->status == TALLY_OK)
            return (tally_loop_span){NULL, NULL};
        section_enter();
        loop->in_step = true;
        loop->handed_out = 0;
        loop->status = tally_walk_step(loop->table, &loop->cursor, &loop->step);
        if (UNLIKELY(loop->status < 0))
            tally_misuse(names[loop->table->kind],
                         "no memory to copy more than 64 entries that share one hash");
        loop->speller.loan = NULL;
        if (loop->table->kind == TALLY_STR &&
            !speller_begin(&loop->speller, loop->table, loop->step.entries, loop->step.count))
            tally_misuse(names[TALLY_STR],
                         "no memory to copy keys for the read section around the loop");
    }
    if (loop->table->kind == TALLY_STR)
        return hand_out_strings(loop);
    loop->handed_out = loop->step.count;
    const void *first = loop->step.entries, *end = loop->step.entries + loop->step.count;
    return (tally_loop_span){first, end};
}
