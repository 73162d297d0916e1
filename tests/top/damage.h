/* Runs tally-top's reading code on this process's own tables, as seen through damaged memory. */
#ifndef TALLY_TESTS_TOP_DAMAGE_H
#define TALLY_TESTS_TOP_DAMAGE_H

#include <stddef.h>
#include <stdint.h>

/* Any bytes are a list of these. */
struct wound {
    uint16_t word; /* among those that a report reads and finds to be other than 0 */
    uint8_t nearby, kind, when, bit;
    uint16_t operand;
};

enum { MOST_WOUNDS = 64 };

/* Makes the tables, once. Returns how many words there are to choose from. */
size_t damage_prepare(void);

/* Wounds that make an array's pointers to its slots and to its links so high that they wrap. */
void damage_array_pointers(struct wound pair[static 2]);

/* Writes every report and refreshes the live view's figures. Aborts if a report is malformed.
 * Returns how many of the reports said that something was missing. */
unsigned damage_and_read(const struct wound *wounds, size_t count);

#endif
