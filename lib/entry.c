#include "entry.h"

void tally_release_cell(void *record, void *unused)
{
    (void)unused;
    tally_cell_free(record);
}

void tally_release_with_free(void *object, void *unused)
{
    (void)unused;
    free(object);
}
