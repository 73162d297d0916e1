/* The user's shares of hits and updates, on random integers or on those of a file.
 *
 * Updates come in pairs that leave the table as it was: a key that is present is removed and added
 * again, and one that is absent is added and removed. So the share of hits does not drift. */
#include "arena.hpp"
#include "workloads.hpp"

#include <unordered_map>

namespace
{

/* The keys of a file. As in every set, those with even ids are the ones in the table. */
struct FileSet {
    std::vector<uint64_t> present, absent;
    Ids lines;

    /* Picks keys at random for the table, until they cover nearly this share of the lines. */
    FileSet(const std::vector<uint64_t> &file, double hits)
    {
        std::unordered_map<uint64_t, size_t> repeats;
        std::vector<uint64_t> distinct;
        for (const uint64_t key : file)
            if (repeats[key]++ == 0)
                distinct.push_back(key);
        shuffle(distinct);
        std::unordered_map<uint64_t, uint32_t> ids;
        auto room =
            static_cast<size_t>(std::llround(hits / 100 * static_cast<double>(file.size())));
        for (const uint64_t key : distinct) {
            const bool fits = repeats[key] <= room;
            std::vector<uint64_t> &list = fits ? present : absent;
            ids[key] = static_cast<uint32_t>(2 * list.size() + (fits ? 0 : 1));
            list.push_back(key);
            room -= fits ? repeats[key] : 0;
        }
        for (const uint64_t key : file)
            lines.push_back(ids[key]);
    }

    Keys<uint64_t> keys(const Ids &ids) const
    {
        Keys<uint64_t> keys;
        for (const uint32_t id : ids)
            keys.items.push_back((id % 2 == 0 ? present : absent)[id / 2]);
        return keys;
    }
};

Ids random_ids(size_t entries, double hits)
{
    Ids ids = draw_present_ids(entries, Skew::uniform);
    Random random(0);
    for (uint32_t &id : ids)
        id += random.fraction() >= hits / 100;
    return ids;
}

/* Whole chunks of operations, each with the id of its key. */
struct Script {
    Ids ids;
    std::vector<Operation> operations;

    /* Goes round a short source until a branch predictor could not learn the operations. */
    Script(const Ids &source, double updates)
    {
        const double pair_chance = updates / (200 - updates);
        Random random(1);
        for (size_t i = 0;
             i < source.size() || ids.size() < 512 * chunk_keys || ids.size() % chunk_keys != 0;
             i++) {
            const uint32_t id = source[i % source.size()];
            const bool pair_fits = ids.size() % chunk_keys != chunk_keys - 1, present = id % 2 == 0;
            if (pair_fits && random.fraction() < pair_chance) {
                append(id, present ? Operation::remove : Operation::add);
                append(id, present ? Operation::add : Operation::remove);
            } else {
                append(id, Operation::get);
            }
        }
    }

    void append(uint32_t id, Operation operation)
    {
        ids.push_back(id);
        operations.push_back(operation);
    }
};

template <class Set>
void race(const Set &set, size_t entries, const Ids &source, const Options &options,
          std::vector<Sheet> &sheets)
{
    const Script script(source, options.updates);
    Stream<uint64_t> stream(set, script.ids);
    for (size_t i = 0; i < script.ids.size(); i++)
        if (script.operations[i] != Operation::get && script.ids[i] % 2 == 0)
            stream.answers[i / chunk_keys].found--;
    /* Otherwise a lookup may fall between the halves of another thread's pair. */
    const bool answers_hold = options.updates == 0 || options.threads.back() == 1;
    const auto work = [&](IntegerTable &table, const uint64_t *keys, const Outcome &answer,
                          Lane &lane) {
        const auto first = static_cast<size_t>(keys - stream.keys.items.data());
        const Outcome outcome = table.mix(keys, &script.operations[first], chunk_keys);
        lane.seen += outcome;
        lane.right.found += answers_hold ? answer.found : outcome.found;
    };

    const auto hits =
        std::count_if(source.begin(), source.end(), [](uint32_t id) { return id % 2 == 0; });
    Arena<IntegerTable> arena(options.growers(entries), set, entries, Sizing::grown);
    arena.race(format("%s entries, %.3g%% hits, %g%% updates", count_text(entries).c_str(),
                      100 * static_cast<double>(hits) / static_cast<double>(source.size()),
                      options.updates),
               stream, work, options, sheets);
    check_sizes(arena);
    for (const auto &runner : arena.runners)
        check(runner.name, "adds less removes", runner.seen.added - runner.seen.removed, entries);
}

} // namespace

void run_own(const Options &options, Results &results)
{
    Options everyone = options;
    everyone.minor_growth = SIZE_MAX;
    std::vector<Sheet> sheets = sheets_by_threads("Your workload", options);
    if (options.integer_keys.empty()) {
        for (const size_t size : options.grown_sizes)
            race(IntegerSet(), size, random_ids(size, options.hits), everyone, sheets);
    } else {
        const FileSet set(options.integer_keys, options.hits);
        race(set, set.present.size(), set.lines, everyone, sheets);
    }
    results.add_with_means(sheets);
}
