#include "format/text_times.h"

#include "model/figures.h"

#include <inttypes.h>
#include <math.h>

void tally_text_time(FILE *out, const char *before, double seconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double amount = round(seconds * 1e9);
    unsigned unit = 0;
    for (; unit < 3 && amount >= 1000; unit++)
        amount /= 1000;
    fprintf(out, "%s%.*f%s", before, amount == floor(amount) ? 0 : 3, amount, units[unit]);
}

void tally_text_pauses(FILE *out, const char *name, const tally_histogram *pauses)
{
    if (pauses->count == 0)
        return;
    fprintf(out, "  %s:", name);
    tally_text_time(out, " Sum: ", pauses->sum / 1e9);
    tally_text_time(out, " 99% C.I. ", (double)tally_histogram_percentile(pauses, 0.5) / 1e9);
    tally_text_time(out, "-", (double)tally_histogram_percentile(pauses, 99.5) / 1e9);
    tally_text_time(out, " Avg: ", pauses->sum / (double)pauses->count / 1e9);
    tally_text_time(out, " Max: ", (double)pauses->max / 1e9);
    fprintf(out, " Count: %" PRIu64 "\n", pauses->count);
}

static void write_phase(FILE *out, const char *name, const tally_number_seq *times)
{
    const uint64_t workers = tally_number_seq_count(times);
    const double min = tally_number_seq_min(times), max = tally_number_seq_max(times);
    fprintf(out, "    %-17s", name);
    if (workers == 0) {
        fputs("did not run", out);
    } else if (workers == 1) {
        tally_text_time(out, "", max);
    } else {
        tally_text_time(out, "Min: ", min);
        tally_text_time(out, ", Avg: ", tally_number_seq_mean(times));
        tally_text_time(out, ", Max: ", max);
        tally_text_time(out, ", Diff: ", max - min);
        tally_text_time(out, ", Sum: ", tally_number_seq_sum(times));
        fprintf(out, ", Workers: %" PRIu64, workers);
    }
    fputc('\n', out);
}

static void write_worker(FILE *out, const tally_worker *worker)
{
    fprintf(out, "    thread %-10" PRIu64, worker->thread);
    tally_text_time(out, "Start: ", worker->start);
    tally_text_time(out, ", End: ", worker->end);
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++) {
        if (worker->phases[phase] > 0) {
            fprintf(out, ", %s", tally_phase_names[phase]);
            tally_text_time(out, ": ", worker->phases[phase]);
        }
    }
    fprintf(out, ", Chunks: %" PRIu64 ", Entries: %" PRIu64 "\n", worker->chunks, worker->entries);
}

void tally_text_resize(FILE *out, const tally_resize *resize, bool detailed)
{
    fprintf(out, "  %s", tally_cause_names[resize->cause]);
    tally_text_time(out, " at ", resize->start);
    fprintf(out, ": %" PRIu64 " to %" PRIu64 " buckets, %" PRIu64 " entries in %" PRIu64 " chunk%s",
            resize->from_buckets, resize->to_buckets, resize->entries, resize->chunks,
            resize->chunks == 1 ? "" : "s");
    tally_text_time(out, ", ", resize->total);
    fputs(resize->finished ? "\n" : " so far\n", out);
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++)
        write_phase(out, tally_phase_names[phase], &resize->phases[phase]);
    tally_text_time(out, "    Other            ", resize->other);
    fputc('\n', out);
    if (!detailed)
        return;
    for (uint64_t i = 0; i < resize->worker_count && i < TALLY_LISTED_WORKERS; i++)
        write_worker(out, &resize->workers[i]);
    if (resize->worker_count > TALLY_LISTED_WORKERS)
        fprintf(out, "    and %" PRIu64 " more threads\n",
                resize->worker_count - TALLY_LISTED_WORKERS);
}
