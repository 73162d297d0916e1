#include "storage/record.h"

_Atomic uint64_t tally_first_records_bytes;

void tally_record_release_cell(void *record, void *context)
{
    tally_cell_free(record, as_bits(context) & ~RELEASE_DOES_NOT_TOUCH);
}
