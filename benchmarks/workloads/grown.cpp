/* Tables that grew by themselves. Speed depends on how full a table is, and each doubles at sizes
 * of its own, so every size is measured at points spread evenly over one doubling. */
#include "child.hpp"
#include "mixes.hpp"
#include "workloads.hpp"

namespace
{

constexpr int points = 5;

size_t point_near(size_t size, int point)
{
    const double doublings = (point - (points - 1) / 2.0) / points;
    return static_cast<size_t>(std::llround(static_cast<double>(size) * std::exp2(doublings)));
}

/* Appends a row to each sheet: first those for updates, and then those for hits. */
void race_point(size_t entries, const Options &options, std::vector<Sheet> &sheets)
{
    const auto middle = sheets.begin() + static_cast<ptrdiff_t>(options.threads.size());
    std::vector<Sheet> updates(sheets.begin(), middle), hits(middle, sheets.end());
    Arena<IntegerTable> arena = grown_arena(options, entries);
    const std::string label = count_text(entries) + " entries";
    arena.race(label, {IntegerSet(), draw_present_ids(entries, Skew::uniform)}, mix_work(arena, 0),
               options, hits);
    arena.race(label, {IntegerSet(), draw_ids(entries, Skew::uniform)}, mix_work(arena, 10),
               options, updates);
    check_sizes(arena);
    std::copy(hits.begin(), hits.end(), std::copy(updates.begin(), updates.end(), sheets.begin()));
}

} // namespace

void run_grown(const Options &options, Results &results)
{
    Results grown;
    for (const char *title : {"Grown, 10% updates", "Grown, all hits"})
        for (const Sheet &sheet : sheets_by_threads(title, options))
            grown.sheets.push_back(sheet);
    for (const size_t size : options.grown_sizes)
        for (int point = 0; point < points; point++)
            in_child(grown, [&](Results &copy) {
                race_point(point_near(size, point), options, copy.sheets);
            });
    results.add_with_means(grown.sheets);
}
