/* Promise B across keys: a write has taken effect for every thread by the time that it returns.
 *
 * Two threads each write their own keys in order, and after each write look for the first of the
 * other's writes that they cannot see yet. If a store could linger in the processor's buffer past
 * the end of the call, each might miss a write that the other had finished before it looked. A
 * recorded history cannot show that, because reading its clock drains the buffer. */
#include "subject.h"
#include "suite.h"
#include "workers.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* The threads meet only while both have a processor, so the rounds go on until they have
 * met often enough. If they never do, the test has shown nothing, and fails. */
enum { WRITES = 20000, ENOUGH_MEETINGS = 10000, MOST_ROUNDS = 2000 };
enum { OLD = 1, NEW = 2 };

enum write { ADDING, ADDING_IN_A_BATCH, REPLACING, REPLACING_IN_A_BATCH, REMOVING, WRITE_KINDS };

struct round {
    struct subject subject;
    enum write write;
    _Atomic unsigned running;
    uint32_t first_missed[2][WRITES];
};

static uint64_t key_of(unsigned thread, uint32_t nth)
{
    return 2 * nth + thread;
}

static void make_write(const struct round *round, uint64_t key)
{
    if (round->write == ADDING)
        require(subject_add(round->subject, key, NEW, NULL) == TALLY_OK);
    else if (round->write == REPLACING)
        require(subject_put(round->subject, key, NEW, NULL) == TALLY_EXISTS);
    else if (round->write == ADDING_IN_A_BATCH || round->write == REPLACING_IN_A_BATCH)
        require(subject_put_many(round->subject, &key, &(uint64_t){NEW}, 1, NULL) == TALLY_OK);
    else
        require(subject_remove(round->subject, key, NULL));
}

static bool sees_write(const struct round *round, uint64_t key)
{
    uint64_t value;
    const bool found = subject_get(round->subject, key, &value);
    return round->write == REMOVING ? !found
                                    : found && (value == NEW || round->subject.kind == SETS);
}

static void write_and_look(unsigned thread, void *context)
{
    struct round *round = context;
    /* A spin rather than a barrier, so that both are on a processor as they begin. */
    for (round->running++; round->running < 2;) {
    }
    uint32_t seen = 0;
    for (uint32_t nth = 0; nth < WRITES; nth++) {
        make_write(round, key_of(thread, nth));
        while (seen < WRITES && sees_write(round, key_of(1 - thread, seen)))
            seen++;
        round->first_missed[thread][nth] = seen;
    }
}

/* Returns how often the first thread found that the second had moved on. */
static unsigned run_round(enum subject_kind kind, enum write write)
{
    static struct round round;
    round.write = write;
    round.running = 0;
    round.subject = subject_new(kind, (tally_options){.capacity = 2 * WRITES});
    require(round.subject.table);
    for (uint64_t key = 0; write >= REPLACING && key < 2 * WRITES; key++)
        require(subject_add(round.subject, key, OLD, NULL) == TALLY_OK);
    run_threads(2, write_and_look, &round);
    tally_free(round.subject.table);

    unsigned meetings = 0;
    for (uint32_t nth = 0; nth < WRITES; nth++) {
        const uint32_t missed = round.first_missed[0][nth];
        require(missed == WRITES || round.first_missed[1][missed] > nth);
        meetings += nth > 0 && missed != round.first_missed[0][nth - 1];
    }
    return meetings;
}

static void run_rounds(enum subject_kind kind, enum write write)
{
    unsigned meetings = 0;
    for (unsigned rounds = 0; rounds < MOST_ROUNDS && meetings < ENOUGH_MEETINGS; rounds++)
        meetings += run_round(kind, write);
    ck_assert_uint_ge(meetings, ENOUGH_MEETINGS);
}

START_TEST(two_writers_never_both_miss_each_other)
{
    run_rounds(INTEGERS, (enum write)_i);
}
END_TEST

START_TEST(nor_do_they_in_the_batches_of_a_set_or_a_map)
{
    run_rounds(_i ? SETS : BYTE_MAPS, _i ? ADDING_IN_A_BATCH : REPLACING_IN_A_BATCH);
}
END_TEST

void add_tests(TCase *tests)
{
    enum { SKIPPED = 77 };
    cpu_set_t processors;
    if (sched_getaffinity(0, sizeof processors, &processors) == 0 && CPU_COUNT(&processors) < 2) {
        puts("This test needs two processors.");
        exit(SKIPPED);
    }
    tcase_add_loop_test(tests, two_writers_never_both_miss_each_other, 0, WRITE_KINDS);
    tcase_add_loop_test(tests, nor_do_they_in_the_batches_of_a_set_or_a_map, 0, 2);
}
