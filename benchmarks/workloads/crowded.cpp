/* With more threads than cores, a thread is often preempted while it holds a lock. */
#include "mixes.hpp"
#include "workloads.hpp"

void run_crowded(const Options &options, Results &results)
{
    Options crowded = options;
    crowded.threads = {4 * core_count()};
    crowded.duration *= 2; /* so that every thread gets several turns on its core */
    auto concurrent = entrants(options.contestants, &Makers::integers);
    const auto sequential = [](const auto &entrant) { return !entrant.concurrent; };
    concurrent.erase(std::remove_if(concurrent.begin(), concurrent.end(), sequential),
                     concurrent.end());
    add_with_headlines(results, mix_sheets("Crowded mixes", concurrent, IntegerSet(), crowded));
}
