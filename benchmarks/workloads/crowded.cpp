/* With more threads than cores, a thread is often preempted while it holds a lock. */
#include "mixes.hpp"
#include "workloads.hpp"

void run_crowded(const Options &options, Results &results)
{
    Options crowded = options;
    crowded.threads = {4 * core_count()};
    crowded.duration *= 2; /* so that every thread gets several turns on its core */
    const Sheet sheet =
        mix_sheets("Crowded mixes, presized", shared_arenas(options), IntegerSet(), crowded)[0];
    check_sizes(shared_arenas(options));
    results.add(sheet);
    results.headline(sheet.title, sheet.rows.back());
}
