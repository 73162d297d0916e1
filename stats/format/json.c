/* Each builder returns NULL for lack of memory, and passes that on from whatever it was given. */
#include "format/writers.h"
#include "model/figures.h"
#include "model/labels.h"
#include "model/sums.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

static json_t *with_member(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *with_item(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *count_json(uint64_t count)
{
    return json_integer((json_int_t)count);
}

/* A string, since many readers round numbers past 2^53. */
static json_t *bits_json(uint64_t bits)
{
    return json_sprintf("0x%" PRIx64, bits);
}

static json_t *text_json(const char *bytes)
{
    struct label label;
    return *bytes ? json_string(tally_label(&label, bytes)) : json_null();
}

static json_t *pauses_json(const tally_histogram *pauses)
{
    static const struct {
        const char *key;
        double percent;
    } points[] = {{"min", 0},  {"p0_5", 0.5},   {"p50", 50}, {"p90", 90},
                  {"p99", 99}, {"p99_5", 99.5}, {"max", 100}};
    json_t *json =
        json_pack("{sIsf}", "count", (json_int_t)pauses->count, "sum", pauses->sum / 1e9);
    for (size_t i = 0; i < sizeof points / sizeof *points; i++) {
        const uint64_t nanoseconds = tally_histogram_percentile(pauses, points[i].percent);
        json = with_member(json, points[i].key, json_real((double)nanoseconds / 1e9));
    }
    return json;
}

static json_t *figure_json(const struct figure *figure, const void *snapshot)
{
    const void *value = figure_in(figure, snapshot);
    switch (figure->type) {
    case FIGURE_REAL:
        return json_real(*(const double *)value);
    case FIGURE_FLAG:
        return json_boolean(*(const bool *)value);
    case FIGURE_BITS:
        return bits_json(*(const uint64_t *)value);
    case FIGURE_PAUSES:
        return pauses_json(value);
    default:
        return count_json(*(const uint64_t *)value);
    }
}

static json_t *with_figures(json_t *json, const struct figure *figures, const void *snapshot)
{
    for (const struct figure *figure = figures; figure->key; figure++)
        json = with_member(json, figure->key, figure_json(figure, snapshot));
    return json;
}

static json_t *with_findings(json_t *findings, const tally_diagnosis *diagnosis)
{
    for (uint32_t i = 0; i < diagnosis->count; i++) {
        const tally_finding *finding = &diagnosis->findings[i];
        json_t *json = json_pack("{ss}", "fault", tally_fault_names[finding->fault]);
        json = with_member(json, "evidence", text_json(finding->evidence));
        findings = with_item(findings, with_member(json, "remedy", text_json(finding->remedy)));
    }
    return findings;
}

static json_t *sequence_json(const tally_number_seq *seq)
{
    return json_pack("{sIsfsfsfsfsfsf}", "count", (json_int_t)tally_number_seq_count(seq), "sum",
                     tally_number_seq_sum(seq), "min", tally_number_seq_min(seq), "max",
                     tally_number_seq_max(seq), "mean", tally_number_seq_mean(seq), "variance",
                     tally_number_seq_variance(seq), "deviation", tally_number_seq_deviation(seq));
}

static json_t *operation_json(const tally_outcomes *outcomes, tally_operation operation)
{
    json_t *json =
        json_pack("{sI}", "calls", (json_int_t)tally_outcomes_calls(outcomes, operation));
    for (tally_outcome outcome = 0; outcome < TALLY_OUTCOMES; outcome++) {
        if (tally_outcome_is_possible(operation, outcome))
            json = with_member(
                json, tally_outcome_names[outcome],
                json_pack("{sIsf}", "count", (json_int_t)outcomes->counts[operation][outcome],
                          "percent", tally_outcomes_percent(outcomes, operation, outcome)));
    }
    return json;
}

static json_t *worker_json(const tally_worker *worker)
{
    json_t *json = json_pack("{sIsfsfsIsI}", "thread", (json_int_t)worker->thread, "start",
                             worker->start, "end", worker->end, "chunks",
                             (json_int_t)worker->chunks, "entries", (json_int_t)worker->entries);
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++)
        json = with_member(json, tally_phase_names[phase], json_real(worker->phases[phase]));
    return json;
}

static json_t *resize_json(const tally_resize *resize)
{
    json_t *json =
        json_pack("{sssbsIsIsIsIsfsfsfsI}", "cause", tally_cause_names[resize->cause], "finished",
                  resize->finished, "from_buckets", (json_int_t)resize->from_buckets, "to_buckets",
                  (json_int_t)resize->to_buckets, "chunks", (json_int_t)resize->chunks, "entries",
                  (json_int_t)resize->entries, "start", resize->start, "total", resize->total,
                  "other", resize->other, "worker_count", (json_int_t)resize->worker_count);
    json_t *phases = json_object(), *workers = json_array();
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++)
        phases =
            with_member(phases, tally_phase_names[phase], sequence_json(&resize->phases[phase]));
    for (uint64_t i = 0; i < resize->worker_count && i < TALLY_LISTED_WORKERS; i++)
        workers = with_item(workers, worker_json(&resize->workers[i]));
    return with_member(with_member(json, "phases", phases), "workers", workers);
}

static json_t *table_json(const struct process_source *process, const tally_snapshot *table)
{
    json_t *json = with_member(json_object(), "name", text_json(table->name));
    json = with_member(json, "kind", json_string(tally_kind_names[table->kind]));
    json = with_member(json, "reason", json_string(tally_reason_names[table->reason]));
    json = with_member(json, "function", text_json(table->function));
    json = with_member(json, "file", text_json(table->file));
    json = with_member(json, "line", json_integer(table->line));
    json = with_member(json, "pid", count_json(process->pid));
    json = with_figures(json, tally_table_figures, table);
    json = with_member(json, "bucket_length", sequence_json(&table->statistics.bucket_length));

    json_t *lengths = json_array(), *outcomes = json_object();
    json_t *resizes = json_array(), *stack = json_array();
    for (unsigned i = 0; i < TALLY_LENGTH_CLASSES; i++)
        lengths = with_item(lengths, count_json(table->statistics.length_counts[i]));
    for (tally_operation operation = 0; operation < TALLY_OPERATIONS; operation++)
        outcomes = with_member(outcomes, tally_operation_names[operation],
                               operation_json(&table->outcomes, operation));
    for (uint64_t i = 0; i < table->resize_count; i++)
        resizes = with_item(resizes, resize_json(&table->resizes[i]));
    for (uint64_t i = 0; i < table->stack_depth; i++)
        stack = with_item(stack, bits_json(table->stack[i]));
    json = with_member(with_member(json, "length_counts", lengths), "outcomes", outcomes);
    json = with_member(with_member(json, "resizes", resizes), "stack", stack);
    return with_member(json, "findings", with_findings(json_array(), &table->diagnosis));
}

static json_t *identity_json(const struct process_source *process)
{
    json_t *json = with_member(json_object(), "pid", count_json(process->pid));
    json = with_member(json, "program", text_json(process->program));
    json = with_member(json, "version", text_json(process->version));
    return with_member(json, "time", json_string(tally_source_timestamp(process).text));
}

/* Adds the figures and findings of some processes, taken together. */
static json_t *with_totals(json_t *json, const struct process_source *processes, size_t count)
{
    tally_process_snapshot *sum = calloc(1, sizeof *sum);
    json_t *findings = sum ? json_array() : NULL;
    for (size_t i = 0; sum && i < count; i++) {
        tally_process_snapshot_absorb(sum, processes[i].snapshot);
        findings = with_findings(findings, &processes[i].snapshot->diagnosis);
    }
    if (sum)
        json = with_figures(json, tally_process_figures, sum);
    free(sum);
    return with_member(json, "findings", findings);
}

static json_t *with_stall(json_t *json, const char *key, const tally_stall *stall)
{
    json_t *value =
        json_pack("{sfsI}", "seconds", stall->seconds, "thread_id", (json_int_t)stall->thread_id);
    return with_member(json, key, with_member(value, "thread_name", text_json(stall->thread_name)));
}

static json_t *process_json(const struct process_source *process)
{
    const tally_process_snapshot *snapshot = process->snapshot;
    json_t *json = with_totals(identity_json(process), process, 1);
    json = with_stall(with_stall(json, "reader", &snapshot->reader), "release", &snapshot->release);
    json = with_stall(json, "recent_reader", &snapshot->recent_reader);
    return with_stall(json, "recent_release", &snapshot->recent_release);
}

/* Tables go out one at a time, each on its line, so that a million need no more memory than one. */
struct document {
    FILE *out;
    const char *separator;
};

static bool write_value(struct document *document, json_t *json)
{
    fputs(document->separator, document->out);
    const bool written = json && json_dumpf(json, document->out, JSON_REAL_PRECISION(12)) == 0;
    json_decref(json);
    return written;
}

static bool write_table(const struct process_source *process, const tally_snapshot *table,
                        void *context)
{
    struct document *document = context;
    const bool written = write_value(document, table_json(process, table));
    document->separator = ",\n";
    return written;
}

tally_status tally_write_json(const struct snapshot_source *source, FILE *out)
{
    const struct process_source *processes = source->processes;
    const size_t count = source->process_count;
    struct document document = {out, "{\"process\": "};
    if (!write_value(&document, count == 1 ? process_json(processes)
                                           : with_totals(json_object(), processes, count)))
        return TALLY_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        document.separator = i == 0 ? ",\n\"processes\": [\n" : ",\n";
        if (!write_value(&document, process_json(&processes[i])))
            return TALLY_NO_MEMORY;
    }
    fputs("\n],\n\"tables\": [", out);
    document.separator = "\n";
    const tally_status status = tally_source_render(source, write_table, &document);
    if (status == TALLY_OK)
        fputs("\n]}\n", out);
    return status;
}
