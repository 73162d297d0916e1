/* Replicas: copies of the target's structs, with their pointers turned to point to other copies, so
 * that the library's own code can read them. They last as long as the job, and are fit to be read
 * only if remote_is_sound() afterwards.
 *
 * Every pointer that lib/inspect follows must be dealt with here, and every count or shift that it
 * trusts must be checked. Other pointers keep their values, and mean nothing in this process. */
#ifndef TALLY_TOP_REPLICA_H
#define TALLY_TOP_REPLICA_H

#include "inspect/beacon.h"
#include "inspect/statistics.h"

/* Its buckets stay where they are. Its history is its recent resizes and the spread of its pauses.
 */
const tally_table *replica_of_table(const struct beacon *beacon, const tally_table *address,
                                    bool with_history);

/* An observer that fetches them. */
struct observer replica_observer(const struct beacon *beacon, uint64_t now);

struct process_state replica_of_process(const struct beacon *beacon);

#endif
