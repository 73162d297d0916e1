#include "workers.h"

#include "suite.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    thread_fn *function;
    void *context;
    unsigned index;
};

static void *worker_main(void *argument)
{
    const struct worker *worker = argument;
    pthread_barrier_wait(worker->start);
    worker->function(worker->index, worker->context);
    return NULL;
}

void run_threads(unsigned count, thread_fn *function, void *context)
{
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, count);
    struct worker *workers = calloc(count, sizeof *workers);
    require(workers);
    for (unsigned i = 0; i < count; i++) {
        workers[i] =
            (struct worker){.start = &start, .function = function, .context = context, .index = i};
        require(pthread_create(&workers[i].thread, NULL, worker_main, &workers[i]) == 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    pthread_barrier_destroy(&start);
}

void nap(void)
{
    usleep(500);
}
