#include "model.h"

#include "fixtures.h"

#include <stdlib.h>

enum {
    MOST_KEYS = 4096 / LIGHTEN,
    ABSENT = 0, /* values start at 1 */
    /* A value's size is its remainder by this. */
    SIZES = 64,
    /* The acquire function refuses multiples of this. */
    DYING = 5,
};

#define UNTOUCHED UINT64_MAX

/* A multiset of values, as a count and a sum of their hashes. */
struct bag {
    _Atomic uint64_t count, sum;
};

struct model {
    struct subject subject;
    tally_options options;
    uint64_t keys, last_value;
    uint64_t values[MOST_KEYS];
    struct counts {
        uint64_t adds, removes, lookups, hits;
    } counts;
    uint64_t value_bytes, record_bytes;

    struct bag due, released;
};

uint64_t stream_below(struct stream *stream, uint64_t bound)
{
    uint64_t number = 0;
    for (uint64_t rest = bound - 1; rest > 0 && stream->left > 0; rest >>= 8, stream->left--)
        number = number << 8 | *stream->bytes++;
    return number % bound;
}

static void bag_add(struct bag *bag, uint64_t value)
{
    bag->count++;
    bag->sum += random_next(&value);
}

/* ---- The table's functions ---- */

static void release(void *object, void *context)
{
    struct model *model = context;
    bag_add(&model->released, subject_value_of(model->subject.kind, object));
}

static bool acquire(void *object, void *context)
{
    const struct model *model = context;
    return subject_value_of(model->subject.kind, object) % DYING != 0;
}

static size_t size(const void *object, void *context)
{
    const struct model *model = context;
    return subject_value_of(model->subject.kind, object) % SIZES;
}

/* ---- The model's side ---- */

static uint64_t entries(const struct model *model)
{
    return model->counts.adds - model->counts.removes;
}

/* The header and first head of a table, with the longest key and the largest value. */
static size_t room_for_any_entry(enum subject_kind kind)
{
    return kind >= MAPS ? 3 * KIB : KIB + 512;
}

static bool is_set(const struct model *model)
{
    return model->subject.kind >= SETS;
}

/* What a call shows for a key that has this value. A set's subject shows the key itself. */
static uint64_t shown(const struct model *model, uint64_t key, uint64_t value)
{
    return is_set(model) ? key : value;
}

/* Gives a key another value, or ABSENT, and lets go of the old one without releasing it. */
static void change(struct model *model, uint64_t key, uint64_t value)
{
    const uint64_t old = model->values[key];
    model->counts.adds += old == ABSENT && value != ABSENT;
    model->counts.removes += old != ABSENT && value == ABSENT;
    model->value_bytes += value % SIZES - old % SIZES;
    model->record_bytes += subject_record_bytes(model->subject.kind, key) *
                           (uint64_t)((value != ABSENT) - (old != ABSENT));
    model->values[key] = value;
}

static void replace(struct model *model, uint64_t key, uint64_t value)
{
    const uint64_t old = model->values[key];
    if (model->options.release && old != ABSENT && old != value)
        bag_add(&model->due, old);
    change(model, key, value);
}

static void empty(struct model *model)
{
    for (uint64_t key = 0; key < model->keys; key++)
        replace(model, key, ABSENT);
}

/* Checks what a call that may store returned, and says whether it went ahead. The model does not
 * know what buckets cost, so it takes the table's word for a limit in bytes. */
static bool went_ahead(const struct model *model, uint64_t key, tally_status status)
{
    const bool present = model->values[key] != ABSENT;
    const size_t limit = model->options.max_entries;
    if (!present && limit != 0 && entries(model) >= limit)
        require(status == TALLY_FULL);
    else if (status != TALLY_FULL || model->options.max_bytes == 0)
        require(status == (present ? TALLY_EXISTS : TALLY_OK));
    return status != TALLY_FULL;
}

/* `out` began as UNTOUCHED. */
static void compare_answer(const struct model *model, uint64_t key, uint64_t expected, bool found,
                           uint64_t out)
{
    require(found == (expected != ABSENT));
    require(out == (found ? shown(model, key, expected) : UNTOUCHED));
}

static void compare_lookup(struct model *model, uint64_t key, uint64_t expected, bool found,
                           uint64_t out)
{
    compare_answer(model, key, expected, found, out);
    model->counts.lookups++;
    model->counts.hits += found;
}

/* ---- Operations on one key ---- */

typedef void key_operation(struct model *model, uint64_t key);

static void get(struct model *model, uint64_t key)
{
    uint64_t value = UNTOUCHED;
    const bool found = subject_get(model->subject, key, &value);
    compare_lookup(model, key, model->values[key], found, value);
}

static void get_reference(struct model *model, uint64_t key)
{
    if (!model->options.acquire)
        return;
    uint64_t value = UNTOUCHED;
    const bool found = subject_acquire(model->subject, key, &value);
    compare_lookup(model, key, model->values[key] % DYING ? model->values[key] : ABSENT, found,
                   value);
}

static void add(struct model *model, uint64_t key)
{
    uint64_t existing = UNTOUCHED;
    const tally_status status = subject_add(model->subject, key, ++model->last_value, &existing);
    compare_answer(model, key, model->values[key], status == TALLY_EXISTS, existing);
    if (went_ahead(model, key, status) && status == TALLY_OK)
        replace(model, key, model->last_value);
}

static void put_value(struct model *model, uint64_t key, uint64_t value)
{
    uint64_t previous = UNTOUCHED;
    const tally_status status = subject_put(model->subject, key, value, &previous);
    const bool stored = went_ahead(model, key, status);
    compare_answer(model, key, stored ? model->values[key] : ABSENT, status == TALLY_EXISTS,
                   previous);
    if (stored)
        replace(model, key, value);
}

static void put(struct model *model, uint64_t key)
{
    put_value(model, key, ++model->last_value);
}

static void put_again(struct model *model, uint64_t key)
{
    if (model->values[key] != ABSENT)
        put_value(model, key, model->values[key]);
}

static bool can_increment(const struct model *model)
{
    return model->subject.kind < OBJECTS && !model->options.release && !model->options.size;
}

/* Up or down, but never to ABSENT. */
static int64_t next_amount(struct model *model, uint64_t value)
{
    const uint64_t target = 1 + ++model->last_value % 1000;
    return (int64_t)(target - value);
}

static void increment_key(struct model *model, uint64_t key)
{
    if (!can_increment(model))
        return;
    const int64_t amount = next_amount(model, model->values[key]);
    uint64_t sum = UNTOUCHED;
    const bool stored =
        went_ahead(model, key, subject_increment(model->subject, key, amount, &sum));
    require(sum == (stored ? model->values[key] + (uint64_t)amount : UNTOUCHED));
    if (stored)
        replace(model, key, sum);
}

static void prefetch(struct model *model, uint64_t key)
{
    subject_prefetch(model->subject, key);
}

static void remove_key(struct model *model, uint64_t key)
{
    uint64_t previous = UNTOUCHED;
    const bool found = subject_remove(model->subject, key, &previous);
    compare_answer(model, key, model->values[key], found, previous);
    replace(model, key, ABSENT);
}

static void steal(struct model *model, uint64_t key)
{
    uint64_t previous = UNTOUCHED;
    const bool found = subject_steal(model->subject, key, &previous);
    compare_answer(model, key, model->values[key], found, previous);
    change(model, key, ABSENT);
}

struct update {
    uint64_t expected, value;
    tally_action action;
    unsigned calls;
};

static tally_action follow_plan(bool found, uint64_t *value, void *context)
{
    struct update *update = context;
    require(found == (update->expected != ABSENT) && *value == update->expected);
    update->calls++;
    *value = update->value;
    return update->action;
}

static void update(struct model *model, uint64_t key, tally_action action, uint64_t value)
{
    if (is_set(model))
        return;
    struct update plan = {model->values[key], value, action, 0};
    const tally_status status = subject_update(model->subject, key, follow_plan, &plan);
    const bool ran = went_ahead(model, key, status);
    require(plan.calls == ran && (ran || plan.expected == ABSENT));
    if (ran && action != TALLY_KEEP)
        replace(model, key, action == TALLY_STORE ? value : ABSENT);
}

/* What an update stores may pass max_bytes, so under that limit it stores a value of no size. */
static void update_store(struct model *model, uint64_t key)
{
    model->last_value += model->options.max_bytes ? SIZES - model->last_value % SIZES : 1;
    update(model, key, TALLY_STORE, model->last_value);
}

static void update_store_again(struct model *model, uint64_t key)
{
    if (model->values[key] != ABSENT)
        update(model, key, TALLY_STORE, model->values[key]);
}

static void update_keep(struct model *model, uint64_t key)
{
    update(model, key, TALLY_KEEP, ++model->last_value);
}

static void update_remove(struct model *model, uint64_t key)
{
    update(model, key, TALLY_REMOVE, ++model->last_value);
}

static key_operation *const key_operations[] = {
    get,          get,         get_reference,      add,           add,
    put,          put_again,   remove_key,         remove_key,    steal,
    update_store, update_keep, update_store_again, update_remove, increment_key,
    prefetch,
};

static key_operation *choose_key_operation(struct stream *stream)
{
    return key_operations[stream_below(stream, LENGTH(key_operations))];
}

/* ---- Operations on many keys ---- */

typedef void table_operation(struct model *model, struct stream *stream);

/* Single calls alone would keep the table near one size. */
static void run_of_keys(struct model *model, struct stream *stream)
{
    key_operation *operation = choose_key_operation(stream);
    const uint64_t first = stream_below(stream, model->keys);
    for (uint64_t i = stream_below(stream, model->keys); i > 0; i--)
        operation(model, (first + i) % model->keys);
}

static void get_many(struct model *model, struct stream *stream)
{
    uint64_t keys[SUBJECT_BATCH] = {0};
    uint64_t values[SUBJECT_BATCH];
    bool found[SUBJECT_BATCH];
    const size_t count = stream_below(stream, SUBJECT_BATCH + 1);
    for (size_t i = 0; i < count; i++) {
        keys[i] = stream_below(stream, model->keys);
        values[i] = UNTOUCHED;
        found[i] = model->values[keys[i]] == ABSENT;
    }
    const uint64_t hits =
        model->counts.hits + subject_get_many(model->subject, keys, count, values, found);
    for (size_t i = 0; i < count; i++)
        compare_lookup(model, keys[i], model->values[keys[i]], found[i], values[i]);
    require(model->counts.hits == hits);
}

static void write_many(struct model *model, struct stream *stream)
{
    enum { LONGEST = 100 };
    uint64_t keys[LONGEST] = {0}, values[LONGEST] = {0};
    int64_t amounts[LONGEST] = {0};
    const bool increments = stream_below(stream, 2) && can_increment(model);
    const size_t count = stream_below(stream, LONGEST + 1);
    for (size_t i = 0; i < count; i++) {
        keys[i] = stream_below(stream, model->keys);
        values[i] = ++model->last_value;
        amounts[i] = (int64_t)values[i];
    }
    size_t done = SIZE_MAX;
    const tally_status status =
        increments ? subject_increment_many(model->subject, keys, amounts, count, &done)
                   : subject_put_many(model->subject, keys, values, count, &done);
    require(done <= count && status == (done == count ? TALLY_OK : TALLY_FULL));
    for (size_t i = 0; i < done; i++) {
        const uint64_t old = model->values[keys[i]];
        require(went_ahead(model, keys[i], old == ABSENT ? TALLY_OK : TALLY_EXISTS));
        replace(model, keys[i], values[i] + (increments ? old : 0));
    }
    require(done == count || !went_ahead(model, keys[done], status));
}

struct walk {
    struct model *model;
    struct visits *visits;
    uint64_t divisor; /* remove_if keeps the multiples of this, or with 0 every entry */
};

static bool visit(uint64_t key, uint64_t value, void *context)
{
    const struct walk *walk = context;
    note_visit(key, key, walk->visits);
    const uint64_t expected = walk->model->values[key];
    require(expected != ABSENT && value == shown(walk->model, key, expected));
    return true;
}

static bool pick(uint64_t key, uint64_t value, void *context)
{
    const struct walk *walk = context;
    visit(key, value, context);
    const bool picked = walk->divisor != 0 && value % walk->divisor != 0;
    if (picked)
        replace(walk->model, key, ABSENT);
    return picked;
}

static void walk_all(struct model *model, struct stream *stream)
{
    struct walk walk = {model, visits_new(model->keys), stream_below(stream, 12)};
    const uint64_t before = entries(model);
    tally_cursor cursor = {{0}};
    size_t removed = 0;
    tally_status status = TALLY_OK;
    switch (stream_below(stream, 4)) {
    case 0:
        status = subject_each(model->subject, visit, &walk);
        break;
    case 1:
        do
            status = subject_scan(model->subject, &cursor, visit, &walk);
        while (status == TALLY_MORE);
        break;
    case 2:
        subject_loop(model->subject, visit, &walk);
        break;
    default:
        status = subject_remove_if(model->subject, pick, &walk, &removed);
    }
    require(status == TALLY_OK && walk.visits->total == before);
    require(removed == before - entries(model));
    free(walk.visits);
}

static void pick_at_random(struct model *model, struct stream *stream)
{
    (void)stream;
    if (model->subject.kind >= MAPS)
        return;
    uint64_t key;
    uint64_t value;
    const bool found = subject_random(model->subject, &key, &value);
    require(found == (entries(model) > 0));
    require(!found || (key < model->keys && value != ABSENT && value == model->values[key]));
}

static void clear(struct model *model, struct stream *stream)
{
    (void)stream;
    tally_clear(model->subject.table);
    empty(model);
}

static void reserve(struct model *model, struct stream *stream)
{
    const size_t capacity = stream_below(stream, 2) * stream_below(stream, 4 * model->keys);
    const tally_status status = tally_reserve(model->subject.table, capacity);
    require(status == TALLY_OK || (status == TALLY_FULL && model->options.max_bytes != 0));
}

static void change_max_entries(struct model *model, struct stream *stream)
{
    tally_options *options = &model->options;
    const bool is_limited = options->max_entries != 0 || options->max_bytes != 0;
    const size_t limit = 1 + stream_below(stream, model->keys);
    require(tally_limit(model->subject.table, limit, options->max_bytes) ==
            (is_limited ? TALLY_OK : TALLY_INVALID));
    options->max_entries = is_limited ? limit : 0;
}

static void move(struct model *model, struct stream *stream)
{
    model->options.seed += 1 + stream_below(stream, 256);
    tally_table *from = model->subject.table;
    tally_table *to = subject_new(model->subject.kind, model->options).table;
    const tally_status status = tally_move(from, to, NULL);
    if (status == TALLY_OK) {
        model->subject.table = to;
        model->counts = (struct counts){.adds = entries(model)};
    } else {
        const size_t limit = model->options.max_entries;
        require(status == TALLY_FULL &&
                (model->options.max_bytes != 0 || (limit != 0 && entries(model) > limit)));
    }
    tally_table *spent = status == TALLY_OK ? from : to;
    require(tally_count(spent) == 0);
    tally_free(spent);
}

static void compare_figures(struct model *model, struct stream *stream)
{
    (void)stream;
    const tally_statistics now = figures(model->subject.table);
    require(now.entries == entries(model));
    require(now.adds == model->counts.adds && now.removes == model->counts.removes);
    require(now.lookups == model->counts.lookups && now.hits == model->counts.hits);
    require(now.stale || tally_number_seq_sum(&now.bucket_length) == (double)now.entries);
    require(model->options.max_bytes == 0 || now.bytes <= model->options.max_bytes);

    const uint64_t value_bytes = model->options.size ? model->value_bytes : 0;
    require(now.literal_bytes == value_bytes + model->record_bytes);
}

static void compare_releases(struct model *model, struct stream *stream)
{
    (void)stream;
    tally_barrier();
    require(model->released.count == model->due.count && model->released.sum == model->due.sum);
}

static table_operation *const table_operations[] = {
    run_of_keys,      run_of_keys, run_of_keys, run_of_keys,    get_many,        get_many,
    walk_all,         walk_all,    clear,       pick_at_random, compare_figures, compare_figures,
    compare_releases, reserve,     move,        write_many,     write_many,      change_max_entries,
};

/* ---- Driving it ---- */

struct model *model_new(enum subject_kind kind, unsigned traits, struct stream *stream)
{
    struct model *model = calloc(1, sizeof *model);
    require(model);
    model->keys = keys_for((int)kind, MOST_KEYS >> 2 * stream_below(stream, 5));
    model->options = (tally_options){.seed = 1 + stream_below(stream, 1 << 16), .context = model};
    if (traits & OWNING) {
        model->options.release = release;
        model->options.acquire = acquire;
    }
    if (traits & SIZED)
        model->options.size = size;
    if (traits & ENTRY_LIMITED)
        model->options.max_entries = 1 + stream_below(stream, model->keys);
    if (traits & BYTE_LIMITED)
        model->options.max_bytes =
            room_for_any_entry(kind) + 32 * stream_below(stream, model->keys);
    model->subject = subject_new(kind, model->options);
    require(model->subject.table);
    return model;
}

void model_step(struct model *model, struct stream *stream)
{
    const uint64_t choice = stream_below(stream, 256);
    if (choice < LENGTH(table_operations)) {
        table_operations[choice](model, stream);
    } else {
        key_operation *operation = choose_key_operation(stream);
        operation(model, stream_below(stream, model->keys));
    }
    require(tally_count(model->subject.table) == entries(model));
}

void model_finish(struct model *model)
{
    for (uint64_t key = 0; key < model->keys; key++)
        get(model, key);
    compare_figures(model, NULL);
    tally_free(model->subject.table);
    empty(model);
    compare_releases(model, NULL);
    free(model);
}
