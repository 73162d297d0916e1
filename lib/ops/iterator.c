#include "ops/iterator.h"

#include "rcu/throttle.h"

#include <string.h>

/* ---- Twins ---- */

static bool has_pointer_to_key(const struct iterator *iterator, struct entry entry)
{
    const enum form form = table_format(iterator->table)->form;
    return form == FORM_OBJECT || entry_record(form, entry);
}

/* Whether another of the copies has the i-th one's hash. */
static bool has_twin(const struct copies *copies, size_t i)
{
    const size_t width = copies->width;
    const uint64_t *own = copies->words + i * width, *end = copies->words + copies->count * width;
    for (const uint64_t *other = copies->words; other < end; other += width) {
        if (*other == *own && other != own)
            return true;
    }
    return false;
}

static void swap_copies(const struct copies *copies, size_t i, size_t j)
{
    for (size_t word = 0; word < copies->width; word++) {
        const uint64_t kept = copies->words[i * copies->width + word];
        copies->words[i * copies->width + word] = copies->words[j * copies->width + word];
        copies->words[j * copies->width + word] = kept;
    }
    const uint8_t tag = copies->tags[i];
    copies->tags[i] = copies->tags[j];
    copies->tags[j] = tag;
}

enum { CLASS_BITS = 12 };

static size_t class_of(const struct copies *copies, size_t i)
{
    return copies->words[i * copies->width] * TALLY_FIRST_FACTOR >> (64 - CLASS_BITS);
}

/* Moves the twins that have yet to be shown past `end`. To avoid comparing every pair, it first
 * counts the copies in a small table indexed by hash: a copy that is alone in its cell has no
 * twin. */
static void set_twins_apart(struct iterator *iterator)
{
    const struct copies local = iterator->step.copies, *copies = &local;
    uint8_t members[1 << CLASS_BITS] = {0}; /* 0, 1, or 2 for more */
    for (size_t i = 0; i < copies->count; i++) {
        uint8_t *count = &members[class_of(copies, i)];
        *count = *count ? 2 : 1;
    }
    for (size_t i = iterator->end; i-- > iterator->next;) {
        if (members[class_of(copies, i)] > 1 &&
            has_pointer_to_key(iterator, copies_at(copies, i)) && has_twin(copies, i))
            swap_copies(copies, i, --iterator->end);
    }
    iterator->next_twin = iterator->end;
}

static bool is_not_among_copies(const uint64_t *slot, const void *sought)
{
    const struct copies *copies = sought;
    for (size_t i = 0; i < copies->count; i++) {
        if (memcmp(copies_at(copies, i).words, slot, 2 * sizeof *slot) == 0)
            return false;
    }
    return true;
}

/* Looks up a twin, in the read section in which it was copied. The table cannot read an object's
 * key. So if the object is gone but the table has a new one with the same hash, that may be its
 * replacement, and the key may have been present throughout. The old object is then shown in its
 * place. */
static struct entry look_up_twin(struct iterator *iterator, struct entry twin)
{
    const tally_table *table = iterator->table;
    struct key key;
    struct tally_task task = entry_task(TALLY_DO_GET, table, twin, &key);
    /* In place of the program's `equal`, since a key that was removed may point to something freed.
     */
    if (table_format(table)->form == FORM_RECORD_MAP)
        task.accept = has_same_bytes;
    if (tally_find(table, &task, &iterator->place))
        return (struct entry){iterator->place.copy, twin.tag};
    task.sought = &iterator->step.copies;
    task.accept = is_not_among_copies;
    return table->kind == TALLY_OBJ && tally_find(table, &task, &iterator->place) ? twin : NO_ENTRY;
}

/* ---- Entries that were copied in an earlier section ---- */

struct candidates {
    const struct slot_format *format;
    unsigned count;
    uint64_t *words; /* where to copy the last */
};

/* An `accept` function that refuses every slot, so that the search shows it all those with the
 * hash. */
static bool note_candidate(const uint64_t *slot, const void *sought)
{
    struct candidates *candidates = as_pointer(as_bits(sought));
    if (candidates->format->form != FORM_STRING ||
        entry_record(FORM_STRING, (struct entry){slot, 0})) {
        candidates->count++;
        slot_copy_out(candidates->words, slot, candidates->format->shape.words);
    }
    return false;
}

/* Replaces the copies past `end` with the entries whose slots begin with this word and point to
 * their keys. False for lack of memory. */
static bool take_word(struct iterator *iterator, uint64_t word)
{
    struct copies *copies = &iterator->step.copies;
    iterator->next_twin = copies->count = iterator->end;
    const bool taken = tally_walk_take_hash(&iterator->step, iterator->table,
                                            tally_mix(word, iterator->table->seed));
    for (size_t twin = copies->count; twin-- > iterator->end;) {
        const struct entry entry = copies_at(copies, twin);
        if (entry.words[0] != word || !has_pointer_to_key(iterator, entry))
            swap_copies(copies, twin, --copies->count);
    }
    race_checker_observe(iterator->table);
    return taken;
}

/* For an entry that has gained twins since it was copied. Any of them could be that entry, so all
 * are shown. */
static void take_twins(struct iterator *iterator, size_t i)
{
    struct copies *copies = &iterator->step.copies;
    copies->words[i * copies->width + 1] = 0; /* one of them may have that address by now */
    if (!take_word(iterator, copies_at(copies, i).words[0])) {
        iterator->status = TALLY_NO_MEMORY;
        iterator->has_lost_entries = true;
        iterator->next = iterator->end;
    }
}

/* A key that lies in its slot is compared by its words, and so without the program's `equal`. */
static struct entry look_up(struct iterator *iterator, size_t i)
{
    const tally_table *table = iterator->table;
    const struct slot_format *format = table_format(table);
    const struct entry entry = copies_at(&iterator->step.copies, i);
    const bool is_string = format->form == FORM_STRING;
    const unsigned tag_bit = is_string ? entry.tag & TALLY_TAG_OF_16_BYTES : 0;
    struct tally_task task;
    task_store(&task, (struct tally_task){TALLY_DO_GET, table->kind, format->shape, entry.words,
                                          is_string, .tag_bit = tag_bit});
    if (!has_pointer_to_key(iterator, entry))
        return tally_find(table, &task, &iterator->place)
                   ? (struct entry){iterator->place.copy, entry.tag}
                   : NO_ENTRY;
    struct candidates candidates = {.format = format, .words = iterator->candidate};
    task.accept = note_candidate;
    task.sought = &candidates;
    tally_find(table, &task, &iterator->place);
    if (UNLIKELY(candidates.count > 1))
        take_twins(iterator, i);
    return candidates.count == 1 ? (struct entry){iterator->candidate, entry.tag} : NO_ENTRY;
}

static void begin_checking(struct iterator *iterator)
{
    if (form_has_pointers(table_format(iterator->table)->form))
        set_twins_apart(iterator);
    iterator->is_checking = true;
}

/* Whether all that has changed the stamp is writing to the entry that was shown last. A write is
 * known only by its key's first word, so no copy that is still to come may begin with that. One
 * that did would be from the same chain. */
static bool only_last_was_written(const struct iterator *iterator)
{
    const struct copies *copies = &iterator->step.copies;
    const uint64_t written = tally_thread.written;
    if (!tally_thread.has_written || thread_stamp() != iterator->stamp + 1 ||
        copies_at(copies, iterator->next - 1).words[0] != written)
        return false;
    const struct slot_format *format = table_format(iterator->table);
    if (format->shape.key_words == 1 && !form_is_hashed_by_program(format->form))
        return true; /* the word is the whole key */
    const size_t end = min_u64(iterator->end, iterator->next + copies->longest_chain);
    for (size_t i = iterator->next; i < end; i++) {
        if (copies_at(copies, i).words[0] == written)
            return false;
    }
    return true;
}

struct entry tally_iterator_check_next(struct iterator *iterator)
{
    const struct copies *copies = &iterator->step.copies;
    if (!iterator->is_checking && only_last_was_written(iterator)) {
        tally_thread.has_written = false;
        iterator->stamp++;
        return iterator->next < iterator->end ? copies_at(copies, iterator->next++) : NO_ENTRY;
    }
    if (!iterator->is_checking)
        begin_checking(iterator);
    struct entry entry = NO_ENTRY;
    while (!entry.words &&
           (iterator->next_twin < copies->count || iterator->next < iterator->end)) {
        if (iterator->next_twin < copies->count) {
            entry = look_up_twin(iterator, copies_at(copies, iterator->next_twin++));
        } else {
            section_leave();
            throttle_if_due();
            section_enter();
            entry = look_up(iterator, iterator->next++);
        }
    }
    return entry;
}

/* ---- Steps ---- */

/* A thread notices writes only to the table of its latest step. So if this walk is inside another,
 * the outer one must begin checking. */
static ALWAYS_INLINE void open_section(struct iterator *iterator, const tally_table *table)
{
    iterator->table = tally_thread.walked = table;
    tally_thread.changes++;
    tally_thread.has_written = false;
    iterator->stamp = thread_stamp();
    section_enter();
}

static ALWAYS_INLINE void prepare_to_show(struct iterator *iterator)
{
    struct copies *copies = &iterator->step.copies;
    iterator->has_lost_entries =
        !tally_unpacker_begin(&iterator->unpacker, iterator->table, copies);
    if (UNLIKELY(iterator->has_lost_entries)) {
        iterator->status = TALLY_NO_MEMORY;
        copies->count = 0;
    }
    iterator->next = 0;
    iterator->end = iterator->next_twin = copies->count;
    iterator->is_checking = false;
    if (!iterator->step.has_values)
        begin_checking(iterator);
}

void tally_iterator_begin(struct iterator *iterator, const tally_table *table, tally_cursor *cursor,
                          size_t chains)
{
    open_section(iterator, table);
    iterator->status = tally_walk_step(table, cursor, chains, &iterator->step);
    prepare_to_show(iterator);
}

void tally_iterator_begin_at(struct iterator *iterator, const tally_table *table, uint64_t word)
{
    open_section(iterator, table);
    tally_walk_step_begin(&iterator->step, table, 1);
    iterator->end = 0;
    iterator->status = take_word(iterator, word) ? TALLY_OK : TALLY_NO_MEMORY;
    prepare_to_show(iterator);
}

void tally_iterator_end(struct iterator *iterator)
{
    unpacker_end(&iterator->unpacker);
    section_leave();
    tally_walk_step_end(&iterator->step);
    throttle_if_due();
}
