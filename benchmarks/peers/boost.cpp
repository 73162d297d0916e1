#include "contestants.hpp"
#include "hash.hpp"
#include "loops.hpp"

#include <algorithm>
#include <boost/unordered/concurrent_flat_map.hpp>
#include <boost/unordered/concurrent_flat_set.hpp>

namespace
{

template <class Stored, class View> class Boost : public Adapter
{
public:
    static constexpr bool has_batches = true, has_increment_batch = true;

    explicit Boost(size_t capacity) { map.reserve(capacity); }

    bool get(View key, uint64_t &value)
    {
        return map.cvisit(key, [&](const Pair &pair) { value = pair.second; });
    }

    Outcome get_batch(const uint64_t *keys)
    {
        uint64_t sum = 0;
        const size_t found =
            map.cvisit(keys, keys + batch_keys, [&](const Pair &pair) { sum += pair.second; });
        return {found, sum};
    }

    bool add(View key, uint64_t value) { return map.try_emplace(key, value); }
    bool remove(View key) { return map.erase(key); }
    size_t size() { return map.size(); }

    void increment(View key)
    {
        map.try_emplace_or_visit(key, uint64_t{1}, [](Pair &pair) { pair.second++; });
    }

    /* A bulk visit overlaps the cache misses, but cannot add. It goes through the keys in order, so
     * those that it passes over are the absent ones, which are then counted one by one. */
    void increment_batch(const uint64_t *keys, size_t count)
    {
        for (size_t first = 0; first < count; first += batch_keys) {
            const uint64_t *next = keys + first, *end = keys + std::min(count, first + batch_keys);
            uint64_t absent[batch_keys], *absent_end = absent;
            map.visit(next, end, [&](Pair &pair) {
                pair.second++;
                while (*next != pair.first)
                    *absent_end++ = *next++;
                next++;
            });
            absent_end = std::copy(next, end, absent_end);
            std::for_each(absent, absent_end, [&](uint64_t key) { increment(key); });
        }
    }

    template <class Visit> void each(Visit visit)
    {
        map.cvisit_all([&](const Pair &pair) { visit(pair.second); });
    }

private:
    using Pair = std::pair<const Stored, uint64_t>;
    boost::concurrent_flat_map<Stored, uint64_t, Hash, std::equal_to<>, HugeAllocator<Pair>> map;
};

template <class Key> class Flows : public Adapter
{
public:
    bool add(const Key &key) { return map.try_emplace(key); }

    void count(const Key &key, uint64_t time)
    {
        map.try_emplace_or_visit(key, Counters{1, 64 + time, time, time},
                                 [&](Pair &pair) { pair.second.count(time); });
    }

    /* A bulk visit, which is enough since every flow is present. */
    void count_burst(const Key *keys, size_t count)
    {
        uint64_t time = 0;
        map.visit(keys, keys + count, [&](Pair &pair) { pair.second.count(time++); });
    }

    bool get(const Key &key, Counters &counters)
    {
        return map.cvisit(key, [&](const Pair &pair) { counters = pair.second; });
    }

    template <class Visit> void each(Visit visit)
    {
        map.cvisit_all([&](const Pair &pair) { visit(pair.second); });
    }

private:
    using Pair = std::pair<const Key, Counters>;
    boost::concurrent_flat_map<Key, Counters, Hash, std::equal_to<>, HugeAllocator<Pair>> map;
};

/* Its insert of a range takes the keys one at a time too, and does not say which were new. */
class IdsSeen : public Adapter
{
public:
    bool add(uint64_t id) { return set.insert(id); }
    bool has(uint64_t id) { return set.contains(id); }

private:
    boost::concurrent_flat_set<uint64_t, Hash, std::equal_to<>, HugeAllocator<uint64_t>> set;
};

} // namespace

const Makers boost_makers = {make_integers<Boost<uint64_t, uint64_t>>,
                             make_strings<Boost<std::string, std::string_view>>,
                             nullptr,
                             make_small_tables<Boost<uint64_t, uint64_t>>,
                             make_flows<Flows<Tuple4>, Tuple4>,
                             make_flows<Flows<Tuple6>, Tuple6>,
                             make_id_set<IdsSeen>};
