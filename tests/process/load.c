#include "load.h"

#include "common.h"

#include <stdlib.h>

enum { LASTING_KEYS = 200, MOST_KEYS = 20000, READER = KEY_KINDS };

static struct subject busy[KEY_KINDS], idle;
static _Atomic uint64_t stored, releases;
static _Atomic unsigned working;
static _Atomic bool stopping;
static pthread_t runner;

static void read_busy_tables(void)
{
    for (unsigned kind = 0; kind < KEY_KINDS; kind++) {
        for (uint64_t key = 0, value; key < LASTING_KEYS; key++)
            require(subject_get(busy[kind], key, &value) && value == key);
    }
}

static void swell(struct subject subject, uint64_t *random)
{
    const uint64_t end = LASTING_KEYS + random_below(random, MOST_KEYS);
    fill(subject, LASTING_KEYS, end);
    drain(subject, LASTING_KEYS, end);
    stored += end - LASTING_KEYS;
}

/* The naps leave time for the test itself, and leave resizes for the helper to finish. */
static void work(unsigned index, void *context)
{
    (void)context;
    uint64_t random = test_seed() + index;
    for (uint64_t round = 0; !stopping; round++, nap()) {
        if (index == READER)
            read_busy_tables();
        else
            swell(busy[index], &random);
        working += round == 0;
    }
}

static void *run_load(void *unused)
{
    run_threads(KEY_KINDS + 1, work, unused);
    return NULL;
}

static struct subject lasting_subject(enum subject_kind kind)
{
    const struct subject subject = counting_subject(kind, &releases);
    fill(subject, 0, LASTING_KEYS);
    stored += LASTING_KEYS;
    return subject;
}

void load_start(void)
{
    for (unsigned kind = 0; kind < KEY_KINDS; kind++)
        busy[kind] = lasting_subject(kind);
    idle = lasting_subject(STRINGS);
    runner = start_thread(run_load, NULL);
    await(working == KEY_KINDS + 1);
}

void load_stop(void)
{
    stopping = true;
    pthread_join(runner, NULL);
    for (unsigned kind = 0; kind < KEY_KINDS; kind++) {
        require_keys(busy[kind], LASTING_KEYS);
        tally_free(busy[kind].table);
    }
    require_keys(idle, LASTING_KEYS);
    tally_free(idle.table);
    tally_barrier();
    ck_assert_uint_eq(releases, stored);
}

static void work_in_child(unsigned index, void *context)
{
    (void)index;
    (void)context;
    read_busy_tables();
    fill(idle, LASTING_KEYS, 10 * LASTING_KEYS);
    require_keys(idle, 10 * LASTING_KEYS);
    use_a_new_table(STRINGS);
}

void fork_under_load(const struct fork_hooks *hooks)
{
    if (hooks)
        hooks->before();
    const pid_t child = spawn();
    if (hooks)
        (child == 0 ? hooks->after_in_child : hooks->after_in_parent)();
    if (child == 0) {
        read_busy_tables();
        run_threads(1, work_in_child, NULL);
        exit(EXIT_SUCCESS);
    }
    require_success(child);
}
