#include "resize/survey.h"

#include "storage/chain.h"
#include "storage/sizing.h"

/* A power of two above the most heads that one new chain can draw on. */
enum { REMEMBERED = 2 * LARGEST_FACTOR };

/* A new chain is as wide as `factor` old ones, but need not begin where one does, so it draws on up
 * to factor + 1. A window of that many slides along, and narrows whenever it holds too much. */
uint32_t tally_survey(const struct array *array, uint64_t first, uint64_t end, uint32_t factor)
{
    size_t words[REMEMBERED];
    size_t in_window = 0;
    uint64_t oldest = first;
    for (uint64_t i = first; factor > 1 && i < min_u64(end + factor, array->size); i++) {
        words[i % REMEMBERED] = tally_chain_words(array, i);
        in_window += words[i % REMEMBERED];
        if (i - oldest > factor)
            in_window -= words[oldest++ % REMEMBERED];
        while (in_window > MERGED_CHAIN) {
            factor = (uint32_t)max_u64(i - oldest, 2) - 1;
            in_window -= words[oldest++ % REMEMBERED];
        }
    }
    return factor;
}
