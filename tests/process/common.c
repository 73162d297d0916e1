#include "common.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fill(struct subject subject, uint64_t first, uint64_t end)
{
    for (uint64_t key = first; key < end; key++)
        require(subject_add(subject, key, key, NULL) == TALLY_OK);
}

void drain(struct subject subject, uint64_t first, uint64_t end)
{
    for (uint64_t key = first, value; key < end; key++)
        require(subject_remove(subject, key, &value) && value == key);
}

static bool sum_keys(uint64_t key, uint64_t value, void *sum)
{
    require(value == key);
    *(uint64_t *)sum += key + 1;
    return true;
}

void require_keys(struct subject subject, uint64_t end)
{
    for (uint64_t key = 0, value; key < end; key++)
        require(subject_get(subject, key, &value) && value == key);
    uint64_t sum = 0;
    require(subject_each(subject, sum_keys, &sum) == TALLY_OK);
    require(sum == end * (end + 1) / 2);
    require(tally_count(subject.table) == end);
}

void count_call(void *calls)
{
    ++*(_Atomic uint64_t *)calls;
}

static void count_release(void *object, void *releases)
{
    (void)object;
    count_call(releases);
}

struct subject counting_subject(enum subject_kind kind, _Atomic uint64_t *releases)
{
    const struct subject subject =
        subject_new(kind, (tally_options){.release = count_release, .context = releases});
    require(subject.table);
    return subject;
}

tally_action increment(bool found, uint64_t *value, void *context)
{
    (void)found;
    (void)context;
    ++*value;
    return TALLY_STORE;
}

tally_statistics statistics_of(struct subject subject)
{
    tally_statistics statistics;
    require(tally_statistics_get(subject.table, NULL, &statistics) >= 0);
    return statistics;
}

uint64_t fill_until_resizing(struct subject subject, uint64_t first, uint64_t least)
{
    enum { STRIDE = 32 };
    fill(subject, first, least);
    uint64_t end = least;
    for (; !statistics_of(subject).stale; end += STRIDE)
        fill(subject, end, end + STRIDE);
    return end;
}

void use_a_new_table(enum subject_kind kind)
{
    enum { KEYS = 3000 };
    _Atomic uint64_t releases = 0;
    const struct subject subject = counting_subject(kind, &releases);
    fill(subject, 0, KEYS);
    drain(subject, KEYS / 10, KEYS);
    require_keys(subject, KEYS / 10);
    tally_free(subject.table);
    tally_barrier();
    require(releases == KEYS);
}

uint64_t process_status(const char *field)
{
    FILE *file = fopen("/proc/self/status", "r");
    require(file);
    const size_t length = strlen(field);
    char line[256];
    do
        require(fgets(line, sizeof line, file));
    while (strncmp(line, field, length) != 0 || line[length] != ':');
    fclose(file);
    return strtoull(line + length + 1, NULL, 10);
}

static void *stall(void *argument)
{
    struct stalled_reader *reader = argument;
    tally_read_lock();
    reader->reading = true;
    hold_until(!reader->reading);
    tally_read_unlock();
    return NULL;
}

void stall_reader(struct stalled_reader *reader)
{
    reader->reading = false;
    reader->thread = start_thread(stall, reader);
    await(reader->reading);
}

static tally_action stall_in_update(bool found, uint64_t *value, void *reader)
{
    (void)found, (void)value;
    stall(reader);
    return TALLY_KEEP;
}

static void *update_and_stall(void *argument)
{
    struct stalled_reader *reader = argument;
    require(tally_u64_update(reader->table, 0, stall_in_update, reader) >= 0);
    return NULL;
}

void stall_updater(struct stalled_reader *reader, tally_table *table)
{
    reader->reading = false;
    reader->table = table;
    reader->thread = start_thread(update_and_stall, reader);
    await(reader->reading);
}

static double grace_period_age(void)
{
    static _Thread_local tally_process_snapshot process;
    tally_process_snapshot_get(&process);
    return process.grace_period_age;
}

bool grace_period_is_running(void)
{
    return grace_period_age() > 0;
}

bool grace_period_is_old(void)
{
    return grace_period_age() > 0.4;
}

void resume_reader(struct stalled_reader *reader)
{
    reader->reading = false;
    pthread_join(reader->thread, NULL);
}
