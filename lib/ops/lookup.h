/* The general path of get and acquire, for any form of key. `caller` is the name of the public
 * call, for messages. Both return whether they found the key, and only then set the task's `out`.
 */
#ifndef TALLY_LIB_OPS_LOOKUP_H
#define TALLY_LIB_OPS_LOOKUP_H

#include "table/table.h"

bool tally_lookup(const tally_table *table, const struct tally_task *task, const char *caller);
bool tally_lookup_acquire(const tally_table *table, const struct tally_task *task,
                          const char *caller);

#endif
