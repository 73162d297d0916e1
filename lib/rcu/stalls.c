#include "rcu/stalls.h"

#include "base/lock.h"
#include "base/wait_log.h"
#include "model/diagnosis.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct past_stalls tally_past_stalls;

/* Two threads that note stalls at once can leave a mixture of the two, which is still a stall. */
void tally_stall_note(struct past_stall *past, const struct reader *reader, uint64_t since,
                      uint64_t now)
{
    if (in_seconds(time_from(since, now)) < STALLED_SECONDS)
        return;
    atomic_store(&past->thread_id, atomic_load(&reader->thread_id));
    atomic_store(&past->seen_at, now);
    atomic_store(&past->since, since);
}

static void forget_stalls(void)
{
    atomic_store(&tally_past_stalls.reader.since, 0);
    atomic_store(&tally_past_stalls.release.since, 0);
}

FORK_GUARD(guard, .in_child = forget_stalls);

static void keep_longer(tally_stall *stall, const struct reader *reader, uint64_t since,
                        uint64_t now)
{
    const double seconds = since != 0 ? in_seconds(time_from(since, now)) : 0;
    if (seconds > stall->seconds)
        *stall = (tally_stall){.seconds = seconds, .thread_id = atomic_load(&reader->thread_id)};
}

/* The reader is looked at afresh, since the grace period may have nobody to see that it is over. */
void tally_stalls_add(const struct reader *reader, uint64_t counter, uint64_t now,
                      tally_process_snapshot *out)
{
    if (nesting_of(counter) != 0 && epoch_of(counter) == atomic_load(&reader->awaited_epoch))
        keep_longer(&out->reader, reader, atomic_load(&reader->awaited_since), now);
    keep_longer(&out->release, reader, relaxed_load(&reader->releasing_since), now);
}

static tally_stall recall(const struct past_stall *past, tally_stall current, uint64_t now)
{
    if (current.seconds >= STALLED_SECONDS)
        return current;
    const uint64_t since = atomic_load(&past->since), seen_at = atomic_load(&past->seen_at);
    if (since == 0 || time_from(seen_at, now) >= RECENT_PERIODS * PERIOD)
        return (tally_stall){0};
    return (tally_stall){.seconds = in_seconds(time_from(since, seen_at)),
                         .thread_id = atomic_load(&past->thread_id)};
}

void tally_stalls_recall(const struct past_stalls *past, uint64_t now, tally_process_snapshot *out)
{
    out->recent_reader = recall(&past->reader, out->reader, now);
    out->recent_release = recall(&past->release, out->release, now);
}

static void read_name(const char *process, tally_stall *stall)
{
    if (stall->seconds < STALLED_SECONDS)
        return;
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/task/%" PRIu64 "/comm", process, stall->thread_id);
    const int saved = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    char *name = stall->thread_name;
    const ssize_t length = file >= 0 ? read(file, name, sizeof stall->thread_name) : 0;
    name[length > 0 ? length - 1 : 0] = '\0'; /* in place of the newline */
    if (file >= 0)
        close(file);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved;
}

void tally_stalls_name(const char *process, tally_process_snapshot *out)
{
    read_name(process, &out->reader);
    read_name(process, &out->release);
    read_name(process, &out->recent_reader);
    read_name(process, &out->recent_release);
}
