/* The list of tracked tables, and what is remembered of those that have been freed. */
#ifndef TALLY_LIB_INSPECT_REGISTRY_H
#define TALLY_LIB_INSPECT_REGISTRY_H

#include <stdint.h>

struct profile;

void tally_registry_add(struct profile *profile);

/* Takes the table's last snapshot, remembers it, and shows it to the program. */
void tally_registry_end(struct profile *profile);

/* Drops a reference. The last frees the profile and the table's own memory. */
void tally_registry_release(struct profile *profile);

uint64_t tally_registry_count(void);

#endif
