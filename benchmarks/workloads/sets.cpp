/* Adding ids to an empty set, singly and in batches. */
#include "child.hpp"
#include "fill.hpp"
#include "format.hpp"
#include "workloads.hpp"

#include <atomic>

namespace
{

using Add = size_t (IdSet::*)(const uint64_t *ids, size_t count);

Slice fill_set(const Entrant<IdSet> &entrant, Add add, const HugeVector<uint64_t> &ids,
               unsigned threads)
{
    IdSet *set = entrant.make(0);
    std::atomic<size_t> added = 0;
    Slice slice = time_growth(
        ids.size(), ids.size(), threads,
        [&](size_t first, size_t count) { added += (set->*add)(&ids[first], count); },
        [&] { set->settle(); });
    check(entrant.name, "ids added", added, ids.size());
    check(entrant.name, "ids found after a fill", set->look_up(ids.data(), ids.size()), ids.size());
    return slice;
}

} // namespace

void run_sets(const Options &options, Results &results)
{
    const unsigned threads = options.threads.back();
    const auto sets = entrants(options.contestants, &Makers::id_set);
    const std::pair<const char *, Add> ways[] = {{"Sets, one id at a time, ", &IdSet::add},
                                                 {"Sets, in batches, ", &IdSet::add_batch}};
    for (const auto &way : ways) {
        Sheet sheet{way.first + threads_text(threads)};
        for (const size_t size : options.growth_sizes()) {
            const HugeVector<uint64_t> ids = distinct_integers(size);
            sheet.rows.push_back({"to " + count_text(size) + " ids"});
            take_turns(sets, threads, options.rounds, options.rounds, [&](const auto &entrant) {
                progress(sheet.title + ": " + entrant.name);
                in_child(sheet, [&](Sheet &copy) {
                    entrant.cell_in(copy.rows.back())
                        .add(fill_set(entrant, way.second, ids, threads));
                });
            });
        }
        results.add_with_means({sheet});
    }
}
