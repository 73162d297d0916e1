#include "target.h"

#include "messages.h"
#include "modules.h"

#include "layout_stamp.h"
#include "tally_version.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 64 << 10 };

/* Bounds the search of a damaged image. No real one has this many bytes of initialised
 * variables. */
#define MOST_SEARCHED (UINT64_C(4) << 30)

struct search {
    struct image *image;
    struct targets *targets;
    uint64_t searched;
    unsigned found;
    bool met_variables, missed_variables; /* some module's were readable; some module's were not */
    bool met_other_layout;
    struct beacon_sign other;
};

/* A second mapping of a file looks like another module, whose variables may seem to overlap those
 * of the real one. So the search can meet the same beacon twice. */
static bool is_found_already(const struct search *search, uint64_t address)
{
    const struct targets *targets = search->targets;
    for (size_t i = targets->count - search->found; i < targets->count; i++) {
        if (as_bits(targets->items[i].beacon.sign.self) == address)
            return true;
    }
    return false;
}

static void examine(struct search *search, uint64_t address)
{
    struct target target = {.image = search->image};
    struct beacon_sign *sign = &target.beacon.sign;
    if (!image_read(search->image, address, sign, sizeof *sign) || as_bits(sign->self) != address ||
        is_found_already(search, address))
        return;
    if (sign->layout != LAYOUT_STAMP) {
        search->met_other_layout = true;
        search->other = *sign;
    } else if (image_read(search->image, address, &target.beacon, sizeof target.beacon)) {
        struct targets *targets = search->targets;
        sign->version[sizeof sign->version - 1] = '\0';
        target.id = ++targets->latest_id;
        target.copy = ++search->found;
        targets->items = with_room(targets->items, targets->count, sizeof target);
        targets->items[targets->count++] = target;
    }
}

/* Searches a module's variables for the beacon, a piece at a time. Pieces overlap by one byte less
 * than sizeof BEACON_MAGIC, so each occurrence lies whole in exactly one piece. */
static void search_data(uint64_t address, uint64_t bytes, void *context)
{
    struct search *search = context;
    static char piece[PIECE_BYTES + sizeof BEACON_MAGIC - 1];
    bool is_present = bytes == 0;
    for (uint64_t done = 0; done < bytes && search->searched < MOST_SEARCHED;) {
        const size_t got = search->image->kind->read(search->image, address + done, piece,
                                                     min_u64(bytes - done, sizeof piece));
        is_present |= got > 0;
        for (const char *at = piece;
             (at = memmem(at, got - (size_t)(at - piece), BEACON_MAGIC, sizeof BEACON_MAGIC)); at++)
            examine(search, address + done + (uint64_t)(at - piece));
        /* After unreadable memory, such as pages that a core leaves out, go on at the next page. */
        const uint64_t page = 4096, gap = address + done + got;
        const uint64_t step = got == sizeof piece ? PIECE_BYTES : got + page - gap % page;
        done += step;
        search->searched += step;
    }
    search->met_variables |= is_present;
    search->missed_variables |= !is_present;
}

static enum search_result explain_layout(const struct image *image, const struct beacon_sign *sign)
{
    const int length = (int)sizeof sign->version;
    if (strncmp(sign->version, TALLY_VERSION, sizeof sign->version) == 0)
        complain("%s has another version of tally %s, laid out differently: use the "
                 "tally-top that was built with it",
                 image->title, TALLY_VERSION);
    else
        complain("%s has tally %.*s, a version that tally-top %s cannot read: use the "
                 "tally-top of %.*s",
                 image->title, length, sign->version, TALLY_VERSION, length, sign->version);
    return IS_UNREADABLE;
}

static bool has_first_release(struct image *image)
{
    for (size_t i = 0; i < image->start_count; i++) {
        if (strncmp(basename(image_path_at(image, image->starts[i])), "libtally.so.0", 13) == 0)
            return true;
    }
    return false;
}

static enum search_result explain_absence(const struct search *search)
{
    struct image *image = search->image;
    if (image->is_truncated) {
        complain("%s is cut short, and there is no tally in what is left: for a whole core, "
                 "raise ulimit -c and leave room on the disk",
                 image->title);
    } else if (image->is_core && (search->missed_variables || !search->met_variables)) {
        complain("%s leaves out memory in which tally would be: take another core, with 0x33 "
                 "in /proc/PID/coredump_filter",
                 image->title);
    } else if (has_first_release(image)) {
        complain("%s has tally 0.1, a version that tally-top cannot read: rebuild it with "
                 "tally %s",
                 image->title, TALLY_VERSION);
    } else {
        complain("there is no tally in %s (%s): name a process that has loaded tally 0.2 or "
                 "later",
                 image->title, *image->command ? image->command : "no name");
        return HAS_NO_TALLY;
    }
    return IS_UNREADABLE;
}

/* Refuses a core whose process id is already among the targets, because a report tells processes
 * apart by their ids. */
static bool is_repeated_core(const struct targets *targets, const struct image *image)
{
    for (size_t i = 0; image->is_core && image->pid != 0 && i < targets->count; i++) {
        if (targets->items[i].image->pid == image->pid) {
            complain("%s is of process %d, like %s: report on one at a time", image->title,
                     image->pid, targets->items[i].image->title);
            return true;
        }
    }
    return false;
}

enum search_result targets_add(struct targets *targets, struct image *image)
{
    struct search search = {.image = image, .targets = targets};
    enum search_result result = IS_UNREADABLE;
    if (!is_repeated_core(targets, image)) {
        modules_each_data(image, search_data, &search);
        result = search.met_other_layout ? explain_layout(image, &search.other)
                 : search.found > 0      ? HAS_TALLY
                                         : explain_absence(&search);
    }
    if (search.found == 0)
        image_close(image);
    return result;
}

static int by_id(const void *key, const void *item)
{
    const target_id id = *(const target_id *)key, other = ((const struct target *)item)->id;
    return (id > other) - (id < other);
}

const struct target *targets_find(const struct targets *targets, target_id id)
{
    return targets->items
               ? bsearch(&id, targets->items, targets->count, sizeof *targets->items, by_id)
               : NULL;
}

void targets_remove(struct targets *targets, target_id first)
{
    const struct target *target = targets_find(targets, first);
    if (!target)
        return;
    struct image *image = target->image;
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++) {
        if (targets->items[i].image != image)
            targets->items[kept++] = targets->items[i];
    }
    targets->count = kept;
    image_close(image);
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        if (targets->items[i].copy == 1)
            image_close(targets->items[i].image);
    }
    free(targets->items);
}

bool target_is_alive(const struct target *target)
{
    char byte;
    return !target->image->has_ended &&
           image_read(target->image, as_bits(target->beacon.sign.self), &byte, 1);
}
