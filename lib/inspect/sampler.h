/* Choosing which unnamed tables to track. */
#ifndef TALLY_LIB_INSPECT_SAMPLER_H
#define TALLY_LIB_INSPECT_SAMPLER_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

/* For each new unnamed table: 0, or with a chance of one in the rate, that rate. Weighing a
 * sample by it is unbiased however the tables are divided among threads. */
uint32_t tally_sample_draw(void);

/* Takes a place under the limit on live samples, or counts the sample as dropped. */
bool tally_sample_admit(void);

/* Each gives a place back. */
void tally_sample_drop(void);
void tally_sample_end(void);

/* Unlike the public call, this does not read the environment first. */
void tally_sampler_set_rate(uint32_t rate);

/* For observers. */
extern INTERNAL _Atomic uint32_t tally_sample_rate;
extern INTERNAL _Atomic uint64_t tally_dropped_samples;

#endif
