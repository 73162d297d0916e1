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
TALLY_SET(members, struct uuid, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_STR_MAP(logins, struct user *);
MAP_MISTAKE;

/* No call of these is used. */
TALLY_SET(colours, enum colour, tally_map_hash_integer, tally_map_equal_integer);
TALLY_STR_MAP(weights, float);

/* These keep their entries in records, so their inlined paths are dead code. */
struct page {
    unsigned char bytes[301];
};

TALLY_MAP(drafts, struct page, struct page, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_SET(pages, struct page, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_STR_MAP(site, struct page);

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

static tally_action number_nth(bool found, struct group *group, size_t index, void *context)
{
    (void)found, (void)context;
    group->id = index;
    return TALLY_STORE;
}

static bool batches_work(teams_table *teams)
{
    const struct uuid uuids[] = {{{0}}, {{1}}};
    struct group groups[2];
    bool found[2];
    size_t done;
    tally_cursor cursor = tally_cursor_part(0, 1);
    return teams_update_many(teams, uuids, 2, number_nth, NULL, &done) == TALLY_OK &&
           teams_get_many(teams, uuids, done, groups, found) == 2 && groups[1].id == 1 &&
           teams_scan(teams, &cursor, is_numbered, NULL) >= 0 &&
           tally_limit(teams_base(teams), 1, 0) == TALLY_INVALID;
}

static bool is_first(struct uuid uuid, void *context)
{
    (void)context;
    return uuid.bytes[0] == 0;
}

static bool set_works(members_table *members)
{
    const struct uuid uuids[] = {{{0}}, {{1}}};
    bool added[2];
    tally_cursor cursor = {{0}};
    members_prefetch(members, uuids[0]);
    const bool adds = members_add(members, uuids[0]) == TALLY_OK &&
                      members_add_many(members, uuids, 2, added, NULL) == TALLY_OK && added[1] &&
                      members_has_many(members, uuids, 2, NULL) == 2 &&
                      members_scan(members, &cursor, is_first, NULL) >= 0 &&
                      members_remove_if(members, is_first, NULL, NULL) == TALLY_OK;
    tally_set_for_each (members, members, uuid)
        members_remove(members, uuid);
    return adds && !members_has(members, uuids[1]) && members_count(members) == 0;
}

static tally_action log_out(bool found, struct user **user, void *context)
{
    (void)user, (void)context;
    return found ? TALLY_REMOVE : TALLY_KEEP;
}

static bool is_own_name(const void *name, size_t length, struct user *const *user, void *context)
{
    (void)context;
    return memcmp(name, (*user)->name, length) == 0;
}

static bool string_map_works(logins_table *logins, struct user *user)
{
    struct user *found = NULL;
    size_t passes = 0;
    tally_cursor cursor = {{0}};
    logins_prefetch(logins, "ada", 3);
    logins_add(logins, "ada", 3, user, NULL);
    logins_put(logins, user->name, strlen(user->name), user, &found);
    tally_str_map_for_each (logins, logins, name, length, value)
        passes++;
    return passes == 1 && logins_get(logins, "ada", 3, &found) && found == user &&
           logins_scan(logins, &cursor, is_own_name, NULL) >= 0 &&
           logins_update(logins, "ada", 3, log_out, NULL) == TALLY_EXISTS &&
           logins_remove_if(logins, is_own_name, NULL, NULL) == TALLY_OK &&
           !logins_remove(logins, "a name that is too long for a slot", 34, NULL);
}

static tally_action keep_page(bool found, struct page *page, size_t index, void *context)
{
    (void)found, (void)page, (void)index, (void)context;
    return TALLY_STORE;
}

static bool records_work(void)
{
    drafts_table *drafts = tally_typed_new(drafts, NULL);
    pages_table *pages = tally_typed_new(pages, NULL);
    site_table *site = tally_typed_new(site, NULL);
    struct page page = {{1}}, copy;
    size_t passes = 0;
    site_put(site, "/", 1, page, NULL);
    tally_str_map_for_each (site, site, path, length, content)
        pages_add_many(pages, &content, 1, NULL, NULL);
    tally_set_for_each (pages, pages, each)
        drafts_update_many(drafts, &each, 1, keep_page, NULL, NULL);
    tally_map_for_each (drafts, drafts, before, after)
        passes += pages_has(pages, before) && site_get(site, "/", 1, &after);
    const bool works = passes == 1 && drafts_get_many(drafts, &page, 1, &copy, NULL) == 1;
    drafts_free(drafts);
    pages_free(pages);
    site_free(site);
    return works;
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

/* Its argument, if any, is the version that the library should have. */
int main(int argc, char **argv)
{
    members_table *members = tally_typed_new(members, NULL);
    logins_table *logins = tally_typed_new(logins, NULL);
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
    const bool maps = batches_work(teams) && set_works(members) && string_map_works(logins, &ada) &&
                      records_work();
    const bool is_that_version = argc < 2 || strcmp(tally_version(), argv[1]) == 0;
#ifdef MISTAKE
    MISTAKE;
#endif
    members_free(members);
    logins_free(logins);
    teams_free(teams);
    users_free(users);
    groups_free(groups);
    tally_free(numbers);
    tally_free(strings);
    tally_barrier();
    return works && loops && maps && is_that_version ? 0 : 1;
}
