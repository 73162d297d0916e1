#include "fill.hpp"

#include "child.hpp"
#include "format.hpp"
#include "workloads.hpp"

#include <algorithm>
#include <atomic>
#include <sys/resource.h>

Slice fill_from_empty(const Filler &filler, const HugeVector<uint64_t> &keys, unsigned threads,
                      uint64_t *nanoseconds)
{
    constexpr size_t most_bytes_a_pair = 80; /* that any contestant holds on the way */
    warm_free_memory(keys.size() * most_bytes_a_pair);
    /* Where that is allowed, other programs then interrupt this child process less often. */
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);

    IntegerTable *table = filler.make(0);
    table->settle();
    std::atomic<size_t> taken = 0;
    const auto step = [&](unsigned) {
        const size_t first = std::min(taken.fetch_add(chunk_keys), keys.size());
        const size_t count = std::min(chunk_keys, keys.size() - first);
        const Outcome outcome =
            nanoseconds ? table->add_timed(keys.data() + first, count, nanoseconds + first)
                        : table->add(keys.data() + first, count);
        check(filler.name, "keys added", outcome.added, count);
        return count;
    };
    Slice slice = run_to_end(threads, step, [&] { table->settle(); });

    const std::vector<Operation> gets(chunk_keys, Operation::get);
    in_parallel((keys.size() + chunk_keys - 1) / chunk_keys, [&](size_t chunk) {
        const size_t first = chunk * chunk_keys, count = std::min(chunk_keys, keys.size() - first);
        const Outcome outcome = table->mix(&keys[first], gets.data(), count);
        check(filler.name, "keys found after a fill", outcome.found, count);
        check(filler.name, "wrong bits in values", outcome.wrong_bits, 0);
    });
    return slice;
}

void take_turns_filling(const Options &options, size_t size, Sheet &sheet,
                        const std::function<void(const Filler &, Sheet &)> &turn)
{
    const std::vector<Filler> fillers = options.growers(size);
    take_turns(fillers, options.threads.back(), options.rounds, options.minor_long_rounds,
               [&](const Filler &filler) {
                   progress(sheet.title + ": " + filler.name);
                   in_child(sheet, [&](Sheet &copy) { turn(filler, copy); });
               });
}

void run_fill(const Options &options, Results &results)
{
    const unsigned threads = options.threads.back();
    Sheet sheet{"Fill from empty, " + threads_text(threads)};
    for (const size_t size : options.growth_sizes()) {
        const HugeVector<uint64_t> keys = distinct_integers(size);
        sheet.rows.push_back({"to " + count_text(size) + " entries"});
        take_turns_filling(options, size, sheet, [&](const Filler &filler, Sheet &copy) {
            filler.cell_in(copy.rows.back()).add(fill_from_empty(filler, keys, threads));
        });
    }
    results.add(sheet);
    results.headline(sheet.title, sheet.rows.back());
}
