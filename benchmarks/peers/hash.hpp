/* The hash that every peer gets. For integers it is the multiply-and-fold that Boost itself uses,
 * and for strings XXH3, inlined. Unlike tally's, neither has a secret to pay for. */
#ifndef BENCH_PEERS_HASH_HPP
#define BENCH_PEERS_HASH_HPP

#include "flow.hpp"

#include <cstdint>
#include <string_view>
#include <type_traits>

/* The analyzer would go through all of xxHash again for each caller. */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

struct Hash {
    using is_transparent = void;           /* a lookup need not build a std::string */
    using is_avalanching = std::true_type; /* Boost need not mix it again */

    size_t operator()(uint64_t key) const
    {
        const __uint128_t product = __uint128_t{key} * 0x9e3779b97f4a7c15;
        return static_cast<size_t>(product ^ product >> 64);
    }

    size_t operator()(std::string_view key) const { return XXH3_64bits(key.data(), key.size()); }

    template <size_t size> size_t operator()(const Tuple<size> &key) const
    {
        return XXH3_64bits(key.bytes, size);
    }
};

#endif
