/* Fetching from an image whose contents may be torn, stale or damaged.
 *
 * Work comes in jobs, such as one table's snapshot, one at a time. A fetch that cannot be served
 * gives zeros and fails the job, whose result is then thrown away, so callers need few error paths.
 * A job also fails once it has fetched too much, which bounds its time and its memory. */
#ifndef TALLY_TOP_REMOTE_H
#define TALLY_TOP_REMOTE_H

#include "image.h"

#include "base/compiler.h"

/* Frees the copies that the last job made. With NULL it does nothing more. */
void remote_begin(struct image *image);

/* A fetch may repeat what an earlier one saw, but not one from before this call. */
void remote_renew(void);

/* For what is always so in sound memory. False if the job has failed, by this or earlier. */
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

/* The same, where nothing nearby will be wanted. It takes no other cache lines from the target. */
bool remote_read_alone(uint64_t address, void *out, size_t bytes);

/* A copy that lasts as long as the job. The caller keeps `bytes` within reason. */
__attribute__((returns_nonnull)) void *remote_copy(const void *address, size_t bytes);

/* Cut off at `most` bytes. NULL stays NULL. Text that is not there is empty, and no failure. */
const char *remote_text(const char *address, size_t most);

/* Bytes that jobs have been charged for, ever: a measure of work that no clock disturbs. */
uint64_t remote_spent(void);

#endif
