#include "ops/head_write.h"

void tally_head_write_finish(tally_table *table, struct counter_line *line, struct bucket *head,
                             uint64_t word, uint64_t old, unsigned leftovers)
{
    unpark_all(head);
    SYNC_POINT(AFTER_UNLOCK);
    if (leftovers & NOTES_INSERT)
        tally_note_insert(table, line, word, hash_mix(word, table->seed));
    if (leftovers & NOTES_ERASE)
        tally_note_erase(table, line, hash_mix(word, table->seed));
    section_leave();
    if (leftovers & RETIRES_OLD)
        value_retire(table, old, 0);
}
