/* The formats trust a snapshot in the ways that format/source.h lists. One from another process's
 * memory has to earn that. */
#ifndef TALLY_TOP_SOUNDNESS_H
#define TALLY_TOP_SOUNDNESS_H

#include <tally/snapshot.h>

/* Ends its strings, and takes control characters out of its findings. False if it is past repair.
 */
bool make_sound(tally_snapshot *table);

#endif
