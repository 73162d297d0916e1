/* Making and freeing tables. */
#include "table/table.h"

#include "base/sized.h"
#include "inspect/sampler.h"
#include "rcu/retire.h"
#include "resize/pending.h"
#include "storage/record.h"
#include "storage/sizing.h"
#include "table/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tally/tally.h>

static const struct policy plain_policy = {.secret = &tally_random_secret};

/* ---- Options ---- */

static bool options_suit(tally_kind kind, const tally_options *options)
{
    if (options->capacity > TALLY_MAX_CAPACITY)
        return false;
    if (options->name && strnlen(options->name, TALLY_MAX_NAME_LENGTH + 1) > TALLY_MAX_NAME_LENGTH)
        return false;
    if (kind == TALLY_OBJ)
        return options->match != NULL;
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

/* One allocation: the policy, the budget on a cache line of its own, and the name. */
static const struct policy *policy_new(const tally_options *options)
{
    const size_t policy_bytes = divide_up(sizeof(struct policy), CACHE_LINE) * CACHE_LINE;
    const size_t budget_bytes = is_limited(options) ? sizeof(struct budget) : 0;
    const size_t name_bytes = options->name ? strlen(options->name) + 1 : 0;
    const size_t bytes =
        policy_bytes + budget_bytes + divide_up(name_bytes, CACHE_LINE) * CACHE_LINE;
    struct policy *policy = aligned_alloc(CACHE_LINE, bytes);
    if (!policy)
        return NULL;
    *policy = (struct policy){
        .secret = options->seed != 0 ? &tally_fixed_secret : &tally_random_secret,
        .hash = options->hash,
        .match = options->match,
        .release = options->release,
        .acquire = options->acquire,
        .size = options->size,
        .context = options->context,
        .bytes = bytes,
    };
    char *rest = (char *)policy + policy_bytes;
    if (budget_bytes > 0) {
        policy->budget = (void *)rest;
        *policy->budget = (struct budget){.entries.limit = options->max_entries,
                                          .bytes.limit = options->max_bytes};
    }
    if (options->name)
        policy->name = memcpy(rest + budget_bytes, options->name, name_bytes);
    return policy;
}

/* ---- Making ---- */

static uint64_t unique_time(void)
{
    static _Atomic uint64_t latest;
    const uint64_t now = tally_now();
    uint64_t before = atomic_load(&latest);
    while (!atomic_compare_exchange_weak(&latest, &before, max_u64(now, before + 1))) {
    }
    return max_u64(now, before + 1);
}

uint64_t tally_table_header_bytes(const tally_table *table)
{
    const struct profile *profile = table_profile(table);
    return sizeof *table + table->policy->bytes + tally_counters_bytes(&table->counters) +
           (profile ? atomic_load(&profile->bytes) : 0);
}

tally_status tally_table_first_array(tally_table *table, uint64_t size)
{
    struct array *array;
    const tally_status status = tally_array_new(size, table_budget(table), &array);
    if (status != TALLY_OK)
        return table_array(table) == &tally_no_array ? status : TALLY_OK;
    tally_array_reset(array);
    struct array *none = &tally_no_array;
    race_checker_publish(table);
    if (atomic_compare_exchange_strong(&table->array, &none, array))
        tally_array_hold_back_room(array);
    else
        tally_array_discard(array);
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

static tally_table *make(tally_kind kind, const tally_options *given, size_t options_size,
                         struct origin origin)
{
    thread_admit(READS, "tally_new_at");
    tally_options options;
    if (!read_sized(given, options_size, &options, sizeof options) || !options_suit(kind, &options))
        return refuse(EINVAL);
    tally_secrets_prepare();

    tally_table *table = malloc(sizeof *table);
    const struct policy *policy =
        table && needs_own_policy(&options) ? policy_new(&options) : &plain_policy;
    if (!table || !policy) {
        free(table);
        return refuse(ENOMEM);
    }
    const uint64_t created = unique_time();
    const bool plain = !options.size && !is_limited(&options);
    const uint64_t floor = size_for_capacity(options.capacity);
    *table = (tally_table){
        .array = &tally_no_array,
        .seed = options.seed != 0 ? hash_mix(options.seed, 0) : tally_hash_privately(created),
        .policy = policy,
        .kind = (uint8_t)kind,
        .plain_kind = plain ? (uint8_t)kind : NOT_PLAIN,
        .floor = (uint32_t)floor,
        .created = created,
        .function = origin.function,
        .file = origin.file,
        .line = origin.line,
    };

    tally_status status =
        budget_take_bytes(policy->budget, tally_table_header_bytes(table)) ? TALLY_OK : TALLY_FULL;
    if (status == TALLY_OK && floor > 0)
        status = tally_table_first_array(table, floor);
    const uint64_t weight = status == TALLY_OK ? sample_weight(options.name != NULL) : 0;
    if (weight != 0)
        status = tally_track(table, weight, options.capacity, as_bits(origin.return_address));
    if (status != TALLY_OK) {
        tally_table_free_memory(table);
        return refuse(status == TALLY_FULL ? EINVAL : ENOMEM);
    }
    return table;
}

tally_table *tally_new_at(tally_kind kind, const tally_options *options, size_t options_size,
                          const char *function, const char *file, int line)
{
    return make(kind, options, options_size,
                (struct origin){function, file, line, __builtin_return_address(0)});
}

/* A caller of these cannot say how long its struct is, so they stay with the first layout. */
#define FIRST_OPTIONS_SIZE (offsetof(tally_options, context) + sizeof(void *))
#define UNNAMED_CALLER ((struct origin){.return_address = __builtin_return_address(0)})

tally_table *(tally_u64_new)(const tally_options *options)
{
    return make(TALLY_U64, options, FIRST_OPTIONS_SIZE, UNNAMED_CALLER);
}

tally_table *(tally_str_new)(const tally_options *options)
{
    return make(TALLY_STR, options, FIRST_OPTIONS_SIZE, UNNAMED_CALLER);
}

tally_table *(tally_obj_new)(const tally_options *options)
{
    return make(TALLY_OBJ, options, FIRST_OPTIONS_SIZE, UNNAMED_CALLER);
}

/* ---- Freeing ---- */

static void dispose_of_chain(const tally_table *table, const struct array *array,
                             const struct bucket *head)
{
    const struct policy *policy = table->policy;
    for (const struct bucket *bucket = head; bucket; bucket = array_follow(array, bucket)) {
        for (slot_set used = tags_used(bucket_tags(bucket)); used; used = slots_rest(used)) {
            const uint64_t payload = slot_payload(&bucket->slots[slots_first(used)]);
            if (policy->release)
                policy->release(as_pointer(payload_value(table->kind, payload)), policy->context);
            if (table->kind == TALLY_STR)
                record_free(as_pointer(payload));
        }
    }
}

/* In the middle of a resize, the entries are in the old array's live chains and in the chains of
 * the new array that the others were moved to. */
static void dispose_of_entries(const tally_table *table)
{
    uint64_t hash = 0;
    do {
        const struct array *array = array_holding(table_array(table), hash);
        dispose_of_chain(table, array, array_head(array, hash));
        hash = array_chain_end(array, hash);
    } while (hash != 0);
}

void tally_table_free_memory(tally_table *table)
{
    struct array *array = table_array(table);
    if (array != &tally_no_array) {
        tally_migration_abandon(array);
        tally_array_free(array);
    }
    tally_counters_free(&table->counters);
    if (table->policy != &plain_policy)
        free(as_pointer(as_bits(table->policy)));
    free(table);
}

static void destroy(void *doomed, void *unused)
{
    (void)unused;
    tally_table *table = doomed;
    if (table_array(table) != &tally_no_array &&
        (table->kind == TALLY_STR || table->policy->release))
        dispose_of_entries(table);
    if (table_profile(table))
        tally_profile_release(table_profile(table));
    else
        tally_table_free_memory(table);
}

void tally_free(tally_table *table)
{
    if (!table)
        return;
    thread_admit(WRITES, __func__);
    const bool helper_inside = tally_pending_close(table);
    if (table_profile(table))
        tally_profile_end(table_profile(table));
    /* Readers may still be borrowing what the table owns, and the helper may be moving it. */
    if (helper_inside || table->policy->release)
        tally_retire(
            (struct retired){destroy, table, NULL, tally_count(table) * sizeof(struct retired)});
    else
        destroy(table, NULL);
}

/* ---- Calls ---- */

struct counter_line *tally_table_admit(const tally_table *table, enum access access,
                                       const char *name)
{
    thread_admit(access, name);
    return tally_counters_find_line(table_counters(table), table_budget(table), access);
}

size_t tally_count(const tally_table *table)
{
    thread_admit(READS, __func__);
    const struct budget *budget = table_budget(table);
    const uint64_t count = census_most(tally_counters_census(&table->counters));
    return budget && budget->entries.limit != 0 ? min_u64(count, budget->entries.limit) : count;
}
