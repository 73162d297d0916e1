/* The target may free and reuse a node of a list after we read a pointer to it and before we read
 * the node. So each node is checked for signs of reuse, and if it shows any, the list is followed
 * again from its start. The two reads are only a few microseconds apart, so even a long and busy
 * list takes few tries. */
#include "listing.h"

#include "messages.h"
#include "remote.h"

#include <stdlib.h>

static unsigned tries_for(const struct target *target)
{
    return target->image->is_core ? 1 : 64;
}

/* Detects a cycle by Brent's method: remember the address met at step 1, 2, 4, 8 and so on, and
 * compare each later address with it. */
struct circle_check {
    uint64_t steps, remembered;
};

static bool goes_in_circle(struct circle_check *check, const void *address)
{
    if (as_bits(address) == check->remembered)
        return true;
    check->steps++;
    if ((check->steps & (check->steps - 1)) == 0)
        check->remembered = as_bits(address);
    return false;
}

/* ---- Tables ---- */

/* Reads the table's id from its header, and adds the table to the list. Skips it if the header
 * cannot be read, or does not point back to the profile that led to it. */
static void add_table(struct table_list *list, struct image *image, struct found_table table)
{
    tally_table header;
    if (!remote_read(as_bits(table.address), &header, sizeof header)) {
        list->has_gaps |= image->is_core;
        return;
    }
    if (table.profile && table_profile(&header) != table.profile)
        return;
    table.id = header.created;
    list->items = with_room(list->items, list->count, sizeof table);
    list->items[list->count++] = table;
}

static uint64_t head_of_list(const struct target *target, uint64_t family)
{
    return as_bits(target->beacon.lists) + family % REGISTRY_LISTS * sizeof(struct registry_list) +
           offsetof(struct registry_list, live);
}

static uint64_t fetch_word(uint64_t address)
{
    uint64_t word;
    remote_read(address, &word, sizeof word);
    return word;
}

/* Whether the profile is in the registry: that is, whether the previous node, or the head of the
 * list, points to it. The previous node may change between the reads, so a mismatch is retried. */
static bool is_listed(const struct target *target, const struct profile *node)
{

    for (unsigned tries = 0; tries < tries_for(target); tries++) {
        remote_renew();
        const uint64_t family = fetch_word(as_bits(node) + offsetof(struct profile, family));
        const uint64_t previous = fetch_word(as_bits(node) + offsetof(struct profile, previous));
        if (fetch_word(previous != 0 ? previous + offsetof(struct profile, next)
                                     : head_of_list(target, family)) == as_bits(node))
            return true;
        if (!remote_is_sound())
            break;
    }
    return false;
}

bool listing_still_has(const struct target *target, struct found_table table)
{
    return table.place != 0 ? fetch_word(table.place) == -as_bits(table.address)
                            : is_listed(target, table.profile);
}

/* Adds the tables of one of the registry's lists. False if it could not be followed to its end. A
 * node with no `next` may be the last, or may have been freed and be in the middle of reuse, so
 * is_listed() must confirm it. */
static bool follow_list(struct table_list *list, const struct target *target, size_t index)
{

    struct circle_check check = {0};
    remote_begin(target->image);
    const struct profile *node = as_pointer(fetch_word(head_of_list(target, index)));
    for (struct profile copy; node; node = atomic_load(&copy.next)) {
        remote_begin(target->image);
        if (!remote_read(as_bits(node), &copy, sizeof copy) ||
            copy.family % REGISTRY_LISTS != index || goes_in_circle(&check, node) ||
            (!atomic_load(&copy.next) && !is_listed(target, node)))
            return false;
        add_table(list, target->image,
                  (struct found_table){.address = copy.table, .profile = node});
    }
    return true;
}

static void add_tracked(struct table_list *list, const struct target *target)
{
    static struct registry_list lists[REGISTRY_LISTS];
    remote_begin(target->image);
    list->has_gaps |= !remote_read(as_bits(target->beacon.lists), lists, sizeof lists);
    for (size_t index = 0; index < REGISTRY_LISTS; index++) {
        const size_t count = list->count;
        bool whole = !atomic_load(&lists[index].live);
        for (unsigned tries = 0; !whole && tries < tries_for(target); tries++) {
            list->count = count;
            whole = follow_list(list, target, index);
        }
        list->has_gaps |= !whole;
    }
}

static void add_roster(struct table_list *list, const struct target *target)
{
    static struct roster roster;
    remote_begin(target->image);
    list->has_gaps |= !remote_read(as_bits(target->beacon.roster), &roster, sizeof roster);
    for (size_t row = 0; row < ROSTER_ROWS; row++) {
        size_t taken = 0;
        for (size_t i = 0; i < ROSTER_PLACES; i++) {
            const uint64_t place = atomic_load(&roster.places[row][i]);
            if (place == 0)
                continue;
            taken++;
            remote_begin(target->image);
            const uint64_t offset = as_bits(&roster.places[row][i]) - as_bits(&roster);
            add_table(list, target->image,
                      (struct found_table){.address = as_pointer(-place),
                                           .place = as_bits(target->beacon.roster) + offset});
        }
        list->roster_is_full |= taken == ROSTER_PLACES;
    }
}

static int by_id(const void *a, const void *b)
{
    const struct found_table *first = a, *second = b;
    return (first->id > second->id) - (first->id < second->id);
}

struct table_list listing_of_tables(const struct target *target, bool with_roster)
{
    struct table_list list = {0};
    add_tracked(&list, target);
    if (with_roster)
        add_roster(&list, target);
    if (list.count == 0)
        return list;
    qsort(list.items, list.count, sizeof *list.items, by_id);
    size_t kept = 1;
    for (size_t i = 1; i < list.count; i++) {
        if (list.items[i].id == list.items[kept - 1].id)
            list.items[kept - 1].place = max_u64(list.items[kept - 1].place, list.items[i].place);
        else
            list.items[kept++] = list.items[i];
    }
    list.count = kept;
    return list;
}

/* ---- Freed tables ---- */

static void add_summary(struct summary_list *list, uint64_t address)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->addresses[i] == address)
            return;
    }
    list->addresses = with_room(list->addresses, list->count, sizeof address);
    list->addresses[list->count++] = address;
}

/* A summary moves to the end of the list whenever one of its tables is freed. If we are at that
 * summary when it moves, we skip those that came after it. So the list is followed again until all
 * are found, and each pass adds to what the earlier ones found. */
struct summary_list listing_of_summaries(const struct target *target)
{
    enum { MOST_FOLLOWED = 1 << 16 };
    struct summary_list list = {.has_gaps = true};
    for (unsigned tries = 0; list.has_gaps && tries < tries_for(target); tries++) {
        struct freed_tables freed;
        remote_begin(target->image);
        remote_read(as_bits(target->beacon.freed), &freed, offsetof(struct freed_tables, others));
        struct freed_summary copy;
        struct circle_check check = {0};
        for (const struct freed_summary *node = freed.oldest;
             node && list.count < MOST_FOLLOWED && !goes_in_circle(&check, node) &&
             remote_read(as_bits(node), &copy, offsetof(struct freed_summary, snapshot));
             node = copy.newer)
            add_summary(&list, as_bits(node) + offsetof(struct freed_summary, snapshot));
        list.has_gaps = !remote_is_sound() || list.count < freed.count;
    }
    return list;
}
