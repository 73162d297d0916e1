/* The roster lets tally-top find tables that are not tracked, such as those of a program that has
 * a dozen small ones and named none. Nothing in the process reads it.
 *
 * It has a fixed size and no lock. A table may take a free place in the one row that its address
 * chooses, and if there is none, goes unlisted. That is rare below a thousand tables. */
#ifndef TALLY_LIB_INSPECT_ROSTER_H
#define TALLY_LIB_INSPECT_ROSTER_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <tally/table.h>

enum { ROSTER_ROWS = 512, ROSTER_PLACES = CACHE_LINE / sizeof(uint64_t) };

/* A place holds 0, or a table's address negated, so that a leak checker sees no reference. */
extern INTERNAL struct roster {
    _Alignas(CACHE_LINE) _Atomic uint64_t places[ROSTER_ROWS][ROSTER_PLACES];
} tally_roster;

void tally_roster_add(const tally_table *table);
void tally_roster_remove(const tally_table *table);

#endif
