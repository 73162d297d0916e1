/* One thread visits every entry and sums the values, while nobody writes. */
#include "arena.hpp"
#include "workloads.hpp"

void run_iteration(const Options &options, Results &results)
{
    Sheet sheet{"Iteration, 1 thread"};
    for (const Arena<IntegerTable> &arena : shared_arenas(options)) {
        const size_t entries = arena.entries;
        Row row{count_text(entries) + " entries", "M entries/s"};
        progress(sheet.title + ": " + row.label);
        take_turns(arena.runners, 1, options.rounds, options.minor_long_rounds,
                   [&](const auto &runner) {
                       const auto step = [&](unsigned) {
                           const Outcome outcome = runner.table->walk();
                           check(runner.name, "entries visited", outcome.found, entries);
                           check(runner.name, "sum of the values visited", outcome.sum,
                                 arena.starting_sum);
                           return entries;
                       };
                       runner.cell_in(row).add(run_whole_steps(options.duration, step));
                   });
        sheet.rows.push_back(row);
    }
    results.add(sheet);
    results.headline(sheet.title, sheet.rows.back());
}
