/* Slabs, as bare memory: equal pieces of regions that are one huge page each. */
#ifndef TALLY_LIB_STORAGE_REGIONS_H
#define TALLY_LIB_STORAGE_REGIONS_H

#include "base/lock.h"

/* A slab is aligned to its size. Its first bytes are not the taker's. */
enum { SLAB_BYTES = 32 << 10, SLAB_RESERVED_BYTES = 32 };

/* NULL for lack of memory or of patience. It calls no malloc. */
void *tally_slab_take(enum patience patience);

/* Returns whether there is more than the one region that a program may keep for good. */
bool tally_slab_return(void *slab);

/* Unmaps the regions that are not in use. When `idle`, also releases the unused parts of regions
 * that are mostly so, which costs them their huge page. */
void tally_regions_trim(bool idle);

#endif
