#include "ops/removal.h"

#include "resize/resize.h"
#include "storage/chain.h"

/* The remove is counted before the entry goes, as in tally_attempt_remove(). */
bool tally_unlink_at(struct call call, const struct place *place, enum tally_counter outcome)
{
    call_count(call, outcome, 1);
    TALLY_SYNC_POINT(AFTER_REMOVAL_COUNTED);
    return tally_chain_remove(place->array, place->index, call.table->seed, place->bucket,
                              place->slot);
}

/* The entry stops counting towards max_entries only now that it is unlinked. Otherwise another key
 * could be added while this one could still be found. */
struct removed_parts tally_entry_left(struct call call, struct entry entry)
{
    const tally_table *table = call.table;
    const struct slot_format *format = table_format(table);
    budget_return_entry(table_budget(table), 0);
    if (note_is_due(table, call.stripe))
        tally_note_erase(table, call.stripe, tally_mix(entry.words[0], table->seed));
    struct removed_parts parts = {.record = entry_record(format->form, entry)};
    if (table->kind != TALLY_MAP_KIND) {
        parts.has_value = true;
        parts.value = entry.words[format->shape.key_words];
        parts.value_bytes = value_bytes(table, parts.value);
    }
    const size_t bytes = (parts.record ? parts.record->bytes : 0) + parts.value_bytes;
    if (parts.record)
        call_count(call, TALLY_COUNT_RECORDS, UINT64_MAX);
    count_literals(call, -bytes);
    budget_return_bytes(table_budget(table), bytes);
    return parts;
}

struct removed_parts tally_remove_at(struct call call, struct place *place,
                                     enum tally_counter outcome)
{
    const struct entry entry = {place->copy, tag_at(place->bucket.header, place->slot)};
    slot_copy_out(place->copy, place_slot(place), place->array->shape.words);
    const bool is_sparse = tally_unlink_at(call, place, outcome);
    const struct removed_parts parts = tally_entry_left(call, entry);
    if (UNLIKELY(is_sparse))
        tally_resize_after_remove(call.table, place->array, place->index);
    return parts;
}
