#include <tally/number_seq.h>

#include <math.h>

#define NEWEST_WEIGHT 0.3

/* Welford's update, which stays accurate when the values are large and close together. */
void tally_number_seq_add(tally_number_seq *seq, double value)
{
    if (seq->count == 0)
        *seq = (tally_number_seq){.min = value, .max = value, .decaying_mean = value};
    seq->count++;
    seq->sum += value;
    seq->min = value < seq->min ? value : seq->min;
    seq->max = value > seq->max ? value : seq->max;
    seq->last = value;

    const double deviation = value - seq->mean;
    seq->mean += deviation / (double)seq->count;
    seq->squared_deviations += deviation * (value - seq->mean);

    const double drift = value - seq->decaying_mean;
    seq->decaying_mean += NEWEST_WEIGHT * drift;
    seq->decaying_variance =
        (1 - NEWEST_WEIGHT) * (seq->decaying_variance + NEWEST_WEIGHT * drift * drift);
}

void tally_number_seq_merge(tally_number_seq *seq, const tally_number_seq *later)
{
    if (later->count == 0)
        return;
    tally_number_seq merged = *later;
    if (seq->count > 0) {
        merged.count += seq->count;
        merged.sum += seq->sum;
        merged.min = fmin(seq->min, later->min);
        merged.max = fmax(seq->max, later->max);
        const double gap = later->mean - seq->mean;
        const double later_share = (double)later->count / (double)merged.count;
        merged.mean = seq->mean + gap * later_share;
        merged.squared_deviations +=
            seq->squared_deviations + gap * gap * (double)seq->count * later_share;
    }
    *seq = merged;
}

double tally_number_seq_sum(const tally_number_seq *seq)
{
    return seq->sum;
}

double tally_number_seq_min(const tally_number_seq *seq)
{
    return seq->min;
}

double tally_number_seq_max(const tally_number_seq *seq)
{
    return seq->max;
}

double tally_number_seq_last(const tally_number_seq *seq)
{
    return seq->last;
}

double tally_number_seq_decaying_mean(const tally_number_seq *seq)
{
    return seq->decaying_mean;
}

double tally_number_seq_decaying_variance(const tally_number_seq *seq)
{
    return seq->decaying_variance;
}

uint64_t tally_number_seq_count(const tally_number_seq *seq)
{
    return seq->count;
}

/* From the sum, so that whole numbers give the exactly rounded quotient. */
double tally_number_seq_mean(const tally_number_seq *seq)
{
    return seq->count > 0 ? seq->sum / (double)seq->count : 0;
}

double tally_number_seq_variance(const tally_number_seq *seq)
{
    return seq->count > 0 ? seq->squared_deviations / (double)seq->count : 0;
}

double tally_number_seq_deviation(const tally_number_seq *seq)
{
    return sqrt(tally_number_seq_variance(seq));
}
