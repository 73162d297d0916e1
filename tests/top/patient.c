/* A program to look into. It carries out one command a line, and answers each with "ok".
 * As a plugin, host.c calls its serve(). */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <tally/tally.h>
#include <tally/typed.h>
#include <unistd.h>

/* Tests search reports for these, which none may show. */
#define SECRET_NUMBER UINT64_C(7777777000000)
#define SECRET_TEXT "hunter2"

void serve(void);
tally_table *make_table(const char *name);

static tally_table *latest;

static void check(bool condition)
{
    if (!condition)
        abort();
}

/* It stays a frame of its own, for tests of the stack. */
__attribute__((noinline)) tally_table *make_table(const char *name)
{
    tally_table *table = tally_u64_new(&(tally_options){.name = *name ? name : NULL});
    check(table);
    return table;
}

static void fill(tally_table *table, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        tally_u64_put(table, SECRET_NUMBER + i, SECRET_NUMBER, NULL);
}

static bool is_same(const void *object, const void *key, void *context)
{
    (void)context;
    return object == key;
}

static uint64_t weak_hash(const void *key, void *context)
{
    (void)context;
    return (uintptr_t)key % 4;
}

static void make_weak(const char *name, uint64_t count)
{
    static char objects[4096];
    latest = tally_obj_new(&(tally_options){.name = name, .hash = weak_hash, .match = is_same});
    check(latest && count <= sizeof objects);
    for (uint64_t i = 0; i < count; i++)
        tally_obj_add(latest, &objects[i], &objects[i], NULL);
}

static void write_key(char key[static 64], uint64_t number)
{
    snprintf(key, 64, SECRET_TEXT "-%0*d", (int)(number % 40), (int)number);
}

static void make_strings(const char *name, uint64_t count)
{
    latest = tally_str_new(&(tally_options){.name = name, .max_bytes = 64 << 20});
    check(latest);
    for (uint64_t i = 0; i < count; i++) {
        char key[64];
        write_key(key, i);
        tally_cstr_put(latest, key, SECRET_NUMBER, NULL);
    }
}

TALLY_MAP(scores, uint64_t, double, tally_map_hash_integer, tally_map_equal_integer);

static void make_map(const char *name, uint64_t count)
{
    scores_table *table = tally_typed_new(scores, &(tally_options){.name = name});
    check(table);
    for (uint64_t i = 0; i < count; i++)
        scores_put(table, SECRET_NUMBER + i, 1, NULL);
    latest = scores_base(table);
}

TALLY_SET(members, uint64_t, tally_map_hash_integer, tally_map_equal_integer);

static void make_set(const char *name, uint64_t count)
{
    members_table *table = tally_typed_new(members, &(tally_options){.name = name});
    check(table);
    for (uint64_t i = 0; i < count; i++)
        members_add(table, SECRET_NUMBER + i);
    latest = members_base(table);
}

struct summary {
    uint64_t words[5];
};

struct dossier {
    uint64_t words[100]; /* too many for a slot */
};

TALLY_STR_MAP(summaries, struct summary);
TALLY_STR_MAP(dossiers, struct dossier);

/* Two tables of one name, each with short and long keys. */
static void make_string_maps(const char *name, uint64_t count)
{
    summaries_table *small = tally_typed_new(summaries, &(tally_options){.name = name});
    dossiers_table *large = tally_typed_new(dossiers, &(tally_options){.name = name});
    check(small && large);
    for (uint64_t i = 0; i < count; i++) {
        char key[64];
        write_key(key, i);
        summaries_put(small, key, strlen(key), (struct summary){{SECRET_NUMBER}}, NULL);
        dossiers_put(large, key, strlen(key), (struct dossier){{SECRET_NUMBER}}, NULL);
    }
}

/* The child adds to the latest table, writes its report to a file, and lasts as long as we do. */
static void start_worker(const char *path, uint64_t count)
{
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    fill(latest, count);
    check(tally_report_to_file(NULL, TALLY_JSON, 0, path) == TALLY_OK);
    for (;;)
        pause();
}

/* Like the child of posix_spawn(), it shares our memory until it execs. It does that when someone
 * opens the FIFO. */
static int exec_later(void *fifo)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(open(fifo, O_RDONLY));
    return execlp("sleep", "sleep", "1000", NULL);
}

static void spawn(const char *fifo)
{
    static _Alignas(64) char stack[64 << 10], path[64];
    snprintf(path, sizeof path, "%s", fifo);
    check(clone(exec_later, stack + sizeof stack, CLONE_VM | SIGCHLD, path) > 0);
}

/* ---- Threads ---- */

/* Three lookups in four hit, if the table has 300 entries. */
static void *look_up(void *table)
{
    for (;; usleep(1000)) {
        for (uint64_t i = 0; i < 400; i++)
            tally_u64_get(table, SECRET_NUMBER + i / 4 + i % 4 * 100, NULL);
    }
    return NULL;
}

/* Tables come, grow, shrink and go, on the same lists as those that stay. */
static void *churn(void *unused)
{
    tally_table *tables[16] = {0};
    for (uint64_t round = 0;; round++) {
        tally_table **table = &tables[round * 7 % 16];
        tally_free(*table);
        *table = make_table(round % 3 == 0 ? "" : "crowd");
        fill(*table, round % 64 == 0 ? 5000 : 4 + round % 20);
        if (round % 128 == 0)
            tally_clear(*table);
    }
    return unused;
}

/* Two threads share a hundred keys. One only adds, and the other only removes. */
static void *add_for_ever(void *table)
{
    for (uint64_t i = 0;; i++)
        tally_u64_put(table, i % 100, 0, NULL);
    return NULL;
}

static void *remove_for_ever(void *table)
{
    for (uint64_t i = 0;; i++)
        tally_u64_remove(table, i % 100, NULL);
    return NULL;
}

static void release_slowly(void *value, void *context)
{
    (void)value;
    (void)context;
    usleep(1000);
}

static void *overwrite_for_ever(void *table)
{
    for (uint64_t i = 1;; i++)
        tally_u64_put(table, 0, i, NULL);
    return NULL;
}

static void dawdle(void *unused)
{
    release_slowly(unused, NULL);
}

static void *defer_for_ever(void *argument)
{
    for (;;)
        tally_defer(dawdle, argument);
    return NULL;
}

static void *stall(void *inside)
{
    prctl(PR_SET_NAME, "sleeper");
    tally_read_lock();
    atomic_store((atomic_bool *)inside, true);
    for (;;)
        pause();
    return NULL;
}

enum { MOST_WRITERS = 16 };
static pthread_barrier_t all_written;

/* It stays until all have finished, so that each has a number and a stripe of counters. */
static void *write_keys(void *first)
{
    for (uint64_t i = 0; i < 2000; i++)
        tally_u64_put(latest, (uintptr_t)first * 2000 + i, 0, NULL);
    for (uint64_t i = 0; i < 1000; i++)
        tally_u64_remove(latest, (uintptr_t)first * 2000 + i, NULL);
    pthread_barrier_wait(&all_written);
    return NULL;
}

static void run_writers(unsigned count)
{
    pthread_t threads[MOST_WRITERS];
    char places[MOST_WRITERS]; /* whose addresses give each thread keys of its own */
    check(count <= MOST_WRITERS && pthread_barrier_init(&all_written, NULL, count) == 0);
    for (unsigned i = 0; i < count; i++)
        check(pthread_create(&threads[i], NULL, write_keys, &places[i]) == 0);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *serve_on(void *unused)
{
    serve();
    return unused;
}

static void start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    check(pthread_create(&thread, NULL, function, argument) == 0);
}

static void block(void *inside)
{
    atomic_store((atomic_bool *)inside, true);
    for (;;)
        pause();
}

static void block_a_release(void)
{
    static atomic_bool inside;
    tally_defer(block, &inside);
    while (!atomic_load(&inside))
        usleep(1000);
}

static tally_action never_decide(bool present, uint64_t *value, void *inside)
{
    (void)present;
    (void)value;
    block(inside);
    return TALLY_KEEP;
}

static void *hold_key(void *inside)
{
    tally_u64_update(latest, 0, never_decide, inside);
    return NULL;
}

/* One thread keeps a lock of the latest table, and another waits for it. */
static void hold_a_lock(void)
{
    static atomic_bool inside;
    start(hold_key, &inside);
    while (!atomic_load(&inside))
        usleep(1000);
    start(overwrite_for_ever, latest);
}

static void stall_a_reader(void)
{
    static atomic_bool inside;
    start(stall, &inside);
    while (!atomic_load(&inside))
        usleep(1000);
    tally_defer(free, malloc(1));
}

/* ---- Commands ---- */

static void answer(void)
{
    puts("ok");
    fflush(stdout);
}

static void carry_out(const char *command, uint64_t count, const char *name)
{
    if (strcmp(command, "table") == 0) {
        fill(latest = make_table(name), count);
    } else if (strcmp(command, "tables") == 0) {
        for (uint64_t i = 0; i < count; i++)
            fill(make_table(name), 3);
    } else if (strcmp(command, "weak") == 0) {
        make_weak(name, count);
    } else if (strcmp(command, "strings") == 0) {
        make_strings(name, count);
    } else if (strcmp(command, "map") == 0) {
        make_map(name, count);
    } else if (strcmp(command, "set") == 0) {
        make_set(name, count);
    } else if (strcmp(command, "string_maps") == 0) {
        make_string_maps(name, count);
    } else if (strcmp(command, "worker") == 0) {
        start_worker(name, count);
    } else if (strcmp(command, "relay") == 0) {
        latest = tally_u64_new(&(tally_options){.name = name, .max_entries = count});
        start(add_for_ever, latest);
        start(remove_for_ever, latest);
    } else if (strcmp(command, "throttle") == 0) {
        latest = tally_u64_new(&(tally_options){.name = name, .release = release_slowly});
        start(overwrite_for_ever, latest);
    } else if (strcmp(command, "defer") == 0) {
        start(defer_for_ever, &latest);
    } else if (strcmp(command, "free") == 0) {
        tally_free(latest);
    } else if (strcmp(command, "settle") == 0) {
        tally_barrier();
    } else if (strcmp(command, "sample") == 0) {
        tally_set_sample_rate((uint32_t)count);
    } else if (strcmp(command, "report") == 0) {
        check(tally_report_to_file(NULL, (tally_format)count, TALLY_ENDED, name) == TALLY_OK);
    } else if (strcmp(command, "look_up") == 0) {
        start(look_up, latest);
    } else if (strcmp(command, "writers") == 0) {
        run_writers((unsigned)count);
    } else if (strcmp(command, "churn") == 0) {
        start(churn, NULL);
    } else if (strcmp(command, "stall") == 0) {
        stall_a_reader();
    } else if (strcmp(command, "block") == 0) {
        block_a_release();
    } else if (strcmp(command, "hold") == 0) {
        hold_a_lock();
    } else if (strcmp(command, "spawn") == 0) {
        spawn(name);
    } else if (strcmp(command, "exec") == 0) {
        answer();
        check(execl("/bin/sh", "sh", "-c", name, NULL) == 0);
    } else if (strcmp(command, "hide") == 0) {
        prctl(PR_SET_DUMPABLE, 0);
    } else {
        check(strcmp(command, "leave_main") == 0);
        answer();
        start(serve_on, NULL);
        pthread_exit(NULL);
    }
}

/* Each line is COMMAND [COUNT [NAME]]. It returns at an empty one. */
void serve(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for systems with Yama */
    for (char line[2048]; fgets(line, sizeof line, stdin) && *line != '\n'; answer()) {
        char *rest = line;
        const char *command = strsep(&rest, " \n"), *count = strsep(&rest, " \n");
        const char *name = strsep(&rest, "\n");
        carry_out(command, count ? strtoull(count, NULL, 10) : 0, name ? name : "");
    }
}

int main(void)
{
    serve();
}
