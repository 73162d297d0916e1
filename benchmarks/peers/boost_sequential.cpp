#include "contestants.hpp"
#include "hash.hpp"
#include "loops.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

namespace
{

template <class Stored, class View> class Sequential : public Adapter
{
public:
    explicit Sequential(size_t capacity) { map.reserve(capacity); }

    bool get(View key, uint64_t &value)
    {
        const auto found = map.find(key);
        if (found == map.end())
            return false;
        value = found->second;
        return true;
    }

    bool add(View key, uint64_t value) { return map.try_emplace(key, value).second; }
    bool remove(View key) { return map.erase(key); }
    void increment(View key) { map[key]++; }
    size_t size() { return map.size(); }

    template <class Visit> void each(Visit visit)
    {
        for (const Pair &pair : map)
            visit(pair.second);
    }

private:
    using Pair = std::pair<const Stored, uint64_t>;
    boost::unordered_flat_map<Stored, uint64_t, Hash, std::equal_to<>, HugeAllocator<Pair>> map;
};

} // namespace

const Makers boost_sequential_makers = {make_integers<Sequential<uint64_t, uint64_t>>,
                                        make_strings<Sequential<std::string, std::string_view>>,
                                        nullptr, make_small_tables<Sequential<uint64_t, uint64_t>>};
