/* Lookups in which each key needs the value of the lookup before, as in following links. The
 * processor cannot overlap them, so this shows how long one takes from start to end. */
#include "arena.hpp"
#include "workloads.hpp"

void run_dependent(const Options &options, Results &results)
{
    const auto work = [](IntegerTable &table, const uint64_t *keys, const Outcome &answer,
                         Lane &lane) {
        lane.seen += table.get_dependent(keys, chunk_keys);
        lane.right += answer;
    };
    std::vector<Sheet> sheets = sheets_by_threads("Dependent lookups", options);
    for (const size_t size : options.grown_sizes)
        grown_arena(options, size)
            .race(count_text(size) + " entries",
                  {IntegerSet(), draw_present_ids(size, Skew::uniform)}, work, options, sheets);
    results.add_with_means(sheets);
}
