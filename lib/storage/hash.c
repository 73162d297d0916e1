#include "storage/hash.h"

#include "base/misuse.h"

#include <pthread.h>
#include <string.h>
#include <tally/obj.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Both odd: the fractions of the golden ratio and of the root of 3. */
const uint64_t tally_mix_factors[2] = {GOLDEN_RATIO, UINT64_C(0xbb67ae8584caa73b)};

struct secret tally_random_secret, tally_fixed_secret, tally_checksum_secret;
static struct secret private_secret;

static void fill_secrets(void)
{
    if (getentropy(&tally_random_secret, sizeof(struct secret)) != 0 ||
        getentropy(&tally_checksum_secret, sizeof(struct secret)) != 0 ||
        getentropy(&private_secret, sizeof(struct secret)) != 0)
        tally_misuse("getentropy", "the system gave no random bytes to hash with");
    XXH3_generateSecret_fromSeed(&tally_fixed_secret, 1);
}

void tally_secrets_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_secrets);
}

uint64_t tally_hash_with(const struct secret *secret, const void *bytes, size_t length)
{
    return XXH3_64bits_withSecret(bytes, length, secret, sizeof *secret);
}

uint64_t tally_hash_privately(uint64_t number)
{
    return tally_hash_with(&private_secret, &number, sizeof number);
}

uint64_t tally_hash_bytes(const void *bytes, size_t length)
{
    tally_secrets_prepare();
    return tally_hash_with(&tally_random_secret, bytes, length);
}

uint64_t tally_hash_cstr(const char *string)
{
    return tally_hash_bytes(string, strlen(string));
}

uint64_t tally_hash_u64(uint64_t number)
{
    return tally_hash_bytes(&number, sizeof number);
}
