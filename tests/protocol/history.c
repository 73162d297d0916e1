/* The check sweeps through time, keeping every state that some order of the calls so far could have
 * led to. A call takes effect only when it must: as it ends, or before another that is ending. */
#include "history.h"

#include "suite.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A set of running calls, times the values that they or the call before them can have left. */
enum { MOST_STATES = (1 << HISTORY_THREADS) * (2 * HISTORY_THREADS + 2), EXPLAINED_EVENTS = 16 };

struct state {
    uint32_t value;
    uint32_t done; /* the threads whose running calls have taken effect */
};

struct sweep {
    const struct event *running[HISTORY_THREADS];
    size_t count;
    struct state states[MOST_STATES];
};

static void add_state(struct sweep *sweep, struct state state)
{
    for (size_t i = 0; i < sweep->count; i++) {
        if (sweep->states[i].value == state.value && sweep->states[i].done == state.done)
            return;
    }
    require(sweep->count < MOST_STATES);
    sweep->states[sweep->count++] = state;
}

static uint32_t value_after(const struct event *event, uint32_t before)
{
    return event->writes ? event->left + (event->adds ? before : 0) : before;
}

static void add_successors(struct sweep *sweep, struct state state)
{
    for (uint32_t thread = 0; thread < HISTORY_THREADS; thread++) {
        const struct event *event = sweep->running[thread];
        if (event && !(state.done >> thread & 1) &&
            (event->seen == state.value) != event->saw_other)
            add_state(sweep,
                      (struct state){value_after(event, state.value), state.done | 1U << thread});
    }
}

/* Keeps the states in which the call has taken effect. False if there are none. */
static bool end_call(struct sweep *sweep, const struct event *event)
{
    const uint32_t bit = 1U << event->thread;
    for (size_t i = 0; i < sweep->count; i++) {
        if (!(sweep->states[i].done & bit))
            add_successors(sweep, sweep->states[i]);
    }
    size_t kept = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        const struct state state = sweep->states[i];
        if (state.done & bit)
            sweep->states[kept++] = (struct state){state.value, state.done & ~bit};
    }
    sweep->count = kept;
    sweep->running[event->thread] = NULL;
    return kept > 0;
}

/* Ends, in order, the calls that end before `time`. Returns the first that cannot be explained. */
static const struct event *advance_to(struct sweep *sweep, uint64_t time)
{
    for (;;) {
        const struct event *next = NULL;
        for (size_t thread = 0; thread < HISTORY_THREADS; thread++) {
            const struct event *event = sweep->running[thread];
            if (event && event->end < (next ? next->end : time))
                next = event;
        }
        if (!next || !end_call(sweep, next))
            return next;
    }
}

static int by_key_then_start(const void *left, const void *right)
{
    const struct event *a = left;
    const struct event *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

const struct event *history_check(struct event *events, size_t count)
{
    qsort(events, count, sizeof *events, by_key_then_start);
    struct sweep sweep = {.count = 1};
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        require(event->thread < HISTORY_THREADS && !sweep.running[event->thread]);
        sweep.running[event->thread] = event;
        const bool last_of_key = i + 1 == count || event[1].key != event->key;
        const struct event *culprit = advance_to(&sweep, last_of_key ? UINT64_MAX : event[1].start);
        if (culprit)
            return culprit;
        if (last_of_key) {
            sweep.states[0] = (struct state){NOTHING, 0};
            sweep.count = 1;
        }
    }
    return NULL;
}

/* A value is certainly in the table from the first end to the last start of the calls that met it,
 * whether they stored it, saw it or took it out. */
struct stay {
    uint64_t from, until;
};

static void note_meeting(struct stay *stay, const struct event *event)
{
    if (stay->from == 0 || event->end < stay->from)
        stay->from = event->end;
    if (event->start > stay->until)
        stay->until = event->start;
}

size_t history_most_present(const struct event *events, size_t count)
{
    size_t values = 1;
    for (const struct event *event = events; event < events + count; event++) {
        if (event->left >= values)
            values = (size_t)event->left + 1;
    }
    struct stay *stays = calloc(values, sizeof *stays);
    require(stays);
    for (const struct event *event = events; event < events + count; event++) {
        if (!event->saw_other && event->seen < values)
            note_meeting(&stays[event->seen], event);
        if (event->writes)
            note_meeting(&stays[event->left], event);
    }
    size_t certain = 0;
    for (size_t value = NOTHING + 1; value < values; value++) {
        if (stays[value].from < stays[value].until)
            stays[certain++] = stays[value];
    }
    size_t most = 0;
    for (size_t i = 0; i < certain; i++) {
        size_t present = 0;
        for (size_t j = 0; j < certain; j++)
            present += stays[j].from <= stays[i].from && stays[i].from < stays[j].until;
        most = present > most ? present : most;
    }
    free(stays);
    return most;
}

void history_explain(const struct event *events, size_t count, const struct event *culprit)
{
    fprintf(stderr, "Calls on key %" PRIu32 ", with 0 for absent:\n", culprit->key);
    for (const struct event *event = events; event < events + count; event++) {
        if (event->key != culprit->key || event->start > culprit->end ||
            (event->end < culprit->start && culprit - event > EXPLAINED_EVENTS))
            continue;
        fprintf(stderr, "%c %6" PRIu64 " to %6" PRIu64 "  thread %" PRIu32 "  %-12s saw %s%" PRIu32,
                event == culprit ? '>' : ' ', event->start, event->end, event->thread, event->call,
                event->saw_other ? "other than " : "", event->seen);
        if (event->writes)
            fprintf(stderr, ", %s %" PRIu32, event->adds ? "added" : "left", event->left);
        fputc('\n', stderr);
    }
}
