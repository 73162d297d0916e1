/* A table beside a plain array that says what it should hold. A stream of bytes chooses the
 * options and the operations, so a seeded generator and a fuzzer drive it alike. */
#ifndef TALLY_TESTS_MODEL_H
#define TALLY_TESTS_MODEL_H

#include "subject.h"

/* Past its end, a stream gives zeros. */
struct stream {
    const uint8_t *bytes;
    size_t left;
};

/* The next number, which is below `bound`. A bound up to 256 takes one byte. */
uint64_t stream_below(struct stream *stream, uint64_t bound);

/* Bits that say which options a table has. With none it is plain. */
enum trait { OWNING = 1, SIZED = 2, ENTRY_LIMITED = 4, BYTE_LIMITED = 8, TRAIT_SETS = 16 };

struct model;

struct model *model_new(enum subject_kind kind, unsigned traits, struct stream *stream);

/* Applies one operation to both, and fails if the table's answer differs from the model's. */
void model_step(struct model *model, struct stream *stream);

/* Compares contents, counters and, once the table is freed, releases. */
void model_finish(struct model *model);

#endif
