/* The library's half of the for_each loops. Until its iterator begins checking, it hands the
 * program a span of many entries at once. The program's half tests, between passes, whether the
 * rest of the span may have become stale, and if so gives it back. */
#include <tally/map.h>

#include "ops/iterator.h"

enum { STRINGS_AT_ONCE = 32, WORDS_IN_A_STRING = 3 };

struct __attribute__((may_alias)) loop {
    tally_loop_stamp stamp;
    const tally_table *table;
    tally_cursor cursor;
    bool in_step;
    size_t chains;       /* in the last step */
    const uint64_t *end; /* of the last span */
    size_t longest_span; /* in entries */
    uint64_t strings[STRINGS_AT_ONCE * WORDS_IN_A_STRING];
    char short_keys[STRINGS_AT_ONCE][SHORT_KEY_ROOM];
    struct iterator iterator;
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
    loop->stamp = (tally_loop_stamp){tally_thread.epoch, &tally_thread.changes, thread_stamp()};
    loop->table = table;
    loop->cursor = (tally_cursor){{0}};
    loop->in_step = false;
    loop->end = NULL;
    loop->longest_span = STEP_ENTRIES;
    loop->iterator.status = TALLY_MORE;
    return opaque;
}

static void end_step(struct loop *loop)
{
    if (loop->in_step)
        tally_iterator_end(&loop->iterator);
    loop->in_step = false;
}

void tally_loop_end(tally_loop *opaque)
{
    end_step((void *)opaque);
}

/* False at the end. */
static OUT_OF_LINE bool take_step(struct loop *loop)
{
    loop->chains = loop->in_step ? more_chains(&loop->iterator, loop->chains) : FIRST_CHAINS;
    end_step(loop);
    if (UNLIKELY(loop->iterator.status < 0))
        tally_misuse(names[loop->table->kind],
                     loop->iterator.has_lost_entries &&
                             table_format(loop->table)->form == FORM_STRING
                         ? "no memory to copy keys for the read section around the loop"
                         : "no memory to copy more than 64 entries that share one hash");
    if (loop->iterator.status == TALLY_OK)
        return false;
    tally_iterator_begin(&loop->iterator, loop->table, &loop->cursor, loop->chains);
    loop->in_step = true;
    return true;
}

static ALWAYS_INLINE bool next_entry(struct loop *loop, struct entry *entry)
{
    while (!loop->in_step || !iterator_next(&loop->iterator, entry)) {
        if (!take_step(loop))
            return false;
    }
    return true;
}

/* The length of an entry in a span. */
static size_t span_words(const struct loop *loop)
{
    return table_format(loop->table)->shape.words;
}

/* Makes a span of the entry and the next `more` copies, with their strings unpacked. */
static ALWAYS_INLINE tally_loop_span hand_out_strings(struct loop *loop, struct entry entry,
                                                      size_t more, size_t value_words)
{
    struct iterator *iterator = &loop->iterator;
    struct unpacker unpacker = iterator->unpacker;
    uint64_t *out = loop->strings;
    for (size_t i = 0;; entry = copies_at(&iterator->step.copies, iterator->next + i++)) {
        const struct tally_string key = unpacker_next(&unpacker, entry, loop->short_keys[i]);
        *out++ = as_bits(key.bytes);
        *out++ = key.length;
        slot_copy_out(out, entry.words + 2, value_words);
        out += value_words;
        if (i == more)
            break;
    }
    iterator->unpacker = unpacker;
    return (tally_loop_span){loop->strings, out};
}

/* Takes the masks off keys that are compared as bytes, or puts them back. */
static ALWAYS_INLINE void flip_masks(const struct loop *loop, tally_loop_span span)
{
    const struct slot_format *format = table_format(loop->table);
    const struct tally_shape shape = format->shape;
    if (format->form != FORM_BYTES_MAP || shape.key_words == 1)
        return;
    for (uint64_t *key = as_pointer(as_bits(span.next)); key < span.end; key += shape.words)
        key[0] ^= tally_key_mask(key, shape.key_words, loop->table->seed);
}

/* Takes back the entries of the last span that the program has not reached. The one that it reached
 * last gets its mask back too, since the iterator compares it with the key that was written. */
static void take_back(struct loop *loop, const uint64_t *reached)
{
    struct iterator *iterator = &loop->iterator;
    const size_t words = span_words(loop);
    iterator->next -= (size_t)(loop->end - reached) / words;
    flip_masks(loop, (tally_loop_span){reached - words, loop->end});
    for (; iterator->unpacker.scratch && reached < loop->end; reached += words)
        iterator->unpacker.scratch -= key_is_short(reached[1]) ? reached[1] + 1 : 0;
}

tally_loop_span tally_loop_refill(tally_loop *opaque, const uint64_t *reached)
{
    struct loop *loop = (void *)opaque;
    struct iterator *iterator = &loop->iterator;
    struct entry entry;
    const bool is_stale = thread_stamp() != loop->stamp.sum;
    if (reached && (is_stale || reached != loop->end))
        take_back(loop, reached);
    /* It takes time to hand out entries and take them back, so spans are short after a write. */
    loop->longest_span = is_stale ? 1 : min_u64(4 * loop->longest_span, STEP_ENTRIES);
    tally_loop_span span = {NULL, NULL};
    if (next_entry(loop, &entry)) {
        const size_t words = span_words(loop);
        size_t more = iterator->is_checking
                          ? 0
                          : min_u64(iterator->end - iterator->next, loop->longest_span - 1);
        if (table_format(loop->table)->form != FORM_STRING) {
            span = (tally_loop_span){entry.words, entry.words + words * (1 + more)};
            flip_masks(loop, span);
        } else if (words == WORDS_IN_A_STRING) {
            more = min_u64(more, STRINGS_AT_ONCE - 1);
            span = hand_out_strings(loop, entry, more, 1);
        } else {
            more = min_u64(more, STRINGS_AT_ONCE * WORDS_IN_A_STRING / words - 1);
            span = hand_out_strings(loop, entry, more, words - 2);
        }
        iterator->next += more;
    }
    loop->end = span.end;
    loop->stamp.sum = iterator->stamp;
    return span;
}

bool tally_map_next(tally_loop *opaque, void *key, void *value)
{
    struct loop *loop = (void *)opaque;
    struct entry entry;
    if (!next_entry(loop, &entry))
        return false;
    const struct slot_format *format = table_format(loop->table);
    const struct tally_string own = record_key(format, entry_record(format->form, entry));
    if (format_has_strings(format))
        memcpy(key, &own, sizeof own);
    else
        memcpy(key, own.bytes, own.length);
    if (value)
        entry_read_value(format, entry.words, value);
    race_checker_observe(loop->table);
    return true;
}
