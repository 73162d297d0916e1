#include "contestants.hpp"
#include "hash.hpp"
#include "loops.hpp"

#include <boost/unordered/concurrent_flat_map.hpp>

namespace
{

template <class Stored, class View> class Boost : public Adapter
{
public:
    static constexpr bool has_batches = true;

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

    template <class Visit> void each(Visit visit)
    {
        map.cvisit_all([&](const Pair &pair) { visit(pair.second); });
    }

private:
    using Pair = std::pair<const Stored, uint64_t>;
    boost::concurrent_flat_map<Stored, uint64_t, Hash, std::equal_to<>, HugeAllocator<Pair>> map;
};

} // namespace

const Makers boost_makers = {make_integers<Boost<uint64_t, uint64_t>>,
                             make_strings<Boost<std::string, std::string_view>>, nullptr};
