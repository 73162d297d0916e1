/* Each thread's draft: the value of several words that it is in the middle of writing to a slot.
 * tally_overwrite() is the writer's side, and this is the reader's.
 *
 *   writer, under the chain's lock          reader
 *   1. copies the value to its draft        1. reads the state, and finds the key's slot
 *   2. aims the draft at the slot           2. if TALLY_LIVE was clear, looks for a draft
 *   3. clears TALLY_LIVE                       that is aimed at the slot
 *   4. copies the value to the slot         3. copies from that draft, or else from the slot
 *   5. withdraws the draft                  4. starts again if the state has changed, other
 *   6. unlocks, live, at the next version      than in the lock
 *
 * So a reader has a whole value to copy wherever the writer is suspended. Drafts are static, one
 * for each thread number, so a reader may go on reading one after its thread has ended. */
#ifndef TALLY_LIB_RCU_DRAFTS_H
#define TALLY_LIB_RCU_DRAFTS_H

#include "base/compiler.h"

struct tally_draft *tally_draft_of(uint32_t thread_number);

/* The reader's step 2: the words of the draft that is aimed at `target`, or else `target`. */
const uint64_t *tally_draft_or(const uint64_t *target);

/* Threads with no number share one draft. Such a thread holds it from step 1 to after step 6. */
void tally_shared_draft_take(void);
void tally_shared_draft_return(void);

#endif
