#include "environment.h"

#include "sampler.h"

#include <pthread.h>
#include <stdlib.h>

static void apply(void)
{
    const char *rate = secure_getenv("TALLY_SAMPLE_RATE");
    if (rate && *rate)
        tally_sampler_set_rate((uint32_t)strtoul(rate, NULL, 10));
}

void tally_environment_apply(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, apply);
}
