/* Keys: the sets that they come from, and the streams that the timed loops read.
 *
 * Each key of a set has an id, counted from 0. A table of n entries draws on 2n ids and starts out
 * with the even ones. A key's value follows from the key, so that any lookup can be checked. */
#ifndef BENCH_KEYS_HPP
#define BENCH_KEYS_HPP

#include "system.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/* SplitMix64's output function. No two numbers give the same result. */
constexpr uint64_t scramble(uint64_t number)
{
    number = (number + 1) * 0x9e3779b97f4a7c15;
    number = (number ^ number >> 30) * 0xbf58476d1ce4e5b9;
    number = (number ^ number >> 27) * 0x94d049bb133111eb;
    return number ^ number >> 31;
}

class Random
{
public:
    explicit Random(uint64_t seed) : state(scramble(seed)) {}
    uint64_t next() { return scramble(state++); }
    double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

private:
    uint64_t state;
};

template <class Items> void shuffle(Items &items)
{
    Random random(items.size());
    for (size_t i = items.size(); i > 1; i--)
        std::swap(items[i - 1], items[random.next() % i]);
}

/* A string key in a stream. */
struct Text {
    const char *bytes;
    uint32_t length;
    uint32_t id;
};

/* A key as the tables take it. */
inline uint64_t view_of(uint64_t key)
{
    return key;
}

inline std::string_view view_of(const Text &key)
{
    return {key.bytes, key.length};
}

/* A value's high bits follow from its key. The low ones start at zero and are for counting. */
constexpr unsigned count_bits = 40;

inline uint64_t value_of(uint64_t key)
{
    return key << count_bits;
}

inline uint64_t value_of(const Text &key)
{
    return uint64_t{key.id} << count_bits;
}

using Ids = HugeVector<uint32_t>;

/* Keys in the order of use. Strings have their bytes in that order too: a program that looks a key
 * up has usually just read it, so fetching it should not be a cache miss. */
template <class Key> struct Keys {
    HugeVector<Key> items;
    HugeVector<char> bytes;
};

struct IntegerSet {
    using Key = uint64_t;
    Keys<Key> keys(const Ids &ids) const;
};

struct StringSet {
    using Key = Text;
    std::string name;
    std::vector<std::string> list; /* or empty, and `make` makes each key from its id */
    std::string_view (*make)(uint32_t id, char *room) = nullptr;

    Keys<Key> keys(const Ids &ids) const;

    /* The sizes, cut down to what the set can fill. */
    std::vector<size_t> fit(const std::vector<size_t> &sizes) const;
};

/* Keys of about 50 bytes that differ mostly at the end, and keys of 8 to 15 bytes, which is as long
 * as a std::string holds without allocating. */
StringSet url_set();
StringSet short_set();

/* The user's keys if there are any, or else the system's word list. With neither, it says how to
 * get the words and returns no set. */
std::vector<StringSet> listed_sets(const std::vector<std::string> &own_keys);

/* The ids that a table starts with, in an order unrelated to their popularity. */
Ids starting_ids(size_t entries);

/* The first `count` integer keys. */
HugeVector<uint64_t> distinct_integers(size_t count);

enum class Skew { uniform, zipf };
constexpr Skew skews[] = {Skew::uniform, Skew::zipf};

inline const char *skew_name(Skew skew)
{
    return skew == Skew::uniform ? "uniform" : "Zipf";
}

/* The timed loops take this many keys between two looks at the clock. */
constexpr size_t chunk_keys = 1024;

/* Whole chunks of random ids for a table of this size. Low ids are the popular ones. */
Ids draw_ids(size_t entries, Skew skew);

/* The same, but only those that the table starts with. */
Ids draw_present_ids(size_t entries, Skew skew);

#endif
