/* Promise C: lookups write nothing that another thread writes, and never call malloc().
 *
 * Lookups are counted, so they do write somewhere. Snapshots show that this is one block, in which
 * each thread keeps to cache lines of its own. Then all else that the library has is made
 * read-only, which also catches a write that changes nothing, such as a lock taken and released. */
#include "common.h"
#include "resources.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KEYS = 2000, READERS = 6, LINE_PAIR = 128 };

static struct subject subject;

static bool acquire(void *object, void *context)
{
    (void)object;
    (void)context;
    return true;
}

static bool visit(uint64_t key, uint64_t value, void *context)
{
    (void)context;
    return key == value;
}

static const enum subject_kind kinds[] = {INTEGERS, STRINGS, OBJECTS, BYTE_MAPS, STRING_MAPS, SETS};
enum { KINDS = sizeof kinds / sizeof *kinds };

/* With a table that has links, and a library that is left with nothing to do. */
static void make_subject(int variant)
{
    const enum subject_kind kind = kinds[variant % KINDS];
    const tally_options plain = {.seed = test_seed(), .acquire = kind < MAPS ? acquire : NULL};
    tally_options elaborate = plain;
    elaborate.name = "read-only";
    elaborate.max_bytes = 1 << 30;
    refuse(THREADS, 0, FOR_EVER);
    subject = subject_new(kind, variant < KINDS ? plain : elaborate);
    fill(subject, 0, KEYS);
    tally_barrier();
    require(statistics_of(subject).links > 0);
}

static void look_up_everything(void)
{
    uint64_t keys[SUBJECT_BATCH], values[SUBJECT_BATCH];
    bool found[SUBJECT_BATCH];
    for (uint64_t key = 0, value; key < 2 * KEYS; key++) {
        require(subject_get(subject, key, &value) == (key < KEYS));
        tally_read_lock();
        require((subject.kind < MAPS ? subject_acquire : subject_get)(subject, key, &value) ==
                (key < KEYS));
        tally_read_unlock();
        keys[key % SUBJECT_BATCH] = key;
        if (key >= SUBJECT_BATCH && key < KEYS)
            require(subject_get_many(subject, keys, SUBJECT_BATCH, values, found) == SUBJECT_BATCH);
    }
}

static void read_everything(void)
{
    look_up_everything();
    for (uint64_t key = 0; key < KEYS; key++)
        require(subject_add(subject, key, 0, NULL) == TALLY_EXISTS);
    uint64_t key, value;
    require(subject.kind >= MAPS || subject_random(subject, &key, &value));
    require(subject_each(subject, visit, NULL) == TALLY_OK);
    require(tally_count(subject.table) == KEYS);
}

/* ---- Finding what lookups write ---- */

static struct block *blocks;
static size_t block_count;
static struct block counters; /* the region from which lookups took their stripes */
static unsigned *writers;     /* for each pair of its cache lines, how many threads wrote it */

static void note_write(struct block block, size_t offset)
{
    if (!writers) {
        counters = block;
        writers = calloc(block.bytes / LINE_PAIR + 1, sizeof *writers);
        require(writers);
    }
    require(block.start == counters.start && block.start != (char *)subject.table);
    require(++writers[offset / LINE_PAIR] == 1);
}

static void read_and_note_writes(void)
{
    free(blocks);
    blocks = list_blocks(&block_count);
    char *snapshot = malloc(usage().bytes);
    require(snapshot);
    char *copy = snapshot;
    for (size_t i = 0; i < block_count; i++)
        copy = mempcpy(copy, blocks[i].start, blocks[i].bytes);

    read_everything();

    copy = snapshot;
    for (size_t i = 0; i < block_count; copy += blocks[i++].bytes) {
        for (size_t offset = 0; offset < blocks[i].bytes; offset += LINE_PAIR) {
            const size_t rest = blocks[i].bytes - offset;
            if (memcmp(copy + offset, blocks[i].start + offset,
                       rest < LINE_PAIR ? rest : LINE_PAIR) != 0)
                note_write(blocks[i], offset);
        }
    }
    free(snapshot);
}

/* ---- Forbidding the rest ---- */

static void protect(struct block block, int protection)
{
    require(mprotect(block.start, block.bytes, protection) == 0);
}

static void protect_all_but_counters(int protection)
{
    protect(library_data(), protection);
    for (size_t i = 0; i < block_count; i++) {
        if (blocks[i].start != counters.start)
            protect(blocks[i], protection);
    }
}

static pthread_barrier_t stage;

static void warm_up_and_read(unsigned index, void *context)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    (void)context;
    pthread_mutex_lock(&one_at_a_time);
    read_everything();
    pthread_mutex_unlock(&one_at_a_time);
    pthread_barrier_wait(&stage);

    pthread_mutex_lock(&one_at_a_time);
    read_and_note_writes();
    pthread_mutex_unlock(&one_at_a_time);
    pthread_barrier_wait(&stage);

    if (index == 0)
        protect_all_but_counters(PROT_READ);
    pthread_barrier_wait(&stage);
    read_everything();
    pthread_barrier_wait(&stage);
    if (index == 0)
        protect_all_but_counters(PROT_READ | PROT_WRITE);
    pthread_barrier_wait(&stage);
}

static void read_on_threads(int variant)
{
    isolate_blocks();
    make_subject(variant);
    pthread_barrier_init(&stage, NULL, READERS);
    run_threads(READERS, warm_up_and_read, NULL);
    ck_assert_ptr_nonnull(counters.start);
}

START_TEST(lookups_write_only_their_own_counters)
{
    read_on_threads(_i);
}
END_TEST

static void exit_on_fault(int signal)
{
    _exit(signal);
}

/* On a thread that takes over a reader's counters, so that only `write` can fault. */
static void read_then_write(unsigned index, void *write)
{
    (void)index;
    read_everything();
    protect_all_but_counters(PROT_READ);
    read_everything();
    require(signal(SIGSEGV, exit_on_fault) != SIG_ERR);
    (*(void (**)(void))write)();
    _exit(EXIT_SUCCESS);
}

static void fault_with(int variant, void (*write)(void))
{
    read_on_threads(variant);
    run_threads(1, read_then_write, &write);
}

static void put_the_same_value(void)
{
    subject_put(subject, 1, 1, NULL);
}

START_TEST(a_put_faults_even_if_it_changes_nothing)
{
    fault_with(_i, put_the_same_value);
}
END_TEST

static void set_a_variable(void)
{
    tally_set_sample_limit(1);
}

START_TEST(a_write_to_the_librarys_variables_faults)
{
    fault_with(INTEGERS, set_a_variable);
}
END_TEST

/* ---- malloc ---- */

/* No thread leaves until all have started, so each needs counters that do not exist yet. */
static void look_up_from_the_first_call(unsigned index, void *context)
{
    (void)index;
    (void)context;
    look_up_everything();
    pthread_barrier_wait(&stage);
}

START_TEST(lookups_never_call_malloc_and_need_no_memory)
{
    enum { THREAD_COUNT = 20 };
    make_subject(_i % KINDS);
    const bool starved = _i >= KINDS;
    if (starved)
        refuse(EVERYTHING, 0, FOR_EVER);
    const struct usage before = usage();
    pthread_barrier_init(&stage, NULL, THREAD_COUNT);
    run_threads(THREAD_COUNT, look_up_from_the_first_call, NULL);
    const struct usage after = usage();
    ck_assert_uint_eq(after.heap_calls, before.heap_calls);
    ck_assert(starved ? after.refusals > before.refusals : after.bytes > before.bytes);
    ck_assert_uint_eq(statistics_of(subject).lookups,
                      THREAD_COUNT * (4 * KEYS + (KEYS - SUBJECT_BATCH) * SUBJECT_BATCH));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lookups_write_only_their_own_counters, 0, 2 * KINDS);
    tcase_add_loop_exit_test(tests, a_put_faults_even_if_it_changes_nothing, SIGSEGV, 0, KEY_KINDS);
    tcase_add_exit_test(tests, a_write_to_the_librarys_variables_faults, SIGSEGV);
    tcase_add_loop_test(tests, lookups_never_call_malloc_and_need_no_memory, 0, 2 * KINDS);
}
