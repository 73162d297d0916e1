#include "math/phases.h"

#include <math.h>

void tally_resize_add_worker(tally_resize *resize, const tally_worker *worker)
{
    if (resize->worker_count < TALLY_LISTED_WORKERS)
        resize->workers[resize->worker_count] = *worker;
    resize->worker_count++;
    resize->chunks += worker->chunks;
    resize->entries += worker->entries;

    /* Workers run side by side, so a phase lasts as long as its slowest. Phases overlap too. */
    double named = 0;
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++) {
        if (worker->phases[phase] > 0)
            tally_number_seq_add(&resize->phases[phase], worker->phases[phase]);
        named += tally_number_seq_max(&resize->phases[phase]);
    }
    resize->other = fmax(resize->total - named, 0);
}
