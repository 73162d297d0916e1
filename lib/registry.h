/* The list of tracked tables, and what is remembered of those that have been freed. */
#ifndef TALLY_LIB_REGISTRY_H
#define TALLY_LIB_REGISTRY_H

#include <stdint.h>

struct tracker;

void tally_registry_add(struct tracker *tracker);

/* Takes the table's last snapshot, remembers it, and shows it to the program. */
void tally_registry_end(struct tracker *tracker);

uint64_t tally_registry_count(void);

#endif
