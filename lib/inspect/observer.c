#include "inspect/observer.h"

THREAD_LOCAL enum prospect tally_own_prospect;

static void look_ahead(const struct array *array, uint64_t soon, uint64_t later)
{
    if (later < array->size)
        tally_fetch(array_head(array, later), false);
    array_prefetch_overflow(array, soon);
}

struct observer tally_own_observer(void)
{
    return (struct observer){tally_now(), &tally_checksum_secret, tally_chain_first_words,
                             look_ahead, tally_own_prospect};
}
