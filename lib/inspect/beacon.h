/* The beacon is how tally-top finds the library in a process that has no symbols: it searches the
 * initialised variables of each program and library for the sign. From there the beacon leads to
 * everything that a report shows. */
#ifndef TALLY_LIB_INSPECT_BEACON_H
#define TALLY_LIB_INSPECT_BEACON_H

#include "inspect/freed.h"
#include "inspect/registry.h"
#include "rcu/collector.h"
#include "rcu/grace.h"
#include "rcu/readers.h"
#include "storage/regions.h"
#include "table/profile.h"

/* ---- The roster ----
 *
 * It lets tally-top find tables that are not tracked, such as those of a program that has a dozen
 * small ones and named none. Nothing in the process reads it.
 *
 * It has a fixed size and no lock. A table may take a free place in the one row that its address
 * chooses, and if there is none, goes unlisted. That is rare below a thousand tables. */

enum { ROSTER_ROWS = 512, ROSTER_PLACES = CACHE_LINE / sizeof(uint64_t) };

/* A place holds 0, or a table's address negated, so that a leak checker sees no reference. */
extern INTERNAL struct roster {
    _Alignas(CACHE_LINE) _Atomic uint64_t places[ROSTER_ROWS][ROSTER_PLACES];
} tally_roster;

void tally_roster_add(const tally_table *table);
void tally_roster_remove(const tally_table *table);

/* ---- The beacon ---- */

#define BEACON_MAGIC "tally's beacon!"

/* This part must never change, so that any tally-top can tell which version it has met. */
struct beacon_sign {
    char magic[sizeof BEACON_MAGIC];
    const struct beacon_sign *self; /* tells the real one from a copy of these bytes */
    uint64_t layout;                /* from tools/layout-stamp */
    char version[32];
};

/* What the snapshot of the process is made from. tally-top passes pointers to copies. */
struct process_state {
    const _Atomic uint64_t *tracked_tables, *dropped_samples;
    const _Atomic uint32_t *sample_rate;
    const struct thread_counts *threads;
    const struct reader *readers;
    const struct grace_times *grace;
    const struct past_stalls *past_stalls;
    struct backlog_state backlog;
    const struct slab_totals *slabs;
    const struct pause_histogram *throttling, *grace_periods;
};

struct beacon {
    struct beacon_sign sign;
    struct process_state process;

    const struct registry_list *lists; /* REGISTRY_LISTS of them */
    const struct roster *roster;
    const struct freed_tables *freed;

    const struct array *no_array;
    const struct stripe_directory *no_stripes;
    const struct secret *checksum_secret;
    const struct clock_notes *clock;
};

/* Nothing writes to it. If it were const, though, it would lie on pages that cores leave out. */
extern INTERNAL struct beacon tally_beacon;

#endif
