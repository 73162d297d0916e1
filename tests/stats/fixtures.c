#include "fixtures.h"

#include <stdlib.h>

void add_tests(TCase *tests)
{
    add_statistics_tests(tests);
    add_sampling_tests(tests);
    add_snapshot_tests(tests);
    add_pause_tests(tests);
    add_diagnosis_tests(tests);
    add_wait_tests(tests);
    add_stall_tests(tests);
    add_recent_tests(tests);
    add_tracking_tests(tests);
    add_report_tests(tests);
    add_file_tests(tests);
}

void fill(struct subject subject, uint64_t first, uint64_t end)
{
    for (uint64_t key = first; key < end; key++)
        require(subject_add(subject, key, key, NULL) == TALLY_OK);
}

struct subject filled(enum subject_kind kind, tally_options options, uint64_t entries)
{
    options.seed = options.seed != 0 ? options.seed : test_seed();
    const struct subject subject = subject_new(kind, options);
    require(subject.table);
    fill(subject, 0, entries);
    tally_barrier();
    return subject;
}

const tally_snapshot *snapshot_of(const tally_table *table, unsigned flags)
{
    static tally_snapshot snapshot;
    require(tally_snapshot_get(table, flags, &snapshot) >= 0);
    return &snapshot;
}

const tally_process_snapshot *process_snapshot(void)
{
    static tally_process_snapshot snapshot;
    tally_process_snapshot_get(&snapshot);
    return &snapshot;
}

const char *report_of(const tally_table *table, tally_format format, unsigned flags)
{
    static char *text;
    static size_t size;
    free(text);
    FILE *stream = open_memstream(&text, &size);
    require(tally_report_with(table, format, flags, stream) == TALLY_OK);
    require(fclose(stream) == 0);
    return text;
}

const tally_finding *only_finding(const tally_table *table, tally_fault fault)
{
    const tally_diagnosis *diagnosis = &snapshot_of(table, 0)->diagnosis;
    ck_assert_msg(diagnosis->count == 1 && diagnosis->findings[0].fault == fault, "%.3000s",
                  report_of(table, TALLY_TEXT, 0));
    return &diagnosis->findings[0];
}

void assert_healthy(const tally_table *table)
{
    const tally_diagnosis *diagnosis = &snapshot_of(table, 0)->diagnosis;
    if (diagnosis->count != 0)
        ck_abort_msg("%s", diagnosis->findings[0].evidence);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static tally_action hold(bool found, uint64_t *value, void *context)
{
    (void)found, (void)value;
    struct blockade *blockade = context;
    atomic_store(&blockade->holding, true);
    hold_until(atomic_load(&blockade->lifted));
    return TALLY_KEEP;
}

static void *holder_main(void *context)
{
    struct blockade *blockade = context;
    require(subject_update(blockade->subject, blockade->key, hold, blockade) >= 0);
    return NULL;
}

static void *reserver_main(void *context)
{
    const struct blockade *blockade = context;
    require(tally_reserve(blockade->subject.table, blockade->capacity) == TALLY_OK);
    return NULL;
}

void blockade_key(struct blockade *blockade, struct subject subject, uint64_t key)
{
    *blockade = (struct blockade){.subject = subject, .key = key};
    blockade->holder = start_thread(holder_main, blockade);
    await(atomic_load(&blockade->holding));
}

void blockade_begin(struct blockade *blockade, struct subject subject, size_t capacity)
{
    blockade_key(blockade, subject, 0);
    blockade->capacity = capacity;
    if (capacity > 0) {
        blockade->reserver = start_thread(reserver_main, blockade);
        await(snapshot_of(subject.table, 0)->reserved >= capacity);
    }
}

void blockade_end(struct blockade *blockade)
{
    atomic_store(&blockade->lifted, true);
    pthread_join(blockade->holder, NULL);
    if (blockade->capacity > 0)
        pthread_join(blockade->reserver, NULL);
}
