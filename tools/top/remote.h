/* Fetching from an image whose contents may be torn, stale or damaged.
 *
 * A job is all the fetches from one remote_begin() to the next, such as those for one table's
 * snapshot. A fetch of unreadable memory gives zeros and fails the job, whose result is then thrown
 * away, so callers need few error paths. A job also fails once it has fetched too much, which
 * bounds its time and its memory. */
#ifndef TALLY_TOP_REMOTE_H
#define TALLY_TOP_REMOTE_H

#include "image.h"

#include "base/compiler.h"

/* Frees the copies that the last job made, and starts a job on `image`. Pass NULL just to free
 * them. */
void remote_begin(struct image *image);

/* Empties the cache, so that later fetches see the memory as it is after this call. */
void remote_renew(void);

/* Fails the job unless `condition` holds, as it always would in undamaged memory. Returns false if
 * the job has failed, now or earlier. */
bool remote_expect(bool condition);

static inline bool remote_is_sound(void)
{
    return remote_expect(true);
}

/* Whether a copied bool is 0 or 1. It must not be read as a bool otherwise. */
static inline bool remote_is_flag(const void *flag)
{
    return *(const unsigned char *)flag <= 1;
}

/* Returns remote_is_sound(). */
bool remote_read(uint64_t address, void *out, size_t bytes);

/* Like remote_read(), but fetches only these bytes and not the whole block around them. Use it when
 * nothing nearby will be wanted, so as not to pull other cache lines away from the target's
 * processors. */
bool remote_read_alone(uint64_t address, void *out, size_t bytes);

/* Returns a copy that lasts as long as the job. `bytes` is allocated unchecked, so the caller must
 * bound any size that came from the target. */
__attribute__((returns_nonnull)) void *remote_copy(const void *address, size_t bytes);

/* Copies a string, cut off at `most` bytes. Returns NULL for NULL. An unreadable string comes back
 * empty, and does not fail the job. */
const char *remote_text(const char *address, size_t most);

/* The bytes fetched by all jobs so far, plus a fixed amount for each fetch. It measures work done
 * without depending on the speed or load of the machine. */
uint64_t remote_spent(void);

#endif
