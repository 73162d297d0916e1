#include "entry.h"

static void release_record(void *record, void *unused)
{
    (void)unused;
    record_free(record);
}

void tally_record_retire(struct record *record)
{
    tally_retire((struct retired){
        .release = release_record, .object = record, .bytes = record_bytes(record->length)});
}
