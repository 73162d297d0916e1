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

int main(void)
{
    users_table *users = tally_typed_new(users, NULL);
    groups_table *groups = tally_typed_new(groups, NULL);
    tally_table *numbers = tally_u64_new(NULL), *strings = tally_str_new(NULL);
    struct user ada = {"ada"};
    struct group staff = {7};
    uint64_t total = 0;
    tally_statistics statistics;

    const bool works = users_add(users, ada.name, &ada, NULL) == TALLY_OK &&
                       users_get(users, "ada") == &ada &&
                       groups_put(groups, staff.id, &staff, NULL) == TALLY_OK &&
                       groups_each(groups, count_group, &total) == TALLY_OK && total == staff.id &&
                       tally_u64_put(numbers, 1, 2, NULL) == TALLY_OK && !tally_obj_new(NULL) &&
                       tally_cstr_put(strings, "one", 1, NULL) == TALLY_OK &&
                       tally_statistics_estimate(numbers, NULL, &statistics) == TALLY_OK &&
                       tally_statistics_get(strings, NULL, &statistics) >= 0 &&
                       tally_number_seq_max(&statistics.bucket_length) > 0 &&
                       tally_report(strings, TALLY_TEXT, stdout) >= 0;
#ifdef MISTAKE
    MISTAKE;
#endif
    users_free(users);
    groups_free(groups);
    tally_free(numbers);
    tally_free(strings);
    tally_barrier();
    return works ? 0 : 1;
}
