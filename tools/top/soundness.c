#include "soundness.h"

#include "remote.h"

#include "model/figures.h"

/* Whether a number is plausible as a figure: not a NaN, not negative, and small enough that sums
 * cannot overflow. */
static bool is_amount(double number)
{
    return number >= 0 && number <= 1e40;
}

static bool is_sound_sequence(const tally_number_seq *seq)
{
    return is_amount(seq->sum) && is_amount(seq->min) && is_amount(seq->max) &&
           is_amount(seq->last) && is_amount(seq->mean) && is_amount(seq->squared_deviations) &&
           is_amount(seq->decaying_mean) && is_amount(seq->decaying_variance);
}

static bool is_sound_resize(const tally_resize *resize)
{
    bool sound = (unsigned)resize->cause <= TALLY_RESERVATION &&
                 remote_is_flag(&resize->finished) && is_amount(resize->start) &&
                 is_amount(resize->total) && is_amount(resize->other);
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++) {
        sound &= is_sound_sequence(&resize->phases[phase]);
        for (unsigned i = 0; i < TALLY_LISTED_WORKERS; i++) {
            const tally_worker *worker = &resize->workers[i];
            sound &= is_amount(worker->start) && is_amount(worker->end) &&
                     is_amount(worker->phases[phase]);
        }
    }
    return sound;
}

static bool is_sound_figure(const struct figure *figure, const tally_snapshot *table)
{
    const void *value = figure_in(figure, table);
    switch (figure->type) {
    case FIGURE_FLAG:
        return remote_is_flag(value);
    case FIGURE_REAL:
        return is_amount(*(const double *)value);
    case FIGURE_PAUSES:
        return is_amount(((const tally_histogram *)value)->sum);
    default:
        return true;
    }
}

/* Terminates a finding's text, and replaces anything but printable ASCII. The library writes
 * nothing else there, so the formats print it without escaping. */
static void clean_sentence(char *text, size_t room)
{
    text[room - 1] = '\0';
    for (; *text; text++) {
        if (*text < ' ' || *text > '~')
            *text = '?';
    }
}

bool make_sound(tally_snapshot *table)
{
    tally_statistics *statistics = &table->statistics;
    bool sound =
        (unsigned)table->kind <= TALLY_MAP_KIND && (unsigned)table->reason <= TALLY_TROUBLED &&
        table->stack_depth <= TALLY_STACK_DEPTH && table->resize_count <= TALLY_RECENT_RESIZES &&
        table->diagnosis.count <= TALLY_MOST_FINDINGS && is_amount(statistics->interval) &&
        is_sound_sequence(&statistics->bucket_length);
    for (const struct figure *figure = tally_table_figures; figure->key; figure++)
        sound &= is_sound_figure(figure, table);
    for (uint64_t i = 0; sound && i < table->resize_count; i++)
        sound = is_sound_resize(&table->resizes[i]);
    for (uint32_t i = 0; sound && i < table->diagnosis.count; i++) {
        tally_finding *finding = &table->diagnosis.findings[i];
        sound = (unsigned)finding->fault < TABLE_FAULTS;
        clean_sentence(finding->evidence, sizeof finding->evidence);
        clean_sentence(finding->remedy, sizeof finding->remedy);
    }
    table->name[sizeof table->name - 1] = '\0';
    table->function[sizeof table->function - 1] = '\0';
    table->file[sizeof table->file - 1] = '\0';
    /* The bucket chart divides by this count. */
    if (statistics->bucket_length.count == 0 && statistics->buckets > 0)
        statistics->stale = true;
    return sound;
}
