#include "fill.hpp"

#include "format.hpp"
#include "workloads.hpp"

#include <algorithm>
#include <atomic>

Slice fill_from_empty(const Entrant<IntegerTable> &entrant, const HugeVector<uint64_t> &keys,
                      unsigned threads, uint64_t *nanoseconds)
{
    constexpr size_t most_bytes_a_pair = 110; /* that any contestant touches on the way */
    warm_free_memory(keys.size() * most_bytes_a_pair);

    const std::unique_ptr<IntegerTable> table = entrant.make(0);
    table->settle();
    std::atomic<size_t> taken = 0;
    const auto step = [&](unsigned) {
        const size_t first = std::min(taken.fetch_add(chunk_keys), keys.size());
        const size_t count = std::min(chunk_keys, keys.size() - first);
        const Outcome outcome =
            nanoseconds ? table->add_timed(keys.data() + first, count, nanoseconds + first)
                        : table->add(keys.data() + first, count);
        check(entrant.name, "keys added", outcome.added, count);
        return count;
    };
    Slice slice = run_to_end(threads, step, [&] { table->settle(); });

    const Outcome contents = table->walk();
    uint64_t sum = 0;
    for (const uint64_t key : keys)
        sum += value_of(key);
    check(entrant.name, "entries after a fill", contents.found, keys.size());
    check(entrant.name, "sum of the values after a fill", contents.sum, sum);
    return slice;
}

void run_fill(const Options &options, Results &results)
{
    const HugeVector<uint64_t> keys = distinct_integers(options.sizes.back());
    const auto runners = entrants(options.contestants, &Makers::integers);
    for (const unsigned threads : options.threads) {
        Row row{"0 to " + count_text(keys.size()) + " entries"};
        const std::string title = "Fill from empty, " + threads_text(threads);
        take_turns(runners.size(), options.rounds, long_turns(options), [&](size_t i) {
            if (!runners[i].runs_on(threads))
                return;
            progress(title + ": " + runners[i].name);
            runners[i].cell_in(row).add(fill_from_empty(runners[i], keys, threads));
        });
        results.add({title, {row}});
        results.headline(title, row);
    }
}
