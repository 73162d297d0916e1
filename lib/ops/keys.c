#include "ops/keys.h"

#include <tally/inline/map_type.h>

unsigned tally_map_key_fill(const tally_table *table, const void *data, struct key *key)
{
    const struct slot_format *format = table_format(table);
    const bool is_string = format_has_strings(format);
    const struct tally_string *string = data;
    key->data = is_string ? string->bytes : data;
    key->length = is_string ? string->length : format->key_size;
    if (format->form == FORM_RECORD_MAP || (is_string && !key_is_short(key->length))) {
        key->words[0] = is_string ? string_hash(table, key->data, key->length)
                                  : table->policy->hash(data, NULL);
        return 0;
    }
    const tally_map_type type = {is_string                        ? TALLY_STRING_KEYS
                                 : format->form == FORM_BYTES_MAP ? TALLY_BYTE_KEYS
                                                                  : TALLY_HASHED_KEYS,
                                 format->key_size, .hash = table->policy->hash};
    return tally_map_pack(type, data, table->seed, key->words);
}

bool tally_unpacker_begin(struct unpacker *unpacker, const tally_table *table,
                          const struct copies *copies)
{
    *unpacker = (struct unpacker){table->seed, NULL};
    if (table_format(table)->form != FORM_STRING || !scratch_is_pinned())
        return true;
    size_t bytes = 0;
    for (size_t i = 0; i < copies->count; i++) {
        const struct entry entry = copies_at(copies, i);
        bytes += entry_record(FORM_STRING, entry) ? 0 : short_key_length(entry) + 1;
    }
    unpacker->scratch = tally_scratch_alloc(bytes);
    if (unpacker->scratch)
        scratch_pin(); /* in case a visit ends the program's section */
    return unpacker->scratch != NULL;
}
