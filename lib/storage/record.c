#include "storage/record.h"

/* Slabs are mapped 2 MiB at a time, so a process's first records, up to this many bytes in
 * all, come from malloc. So does any that the slabs have no memory for. */
enum { FIRST_RECORDS_BYTES = 256 << 10 };

static _Atomic uint64_t first_records_bytes;

static bool record_is_among_first(size_t bytes)
{
    return UNLIKELY(relaxed_load(&first_records_bytes) < FIRST_RECORDS_BYTES) &&
           atomic_fetch_add(&first_records_bytes, bytes) + bytes <= FIRST_RECORDS_BYTES;
}

struct record *tally_record_new(size_t bytes)
{
    struct record *cell = record_is_among_first(bytes) ? NULL : tally_cell_new(bytes);
    struct record *record = cell ? cell : malloc(bytes);
    if (record)
        *record = (struct record){.bytes = bytes & INT32_MAX, .is_cell = cell != NULL};
    return record;
}

void tally_record_release_cell(void *record, void *context)
{
    tally_cell_free(record, as_bits(context) & ~RELEASE_DOES_NOT_TOUCH);
}
