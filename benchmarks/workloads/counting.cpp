/* Adding 1 to the values of keys, one at a time: in an empty table, in one that has them all, and
 * in one with so few that the threads keep meeting. */
#include "arena.hpp"
#include "fill.hpp"
#include "workloads.hpp"

namespace
{

template <class Interface, class Set>
void count(Arena<Interface> &arena, const Set &set, const std::string &name, const Options &options,
           std::vector<Sheet> &sheets)
{
    using Key = typename Interface::Key;
    for (const Skew skew : skews)
        arena.race(name + ", " + count_text(arena.entries) + ", " + skew_name(skew),
                   Stream<Key>(set, draw_present_ids(arena.entries, skew)), count_work<Interface>,
                   options, sheets);
    check_counts(arena);
}

void count_from_empty(const Options &options, Results &results)
{
    std::vector<Sheet> sheets = sheets_by_threads("Counting from empty", options);
    Options one_count = options;
    for (size_t i = 0; i < sheets.size(); i++) {
        one_count.threads = {options.threads[i]};
        for (const size_t size : options.grown_sizes)
            race_counting_from_empty(one_count, size, &IntegerTable::increment, sheets[i]);
    }
    results.add_with_means(sheets);
}

} // namespace

void run_hot(const Options &options, Results &results)
{
    std::vector<Sheet> sheets = sheets_by_threads("Counting hot keys", options);
    for (const size_t keys : {16U, 400U}) {
        Arena<IntegerTable> arena = grown_arena(options, keys);
        arena.race(count_text(keys) + " keys",
                   {IntegerSet(), draw_present_ids(keys, Skew::uniform)}, count_work<IntegerTable>,
                   options, sheets);
        check_counts(arena);
    }
    results.add_with_means(sheets);
}

void run_counting(const Options &options, Results &results)
{
    /* First, because it forks, and the shared tables bring threads. */
    count_from_empty(options, results);

    std::vector<Sheet> sheets = sheets_by_threads("Counting present keys, presized", options);
    for (Arena<IntegerTable> &arena : shared_arenas(options))
        count(arena, IntegerSet(), "integers", options, sheets);
    for (const StringSet &set : listed_sets(options.keys)) {
        Arena<StringTable> arena(entrants(options.contestants, &Makers::strings), set,
                                 set.fit(options.string_sizes).back());
        count(arena, set, set.name, options, sheets);
    }
    results.add_with_means(sheets);
}
