/* How far an array can shrink without making a long chain.
 *
 * A shrink merges neighbouring chains. If the entries that are left lie in clumps, as they may
 * after a program has removed what a walk met, a low load says nothing of how long the merged
 * chains will be. So a shrink is preceded by a survey, which reads every head. */
#ifndef TALLY_LIB_RESIZE_SURVEY_H
#define TALLY_LIB_RESIZE_SURVEY_H

#include "storage/array.h"

/* In a read section. The largest factor, from 1 up to `factor`, by which the array can shrink with
 * no chain of over MERGED_CHAIN words beginning among the heads from `first` to before `end`. */
uint32_t tally_survey(const struct array *array, uint64_t first, uint64_t end, uint32_t factor);

#endif
