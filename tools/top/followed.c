#include "followed.h"

#include "base/wait.h"

#include <stdlib.h>
#include <unistd.h>

/* A server that keeps replacing its workers must not fill our memory with the old ones. */
enum { MOST_ENDED_CHILDREN = 8 };

#define MOST_BETWEEN_SEARCHES (10 * SECOND)

/* ---- One member ---- */

static bool is_followed(const struct followed *followed, const struct member *member)
{
    return member->is_named || followed->follows_children;
}

static void drop_targets(struct followed *followed, struct member *member)
{
    targets_remove(&followed->targets, member->target);
    member->target = NO_TARGET;
}

static void take_image(struct followed *followed, struct member *member, struct image *image)
{
    drop_targets(followed, member);
    const size_t first = followed->targets.count;
    complaints_divert(&member->complaint);
    member->result = targets_add(&followed->targets, image);
    complaints_divert(NULL);
    if (followed->targets.count > first)
        member->target = followed->targets.items[first].id;
}

/* Searches the process for tally, and sets the time of the next search. A process without tally may
 * load it later, most likely soon after it starts. So the wait is a quarter of the time since the
 * process was first seen or called exec, up to MOST_BETWEEN_SEARCHES. */
static void search(struct followed *followed, struct member *member)
{
    const uint64_t now = tally_now();
    member->next_search = now + min_u64((now - member->changed_at) / 4, MOST_BETWEEN_SEARCHES);
    complaints_divert(&member->complaint);
    struct image *image = process_open(member->pid);
    complaints_divert(NULL);
    if (image)
        take_image(followed, member, image);
    member->identity.is_running = proc_living_thread(member->pid) != 0;
    if (!image && member->identity.is_running) {
        drop_targets(followed, member);
        member->result = IS_UNREADABLE;
    }
}

static bool needs_search(const struct followed *followed, const struct member *member)
{
    if (member->target != NO_TARGET)
        return !target_is_alive(targets_find(&followed->targets, member->target));
    return member->result == HAS_TALLY ? is_followed(followed, member)
                                       : tally_now() >= member->next_search;
}

/* Notices an exec or an exit. Usually either one makes the memory that we opened unreadable. But a
 * child of vfork() or posix_spawn() was using its parent's memory, which stays readable, so this
 * also compares the process's identity in /proc with the last one seen. */
static void update(struct followed *followed, struct member *member)
{
    const struct proc_identity old = member->identity, new = proc_identity_of(member->pid);
    const bool is_running = new.is_running &&new.start_time == old.start_time;
    const bool has_execed = is_running && new.stack != 0 && new.stack != old.stack;
    member->identity.is_running = is_running;
    if (has_execed)
        member->identity.stack = new.stack;
    if (has_execed || is_running != old.is_running)
        member->changed_at = tally_now();
    if (has_execed || (is_running && needs_search(followed, member)))
        search(followed, member);

    if (!is_followed(followed, member))
        drop_targets(followed, member);
    if (member->target != NO_TARGET)
        targets_find(&followed->targets, member->target)->image->has_ended = !is_running;
}

/* ---- Coming and going ---- */

/* NULL if the process is a member already. */
static struct member *new_member(struct followed *followed, pid_t pid)
{
    for (size_t i = 0; i < followed->member_count; i++) {
        if (followed->members[i].pid == pid && followed->members[i].identity.is_running)
            return NULL;
    }
    followed->members =
        with_room(followed->members, followed->member_count, sizeof *followed->members);
    struct member *member = &followed->members[followed->member_count++];
    *member = (struct member){
        .pid = pid,
        .identity = proc_identity_of(pid),
        .changed_at = tally_now(),
        .result = HAS_NO_TALLY,
    };
    return member;
}

bool followed_add(struct followed *followed, pid_t pid)
{
    struct image *image = process_open(pid);
    if (!image)
        return false;
    struct member *member = new_member(followed, image->pid);
    if (member) {
        member->is_named = true;
        take_image(followed, member, image);
    } else {
        image_close(image);
    }
    return true;
}

/* Skips tally-top itself, which has tally in it and may be the child of a shell that it follows. */
static void add_child(pid_t pid, void *followed)
{
    if (pid != getpid() && proc_living_thread(pid) != 0)
        new_member(followed, pid);
}

static bool is_ended_child(const struct member *member)
{
    return !member->is_named && !member->identity.is_running;
}

static bool is_worth_keeping(const struct followed *followed, const struct member *member)
{
    if (!is_ended_child(member))
        return true;
    size_t later = 0;
    for (size_t i = 0; i < followed->member_count; i++) {
        const struct member *other = &followed->members[i];
        later += is_ended_child(other) && other->target != NO_TARGET &&
                 other->changed_at > member->changed_at;
    }
    return member->target != NO_TARGET && later < MOST_ENDED_CHILDREN;
}

static void forget_ended_children(struct followed *followed)
{
    for (size_t i = followed->member_count; i-- > 0;) {
        if (!is_worth_keeping(followed, &followed->members[i])) {
            drop_targets(followed, &followed->members[i]);
            followed->members[i] = followed->members[--followed->member_count];
        }
    }
}

/* New children are appended to `members`, so the same loop goes on to update them. */
void followed_refresh(struct followed *followed)
{
    for (size_t i = 0; i < followed->member_count; i++) {
        struct member *member = &followed->members[i];
        update(followed, member);
        if (member->identity.is_running && is_followed(followed, member))
            proc_each_child(member->pid, add_child, followed);
    }
    forget_ended_children(followed);
}

void followed_free(struct followed *followed)
{
    targets_free(&followed->targets);
    free(followed->members);
}

/* ---- What is not shown ---- */

static size_t children_with_tally(const struct followed *followed)
{
    size_t count = 0;
    for (size_t i = 0; i < followed->member_count; i++) {
        const struct member *member = &followed->members[i];
        count += !member->is_named && member->identity.is_running && member->result == HAS_TALLY;
    }
    return count;
}

size_t followed_unfollowed(const struct followed *followed)
{
    return followed->follows_children ? 0 : children_with_tally(followed);
}

/* Having no tally is not an error in a child, nor in a named process if children that do have it
 * are being followed. */
bool followed_misses(const struct followed *followed, const struct member *member)
{
    if (!member->identity.is_running || !is_followed(followed, member))
        return false;
    if (member->result == HAS_NO_TALLY)
        return member->is_named &&
               !(followed->follows_children && children_with_tally(followed) > 0);
    return member->result == IS_UNREADABLE;
}

bool followed_explain(const struct followed *followed)
{
    bool is_whole = true;
    for (size_t i = 0; i < followed->member_count; i++) {
        const struct member *member = &followed->members[i];
        if (member->is_named && !member->identity.is_running && member->target == NO_TARGET)
            is_whole = complain("process %d has ended: find a running one with pgrep", member->pid);
        else if (!followed_misses(followed, member))
            continue;
        else if (member->result == HAS_NO_TALLY && followed_unfollowed(followed) > 0)
            is_whole = complain("there is no tally in process %d, but there is in a child process: "
                                "add --children",
                                member->pid);
        else
            is_whole = complain("%s", member->complaint.text);
    }
    return is_whole;
}
