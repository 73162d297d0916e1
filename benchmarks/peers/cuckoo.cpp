#include "contestants.hpp"
#include "hash.hpp"
#include "loops.hpp"

#include <libcuckoo/cuckoohash_map.hh>

namespace
{

template <class Stored, class View> class Cuckoo : public Adapter
{
public:
    explicit Cuckoo(size_t capacity) : map(capacity > 0 ? capacity : libcuckoo::DEFAULT_SIZE) {}

    bool get(View key, uint64_t &value) { return map.find(key, value); }
    bool add(View key, uint64_t value) { return map.insert(key, value); }
    bool remove(View key) { return map.erase(key); }
    size_t size() { return map.size(); }

    void increment(View key)
    {
        const auto add_one = [](uint64_t &value) { value++; };
        map.upsert(key, add_one, uint64_t{1});
    }

    template <class Visit> void each(Visit visit)
    {
        for (const Pair &pair : map.lock_table())
            visit(pair.second);
    }

private:
    using Pair = std::pair<const Stored, uint64_t>;
    libcuckoo::cuckoohash_map<Stored, uint64_t, Hash, std::equal_to<>, HugeAllocator<Pair>> map;
};

} // namespace

const Makers cuckoo_makers = {make_integers<Cuckoo<uint64_t, uint64_t>>,
                              make_strings<Cuckoo<std::string, std::string_view>>, nullptr};
