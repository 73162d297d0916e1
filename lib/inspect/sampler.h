/* Choosing which unnamed tables to track. */
#ifndef TALLY_LIB_INSPECT_SAMPLER_H
#define TALLY_LIB_INSPECT_SAMPLER_H

#include "base/compiler.h"

#include <stdbool.h>

/* Unnamed tables that this thread may make before it must look at the sampler again. */
extern _Thread_local int32_t tally_sample_countdown;

uint64_t tally_sample_slowly(bool named);

/* For each new table: its weight if it is to be tracked, or 0. */
static inline uint64_t sample_weight(bool named)
{
    return !named && LIKELY(--tally_sample_countdown > 0) ? 0 : tally_sample_slowly(named);
}

/* Takes a place under the limit on live samples, or counts the sample as dropped. */
bool tally_sample_admit(void);

/* Each gives a place back. */
void tally_sample_drop(void);
void tally_sample_end(void);

/* Unlike the public call, this does not read the environment first. */
void tally_sampler_set_rate(uint32_t rate);

uint32_t tally_sampler_rate(void);
uint64_t tally_samples_dropped(void);

#endif
