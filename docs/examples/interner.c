/* A string interner: equal strings get the same pointer, whichever thread asks first. Here several
 * threads race to intern the program's arguments. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <tally/tally.h>

/* ---- The interner. Each object is a string, and is its own key. ---- */

static uint64_t hash_string(const void *key, void *context)
{
    (void)context;
    return tally_hash_cstr(key);
}

static bool same_string(const void *object, const void *key, void *context)
{
    (void)context;
    return strcmp(object, key) == 0;
}

static tally_table *interner_new(void)
{
    return tally_obj_new(&(tally_options){
        .hash = hash_string, .match = same_string, .release = tally_release_with_free});
}

/* NULL without memory. Nothing is ever removed, so the result needs no read section: it is good
 * until the interner is freed. */
static const char *intern(tally_table *interner, const char *string)
{
    void *existing = tally_obj_get(interner, string);
    if (existing)
        return existing;
    char *copy = strdup(string);
    if (copy && tally_obj_add(interner, copy, copy, &existing) != TALLY_OK)
        free(copy); /* it lost or failed, so it is still ours */
    return existing;
}

/* ---- The race ---- */

enum { THREADS = 4 };

struct racer {
    pthread_t thread;
    tally_table *interner;
    char **strings;
    const char **interned;
};

static void *race(void *argument)
{
    const struct racer *racer = argument;
    for (size_t i = 0; racer->strings[i]; i++) {
        racer->interned[i] = intern(racer->interner, racer->strings[i]);
        if (!racer->interned[i])
            errx(EXIT_FAILURE, "out of memory");
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "name some strings to intern");
    const size_t count = (size_t)argc - 1;
    tally_table *interner = interner_new();
    const char **interned = calloc(THREADS * count, sizeof *interned);
    if (!interner || !interned)
        errx(EXIT_FAILURE, "out of memory");

    struct racer racers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        racers[i] = (struct racer){
            .interner = interner, .strings = argv + 1, .interned = interned + i * count};
        errno = pthread_create(&racers[i].thread, NULL, race, &racers[i]);
        if (errno != 0)
            err(EXIT_FAILURE, "cannot start a thread");
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(racers[i].thread, NULL);

    size_t agreed = 0;
    for (size_t i = 0; i < THREADS; i++)
        agreed += memcmp(racers[i].interned, interned, count * sizeof *interned) == 0;
    printf("%zu strings, %zu distinct; %zu of %d threads got the same pointers\n", count,
           tally_count(interner), agreed, THREADS);

    free(interned);
    tally_free(interner);
    tally_barrier(); /* waits for the strings to be released */
}
