/* Making and freeing tables. */

#include "base/sized.h"
#include "inspect/beacon.h"
#include "inspect/registry.h"
#include "inspect/sampler.h"
#include "ops/dispose.h"
#include "rcu/retire.h"
#include "report/reporter.h"
#include "resize/resize.h"
#include "storage/sizing.h"
#include "table/tracking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tally/map.h>

#define PLAIN_POLICY(form, key_words, key_size)                                     \
    {                                                                               \
        .format = {form, {key_words, (key_words) + 1}, key_size, .value_words = 1}, \
        .secret = &tally_random_secret, .enlist = tally_registry_add,               \
        .drop_weight = tally_registry_drop_weight                                   \
    }

static const struct policy plain_policies[] = {
    [TALLY_U64] = PLAIN_POLICY(FORM_INTEGER, 1, 0),
    [TALLY_STR] = PLAIN_POLICY(FORM_STRING, 2, ANY_LENGTH),
    [TALLY_OBJ] = PLAIN_POLICY(FORM_OBJECT, 1, 0),
};

/* ---- Options ---- */

enum { LARGEST_IN_A_MAP = TALLY_MAX_KEY_LENGTH / 4 };

/* A map has the functions of its type, and owns nothing but copies. */
static bool type_suits(const tally_map_type *type, const tally_options *options)
{
    const bool keys_suit =
        type->keys == TALLY_STRING_KEYS
            ? type->key_size == sizeof(struct tally_string) && type->value_size > 0 && !type->equal
            : type->hash && type->equal && (type->key_size > 0 || type->keys == TALLY_HASHED_KEYS);
    return keys_suit && type->key_size <= LARGEST_IN_A_MAP &&
           type->value_size <= LARGEST_IN_A_MAP && !options->hash && !options->match &&
           !options->release && !options->acquire && !options->size;
}

static bool options_suit(tally_kind kind, const tally_map_type *type, const tally_options *options)
{
    if (options->capacity > TALLY_MAX_CAPACITY)
        return false;
    if (options->name && strnlen(options->name, TALLY_MAX_NAME_LENGTH + 1) > TALLY_MAX_NAME_LENGTH)
        return false;
    if (kind == TALLY_OBJ)
        return options->match != NULL;
    if (kind == TALLY_MAP_KIND)
        return type && type_suits(type, options);
    return (kind == TALLY_U64 || kind == TALLY_STR) && !options->hash && !options->match;
}

static bool is_limited(const tally_options *options)
{
    return options->max_entries != 0 || options->max_bytes != 0;
}

static bool needs_own_policy(const tally_options *options)
{
    return options->name || options->seed != 0 || is_limited(options) || options->match ||
           options->release || options->acquire || options->size;
}

static struct slot_format format_of_map(const tally_map_type *type)
{
    const bool fits = TALLY_MAP_FITS_SLOTS(type->key_size, type->value_size);
    const bool has_strings = type->keys == TALLY_STRING_KEYS;
    return (struct slot_format){!fits                           ? FORM_RECORD_MAP
                                : has_strings                   ? FORM_STRING
                                : type->keys == TALLY_BYTE_KEYS ? FORM_BYTES_MAP
                                                                : FORM_HASHED_MAP,
                                fits ? tally_map_shape(*type) : PAIR_SHAPE,
                                has_strings ? ANY_LENGTH : (uint32_t)type->key_size,
                                (uint32_t)divide_up(type->value_size, sizeof(uint64_t))};
}

/* One allocation: the policy, the budget on a cache line of its own, the secret, and the name. */
static const struct policy *policy_new(const tally_options *options, struct slot_format format)
{
    const size_t policy_bytes = divide_up(sizeof(struct policy), CACHE_LINE) * CACHE_LINE;
    const size_t budget_bytes = is_limited(options) ? sizeof(struct budget) : 0;
    const size_t secret_bytes =
        options->seed != 0 && format_has_strings(&format) ? sizeof(struct secret) : 0;
    const size_t aligned_bytes = budget_bytes + secret_bytes;
    const size_t name_bytes = options->name ? strlen(options->name) + 1 : 0;
    const size_t bytes =
        policy_bytes + aligned_bytes + divide_up(name_bytes, CACHE_LINE) * CACHE_LINE;
    struct policy *policy = aligned_bytes > 0 ? aligned_alloc(CACHE_LINE, bytes) : malloc(bytes);
    if (!policy)
        return NULL;
    *policy = (struct policy){
        .secret = &tally_random_secret,
        .hash = options->hash,
        .match = options->match,
        .release = options->release,
        .acquire = options->acquire,
        .size = options->size,
        .context = options->context,
        .format = format,
        .enlist = tally_registry_add,
        .drop_weight = tally_registry_drop_weight,
        .bytes = bytes,
    };
    char *rest = (char *)policy + policy_bytes;
    if (budget_bytes > 0) {
        policy->budget = (void *)rest;
        *policy->budget = (struct budget){0};
        budget_set_limits(policy->budget, options->max_entries, options->max_bytes);
    }
    if (secret_bytes > 0) {
        struct secret *secret = (void *)(rest + budget_bytes);
        tally_secret_from_seed(secret, options->seed);
        policy->secret = secret;
    }
    if (options->name)
        policy->name = memcpy(rest + aligned_bytes, options->name, name_bytes);
    return policy;
}

/* ---- Making ---- */

/* The time, adjusted by a few nanoseconds so that no two tables have the same. Each lane uses only
 * times with its own remainder modulo LANES, so threads need share no cache line to keep them
 * unique. */
static uint64_t unique_time(void)
{
    static struct {
        _Alignas(CACHE_LINE) _Atomic uint64_t time;
    } latest[LANES];
    _Atomic uint64_t *own = &latest[own_lane()].time;
    const uint64_t now = (tally_now() - own_lane()) / LANES * LANES + own_lane();
    uint64_t before = atomic_load(own);
    while (!atomic_compare_exchange_weak(own, &before, max_u64(now, before + LANES))) {
    }
    return max_u64(now, before + LANES);
}

/* Starts tracking the table if it is named, large or sampled. Without the memory for that, only a
 * named table fails. A sample is counted as dropped. */
static tally_status track_if_chosen(tally_table *table, uint64_t capacity, const void *caller)
{
    const tally_reason reason = table->policy->name                           ? TALLY_NAMED
                                : capacity > 0 && tally_table_is_large(table) ? TALLY_LARGE
                                                                              : TALLY_SAMPLED;
    const uint32_t rate = reason == TALLY_SAMPLED ? tally_sample_draw() : 0;
    if (reason == TALLY_SAMPLED && (rate == 0 || !tally_sample_admit()))
        return TALLY_OK;
    if (tally_tracking_begin(table, reason, rate, as_bits(caller)))
        profile_note_reservation(table, capacity);
    else if (reason == TALLY_NAMED)
        return TALLY_NO_MEMORY;
    else if (reason == TALLY_SAMPLED)
        tally_sample_drop();
    return TALLY_OK;
}

static tally_table *refuse(int error)
{
    errno = error;
    return NULL;
}

/* Where in the program a table is being made. */
struct origin {
    const char *function, *file;
    int line;
    const void *return_address;
};

static tally_table *make(tally_kind kind, const tally_map_type *type, const tally_options *given,
                         size_t options_size, struct origin origin)
{
    thread_admit(READS, "tally_new_at");
    tally_options options;
    if (!read_sized(given, options_size, &options, sizeof options) ||
        !options_suit(kind, type, &options))
        return refuse(EINVAL);
    if (type) {
        options.hash = type->hash;
        options.match = type->equal;
    }
    tally_secrets_prepare();
    tally_reporter_prepare();

    tally_table *table = malloc(sizeof *table);
    const struct policy *policy = type ? NULL : &plain_policies[kind];
    if (table && (type || needs_own_policy(&options)))
        policy = policy_new(&options, type ? format_of_map(type) : plain_policies[kind].format);
    if (!table || !policy) {
        free(table);
        return refuse(ENOMEM);
    }
    const uint64_t created = unique_time();
    const uint64_t floor = size_for_capacity(options.capacity);
    *table = (tally_table){
        .array = NO_ARRAY,
        .seed = options.seed != 0 ? tally_mix(options.seed, 0) : tally_hash_privately(created),
        .policy = policy,
        .kind = (uint8_t)kind,
        .floor = (uint32_t)floor,
        .counters.directory = &tally_no_stripes.directory,
        .created = created,
        .function_or_profile = origin.function,
        .file = origin.file,
        .line = origin.line,
    };

    tally_status status =
        budget_take_bytes(policy->budget, table_charged_bytes(table)) ? TALLY_OK : TALLY_FULL;
    if (status == TALLY_OK && floor > 0)
        status = tally_table_first_array(table, floor);
    if (status == TALLY_OK)
        status = track_if_chosen(table, options.capacity, origin.return_address);
    if (status != TALLY_OK) {
        tally_dispose_of_table(table);
        return refuse(status == TALLY_FULL ? EINVAL : ENOMEM);
    }
    tally_roster_add(table);
    return table;
}

tally_table *tally_new_at(tally_kind kind, const tally_options *options, size_t options_size,
                          const char *function, const char *file, int line)
{
    return make(kind, NULL, options, options_size,
                (struct origin){function, file, line, __builtin_return_address(0)});
}

tally_table *tally_map_new_at(const tally_map_type *type, const tally_options *options,
                              size_t options_size, const char *function, const char *file, int line)
{
    return make(TALLY_MAP_KIND, type, options, options_size,
                (struct origin){function, file, line, __builtin_return_address(0)});
}

/* These are for bindings, which cannot use the macros of the same names. They are not told the size
 * of the caller's options, so they read only the fields of the first release. */
#define FIRST_OPTIONS_SIZE (offsetof(tally_options, context) + sizeof(void *))
#define UNNAMED_CALLER ((struct origin){.return_address = __builtin_return_address(0)})

tally_table *(tally_u64_new)(const tally_options *options)
{
    return make(TALLY_U64, NULL, options, FIRST_OPTIONS_SIZE, UNNAMED_CALLER);
}

tally_table *(tally_str_new)(const tally_options *options)
{
    return make(TALLY_STR, NULL, options, FIRST_OPTIONS_SIZE, UNNAMED_CALLER);
}

tally_table *(tally_obj_new)(const tally_options *options)
{
    return make(TALLY_OBJ, NULL, options, FIRST_OPTIONS_SIZE, UNNAMED_CALLER);
}

/* ---- Freeing ---- */

static struct amount waiting_in(const tally_table *table)
{
    const struct backlog *backlog = atomic_load(&table->backlog);
    return backlog ? backlog_amount(backlog) : (struct amount){0};
}

static struct amount amount_of(const tally_table *table)
{
    const struct amount waiting = waiting_in(table);
    section_enter();
    const uint64_t bytes = sizeof *table + tally_array_bytes(table_array(table));
    section_leave();
    return (struct amount){
        1 + tally_count(table) + waiting.items,
        min_u64(bytes + tally_table_literal_bytes(table) + waiting.bytes, MOST_ITEM_BYTES)};
}

static void destroy(tally_table *table)
{
    tally_dispose_of_entries(table);
    if (table_profile(table))
        tally_registry_release(table_profile(table));
    else
        tally_dispose_of_table(table);
}

/* Runs after a grace period. It first releases whatever the table had retired before it was freed,
 * and retires itself again if it cannot yet. That way the release function never runs on two
 * threads at once, and the thread that freed the table stays charged for all of it until it has
 * gone. */
static void destroy_later(void *doomed, void *unused)
{
    tally_table *table = doomed;
    struct backlog *backlog = atomic_load(&table->backlog);
    if (!backlog || tally_release_rest(backlog))
        destroy(table);
    else
        tally_retire_for_thread(&(struct retired){destroy_later, table, unused}, amount_of(table));
}

/* For a table that is destroyed at once, but has removed records that are still waiting. */
static void release_rest(void *backlog, void *unused)
{
    (void)unused;
    tally_release_rest(backlog);
    tally_backlog_unref(backlog);
}

void tally_free(tally_table *table)
{
    if (!table)
        return;
    thread_admit(WRITES, __func__);
    tally_roster_remove(table);
    const bool helper_inside = tally_resize_close(table);
    if (table_profile(table)) {
        if (table_profile(table)->sample_rate != 0)
            tally_sample_end();
        tally_tracking_end(table_profile(table));
        tally_registry_end(table_profile(table));
    }
    /* Readers may still be borrowing what the table owns, and the helper may be moving it. */
    if (helper_inside || table->policy->release) {
        tally_retire_for_thread(&(struct retired){destroy_later, table, NULL}, amount_of(table));
    } else {
        const struct amount waiting = waiting_in(table);
        if (waiting.items > 0) {
            struct backlog *backlog = atomic_load(&table->backlog);
            tally_backlog_ref(backlog);
            tally_retire_for_thread(&(struct retired){release_rest, backlog, NULL}, waiting);
        }
        destroy(table);
    }
    throttle_if_due();
}

/* ---- Calls ---- */

size_t tally_count(const tally_table *table)
{
    thread_admit(READS, __func__);
    return census_most(table_census(table));
}

tally_status tally_limit(tally_table *table, size_t max_entries, size_t max_bytes)
{
    struct budget *budget = table_budget(table);
    if (!budget)
        return TALLY_INVALID;
    budget_set_limits(budget, max_entries, max_bytes);
    return TALLY_OK;
}

const char *tally_version(void)
{
    return TALLY_VERSION_TEXT;
}
