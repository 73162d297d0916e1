#include "trial.h"

#include "history.h"
#include "stage.h"
#include "suite.h"
#include "table/table.h"

#include <stdio.h>
#include <stdlib.h>

enum { VALUES_PER_THREAD = 4096, BATCH = 3, NEVER_STORED = INT32_MAX };

/* What an increment adds. The bits below it go on naming the value's cell, or none if the key began
 * with an increment. */
enum { UNIT = 1 << 15 };
_Static_assert(HISTORY_THREADS *VALUES_PER_THREAD < UNIT, "a cell's number fits below UNIT");

/* What a value stands for. No two calls store the same value, other than by incrementing. */
struct cell {
    uint32_t key; /* plain, so that ThreadSanitizer sees whether the table publishes it */
    bool stored;
    _Atomic uint32_t releases;
};

struct log {
    _Alignas(CACHE_LINE) struct event *events;
    size_t count, room;
    uint32_t values;
};

static struct {
    struct setting setting;
    struct subject subject;
    const char *label;
    _Atomic uint64_t clock;
    struct log logs[HISTORY_THREADS];
    struct cell cells[HISTORY_THREADS * VALUES_PER_THREAD + 1];
} trial;

/* ---- Values ---- */

static void insist(bool condition, const char *complaint)
{
    if (!condition)
        ck_abort_msg("%s, in %s", complaint, trial.label);
}

static uint32_t value_number(unsigned thread, uint32_t nth)
{
    return 1 + thread * VALUES_PER_THREAD + nth;
}

/* What the history has for a value that the subject gave or took. In a set each key has just one.
 */
static uint64_t recorded(uint64_t key, uint64_t value)
{
    return trial.setting.kind >= SETS ? UNIT * (key + 1) : value;
}

static uint32_t new_value(unsigned thread, uint32_t key)
{
    if (trial.setting.kind >= SETS)
        return (uint32_t)recorded(key, NOTHING);
    require(trial.logs[thread].values < VALUES_PER_THREAD);
    const uint32_t value = value_number(thread, trial.logs[thread].values++);
    trial.cells[value] = (struct cell){.key = key};
    return value;
}

static struct cell *cell_of(uint64_t value)
{
    insist(value != NOTHING && value < NEVER_STORED &&
               value % UNIT < value_number(HISTORY_THREADS, 0),
           "the table gave a value that was never stored");
    return &trial.cells[value % UNIT];
}

static void release(void *object, void *unused)
{
    (void)unused;
    cell_of(subject_value_of(trial.setting.kind, object))->releases++;
}

static void release_stolen(void *cell)
{
    ((struct cell *)cell)->releases++;
}

static bool acquire(void *object, void *unused)
{
    (void)unused;
    insist(cell_of(subject_value_of(trial.setting.kind, object))->releases == 0,
           "a released value was offered for acquiring");
    return true;
}

/* ---- Recording ---- */

/* A clock that ThreadSanitizer took for synchronisation would hide the table's races from it. On
 * x86 the relaxed addition is a full fence all the same. */
static uint64_t tick(void)
{
#if defined(__x86_64__)
    if (INSTRUMENTED)
        return atomic_fetch_add_explicit(&trial.clock, 1, memory_order_relaxed);
#endif
    return atomic_fetch_add(&trial.clock, 1);
}

static struct event *append(struct log *log, struct event event)
{
    if (log->count == log->room) {
        log->room = 2 * log->room + TRIAL_KEYS;
        struct event *events = realloc(log->events, log->room * sizeof *events);
        require(events);
        log->events = events;
    }
    log->events[log->count] = event;
    return &log->events[log->count++];
}

/* The caller of trial_do() fills in the rest. */
static struct event *saw(unsigned thread, uint64_t key, bool found, uint64_t value)
{
    value = recorded(key, value);
    insist(!found || cell_of(value) == trial.cells || cell_of(value)->key == key,
           "the table gave the value of another key");
    return append(&trial.logs[thread],
                  (struct event){.key = (uint32_t)key, .seen = found ? (uint32_t)value : NOTHING});
}

/* For a write that does not tell what it found. */
static struct event *saw_anything(unsigned thread, uint64_t key)
{
    return append(&trial.logs[thread],
                  (struct event){.key = (uint32_t)key, .seen = NEVER_STORED, .saw_other = true});
}

static void left(struct event *event, uint32_t value)
{
    event->writes = true;
    event->left = value;
    if (value != NOTHING && value < UNIT)
        trial.cells[value].stored = true;
}

/* ---- The calls ---- */

static void do_get(unsigned thread, struct order order)
{
    uint64_t value = 0;
    const bool found = (order.verb == ACQUIRE ? subject_acquire
                                              : subject_get)(trial.subject, order.argument, &value);
    saw(thread, order.argument, found, value);
}

static void batch_keys(struct order order, uint64_t keys[BATCH])
{
    for (uint32_t i = 0; i < BATCH; i++)
        keys[i] = (order.argument + i) % trial.setting.keys;
}

static void do_get_many(unsigned thread, struct order order)
{
    uint64_t keys[BATCH];
    uint64_t values[BATCH] = {0};
    bool found[BATCH];
    batch_keys(order, keys);
    subject_get_many(trial.subject, keys, BATCH, values, found);
    for (uint32_t i = 0; i < BATCH; i++)
        saw(thread, keys[i], found[i], values[i]);
}

static bool visit(uint64_t key, uint64_t value, void *context)
{
    uint64_t *visited = context;
    value = recorded(key, value);
    insist(key < trial.setting.keys && value != NOTHING, "a walk showed an entry never stored");
    insist(visited[key] == NOTHING, "a walk visited a key twice");
    visited[key] = value;
    return true;
}

static void do_walk(unsigned thread, struct order order)
{
    uint64_t visited[TRIAL_KEYS] = {NOTHING};
    tally_cursor cursor = {{0}};
    if (order.verb == LOOP)
        subject_loop(trial.subject, visit, visited);
    else if (trial.setting.kind >= MAPS) /* whose subject_each() is a loop too */
        while (subject_scan(trial.subject, &cursor, visit, visited) == TALLY_MORE) {
        }
    else
        require(subject_each(trial.subject, visit, visited) == TALLY_OK);
    for (uint32_t key = 0; key < trial.setting.keys; key++)
        saw(thread, key, visited[key] != NOTHING, visited[key]);
}

static void do_pick(unsigned thread, struct order order)
{
    (void)order;
    uint64_t key, value;
    if (subject_random(trial.subject, &key, &value))
        saw(thread, key, true, value);
}

/* A write is refused only for a key that is absent. */
static bool was_refused(unsigned thread, uint32_t key, tally_status status)
{
    if (status >= 0)
        return false;
    insist(status == TALLY_FULL && trial.setting.max_entries != 0, "a write failed");
    saw(thread, key, false, NOTHING);
    return true;
}

static void do_store(unsigned thread, struct order order)
{
    const uint32_t value = new_value(thread, order.argument);
    uint64_t old = 0;
    const tally_status status =
        (order.verb == ADD ? subject_add : subject_put)(trial.subject, order.argument, value, &old);
    if (was_refused(thread, order.argument, status))
        return;
    struct event *event = saw(thread, order.argument, status == TALLY_EXISTS, old);
    if (order.verb == PUT || status == TALLY_OK)
        left(event, value);
}

static void do_add_many(unsigned thread, struct order order)
{
    uint64_t keys[BATCH];
    bool added[BATCH];
    batch_keys(order, keys);
    require(subject_add_many(trial.subject, keys, BATCH, added, NULL) == TALLY_OK);
    for (size_t i = 0; i < BATCH; i++)
        left(saw(thread, keys[i], !added[i], NOTHING), new_value(thread, (uint32_t)keys[i]));
}

static void do_put_many(unsigned thread, struct order order)
{
    if (trial.setting.kind >= SETS) {
        do_add_many(thread, order);
        return;
    }
    uint64_t keys[BATCH], values[BATCH];
    batch_keys(order, keys);
    for (size_t i = 0; i < BATCH; i++)
        values[i] = new_value(thread, (uint32_t)keys[i]);
    size_t done;
    const tally_status status = subject_put_many(trial.subject, keys, values, BATCH, &done);
    require(done <= BATCH && (status == TALLY_OK) == (done == BATCH));
    for (size_t i = 0; i < done; i++)
        left(saw_anything(thread, keys[i]), (uint32_t)values[i]);
    if (done < BATCH)
        require(was_refused(thread, (uint32_t)keys[done], status));
}

static void do_increment(unsigned thread, struct order order)
{
    uint64_t sum = 0;
    const tally_status status = subject_increment(trial.subject, order.argument, UNIT, &sum);
    insist(status == (sum == UNIT ? TALLY_OK : TALLY_EXISTS), "an increment gave the wrong status");
    left(saw(thread, order.argument, status == TALLY_EXISTS, sum - UNIT), (uint32_t)sum);
}

static void do_increment_many(unsigned thread, struct order order)
{
    static const int64_t amounts[BATCH] = {UNIT, UNIT, UNIT};
    uint64_t keys[BATCH];
    batch_keys(order, keys);
    require(subject_increment_many(trial.subject, keys, amounts, BATCH, NULL) == TALLY_OK);
    for (size_t i = 0; i < BATCH; i++) {
        struct event *event = saw_anything(thread, keys[i]);
        left(event, UNIT);
        event->adds = true;
    }
}

/* Under a limit, history_most_present() needs values that are never stored twice. */
static enum verb verb_for_setting(enum verb verb)
{
    if (trial.setting.kind >= SETS && verb >= UPDATE_KEEPING && verb <= UPDATE_REMOVING)
        return verb == UPDATE_KEEPING ? GET_MANY : verb == UPDATE_STORING ? PUT_MANY : REMOVE;
    if (trial.setting.kind >= MAPS && (verb == PICK_AT_RANDOM || verb == REMOVE_EXACT))
        return verb == REMOVE_EXACT ? REMOVE_IF : GET;
    if (trial.setting.kind < OBJECTS && !trial.setting.owning && trial.setting.max_entries == 0)
        return verb;
    return verb == INCREMENT ? PUT : verb == INCREMENT_MANY ? PUT_MANY : verb;
}

struct update {
    tally_action action;
    uint64_t value, old;
    bool found;
    unsigned calls;
};

static tally_action apply_update(bool found, uint64_t *value, void *context)
{
    struct update *update = context;
    update->calls++;
    update->found = found;
    update->old = *value;
    *value = update->value;
    return update->action;
}

static void do_update(unsigned thread, struct order order)
{
    struct update update = {.action = order.verb == UPDATE_KEEPING ? TALLY_KEEP : TALLY_REMOVE};
    if (order.verb == UPDATE_STORING)
        update = (struct update){.action = TALLY_STORE, .value = new_value(thread, order.argument)};
    const tally_status status =
        subject_update(trial.subject, order.argument, apply_update, &update);
    if (update.calls == 0 && was_refused(thread, order.argument, status))
        return;
    require(update.calls == 1 && status == (update.found ? TALLY_EXISTS : TALLY_OK));
    struct event *event = saw(thread, order.argument, update.found, update.old);
    if (update.action != TALLY_KEEP)
        left(event, (uint32_t)update.value);
}

static void do_remove(unsigned thread, struct order order)
{
    uint64_t old = 0;
    const bool found =
        (order.verb == STEAL ? subject_steal : subject_remove)(trial.subject, order.argument, &old);
    left(saw(thread, order.argument, found, old), NOTHING);
    if (found && order.verb == STEAL && trial.setting.owning)
        require(tally_defer(release_stolen, cell_of(old)) == TALLY_OK);
}

/* For a removal that applies only while the key still has the value that was seen. */
static void removed_if_same(struct event *event, bool removed)
{
    if (removed)
        left(event, NOTHING);
    else
        event->saw_other = event->seen != NOTHING;
}

static void do_remove_exact(unsigned thread, struct order order)
{
    uint64_t value = NOTHING;
    const bool found = subject_get(trial.subject, order.argument, &value);
    const bool removed = found && subject_remove_exact(trial.subject, order.argument, value);
    removed_if_same(saw(thread, order.argument, found, value), removed);
}

struct choice {
    uint64_t key, value;
    unsigned asks;
};

static bool pick_one_key(uint64_t key, uint64_t value, void *context)
{
    struct choice *choice = context;
    if (key == choice->key) {
        choice->value = recorded(key, value);
        choice->asks++;
    }
    return key == choice->key;
}

static void do_remove_if(unsigned thread, struct order order)
{
    struct choice choice = {order.argument, NOTHING, 0};
    size_t removed;
    require(subject_remove_if(trial.subject, pick_one_key, &choice, &removed) == TALLY_OK);
    require(removed <= 1 && choice.asks <= 1);
    struct event *event = saw(thread, choice.key, choice.value != NOTHING, choice.value);
    removed_if_same(event, removed == 1);
}

static void do_clear(unsigned thread, struct order order)
{
    (void)order;
    tally_clear(trial.subject.table);
    for (uint32_t key = 0; key < trial.setting.keys; key++)
        left(saw_anything(thread, key), NOTHING);
}

static void do_reserve(unsigned thread, struct order order)
{
    (void)thread;
    require(tally_reserve(trial.subject.table, order.argument) == TALLY_OK);
}

static void do_barrier(unsigned thread, struct order order)
{
    (void)thread;
    (void)order;
    tally_barrier();
}

static const struct {
    const char *name;
    void (*perform)(unsigned thread, struct order order);
} verbs[VERBS] = {
    [GET] = {"get", do_get},
    [ACQUIRE] = {"acquire", do_get},
    [GET_MANY] = {"get_many", do_get_many},
    [WALK] = {"each", do_walk},
    [LOOP] = {"for_each", do_walk},
    [PICK_AT_RANDOM] = {"random", do_pick},
    [ADD] = {"add", do_store},
    [PUT] = {"put", do_store},
    [PUT_MANY] = {"put_many", do_put_many},
    [INCREMENT] = {"increment", do_increment},
    [INCREMENT_MANY] = {"increment_many", do_increment_many},
    [UPDATE_KEEPING] = {"update", do_update},
    [UPDATE_STORING] = {"update", do_update},
    [UPDATE_REMOVING] = {"update", do_update},
    [REMOVE] = {"remove", do_remove},
    [STEAL] = {"steal", do_remove},
    [REMOVE_EXACT] = {"remove_exact", do_remove_exact},
    [REMOVE_IF] = {"remove_if", do_remove_if},
    [CLEAR] = {"clear", do_clear},
    [RESERVE] = {"reserve", do_reserve},
    [BARRIER] = {"barrier", do_barrier},
};

static void end_borrowing(const struct log *log, size_t first)
{
    stage_sync_point();
    for (size_t i = first; i < log->count; i++) {
        const uint32_t value = log->events[i].seen;
        insist(value == NOTHING || value == NEVER_STORED || cell_of(value)->releases == 0,
               "a borrowed value was released");
    }
    tally_read_unlock();
}

void trial_do(unsigned thread, struct order order)
{
    order.verb = verb_for_setting(order.verb);
    struct log *log = &trial.logs[thread];
    const size_t first = log->count;
    const bool borrows = trial.setting.owning && order.verb < CLEAR;
    const uint64_t waits = stage_waits();
    if (borrows)
        tally_read_lock();
    const uint64_t start = tick();
    verbs[order.verb].perform(thread, order);
    const uint64_t end = tick();
    insist(trial.setting.max_entries == 0 ||
               tally_count(trial.subject.table) <= trial.setting.max_entries,
           "the count passed max_entries");
    insist(order.verb >= ADD || stage_waits() == waits, "a reader waited");
    for (size_t i = first; i < log->count; i++) {
        log->events[i].start = start;
        log->events[i].end = end;
        log->events[i].thread = thread;
        log->events[i].call = verbs[order.verb].name;
    }
    if (borrows)
        end_borrowing(log, first);
}

void trial_follow(unsigned thread, void *script)
{
    for (const struct order *order = script; order->verb != END_OF_SCRIPT; order++) {
        if (order != script)
            stage_sync_point();
        trial_do(thread, *order);
    }
}

/* ---- Beginning and ending ---- */

void trial_begin(struct setting setting, const char *label)
{
    require(setting.keys >= BATCH && setting.keys <= TRIAL_KEYS);
    trial.setting = setting;
    trial.label = label;
    trial.clock = 0;
    hashes_choose(setting.kind, setting.hashing);
    trial.subject = subject_new(setting.kind, (tally_options){
                                                  .capacity = setting.capacity,
                                                  .max_entries = setting.max_entries,
                                                  .seed = setting.seed | 1,
                                                  .release = setting.owning ? release : NULL,
                                                  .acquire = setting.kind >= MAPS ? NULL : acquire,
                                              });
    require(trial.subject.table);
    if (setting.hashing != GOOD_HASH)
        trial.subject.table->seed = hashes_seed(setting.hashing);
    tally_self.draws = 0;
    tally_self.shared_calls[READS] = tally_self.shared_calls[WRITES] = 0;
}

tally_table *trial_table(void)
{
    return trial.subject.table;
}

/* Admission is what counts a write, and is far quicker alone than as part of one. */
void trial_warm_up(unsigned thread, void *unused)
{
    (void)thread;
    (void)unused;
    if (!trial.setting.busy)
        return;
    tally_table *table = trial.subject.table;
    thread_admit(WRITES, __func__);
    for (struct stripe *stripe; !counters_find(&table->counters, tally_thread.id, &stripe);) {
        for (uint32_t number = 0; number <= tally_self.number; number++)
            tally_table_add_stripe(table, number, WRITES);
    }
}

static void check_final_contents(void)
{
    const struct log *log = &trial.logs[DIRECTOR];
    trial_do(DIRECTOR, (struct order){WALK, 0});
    size_t present = 0;
    for (size_t i = log->count - trial.setting.keys; i < log->count; i++)
        present += log->events[i].seen != NOTHING;
    insist(tally_count(trial.subject.table) == present, "the count is wrong");
}

static uint64_t check_history(void)
{
    struct log *all = &trial.logs[DIRECTOR];
    for (struct log *log = trial.logs; log < all; log++) {
        for (size_t i = 0; i < log->count; i++)
            append(all, log->events[i]);
    }
    const struct event *culprit = history_check(all->events, all->count);
    if (culprit)
        history_explain(all->events, all->count, culprit);
    insist(!culprit, "the history is not linearizable");
    const size_t limit = trial.setting.max_entries;
    insist(limit == 0 || history_most_present(all->events, all->count) <= limit,
           "the table held more than max_entries");

    uint64_t digest = 0;
    for (const struct event *event = all->events; event < all->events + all->count; event++)
        digest = tally_mix(digest + event->seen, event->start << 32 | event->end);
    return digest;
}

static void check_releases(void)
{
    for (unsigned thread = 0; thread < HISTORY_THREADS; thread++) {
        for (uint32_t nth = 0; nth < trial.logs[thread].values; nth++) {
            const struct cell *cell = cell_of(value_number(thread, nth));
            insist(cell->releases == (cell->stored && trial.setting.owning),
                   "a value was not released exactly once for being stored");
        }
    }
}

uint64_t trial_end(void)
{
    check_final_contents();
    const uint64_t digest = check_history();
    tally_free(trial.subject.table);
    tally_barrier();
    check_releases();
    hashes_choose(trial.setting.kind, GOOD_HASH);
    for (struct log *log = trial.logs; log < trial.logs + HISTORY_THREADS; log++)
        log->count = log->values = 0;
    return digest;
}
