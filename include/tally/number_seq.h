/* A running summary of a sequence of numbers. It is a plain value with no lock of its own. */
#ifndef TALLY_NUMBER_SEQ_H
#define TALLY_NUMBER_SEQ_H

#include <stdint.h>
#include <tally/api.h>

/* All zeros is the empty sequence. The layout is final; read it through the calls below. */
typedef struct tally_number_seq {
    uint64_t count;
    double sum, min, max, last;
    double mean, squared_deviations;
    double decaying_mean, decaying_variance;
} tally_number_seq;

TALLY_API void tally_number_seq_add(tally_number_seq *seq, double value);

/* Makes `seq` the summary of its own values followed by those of `later`. The decaying figures
 * cannot be merged, so they become those of `later` unless it is empty. */
TALLY_API void tally_number_seq_merge(tally_number_seq *seq, const tally_number_seq *later);

/* Each is 0 for the empty sequence. The variance is that of the population. */
TALLY_API uint64_t tally_number_seq_count(const tally_number_seq *seq);
TALLY_API double tally_number_seq_sum(const tally_number_seq *seq);
TALLY_API double tally_number_seq_min(const tally_number_seq *seq);
TALLY_API double tally_number_seq_max(const tally_number_seq *seq);
TALLY_API double tally_number_seq_last(const tally_number_seq *seq);
TALLY_API double tally_number_seq_mean(const tally_number_seq *seq);
TALLY_API double tally_number_seq_variance(const tally_number_seq *seq);
TALLY_API double tally_number_seq_deviation(const tally_number_seq *seq);

/* These give the newest value a weight of 0.3 and all before it 0.7. */
TALLY_API double tally_number_seq_decaying_mean(const tally_number_seq *seq);
TALLY_API double tally_number_seq_decaying_variance(const tally_number_seq *seq);

#endif
