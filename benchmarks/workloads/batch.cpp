/* Lookups of many keys at once. A peer that has no call for it looks them up one by one. */
#include "arena.hpp"
#include "workloads.hpp"

void run_batch(const Options &options, Results &results)
{
    const auto work = [](IntegerTable &table, const uint64_t *keys, const Outcome &answer,
                         Lane &lane) {
        lane.seen += table.get_batches(keys, chunk_keys);
        lane.right += answer;
    };
    std::vector<Sheet> sheets = sheets_by_threads("Batched lookups", options);
    for (const size_t size : options.grown_sizes)
        grown_arena(options, size)
            .race(count_text(size) + " entries",
                  Stream<uint64_t>(IntegerSet(), draw_ids(size, Skew::uniform)), work, options,
                  sheets);
    results.add_with_means(sheets);
}
