#include "keys.hpp"

#include "key_files.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <unistd.h>

namespace
{

/* Ranks from 1 to n, with chances in proportion to rank^-0.99, by Hörmann and Derflinger's
 * rejection-inversion: it is exact and needs no table. */
class Zipf
{
public:
    explicit Zipf(size_t n)
        : ranks(static_cast<double>(n)), low(area(1.5) - 1), high(area(ranks + 0.5)),
          sure(2 - inverse_area(area(2.5) - std::pow(2, -exponent)))
    {
    }

    uint64_t draw(Random &random) const
    {
        for (;;) {
            const double point = low + random.fraction() * (high - low);
            const double x = inverse_area(point), rank = std::clamp(std::round(x), 1.0, ranks);
            if (rank - x <= sure || point >= area(rank + 0.5) - std::pow(rank, -exponent))
                return static_cast<uint64_t>(rank);
        }
    }

private:
    static constexpr double exponent = 0.99, rest = 1 - exponent;
    static double area(double x) { return std::pow(x, rest) / rest; }
    static double inverse_area(double y) { return std::pow(y * rest, 1 / rest); }

    double ranks, low, high, sure;
};

constexpr size_t longest_made = 64;

std::string_view make_short(uint32_t id, char *key)
{
    const uint64_t words[] = {scramble(id), scramble(~uint64_t{id})};
    memcpy(key, words, sizeof words);
    return {key, 8 + (words[1] >> 61)};
}

std::string_view make_url(uint32_t id, char *url)
{
    static constexpr std::string_view hosts[] = {"https://example.com/", "https://www.example.org/",
                                                 "https://shop.example.net/",
                                                 "https://static.example.com/"};
    static constexpr std::string_view folders[] = {"users/", "articles/", "images/large/",
                                                   "api/v2/orders/"};
    const uint64_t bits = scramble(id);
    const std::string_view host = hosts[bits % 4], folder = folders[bits / 4 % 4];
    char *end = std::copy(host.begin(), host.end(), url);
    end = std::copy(folder.begin(), folder.end(), end);
    end = std::to_chars(end, url + longest_made, bits, 16).ptr;
    return {url, static_cast<size_t>(end - url)};
}

} // namespace

Keys<uint64_t> IntegerSet::keys(const Ids &ids) const
{
    Keys<uint64_t> keys;
    keys.items.resize(ids.size());
    std::transform(ids.begin(), ids.end(), keys.items.begin(), scramble);
    return keys;
}

Keys<Text> StringSet::keys(const Ids &ids) const
{
    size_t room = 0;
    for (const uint32_t id : ids)
        room += list.empty() ? longest_made : list[id].size();
    Keys<Text> keys;
    keys.items.reserve(ids.size());
    keys.bytes.resize(room);
    char *end = keys.bytes.data();
    for (const uint32_t id : ids) {
        char made[longest_made];
        const std::string_view key = list.empty() ? make(id, made) : list[id];
        keys.items.push_back({end, static_cast<uint32_t>(key.size()), id});
        end = std::copy(key.begin(), key.end(), end);
    }
    return keys;
}

std::vector<size_t> StringSet::fit(const std::vector<size_t> &sizes) const
{
    std::vector<size_t> fitted = sizes;
    if (!list.empty())
        for (size_t &size : fitted)
            size = std::min(size, list.size() / 2);
    fitted.erase(std::unique(fitted.begin(), fitted.end()), fitted.end());
    return fitted;
}

StringSet url_set()
{
    return {"URLs", {}, make_url};
}

StringSet short_set()
{
    return {"short keys", {}, make_short};
}

std::vector<StringSet> listed_sets(const std::vector<std::string> &own_keys)
{
    const char *words = "/usr/share/dict/american-english-huge";
    if (!own_keys.empty())
        return {{"your keys", own_keys}};
    if (access(words, F_OK) == 0)
        return {{"words", read_key_file(words)}};
    std::printf("Skipped words: install wamerican-huge, or give a word list to --keys.\n");
    return {};
}

Ids starting_ids(size_t entries)
{
    Ids ids(entries);
    for (size_t i = 0; i < entries; i++)
        ids[i] = static_cast<uint32_t>(2 * i);
    shuffle(ids);
    return ids;
}

HugeVector<uint64_t> distinct_integers(size_t count)
{
    HugeVector<uint64_t> keys(count);
    for (size_t i = 0; i < count; i++)
        keys[i] = scramble(i);
    return keys;
}

Ids draw_present_ids(size_t entries, Skew skew)
{
    Ids ids = draw_ids(entries, skew);
    for (uint32_t &id : ids)
        id -= id % 2;
    return ids;
}

Ids draw_ids(size_t entries, Skew skew)
{
    /* At the least too many for a branch predictor to learn. For a large table they touch far
     * more than the caches hold before they repeat. */
    Ids ids(std::clamp<size_t>(entries / 512, 512, 8192) * chunk_keys);
    Random random(entries);
    const Zipf zipf(2 * entries);
    for (uint32_t &id : ids)
        id = static_cast<uint32_t>(skew == Skew::zipf ? zipf.draw(random) - 1
                                                      : random.next() % (2 * entries));
    return ids;
}
