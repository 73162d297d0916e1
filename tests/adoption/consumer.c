/* A program in the common ground of C99 and C++17 that uses each macro of the headers. headers.sh
 * also compiles it with MISTAKE defined as statements that must be diagnosed. */
#include <tally/tally.h>
#include <tally/typed.h>

struct user {
    const char *name;
};

struct group {
    uint64_t id;
};

static bool has_name(const struct user *user, const char *name, void *context)
{
    (void)context;
    return strcmp(user->name, name) == 0;
}

static bool has_id(const struct group *group, uint64_t id, void *context)
{
    (void)context;
    return group->id == id;
}

static bool count_group(struct group *group, void *total)
{
    *(uint64_t *)total += group->id;
    return true;
}

/* The wrappers have parameters with these names. */
extern int table, key, count;

#ifndef USER_MATCH
#define USER_MATCH has_name
#endif

TALLY_TYPED(users, struct user, const char *, tally_typed_hash_cstr, USER_MATCH, NULL, NULL, NULL);
TALLY_TYPED(groups, struct group, uint64_t, tally_typed_hash_u64, has_id, NULL, NULL, NULL);

struct uuid {
    unsigned char bytes[16];
};

enum colour { RED, GREEN };

#ifndef MAP_MISTAKE
#define MAP_MISTAKE struct none
#endif

TALLY_MAP(teams, struct uuid, struct group, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_MAP(ages, const struct user *, int, tally_map_hash_pointer, tally_map_equal_pointer);
TALLY_MAP(paints, enum colour, float, tally_map_hash_integer, tally_map_equal_integer);
MAP_MISTAKE;

static tally_action renumber(bool found, struct group *group, void *context)
{
    (void)context;
    group->id += found;
    return TALLY_STORE;
}

static bool is_numbered(struct uuid uuid, const struct group *group, void *context)
{
    (void)context;
    return group->id == uuid.bytes[0];
}

static bool map_works(teams_table *teams)
{
    const struct uuid uuid = {{8}};
    struct group group = {7};
    size_t removed = 0;
    teams_prefetch(teams, uuid);
    teams_put(teams, uuid, group, NULL);
    tally_map_for_each (teams, teams, outer, outer_group)
        tally_map_for_each (teams, teams, inner, inner_group)
            teams_update(teams, inner, renumber, NULL);
    return teams_get(teams, uuid, &group) && group.id == 8 &&
           teams_remove_if(teams, is_numbered, NULL, &removed) == TALLY_OK && removed == 1;
}

/* ---- Loops, in the shapes that draw warnings from a careless macro ---- */

static unsigned evaluations;

static const tally_table *counted(const tally_table *evaluated)
{
    evaluations++;
    return evaluated;
}

/* Some variables go unused. */
static unsigned count_nested(const tally_table *numbers, const tally_table *strings,
                             const tally_table *objects)
{
    unsigned passes = 0;
    tally_u64_for_each (counted(numbers), outer, outer_value)
        tally_u64_for_each (counted(numbers), inner, inner_value)
            tally_str_for_each (counted(strings), string, length, value)
                tally_obj_for_each (counted(objects), object)
                    tally_obj_for_each_hashed (counted(objects), other, hash)
                        passes++;
    return passes;
}

/* The `else` belongs to the `if`, and a table may be named as its type's prefix is. */
static const char *first_name(const users_table *users, bool wanted)
{
    if (wanted)
        tally_typed_for_each (users, users, user)
            return user->name;
    else
        return "unwanted";
    return "nobody";
}

/* Two loops in one block may use the same names. */
static uint64_t sum_twice(const tally_table *number_table)
{
    uint64_t sum = 0;
    tally_u64_for_each (number_table, number, value)
        sum += value;
    tally_u64_for_each (number_table, number, value) {
        sum += value;
        goto out;
    }
    sum = 0;
out:
    return sum;
}

int main(void)
{
    users_table *users = tally_typed_new(users, NULL);
    groups_table *groups = tally_typed_new(groups, NULL);
    tally_table *numbers = tally_u64_new(NULL), *strings = tally_str_new(NULL);
    teams_table *teams = tally_typed_new(teams, NULL);
    struct user ada = {"ada"};
    struct group staff = {7};
    uint64_t total = 0;
    tally_statistics statistics;

    const bool works = map_works(teams) && users_add(users, ada.name, &ada, NULL) == TALLY_OK &&
                       users_get(users, "ada") == &ada &&
                       groups_put(groups, staff.id, &staff, NULL) == TALLY_OK &&
                       groups_each(groups, count_group, &total) == TALLY_OK && total == staff.id &&
                       tally_u64_put(numbers, 1, 2, NULL) == TALLY_OK && !tally_obj_new(NULL) &&
                       tally_cstr_put(strings, "one", 1, NULL) == TALLY_OK &&
                       tally_statistics_estimate(numbers, NULL, &statistics) == TALLY_OK &&
                       tally_statistics_get(strings, NULL, &statistics) >= 0 &&
                       tally_number_seq_max(&statistics.bucket_length) > 0 &&
                       tally_report(strings, TALLY_TEXT, stdout) >= 0;
    const bool loops = count_nested(numbers, strings, users_base(users)) == 1 && evaluations == 5 &&
                       first_name(users, true) == ada.name &&
                       strcmp(first_name(users, false), "unwanted") == 0 && sum_twice(numbers) == 4;
#ifdef MISTAKE
    MISTAKE;
#endif
    teams_free(teams);
    users_free(users);
    groups_free(groups);
    tally_free(numbers);
    tally_free(strings);
    tally_barrier();
    return works && loops ? 0 : 1;
}
