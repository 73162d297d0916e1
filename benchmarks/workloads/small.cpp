/* The whole life of a small table: each thread makes one, fills it, reads it and frees it. */
#include "arena.hpp"
#include "workloads.hpp"

namespace
{

Slice cycle_tables(const Entrant<SmallTables> &entrant, const HugeVector<uint64_t> &keys,
                   size_t entries, unsigned threads, double seconds)
{
    const std::unique_ptr<SmallTables> tables(entrant.make(0));
    const std::vector<Operation> gets(entries, Operation::get);
    std::vector<Lane> lanes(threads);
    const auto step = [&](unsigned thread) {
        const size_t first = lanes[thread].chunk++ * chunk_keys % keys.size();
        const Outcome outcome = tables->cycle(&keys[first], gets.data(), chunk_keys, entries);
        check(entrant.name, "keys added", outcome.added, chunk_keys);
        check(entrant.name, "keys found", outcome.found, chunk_keys);
        check(entrant.name, "wrong bits in values", outcome.wrong_bits, 0);
        return chunk_keys;
    };
    return run_for(seconds, threads, step, [&] { tables->settle(); });
}

} // namespace

void run_small(const Options &options, Results &results)
{
    /* Too many for a branch predictor to learn. */
    const HugeVector<uint64_t> keys = distinct_integers(512 * chunk_keys);
    const auto contestants = entrants(options.contestants, &Makers::small_tables);
    std::vector<Sheet> sheets = sheets_by_threads("Small tables", options);
    for (size_t i = 0; i < sheets.size(); i++) {
        const unsigned threads = options.threads[i];
        for (size_t entries = 4; entries <= chunk_keys; entries *= 4) {
            Row &row =
                sheets[i].rows.emplace_back(Row{count_text(entries) + " entries", "M entries/s"});
            progress(sheets[i].title + ": " + row.label);
            take_turns(contestants, threads, options.rounds, options.minor_rounds,
                       [&](const Entrant<SmallTables> &entrant) {
                           entrant.cell_in(row).add(
                               cycle_tables(entrant, keys, entries, threads, options.duration));
                       });
        }
    }
    results.add_with_means(sheets);
}
