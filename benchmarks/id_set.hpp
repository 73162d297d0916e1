/* A set of 64-bit ids, as a search keeps to know where it has been. */
#ifndef BENCH_ID_SET_HPP
#define BENCH_ID_SET_HPP

#include <cstddef>
#include <cstdint>

class IdSet
{
public:
    virtual ~IdSet() = default;

    /* Each returns how many of the ids were new. The second uses the set's best call for arrays,
     * and takes at most chunk_keys. */
    virtual size_t add(const uint64_t *ids, size_t count) = 0;
    virtual size_t add_batch(const uint64_t *ids, size_t count) = 0;

    /* Returns how many are present. */
    virtual size_t look_up(const uint64_t *ids, size_t count) = 0;
    virtual void settle() = 0;
};

#endif
