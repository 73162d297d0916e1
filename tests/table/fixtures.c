#include "fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_CHAIN = 200 + 200 / LIGHTEN, BUSY_CALLS = 3000 };

struct subject filled(int kind, tally_options options, uint64_t count)
{
    const struct subject subject = subject_new((enum subject_kind)kind, options);
    require(subject.table);
    add_range(subject, 0, count);
    return subject;
}

/* The context is the kind. */
static size_t value_as_size(const void *object, void *kind)
{
    return subject_value_of((enum subject_kind)(uintptr_t)kind, object);
}

struct subject weighed(int kind, tally_options options)
{
    options.size = value_as_size;
    options.context = pointer_of((uint64_t)kind);
    return filled(kind, options, 0);
}

void add_range(struct subject subject, uint64_t first, uint64_t end)
{
    for (uint64_t key = first; key < end; key++)
        require(subject_add(subject, key, key, NULL) == TALLY_OK);
}

void remove_range(struct subject subject, uint64_t first, uint64_t end)
{
    for (uint64_t key = first, value; key < end; key++)
        require(subject_remove(subject, key, &value) && value == key);
}

void require_range(struct subject subject, uint64_t first, uint64_t end)
{
    for (uint64_t key = first, value; key < end; key++)
        require(subject_get(subject, key, &value) && value == key);
}

uint64_t add_until_full(struct subject subject, uint64_t first)
{
    for (uint64_t key = first;; key++) {
        const tally_status status = subject_add(subject, key, key, NULL);
        if (status == TALLY_FULL)
            return key;
        require(status == TALLY_OK);
    }
}

uint64_t keys_for(int kind, uint64_t keys)
{
    return kind == OBJECTS_CONSTANT_HASH && keys > LONGEST_CHAIN ? LONGEST_CHAIN : keys;
}

void make_busy(struct subject subject)
{
    for (unsigned i = 0; i < BUSY_CALLS; i++)
        subject_get(subject, 0, NULL);
}

void finish(struct subject subject)
{
    tally_free(subject.table);
    tally_barrier();
}

/* ---- Functions to pass in ---- */

tally_action increment(bool found, uint64_t *value, void *unused)
{
    (void)unused;
    require(found || *value == 0);
    ++*value;
    return TALLY_STORE;
}

tally_action store_given(bool found, uint64_t *value, void *given)
{
    (void)found;
    *value = *(const uint64_t *)given;
    return TALLY_STORE;
}

tally_action remove_found(bool found, uint64_t *value, void *unused)
{
    (void)found, (void)value, (void)unused;
    return TALLY_REMOVE;
}

bool always(uint64_t key, uint64_t value, void *unused)
{
    (void)key, (void)value, (void)unused;
    return true;
}

bool grant(void *object, void *unused)
{
    (void)object, (void)unused;
    return true;
}

void count_release(void *object, void *atomic_count)
{
    (void)object;
    ++*(_Atomic uint64_t *)atomic_count;
}

bool note_first(uint64_t key, uint64_t value, void *first)
{
    (void)value;
    *(uint64_t *)first = key;
    return false;
}

bool delete_what_is_met(uint64_t key, uint64_t value, void *subject)
{
    (void)value;
    require(subject_remove(*(const struct subject *)subject, key, NULL));
    return true;
}

bool require_in(uint64_t key, uint64_t value, void *subject)
{
    uint64_t other;
    require(subject_get(*(const struct subject *)subject, key, &other) && other == value);
    return true;
}

struct visits *visits_new(uint64_t keys)
{
    struct visits *visits = calloc(1, sizeof *visits + keys * sizeof(bool));
    require(visits);
    visits->keys = keys;
    return visits;
}

bool note_visit(uint64_t key, uint64_t value, void *context)
{
    struct visits *visits = context;
    require(key < visits->keys && value == key);
    require(!visits->seen[key]);
    visits->seen[key] = true;
    visits->total++;
    return true;
}

void require_visited(const struct visits *visits, uint64_t first, uint64_t end)
{
    for (uint64_t key = first; key < end; key++)
        require(visits->seen[key]);
}

/* ---- Measurements ---- */

tally_statistics figures(const tally_table *table)
{
    tally_statistics statistics;
    require(tally_statistics_get(table, NULL, &statistics) >= 0);
    return statistics;
}

tally_statistics settled(const tally_table *table)
{
    tally_barrier();
    const tally_statistics statistics = figures(table);
    require(!statistics.stale);
    return statistics;
}

tally_outcomes outcomes_of(struct subject subject)
{
    tally_snapshot snapshot;
    require(tally_snapshot_get(subject.table, 0, &snapshot) >= 0);
    return snapshot.outcomes;
}

double longest_chain(struct subject subject)
{
    const tally_statistics now = settled(subject.table);
    return tally_number_seq_max(&now.bucket_length);
}

size_t resident_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "re");
    size_t pages = 0;
    require(file && fscanf(file, "%*u %zu", &pages) == 1); /* NOLINT(cert-err34-c) */
    fclose(file);
    return pages * (size_t)sysconf(_SC_PAGESIZE);
}

size_t trimmed_resident_bytes(void)
{
    trim_heap();
    return resident_bytes();
}
