#include "row.h"

#include "messages.h"

#include "model/labels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Only a table's chains show this fault. */
#define CHAIN_FAULTS (UINT32_C(1) << TALLY_WEAK_HASH)

fault_set faults_in(const tally_diagnosis *diagnosis)
{
    fault_set faults = 0;
    for (uint32_t i = 0; i < diagnosis->count; i++)
        faults |= UINT32_C(1) << diagnosis->findings[i].fault;
    return faults;
}

static void update_rates(struct row *row, const tally_snapshot *table)
{
    const tally_statistics *statistics = &table->statistics;
    double totals[MEASURES] = {
        [ADDS] = (double)statistics->adds,
        [REMOVES] = (double)statistics->removes,
        [LOOKUPS] = (double)statistics->lookups,
        [HITS] = (double)statistics->hits,
        [WAITED] = table->lock_wait + table->throttled,
        [THROTTLED] = table->throttled,
    };
    for (tally_operation operation = 0; operation < TALLY_OPERATIONS; operation++)
        totals[CALLS] += (double)tally_outcomes_calls(&table->outcomes, operation);

    const uint64_t now = tally_now();
    const bool is_new = row->read_at == 0;
    const double seconds = is_new ? statistics->age : (double)(now - row->read_at) / SECOND;
    struct row_figures *figures = &row->figures;
    figures->has_rates = seconds > 0 && (!is_new || row->is_newborn);
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        const double rise = fmax(totals[measure] - row->totals[measure], 0);
        figures->rates[measure] = figures->has_rates ? rise / seconds : 0;
        row->totals[measure] = totals[measure];
    }
    row->read_at = now;
}

/* Strips the folders from table->file, in place, since the column has no room for them. */
static char *label_of(tally_snapshot *table)
{
    const char *file = basename(table->file);
    memmove(table->file, file, strlen(file) + 1);
    struct label label;
    return allocated(strdup(tally_table_label(&label, table)));
}

void row_take_reading(struct row *row, tally_snapshot *table)
{
    free(row->last_read);
    row->last_read = snapshot_pack(table);
    free(row->label);
    row->label = label_of(table);
    row->kind = table->kind;
    row->weight = table->weight;
    row->changes = table->statistics.adds + table->statistics.removes + table->collisions;
    struct row_figures *figures = &row->figures;
    figures->entries = table->statistics.entries;
    figures->bytes = table->statistics.bytes;
    figures->faults =
        (figures->faults & CHAIN_FAULTS) | (faults_in(&table->diagnosis) & ~CHAIN_FAULTS);
    update_rates(row, table);
}

void row_take_examination(struct row *row, const tally_snapshot *table)
{
    free(row->last_examined);
    row->last_examined = snapshot_pack(table);
    row->figures.faults = faults_in(&table->diagnosis);
    row->changes_when_examined = row->changes;
}

static void add_chain_findings(tally_diagnosis *diagnosis, const tally_diagnosis *examined)
{
    const fault_set wanted = CHAIN_FAULTS & ~faults_in(diagnosis);
    for (uint32_t i = 0; i < examined->count && diagnosis->count < TALLY_MOST_FINDINGS; i++) {
        if (wanted >> examined->findings[i].fault & 1)
            diagnosis->findings[diagnosis->count++] = examined->findings[i];
    }
}

void row_recall(const struct row *row, tally_snapshot *out)
{
    tally_snapshot examined = {.statistics.stale = true};
    if (row->last_examined)
        snapshot_unpack(row->last_examined, &examined);
    snapshot_unpack(row->last_read, out);

    tally_statistics *statistics = &out->statistics;
    statistics->stale = examined.statistics.stale;
    statistics->estimated = examined.statistics.estimated;
    statistics->bucket_length = examined.statistics.bucket_length;
    memcpy(statistics->length_counts, examined.statistics.length_counts,
           sizeof statistics->length_counts);
    out->resize_count = examined.resize_count;
    memcpy(out->resizes, examined.resizes, sizeof out->resizes);
    out->resize_pauses = examined.resize_pauses;
    out->lock_waits = examined.lock_waits;
    add_chain_findings(&out->diagnosis, &examined.diagnosis);
}

int row_compare_keys(struct row_key first, struct row_key second)
{
    if (first.target != second.target)
        return first.target < second.target ? -1 : 1;
    return (first.table > second.table) - (first.table < second.table);
}

void row_free(struct row *row)
{
    free(row->label);
    free(row->last_read);
    free(row->last_examined);
}
