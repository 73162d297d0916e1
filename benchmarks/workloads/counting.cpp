/* Adding 1 to the values of keys that are present, as a word count mostly does. */
#include "arena.hpp"
#include "workloads.hpp"

namespace
{

template <class Interface, class Set>
void count(Arena<Interface> &arena, const Set &set, const std::string &name, const Options &options,
           std::vector<Sheet> &sheets)
{
    using Key = typename Interface::Key;
    const auto work = [](Interface &table, const Key *keys, const Outcome &, Lane &lane) {
        table.increment(keys, chunk_keys);
        lane.seen.incremented += chunk_keys;
    };
    for (const Skew skew : skews) {
        Ids ids = draw_ids(arena.entries, skew);
        for (uint32_t &id : ids)
            id -= id % 2;
        arena.race(name + ", " + count_text(arena.entries) + ", " + skew_name(skew),
                   Stream<Key>(set, ids), work, options, sheets);
    }
    progress("Checking the counts");
    in_parallel(arena.runners.size(), [&](size_t i) {
        const auto &runner = arena.runners[i];
        const Outcome contents = runner.table->walk();
        check(runner.name, "entries after counting", contents.found, arena.entries);
        check(runner.name, "sum of the counts", contents.sum - arena.starting_sum,
              runner.seen.incremented);
    });
}

} // namespace

void run_counting(const Options &options, Results &results)
{
    std::vector<Sheet> sheets = sheets_by_threads("Counting", options);
    for (Arena<IntegerTable> &arena : shared_arenas(options))
        count(arena, IntegerSet(), "integers", options, sheets);
    for (const StringSet &set : listed_sets(options.keys)) {
        Arena<StringTable> arena(entrants(options.contestants, &Makers::strings), set,
                                 set.fit(options.string_sizes).back());
        count(arena, set, set.name, options, sheets);
    }
    for (Sheet &sheet : sheets) {
        sheet.add_mean();
        results.add(sheet);
    }
    results.headline(sheets.back().title, sheets.back().rows.back());
}
