/* A snapshot without its words that are zero, which are most of them. */
#ifndef TALLY_TOP_PACKED_H
#define TALLY_TOP_PACKED_H

#include <tally/snapshot.h>

struct packed_snapshot;

/* The caller frees it with free(). */
struct packed_snapshot *snapshot_pack(const tally_snapshot *snapshot);

void snapshot_unpack(const struct packed_snapshot *packed, tally_snapshot *out);

#endif
