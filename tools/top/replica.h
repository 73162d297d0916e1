/* A replica is a copy of one of the target's structs, with its pointers changed to point to other
 * copies, so that the library's own code can read it. It lasts as long as the job (see remote.h),
 * and may be read only if remote_is_sound() is true after it is made.
 *
 * Every pointer that lib/inspect follows must be redirected to a copy here, and every count or
 * shift that it trusts must be checked. Other pointers keep their values, and mean nothing in this
 * process. */
#ifndef TALLY_TOP_REPLICA_H
#define TALLY_TOP_REPLICA_H

#include "inspect/beacon.h"
#include "inspect/statistics.h"

/* Copies a table, except for its buckets. Its recent resizes and the histograms of its pauses are
 * copied only if `with_history` is set. */
const tally_table *replica_of_table(const struct beacon *beacon, const tally_table *address,
                                    bool with_history);

/* An observer that fetches a replica's buckets from the target as they are needed. */
struct observer replica_observer(const struct beacon *beacon, uint64_t now);

struct process_state replica_of_process(const struct beacon *beacon);

#endif
