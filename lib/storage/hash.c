#include "storage/hash.h"

#include "base/misuse.h"
#include "base/sanitizers.h"

#include <pthread.h>
#include <string.h>
#include <tally/obj.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct secret tally_random_secret, tally_checksum_secret;
static struct secret private_secret;
static _Atomic bool secrets_are_filled;

static void fill_secrets(void)
{
    if (getentropy(&tally_random_secret, sizeof(struct secret)) != 0 ||
        getentropy(&tally_checksum_secret, sizeof(struct secret)) != 0 ||
        getentropy(&private_secret, sizeof(struct secret)) != 0)
        tally_misuse("getentropy", "the system gave no random bytes to hash with");
    atomic_store(&secrets_are_filled, true);
}

void tally_secrets_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_secrets);
}

/* Not XXH3_generateSecret_fromSeed(), which only adds the seed to public words. */
void tally_secret_from_seed(struct secret *secret, uint64_t seed)
{
    for (size_t i = 0; i < sizeof secret->words / sizeof *secret->words; i++)
        secret->words[i] = XXH3_64bits_withSeed(&seed, sizeof seed, i);
}

static OUT_OF_LINE uint64_t hash_long(const struct secret *secret, const void *bytes, size_t length)
{
    return XXH3_64bits_withSecret(bytes, length, secret, sizeof *secret);
}

/* With long keys out of line, the code for short ones needs no stack frame. */
uint64_t tally_hash_with(const struct secret *secret, const void *bytes, size_t length)
{
    if (length > 128)
        return hash_long(secret, bytes, length);
    return XXH3_64bits_withSecret(bytes, length, secret, sizeof *secret);
}

uint64_t tally_hash_privately(uint64_t number)
{
    return tally_hash_with(&private_secret, &number, sizeof number);
}

static OUT_OF_LINE uint64_t prepare_and_hash(const void *bytes, size_t length)
{
    tally_secrets_prepare();
    return tally_hash_with(&tally_random_secret, bytes, length);
}

/* A program may hash every key through here, so it skips pthread_once() when it can. But a race
 * checker that cannot see the library's atomics needs that call, to order the secrets' filling. */
uint64_t tally_hash_bytes(const void *bytes, size_t length)
{
    if (UNLIKELY(!atomic_load(&secrets_are_filled) || race_checker_is_blind()))
        return prepare_and_hash(bytes, length);
    return tally_hash_with(&tally_random_secret, bytes, length);
}

uint64_t tally_hash_cstr(const char *string)
{
    return tally_hash_bytes(string, strlen(string));
}

/* At a constant length, XXH3 comes down to a dozen instructions. */
__attribute__((flatten)) uint64_t tally_hash_u64(uint64_t number)
{
    return tally_hash_bytes(&number, sizeof number);
}
