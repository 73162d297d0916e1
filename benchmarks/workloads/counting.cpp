/* Adding 1 to the values of keys that are present, as a word count mostly does. */
#include "mixes.hpp"
#include "workloads.hpp"

namespace
{

template <class Interface, class Set>
void count(const std::vector<Entrant<Interface>> &entrants, const Set &set, const std::string &name,
           size_t entries, const Options &options, std::vector<Sheet> &sheets)
{
    using Key = typename Interface::Key;
    Arena<Interface> arena(entrants, set, entries);
    const auto work = [](Interface &table, const Key *keys, const Outcome &, Lane &lane) {
        table.increment(keys, chunk_keys);
        lane.seen.incremented += chunk_keys;
    };
    for (const Skew skew : {Skew::uniform, Skew::zipf}) {
        Ids ids = draw_ids(entries, skew);
        for (uint32_t &id : ids)
            id -= id % 2;
        const Stream<Key> stream(set, ids);
        const std::string label = count_text(entries) + " " + name + ", " + skew_name(skew);
        for (size_t i = 0; i < sheets.size(); i++) {
            progress(sheets[i].title + ": " + label);
            sheets[i].rows.push_back(arena.race(label, stream, options.threads[i], options, work));
        }
    }
    in_parallel(arena.runners.size(), [&](size_t i) {
        const auto &runner = arena.runners[i];
        check(runner.name, "sum of the counts", runner.table->walk().sum - arena.starting_sum,
              runner.seen.incremented);
    });
    arena.finish();
}

} // namespace

void run_counting(const Options &options, Results &results)
{
    std::vector<Sheet> sheets = sheets_by_threads("Counting", options);
    for (const size_t entries : options.sizes)
        count(entrants(options.contestants, &Makers::integers), IntegerSet(), "integers", entries,
              options, sheets);
    for (const StringSet &set : listed_sets(options.keys))
        count(entrants(options.contestants, &Makers::strings), set, set.name,
              set.fit(options.sizes).back(), options, sheets);
    for (Sheet &sheet : sheets)
        sheet.add_mean();
    add_with_headlines(results, sheets);
}
