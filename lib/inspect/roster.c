#include "inspect/roster.h"

#include "base/compiler.h"
#include "storage/hash.h"

struct roster tally_roster;

static _Atomic uint64_t *row_of(const tally_table *table)
{
    return tally_roster.places[tally_part(tally_mix(as_bits(table), 0), ROSTER_ROWS)];
}

void tally_roster_add(const tally_table *table)
{
    _Atomic uint64_t *row = row_of(table);
    for (size_t i = 0; i < ROSTER_PLACES; i++) {
        uint64_t vacant = 0;
        if (relaxed_load(&row[i]) == 0 &&
            atomic_compare_exchange_strong(&row[i], &vacant, -as_bits(table)))
            return;
    }
}

void tally_roster_remove(const tally_table *table)
{
    _Atomic uint64_t *row = row_of(table);
    for (size_t i = 0; i < ROSTER_PLACES; i++) {
        if (relaxed_load(&row[i]) == -as_bits(table)) {
            relaxed_store(&row[i], 0);
            return;
        }
    }
}
