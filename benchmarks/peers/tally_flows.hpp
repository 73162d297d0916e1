/* tally's flow tables, as TALLY_MAP declares them. */
#ifndef BENCH_PEERS_TALLY_FLOWS_HPP
#define BENCH_PEERS_TALLY_FLOWS_HPP

#include "loops.hpp"

#include <tally/typed.h>

TALLY_MAP(flows4, Tuple4, Counters, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_MAP(flows6, Tuple6, Counters, tally_map_hash_bytes, tally_map_equal_bytes);

inline tally_action count_packet(bool found, Counters *counters, void *context)
{
    const uint64_t time = *static_cast<const uint64_t *>(context);
    if (!found)
        counters->first_seen = time;
    counters->count(time);
    return TALLY_STORE;
}

inline tally_action count_nth_packet(bool found, Counters *counters, size_t index, void *)
{
    uint64_t time = index;
    return count_packet(found, counters, &time);
}

/* The wrappers of a map differ in name, so a template cannot serve both. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names. */
#define FLOWS_ADAPTER(Name, P)                                                                \
    struct Name : Adapter {                                                                   \
        P##_table *table = tally_typed_new(P, nullptr);                                       \
        static void settle() { tally_barrier(); }                                             \
        bool add(const P##_key &key) { return P##_add(table, key, {}, nullptr) == TALLY_OK; } \
        void count(const P##_key &key, uint64_t time)                                         \
        {                                                                                     \
            P##_update(table, key, count_packet, &time);                                      \
        }                                                                                     \
        bool get(const P##_key &key, Counters &counters)                                      \
        {                                                                                     \
            return P##_get(table, key, &counters);                                            \
        }                                                                                     \
        void count_burst(const P##_key *keys, size_t total)                                   \
        {                                                                                     \
            P##_update_many(table, keys, total, count_nth_packet, nullptr, nullptr);          \
        }                                                                                     \
        template <class Visit> void each(Visit visit)                                         \
        {                                                                                     \
            tally_map_for_each (P, table, key, counters)                                      \
                visit(counters);                                                              \
        }                                                                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FLOWS_ADAPTER(Flows4, flows4);
FLOWS_ADAPTER(Flows6, flows6);

#endif
