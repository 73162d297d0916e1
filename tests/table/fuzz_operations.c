/* A libFuzzer target: the input chooses a kind of table, its options, and operations on it. */
#include "model.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    tally_set_sample_rate(0); /* so that an input does the same each time */
    struct stream stream = {bytes, size};
    const enum subject_kind kind = (enum subject_kind)stream_below(&stream, SUBJECT_KINDS);
    const unsigned traits = (unsigned)stream_below(&stream, TRAIT_SETS);
    struct model *model = model_new(kind, traits, &stream);
    while (stream.left > 0)
        model_step(model, &stream);
    model_finish(model);
    return 0;
}
