/* What the porting tests share. Each runs seeded operations through another library and, as its
 * page in docs/ says, through tally. Every item exists twice, once for each side. */
#ifndef TALLY_TESTS_PORTING_H
#define TALLY_TESTS_PORTING_H

#include "suite.h"

#include <tally/tally.h>

enum side { THEIRS, OURS };
enum { NO_SERIAL = 0, NAME_BYTES = 16 };

/* The first member of whatever the other library stores, and the whole of what tally does. */
struct item {
    uint32_t serial; /* the same for both twins */
    enum side side;
    char name[NAME_BYTES];
};

/* One operation's arguments. */
struct step {
    uint32_t serial; /* for any item that it makes */
    uint32_t number;
    char name[NAME_BYTES]; /* the same key as `number`, spelled out */
};

struct operation {
    void (*run)(const struct step *step);
    unsigned weight;
};

/* Runs the operations at random. `settle` compares the tables and waits for the other library's
 * releases. It is called every so often, and then the releases are compared. */
void run_operations(const struct operation *operations, size_t count, void (*settle)(void));

/* Once both tables are gone: each item was released once. */
void require_all_released(void);

/* `bytes` is the size of the struct that begins with the item. */
void *item_new(const struct step *step, enum side side, size_t bytes);
struct item *our_item(const struct step *step);
void item_free(void *item);

uint32_t serial_of(const void *item);
void require_twins(const void *theirs, const void *ours);

/* A hash of an item's identity. Summed, it stands for a table's contents in any order. */
uint64_t item_digest(const void *item);
bool add_digest(void *item, void *sum);

/* Picks about a tenth of the items, and the same ones on each side. */
bool item_is_picked(void *item, void *step_serial);

/* Options for a tally table that finds items by name and owns them. */
tally_options item_options(void);

#endif
