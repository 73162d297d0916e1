#include "ops/dispose.h"

#include "resize/migration.h"

static void dispose_of_chain(const tally_table *table, const struct array *array,
                             const struct bucket *head)
{
    const struct policy *policy = table->policy;
    for (const struct bucket *bucket = head; bucket; bucket = array_follow(array, bucket)) {
        for (slot_set used = tags_used(bucket_tags(bucket)); used; used = slots_rest(used)) {
            const struct entry entry = bucket_entry(bucket, table_width(table), slots_first(used));
            tally_release_progress();
            if (policy->release)
                policy->release(as_pointer(entry.payload), policy->context);
            if (entry_record(table->kind, &entry))
                record_free(entry_record(table->kind, &entry));
        }
    }
}

/* In the middle of a resize, the entries are in the old array's live chains and in the chains of
 * the new array that the others were moved to. */
void tally_dispose_of_entries(const tally_table *table)
{
    if (table_array(table) == &tally_no_array ||
        (!table->policy->release && tally_table_literals(table, UINT64_MAX) == 0))
        return;
    uint64_t hash = 0;
    do {
        const struct array *array = array_holding(table_array(table), hash);
        dispose_of_chain(table, array, array_head(array, hash));
        hash = array_chain_end(array, hash);
    } while (hash != 0);
}

void tally_dispose_of_table(tally_table *table)
{
    struct array *array = table_array(table);
    if (array != &tally_no_array) {
        tally_migration_abandon(array);
        tally_array_free(array);
    }
    tally_counters_free(&table->counters);
    if (atomic_load(&table->backlog))
        tally_backlog_drop(atomic_load(&table->backlog));
    if (table_profile(table)) {
        for (unsigned i = 0; i < TALLY_RECENT_RESIZES; i++)
            tally_resize_log_release(table_profile(table)->logs[i]);
        tally_profile_free(table_profile(table));
    }
    if (table->policy->bytes != 0)
        free(as_pointer(as_bits(table->policy)));
    free(table);
}
