/* Loading and counting from arrays into an empty table, each contestant by its best call. */
#include "fill.hpp"
#include "format.hpp"
#include "workloads.hpp"

void run_bulk(const Options &options, Results &results)
{
    const size_t size = options.grown_sizes.back();
    const unsigned threads = options.threads.back();
    Options everyone = options;
    everyone.minor_growth = size;

    const HugeVector<uint64_t> keys = distinct_integers(size);
    HugeVector<uint64_t> values = keys;
    for (uint64_t &value : values)
        value = value_of(value);
    const auto load = [&](IntegerTable &table, size_t first, size_t count) {
        table.load(keys.data() + first, values.data() + first, count);
    };
    Sheet sheet{"Bulk loading and counting, " + threads_text(threads),
                {{"loading " + count_text(size) + " pairs"}}};
    take_turns_filling(everyone, size, sheet, [&](const Filler &filler, Sheet &copy) {
        filler.cell_in(copy.rows.back()).add(fill_by(filler, keys, threads, load));
    });
    race_counting_from_empty(everyone, size, &IntegerTable::increment_batch, sheet);
    results.add_with_means({sheet});
}
