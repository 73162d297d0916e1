/* Histories of calls, and whether they are linearizable: whether each call can be given one instant
 * between its start and its end so that, in that order, every call sees what the last one left.
 * That holds for a table if it holds for each key, so keys are checked one by one. */
#ifndef TALLY_TESTS_HISTORY_H
#define TALLY_TESTS_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HISTORY_THREADS = 6 };

/* The value of a key that is absent, as all are at first. */
enum { NOTHING = 0 };

/* What one call learned of one key, and did to it. A thread's events on a key do not overlap. */
struct event {
    uint64_t start, end;
    uint32_t thread, key;
    uint32_t seen;
    bool saw_other; /* all that it learned is that the value was not `seen` */
    bool writes;
    bool adds;     /* it leaves the sum of `left` and what was there */
    uint32_t left; /* if it writes */
    const char *call;
};

/* Sorts the events. Returns NULL if they are linearizable, or else the first to end that no order
 * explains. */
const struct event *history_check(struct event *events, size_t count);

/* The most keys that were certainly present at one instant, in a linearizable history where no
 * value is stored twice. A limit on entries binds keys together, so checking each alone cannot show
 * it. */
size_t history_most_present(const struct event *events, size_t count);

/* Prints what led up to the result of history_check(). */
void history_explain(const struct event *events, size_t count, const struct event *culprit);

#endif
