/* The formats assume that a snapshot is well formed, in the ways that format/source.h lists. A
 * snapshot made from another process's memory may not be, so it is checked here first. */
#ifndef TALLY_TOP_SOUNDNESS_H
#define TALLY_TOP_SOUNDNESS_H

#include <tally/snapshot.h>

/* Terminates the snapshot's strings, and replaces unprintable bytes in its findings. Returns false
 * if an enum, count, flag or real number is out of range, in which case the snapshot must not be
 * used. */
bool make_sound(tally_snapshot *table);

#endif
