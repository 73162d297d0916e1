#include "entry.h"

static void release_record(void *record, void *bytes)
{
    record_free_sized(record, as_bits(bytes));
}

void tally_record_retire(struct record *record)
{
    const size_t bytes = record_bytes(record->length);
    tally_retire((struct retired){release_record, record, as_pointer(bytes), bytes});
}
