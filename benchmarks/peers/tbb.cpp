#include "contestants.hpp"
#include "hash.hpp"
#include "loops.hpp"

#include <oneapi/tbb/concurrent_hash_map.h>

namespace
{

template <class Stored, class View> class Tbb : public Adapter
{
public:
    explicit Tbb(size_t capacity) : map(capacity) {}

    bool get(View key, uint64_t &value)
    {
        typename Map::const_accessor entry;
        if (!map.find(entry, key))
            return false;
        value = entry->second;
        return true;
    }

    bool add(View key, uint64_t value)
    {
        /* The form without an accessor locks less, but for strings it would need a std::string. */
        if constexpr (std::is_same_v<Stored, View>) {
            return map.insert(Pair(key, value));
        } else {
            typename Map::accessor entry;
            const bool added = map.insert(entry, key);
            if (added)
                entry->second = value;
            return added;
        }
    }

    bool remove(View key) { return map.erase(key); }
    size_t size() { return map.size(); }

    void increment(View key)
    {
        typename Map::accessor entry;
        map.insert(entry, key);
        entry->second++;
    }

    template <class Visit> void each(Visit visit)
    {
        for (const Pair &pair : map)
            visit(pair.second);
    }

private:
    struct HashCompare {
        using is_transparent = void;
        static size_t hash(View key) { return Hash()(key); }
        static bool equal(View one, View other) { return one == other; }
    };

    using Pair = std::pair<const Stored, uint64_t>;
    using Map = tbb::concurrent_hash_map<Stored, uint64_t, HashCompare, HugeAllocator<Pair>>;
    Map map;
};

} // namespace

const Makers tbb_makers = {make_integers<Tbb<uint64_t, uint64_t>>,
                           make_strings<Tbb<std::string, std::string_view>>, nullptr,
                           make_small_tables<Tbb<uint64_t, uint64_t>>};
