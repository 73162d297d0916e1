/* What tells the kinds of table apart in a report. */
#ifndef TALLY_STATS_MODEL_KINDS_H
#define TALLY_STATS_MODEL_KINDS_H

#include <tally/table.h>

/* Whether the program hashes the keys, so that the hash may be weak. */
static inline bool kind_is_hashed_by_program(tally_kind kind)
{
    return kind == TALLY_OBJ || kind == TALLY_MAP_KIND;
}

#endif
