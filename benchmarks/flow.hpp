/* A flow table: from the tuple in a packet's headers to 32 bytes of counters. */
#ifndef BENCH_FLOW_HPP
#define BENCH_FLOW_HPP

#include "table.hpp"

#include <cstring>

template <size_t size> struct Tuple {
    uint8_t bytes[size];

    bool operator==(const Tuple &other) const { return memcmp(bytes, other.bytes, size) == 0; }
};

using Tuple4 = Tuple<13>;
using Tuple6 = Tuple<37>;

/* Flows have no value to check but their counts. */
template <size_t size> uint64_t value_of(const Tuple<size> &)
{
    return 0;
}

template <class KeyType> struct TupleSet {
    using Key = KeyType;

    Keys<Key> keys(const Ids &ids) const
    {
        Keys<Key> keys;
        keys.items.resize(ids.size());
        for (size_t i = 0; i < ids.size(); i++) {
            Random random(ids[i]);
            uint64_t words[sizeof(Key) / 8 + 1];
            for (uint64_t &word : words)
                word = random.next();
            memcpy(&keys.items[i], words, sizeof(Key));
        }
        return keys;
    }
};

struct Counters {
    uint64_t packets, octets, first_seen, last_seen;

    void count(uint64_t time)
    {
        packets++;
        octets += 64 + time;
        last_seen = time;
    }
};

template <class KeyType> class FlowTable
{
public:
    using Key = KeyType;

    virtual ~FlowTable() = default;
    virtual Outcome add(const Key *keys, size_t count) = 0;

    /* Each counts a packet for each key, which is present. The second uses the table's batch call.
     */
    virtual void count(const Key *keys, size_t count) = 0;
    virtual void count_burst(const Key *keys, size_t count) = 0;

    /* Reads each key's counters, and sums the first_seen, which stay 0. */
    virtual Outcome look_up(const Key *keys, size_t count) = 0;

    /* The flows, and the sum of their packets. */
    virtual Outcome walk() = 0;
    virtual void settle() = 0;
};

#endif
