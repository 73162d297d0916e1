#include "packed.h"

#include "messages.h"

#include <stdlib.h>
#include <string.h>

enum { WORDS = sizeof(tally_snapshot) / sizeof(uint64_t) };

struct packed_snapshot {
    uint64_t is_kept[(WORDS + 63) / 64]; /* a bit for each word */
    uint64_t words[];
};

struct packed_snapshot *snapshot_pack(const tally_snapshot *snapshot)
{
    uint64_t words[WORDS];
    memcpy(words, snapshot, sizeof words);
    struct packed_snapshot header = {0};
    size_t count = 0;
    for (size_t i = 0; i < WORDS; i++) {
        if (words[i] != 0) {
            header.is_kept[i / 64] |= UINT64_C(1) << i % 64;
            words[count++] = words[i];
        }
    }
    struct packed_snapshot *packed = allocated(malloc(sizeof header + count * sizeof *words));
    *packed = header;
    memcpy(packed->words, words, count * sizeof *words);
    return packed;
}

void snapshot_unpack(const struct packed_snapshot *packed, tally_snapshot *out)
{
    uint64_t words[WORDS];
    const uint64_t *next = packed->words;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = packed->is_kept[i / 64] >> i % 64 & 1 ? *next++ : 0;
    memcpy(out, words, sizeof words);
}
