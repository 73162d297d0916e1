#include "ops/dispose.h"

#include "resize/resize.h"
#include "table/profile.h"
#include "table/resize_log.h"

static void dispose_of_chain(const tally_table *table, const struct array *array, uint64_t index)
{
    const struct policy *policy = table->policy;
    for (struct bucket bucket = array_bucket(array, index); bucket.header;
         bucket = array_follow(array, bucket)) {
        for (unsigned used = slots_in_use(bucket.header); used; used &= used - 1) {
            const struct entry entry = array_entry(array, bucket, tally_first_slot(used));
            struct record *record = entry_record(policy->format.form, entry);
            tally_release_progress();
            if (policy->release)
                policy->release(as_pointer(TALLY_LOAD(&entry.words[array->shape.key_words])),
                                policy->context);
            if (record)
                record_free(record);
        }
    }
}

/* In the middle of a resize, the entries are in the old array's live chains and in the chains of
 * the new array that the others were moved to. */
void tally_dispose_of_entries(const tally_table *table)
{
    if (table_array(table) == NO_ARRAY ||
        (!table->policy->release &&
         (!table_has_literals(table) || tally_table_literals(table, UINT64_MAX) == 0)))
        return;
    uint64_t hash = 0;
    do {
        const struct array *array = array_holding(table_array(table), hash);
        dispose_of_chain(table, array, array_index_of(array, hash));
        hash = array_chain_end(array, hash);
    } while (hash != 0);
}

void tally_dispose_of_table(tally_table *table)
{
    tally_resize_free(table);
    tally_counters_free(&table->counters);
    if (atomic_load(&table->backlog))
        tally_backlog_unref(atomic_load(&table->backlog));
    if (table_profile(table)) {
        for (unsigned i = 0; i < TALLY_RECENT_RESIZES; i++)
            tally_resize_log_release(table_profile(table)->logs[i]);
        tally_profile_free(table_profile(table));
    }
    if (table->policy->bytes != 0)
        free(as_pointer(as_bits(table->policy)));
    free(table);
}
