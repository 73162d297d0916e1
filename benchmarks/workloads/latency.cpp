/* The time of each add while a table grows. It includes one reading of the clock. */
#include "fill.hpp"
#include "format.hpp"
#include "workloads.hpp"

#include <algorithm>

namespace
{

struct Percentile {
    const char *label;
    double fraction;
};

constexpr Percentile percentiles[] = {
    {"median", 0.5}, {"99%", 0.99}, {"99.9%", 0.999}, {"99.99%", 0.9999}, {"slowest", 1},
};

void add_percentiles(const Filler &filler, HugeVector<uint64_t> &nanoseconds, Sheet &sheet)
{
    auto from = nanoseconds.begin();
    for (size_t i = 0; i < std::size(percentiles); i++) {
        const double rank = percentiles[i].fraction * static_cast<double>(nanoseconds.size() - 1);
        const auto nth = nanoseconds.begin() + static_cast<ptrdiff_t>(rank);
        std::nth_element(from, nth, nanoseconds.end());
        filler.cell_in(sheet.rows[i]).samples.push_back(static_cast<double>(*nth) / 1e3);
        from = nth;
    }
}

} // namespace

void run_latency(const Options &options, Results &results)
{
    const unsigned threads = options.threads.back();
    for (const size_t size : options.growth_sizes()) {
        const HugeVector<uint64_t> keys = distinct_integers(size);
        Sheet sheet{"Adds while growing to " + count_text(size) + ", " + threads_text(threads)};
        for (const Percentile &percentile : percentiles)
            sheet.rows.push_back({percentile.label, "µs", Better::lower});
        take_turns_filling(options.without_tally_calls(), size, sheet,
                           [&](const Filler &filler, Sheet &copy) {
                               HugeVector<uint64_t> nanoseconds(size);
                               fill_from_empty(filler, keys, threads, nanoseconds.data());
                               add_percentiles(filler, nanoseconds, copy);
                           });
        results.add(sheet);
    }
    results.headline("Slowest add, " + threads_text(threads), results.sheets.back().rows.back());
}
