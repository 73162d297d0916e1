#include "ops/keys.h"

#include <tally/map.h>

void tally_map_key_words(const tally_table *table, const void *data, uint64_t *words)
{
    const struct slot_format *format = table_format(table);
    const tally_map_type type = {.key_size = format->key_size,
                                 .hash = table->policy->hash,
                                 .is_bytes = format->form == FORM_BYTES_MAP};
    if (format->form == FORM_RECORD_MAP)
        words[0] = type.hash(data, NULL);
    else
        tally_map_pack(type, data, table->seed, words);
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
