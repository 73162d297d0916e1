#include "rcu/grace.h"

#include "base/wait.h"
#include "rcu/readers.h"
#include "rcu/thread.h"

#include <urcu/arch.h>

/* A poll looks at each reader this many times, which is long enough for one that is running to
 * finish its call. */
enum { LOOKS = 8 };

/* The readers that may still be in the section in which the grace period found them. */
static struct holdout {
    const struct reader *reader;
    uint32_t epoch;
} holdouts[MOST_THREADS];
static uint32_t holdout_count;

struct grace_times tally_grace_times;

static void race_checker_end_grace(void)
{
    if (__tsan_acquire)
        __tsan_acquire(GRACE_TOKEN);
}

/* The time is stored before the epoch, so an observer that sees this epoch never pairs it with the
 * time of an earlier section. */
static void add_holdout(struct reader *reader, uint32_t epoch, uint64_t now)
{
    holdouts[holdout_count++] = (struct holdout){reader, epoch};
    atomic_store(&reader->awaited_since, now);
    atomic_store(&reader->awaited_epoch, epoch);
}

/* After the fence, a reader either shows its section here, or will see every store made so far. */
void tally_grace_begin(void)
{
    tally_liburcu_fence_readers();
    const uint64_t now = tally_now();
    holdout_count = 0;
    for (uint32_t number = 0; number < tally_thread_numbers(); number++) {
        struct reader *reader = tally_reader(number);
        const uint64_t counter = tally_reader_look(reader);
        if (nesting_of(counter) != 0)
            add_holdout(reader, epoch_of(counter), now);
    }
    atomic_store(&tally_grace_times.progressed, now);
    atomic_store(&tally_grace_times.began, now);
}

/* It first advances the epoch, so that the reader's next section differs from the awaited one. */
static bool is_past(struct holdout holdout)
{
    tally_liburcu_advance_past(holdout.epoch);
    const uint64_t counter = tally_reader_look(holdout.reader);
    return nesting_of(counter) == 0 || epoch_of(counter) != holdout.epoch;
}

bool tally_grace_poll(void)
{
    const uint32_t before = holdout_count;
    for (unsigned look = 0; look < LOOKS && holdout_count > 0; look++) {
        for (uint32_t i = holdout_count; i-- > 0;) {
            if (is_past(holdouts[i]))
                holdouts[i] = holdouts[--holdout_count];
        }
        caa_cpu_relax();
    }
    const uint64_t now = tally_now();
    if (holdout_count > 0)
        tally_stall_note(&tally_past_stalls.reader, holdouts[0].reader,
                         atomic_load(&holdouts[0].reader->awaited_since), now);
    if (holdout_count < before)
        atomic_store(&tally_grace_times.progressed, now);
    if (holdout_count > 0 || tally_readers_are_unnumbered())
        return false;
    /* A reader's last loads may have been overtaken by its store to the counter. */
    tally_liburcu_fence_readers();
    tally_grace_end();
    return true;
}

bool tally_grace_needs_liburcu(void)
{
    return holdout_count == 0 && tally_readers_can_synchronize();
}

void tally_grace_end(void)
{
    race_checker_end_grace();
    atomic_store(&tally_grace_times.began, 0);
    atomic_store(&tally_grace_times.progressed, 0);
}

void tally_grace_wait(void)
{
    ASSERT(!section_is_open());
    tally_readers_synchronize(tally_self.number);
    /* ThreadSanitizer cannot see liburcu's loads, so load each counter here to show it the
     * ordering. */
    for (uint32_t number = 0; INSTRUMENTED && number < tally_thread_numbers(); number++)
        tally_reader_look(tally_reader(number));
    race_checker_end_grace();
}

uint64_t tally_grace_age(void)
{
    const uint64_t began = atomic_load(&tally_grace_times.began);
    return began == 0 ? 0 : max_u64(time_since(began), 1);
}

/* This advances the epoch as a poll would. Otherwise, if the collector were suspended before its
 * first poll, the caller's later sections would have the same epoch, and be mistaken for the one
 * that is awaited. */
bool tally_grace_awaits_caller(void)
{
    if (!section_is_open())
        return false;
    const uint32_t epoch = epoch_of(tally_reader_look(tally_self.reader));
    if (epoch != atomic_load(&tally_self.reader->awaited_epoch))
        return tally_readers_are_unnumbered();
    tally_liburcu_advance_past(epoch);
    return true;
}
