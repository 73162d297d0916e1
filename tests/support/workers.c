#include "workers.h"

#include "suite.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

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
        workers[i].thread = start_thread(worker_main, &workers[i]);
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

pid_t spawn(void)
{
    const pid_t child = fork();
    require(child >= 0);
    return child;
}

int reap(pid_t child)
{
    int status;
    require(waitpid(child, &status, 0) == child);
    return status;
}

void require_success(pid_t child)
{
    const int status = reap(child);
    if (WIFSIGNALED(status))
        ck_abort_msg("a child was ended by: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) != 0)
        _exit(WEXITSTATUS(status));
}
