#include "ops/keys.h"

#include <tally/map.h>

static const void *key_in_record(const uint64_t *entry)
{
    return ((const struct map_record *)as_pointer(TALLY_LOAD(&entry[RECORD_WORD])))->key;
}

static bool has_equal_key(const uint64_t *slot, const void *sought)
{
    const struct key *key = sought;
    const bool has_record = key->policy->format.form == FORM_RECORD_MAP;
    return key->policy->match(has_record ? key_in_record(slot) : slot + 1, key->data, NULL);
}

/* The caller fills in the key's words. */
static struct tally_task map_task(enum tally_verb verb, const tally_table *table, const void *data,
                                  struct key *key)
{
    const struct slot_format *format = table_format(table);
    struct tally_task task = task_with(verb, TALLY_MAP_KIND, format->shape, key,
                                       format->form == FORM_BYTES_MAP ? NULL : has_equal_key);
    task.needs_record = format->form == FORM_RECORD_MAP;
    key->policy = table->policy;
    key->data = data;
    return task;
}

struct tally_task tally_map_task(enum tally_verb verb, const tally_table *table, const void *data,
                                 struct key *key)
{
    const struct slot_format *format = table_format(table);
    const tally_map_type type = {.key_size = format->key_size,
                                 .hash = table->policy->hash,
                                 .is_bytes = format->form == FORM_BYTES_MAP};
    if (format->form == FORM_RECORD_MAP)
        key->words[0] = type.hash(data, NULL);
    else
        tally_map_pack(type, data, table->seed, key->words);
    return map_task(verb, table, data, key);
}

struct tally_task tally_entry_task(enum tally_verb verb, const tally_table *table,
                                   struct entry entry, struct key *key)
{
    const struct slot_format *format = table_format(table);
    const struct record *record = entry_record(format->form, entry);
    if (format->form == FORM_OBJECT)
        return pointer_task(verb, TALLY_OBJ, entry.words[0], as_pointer(entry.words[1]), key);
    slot_copy_out(key->words, entry.words, format->shape.key_words);
    if (table->kind == TALLY_MAP_KIND)
        return map_task(verb, table, record ? key_in_record(entry.words) : key->words + 1, key);
    struct tally_task task =
        task_with(verb, table->kind, format->shape, key, record ? has_long_string : NULL);
    task.tag_bit = format->form == FORM_STRING ? entry.tag & TALLY_TAG_OF_16_BYTES : 0;
    if (record) {
        key->data = record->key;
        key->length = long_key_length(record);
    }
    return task;
}

const void *tally_map_key_of(const tally_table *table, const uint64_t *entry,
                             uint64_t room[TALLY_MOST_KEY_WORDS])
{
    const struct slot_format *format = table_format(table);
    if (format->form != FORM_BYTES_MAP)
        return format->form == FORM_RECORD_MAP ? key_in_record(entry) : entry + 1;
    return tally_unpack_bytes(entry, format->key_size, table->seed, room);
}

bool tally_speller_begin(struct speller *speller, const tally_table *table,
                         const struct copies *copies)
{
    *speller = (struct speller){table->seed, NULL};
    if (!loans_are_held())
        return true;
    size_t bytes = 0;
    for (size_t i = 0; i < copies->count; i++) {
        const struct entry entry = copies_at(copies, i);
        bytes += entry_record(FORM_STRING, entry) ? 0 : short_key_length(entry) + 1;
    }
    speller->loan = tally_loan(bytes);
    if (speller->loan)
        loans_hold(); /* in case a visit ends the program's section */
    return speller->loan != NULL;
}
