#include "contestants.hpp"

const std::vector<Contestant> &all_contestants()
{
    const char *boost = "install libboost-dev 1.84 or later, or unpack conda-forge's "
                        "libboost-headers and set BOOST_INCLUDE to its include folder";
    static const std::vector<Contestant> contestants = {
        {"tally", "tally, with its usual calls inlined, as in any optimised program", "", true,
         &tally_makers},
        {tally_calls, "tally with TALLY_NO_INLINE: every call goes to its shared library", "", true,
         &tally_calls_makers},
        {"boost", "boost::concurrent_flat_map", boost, true, &boost_makers},
        {"cuckoo", "libcuckoo's cuckoohash_map", "install libcuckoo-dev", true, &cuckoo_makers},
        {"tbb", "oneTBB's concurrent_hash_map", "install libtbb-dev", true, &tbb_makers},
        {"lfht", "liburcu's cds_lfht", "install liburcu-dev", true, &lfht_makers},
        {"glib", "GHashTable behind a read-write lock", "install libglib2.0-dev", true,
         &glib_makers},
        {"sequential", "boost::unordered_flat_map, on one thread only", boost, false,
         &boost_sequential_makers},
    };
    return contestants;
}
