/* The general path of get and acquire, and prefetching, for any form of key. `caller` is the name
 * of the public call, for messages. */
#ifndef TALLY_LIB_OPS_LOOKUP_H
#define TALLY_LIB_OPS_LOOKUP_H

#include "table/table.h"

/* Both return whether they found the key, and only then set the task's `out`. */
bool tally_lookup(const tally_table *table, const struct tally_task *task, const char *caller);
bool tally_lookup_acquire(const tally_table *table, const struct tally_task *task,
                          const char *caller);

/* `word` is the first word of the key's slot. Set `follows_up` if a call on the key will need more
 * than its head and its preferred slot: a record, an object, or a slot of several cache lines. */
void tally_prefetch(const tally_table *table, tally_kind kind, uint64_t word, bool follows_up,
                    const char *caller);

#endif
