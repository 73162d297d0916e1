/* Tables that grew by themselves. Speed depends on how full a table is, and each doubles at sizes
 * of its own, so every size is measured at points spread evenly over one doubling. */
#include "child.hpp"
#include "mixes.hpp"
#include "workloads.hpp"

namespace
{

using PointRace = void(size_t entries, const Options &options, std::vector<Sheet> &sheets);

/* Each point has a process of its own, and appends a row to each of the sheets. */
void race_points(std::initializer_list<const char *> titles, PointRace *race,
                 const Options &options, Results &results)
{
    constexpr int points = 5;
    Results grown;
    grown.sheets = sheets_by_threads(titles, options);
    for (const size_t size : options.grown_sizes) {
        for (int point = 0; point < points; point++) {
            const double doublings = (point - (points - 1) / 2.0) / points;
            const auto entries =
                static_cast<size_t>(std::llround(static_cast<double>(size) * std::exp2(doublings)));
            in_child(grown, [&](Results &copy) { race(entries, options, copy.sheets); });
        }
    }
    results.add_with_means(grown.sheets);
}

void race_integers(size_t entries, const Options &options, std::vector<Sheet> &sheets)
{
    Arena<IntegerTable> arena = grown_arena(options, entries);
    const std::string label = count_text(entries) + " entries";
    arena.race(label, {IntegerSet(), draw_present_ids(entries, Skew::uniform)}, mix_work(arena, 0),
               options, sheets, 0);
    arena.race(label, {IntegerSet(), draw_ids(entries, Skew::uniform)}, mix_work(arena, 10),
               options, sheets, 1);
    check_sizes(arena);
}

void race_short_keys(size_t entries, const Options &options, std::vector<Sheet> &sheets)
{
    const StringSet set = short_set();
    Arena<StringTable> arena(entrants(options.without_minor_peers().contestants, &Makers::strings),
                             set, entries, Sizing::grown);
    const std::string label = count_text(entries) + " entries";
    arena.race(label, {set, draw_present_ids(entries, Skew::uniform)}, count_work<StringTable>,
               options, sheets, 0);
    check_counts(arena);
    arena.race(label, {set, draw_ids(entries, Skew::uniform)}, mix_work(arena, 10), options, sheets,
               1);
    check_sizes(arena);
}

} // namespace

void run_grown(const Options &options, Results &results)
{
    race_points({"Grown, all hits", "Grown, 10% updates"}, race_integers, options, results);
}

void run_short(const Options &options, Results &results)
{
    race_points({"Short keys, counting", "Short keys, 10% updates"}, race_short_keys, options,
                results);
}
