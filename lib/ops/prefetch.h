/* The hint that a call on a key is coming. */
#ifndef TALLY_LIB_OPS_PREFETCH_H
#define TALLY_LIB_OPS_PREFETCH_H

#include "table/table.h"

/* `word` is the first of the key. `follows_up` is for a key whose call will need
 * more than the head and the slot that it prefers. */
void tally_prefetch(const tally_table *table, tally_kind kind, uint64_t word, bool follows_up,
                    const char *caller);

#endif
