/* Noting a writer's troubles: waits for chains, throttling, refusals by a limit, and resizes that
 * undo each other. Enough of them in a short time get a table tracked. From then on they are
 * recorded with their times, so that a finding can end when its cause does.
 *
 * `stripe` is the thread's own, or NULL. No lock may be held. */
#ifndef TALLY_LIB_TABLE_TROUBLES_H
#define TALLY_LIB_TABLE_TROUBLES_H

#include "table/table.h"

/* One call's wait for a chain. All zeros to begin with. */
struct chain_wait {
    uint64_t waited; /* nanoseconds since its first spins ended */
    bool is_hot;
};

/* The chain was locked, or had changed, when the writer came to lock it. Only a sample of spins is
 * timed, so this returns the weight of the spin that follows: how many it stands for, or 0 if it is
 * not to be timed. Call it in a read section. */
unsigned tally_note_collision(const tally_table *table, struct stripe *stripe,
                              const struct tally_head *head, bool first_in_call,
                              struct chain_wait *wait);

/* The writer has spun since the time `began`. */
void tally_note_spin(const tally_table *table, const struct chain_wait *wait, uint64_t began,
                     unsigned weight);

/* The writer has yielded or slept since the time `began`, and may be about to again. */
void tally_note_wait(const tally_table *table, struct chain_wait *wait, uint64_t began);

/* The writer has retired something to the table's backlog, and may be about to be throttled. */
void tally_note_retiring(const tally_table *table, const struct backlog *backlog);

/* A write of the key with this hash has failed for a limit. */
void tally_note_refusal(const tally_table *table, struct stripe *stripe, uint64_t hash);

/* A limited table has taken the new key with this hash. */
void tally_note_admission(const tally_table *table, struct stripe *stripe, uint64_t hash);

/* For the end of a call's work on a resize. Records the pause, and checks whether the table has
 * become large or is thrashing. It may call the program. */
void tally_note_resizing(const tally_table *table);

#endif
