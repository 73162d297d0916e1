#include "porting.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 20000, STEPS_PER_COMPARISON = 1000, KEYS = 600 };

/* By side and serial. */
static uint8_t made[2][STEPS + 1];
static _Atomic uint8_t released[2][STEPS + 1];

void *item_new(const struct step *step, enum side side, size_t bytes)
{
    struct item *item = calloc(1, bytes);
    require(item);
    *item = (struct item){.serial = step->serial, .side = side};
    memcpy(item->name, step->name, sizeof item->name);
    made[side][step->serial]++;
    return item;
}

struct item *our_item(const struct step *step)
{
    return item_new(step, OURS, sizeof(struct item));
}

void item_free(void *item)
{
    released[((const struct item *)item)->side][serial_of(item)]++;
    free(item);
}

uint32_t serial_of(const void *item)
{
    return item ? ((const struct item *)item)->serial : NO_SERIAL;
}

void require_twins(const void *theirs, const void *ours)
{
    require(serial_of(theirs) == serial_of(ours));
}

uint64_t item_digest(const void *item)
{
    return random_next(&(uint64_t){serial_of(item)});
}

bool add_digest(void *item, void *sum)
{
    *(uint64_t *)sum += item_digest(item);
    return true;
}

bool item_is_picked(void *item, void *step_serial)
{
    return (serial_of(item) + *(const uint32_t *)step_serial) % 10 == 0;
}

static uint64_t hash_name(const void *name, void *context)
{
    (void)context;
    return tally_hash_cstr(name);
}

static bool has_name(const void *item, const void *name, void *context)
{
    (void)context;
    return strcmp(((const struct item *)item)->name, name) == 0;
}

static void release_item(void *item, void *context)
{
    (void)context;
    item_free(item);
}

tally_options item_options(void)
{
    return (tally_options){.hash = hash_name, .match = has_name, .release = release_item};
}

void run_operations(const struct operation *operations, size_t count, void (*settle)(void))
{
    unsigned total = 0;
    for (size_t i = 0; i < count; i++)
        total += operations[i].weight;
    require(total > 0);

    uint64_t state = test_seed();
    for (uint32_t serial = 1; serial <= STEPS; serial++) {
        struct step step = {.serial = serial, .number = (uint32_t)random_below(&state, KEYS)};
        snprintf(step.name, sizeof step.name, "key %u", step.number);
        const struct operation *operation = operations;
        for (uint64_t dice = random_below(&state, total); dice >= operation->weight; operation++)
            dice -= operation->weight;
        operation->run(&step);

        if (serial % STEPS_PER_COMPARISON != 0)
            continue;
        settle();
        tally_barrier();
        for (uint32_t i = 1; i <= serial; i++)
            require(released[THEIRS][i] == released[OURS][i]);
    }
}

void require_all_released(void)
{
    tally_barrier();
    unsigned total = 0;
    for (uint32_t i = 1; i <= STEPS; i++) {
        require(made[THEIRS][i] == made[OURS][i]);
        require(released[THEIRS][i] == made[THEIRS][i] && released[OURS][i] == made[OURS][i]);
        total += made[OURS][i];
    }
    ck_assert_uint_gt(total, KEYS);
}
