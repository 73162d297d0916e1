/* What slow paths note when things go badly for a writer. Enough of it in a short time gets a table
 * tracked, and from then on it is dated, so that a finding can end when its cause does.
 *
 * `line` is the thread's own, or NULL. No lock may be held. */
#ifndef TALLY_LIB_TABLE_TROUBLES_H
#define TALLY_LIB_TABLE_TROUBLES_H

#include "table/table.h"

/* The chain was locked, or had changed, when the writer came to lock it. */
void tally_note_collision(const tally_table *table, struct counter_line *line,
                          const struct tally_head *head, bool first_in_call);

/* The writer has slept for a chain since the time `began`, and may be about to sleep again.
 * *in_call sums the sleeps of its call, which may be woken many times in one long wait. */
void tally_note_sleep(const tally_table *table, uint64_t began, uint64_t *in_call);

/* A write has failed for a limit. */
void tally_note_refusal(const tally_table *table, struct counter_line *line);

/* Ends whatever a call has done towards resizing the table. It may call the program. */
void tally_note_resizing(const tally_table *table);

#endif
