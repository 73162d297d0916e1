/* A program that never asks for a report, for readers.py to examine through the environment.
 *
 * It makes a table for each argument, named by it, and two unnamed ones. Then it prints 0.5 in its
 * locale, and obeys its input until that ends:
 *
 *   m   makes and frees many tables of one entry
 *   r   reserves far too much room in its last table
 *   x   ends the main thread
 *   f   forks a child that makes a table and carries on in its place, while the parent waits
 *   d   becomes a daemon, by two forks, and calls the library no more
 *   w   forks three workers that wait for the end of the input, and exits
 *
 * Each new process that carries on prints its pid. */
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tally/tally.h>
#include <unistd.h>

static tally_table *tables[64];
static size_t table_count;

/* With a tail call, so that the stack alone would name the wrong creator. */
static __attribute__((noinline)) tally_table *make_named(const char *name)
{
    static tally_options options;
    options.name = name;
    return tally_u64_new(&options);
}

static bool is_itself(const void *object, const void *key, void *context)
{
    (void)context;
    return object == key;
}

static void make_unnamed(void)
{
    static char objects[64];
    tally_table *table = tally_obj_new(&(tally_options){.match = is_itself, .capacity = 100});
    for (size_t i = 0; i < sizeof objects; i++)
        tally_obj_add_hashed(table, 16 * i, &objects[i], &objects[i], NULL);
    tables[table_count++] = table;
    tables[table_count++] = (tally_str_new)(NULL);
}

static void make_many(void)
{
    for (int i = 0; i < 5000; i++) {
        tally_table *table = tally_u64_new(&(tally_options){.capacity = 1});
        tally_u64_add(table, 1, 1, NULL);
        tally_free(table);
    }
}

static void fork_and_wait(void)
{
    int status;
    if (fork() > 0)
        exit(wait(&status) > 0 && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    tally_free(make_named("made by the child"));
}

static void become_daemon(void)
{
    if (daemon(true, true) != 0)
        abort();
    if (fork() > 0)
        _exit(EXIT_SUCCESS);
}

static void leave_workers(void)
{
    for (int i = 0; i < 3; i++) {
        if (fork() == 0)
            return;
    }
    exit(EXIT_SUCCESS);
}

int main(int count, char **arguments)
{
    setlocale(LC_ALL, "");
    make_unnamed();
    for (int i = 1; i < count && i < 32; i++) {
        tally_table *table = tables[table_count++] = make_named(arguments[i]);
        for (uint64_t key = 0; key < 1000; key++)
            tally_u64_add(table, key, key, NULL);
        for (uint64_t key = 0; key < 10; key++)
            tally_u64_remove(table, key, NULL);
    }
    tally_free(make_named("freed early"));
    tally_barrier();
    printf("%.1f\n", 0.5);
    fflush(stdout);

    for (int order; (order = getchar()) != EOF;) {
        if (order == 'm') {
            make_many();
            continue;
        }
        if (order == 'r')
            tally_reserve(tables[table_count - 1], 100000);
        if (order == 'x')
            pthread_exit(NULL);
        if (order == 'f')
            fork_and_wait();
        if (order == 'd')
            become_daemon();
        if (order == 'w')
            leave_workers();
        printf("%d\n", getpid());
        fflush(stdout);
    }
}
