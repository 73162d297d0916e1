/* One thread visits every entry and sums the values, while nobody writes. */
#include "arena.hpp"
#include "workloads.hpp"

namespace
{

void race_walks(const Arena<IntegerTable> &arena,
                const std::function<Outcome(IntegerTable &)> &walk, const Options &options,
                Sheet &sheet)
{
    Row &row = sheet.rows.emplace_back(Row{count_text(arena.entries) + " entries", "M entries/s"});
    progress(sheet.title + ": " + row.label);
    take_turns(
        arena.runners, 1, options.rounds, options.minor_long_rounds, [&](const auto &runner) {
            const auto step = [&](unsigned) {
                const Outcome outcome = walk(*runner.table);
                check(runner.name, "entries visited", outcome.found, arena.entries);
                check(runner.name, "sum of the values visited", outcome.sum, arena.starting_sum);
                return arena.entries;
            };
            runner.cell_in(row).add(run_whole_steps(options.duration, step));
        });
}

} // namespace

void run_iteration(const Options &options, Results &results)
{
    Sheet loop{"Iteration, 1 thread"}, callback{"Walking with tally_u64_each, 1 thread"};
    for (const size_t size : options.grown_sizes) {
        const Arena<IntegerTable> arena = grown_arena(options, size);
        race_walks(arena, &IntegerTable::walk, options, loop);
        race_walks(arena, &IntegerTable::walk_by_callback, options, callback);
    }
    results.add_with_means({loop, callback});
}
