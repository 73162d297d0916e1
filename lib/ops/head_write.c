#include "ops/head_write.h"

void tally_head_write_finish(tally_table *table, struct counter_line *line, struct bucket *head,
                             uint64_t word, uint64_t old, enum counter outcome)
{
    unpark_all(head);
    SYNC_POINT(AFTER_UNLOCK);
    if (outcome <= UPDATE_ADDED && line_note_is_owed(line))
        tally_note_insert(table, line, word, hash_mix(word, table->seed));
    else if (outcome == REMOVE_REMOVED && line_note_is_owed(line))
        tally_note_erase(table, line, hash_mix(word, table->seed));
    section_leave();
    if (outcome == PUT_REPLACED || outcome == REMOVE_REMOVED)
        value_retire(table, old, 0);
}
