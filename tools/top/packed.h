/* A snapshot compressed by leaving out the 64-bit words that are zero, as most are. */
#ifndef TALLY_TOP_PACKED_H
#define TALLY_TOP_PACKED_H

#include <tally/snapshot.h>

struct packed_snapshot;

/* The caller frees the result with free(). */
struct packed_snapshot *snapshot_pack(const tally_snapshot *snapshot);

void snapshot_unpack(const struct packed_snapshot *packed, tally_snapshot *out);

#endif
