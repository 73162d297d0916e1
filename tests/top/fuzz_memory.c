/* For libFuzzer: its input is the damage done to the memory that tally-top reads. */
#include "damage.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wound wounds[MOST_WOUNDS];
    const size_t bytes = size < sizeof wounds ? size : sizeof wounds;
    memcpy(wounds, data, bytes);
    damage_prepare();
    damage_and_read(wounds, bytes / sizeof *wounds);
    return 0;
}
