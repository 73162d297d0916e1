#include "fill.hpp"

#include "child.hpp"
#include "format.hpp"
#include "workloads.hpp"

#include <algorithm>
#include <atomic>
#include <sys/resource.h>

Slice time_growth(size_t entries, size_t total, unsigned threads,
                  const std::function<void(size_t first, size_t count)> &work, const Settle &settle)
{
    constexpr size_t most_bytes_a_pair = 88; /* that any contestant holds on the way */
    warm_free_memory(entries * most_bytes_a_pair);
    /* Where that is allowed, other programs then interrupt this child process less often. */
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);

    settle();
    std::atomic<size_t> taken = 0;
    const auto step = [&](unsigned) {
        const size_t first = std::min(taken.fetch_add(chunk_keys), total);
        const size_t count = std::min(chunk_keys, total - first);
        if (count > 0)
            work(first, count);
        return count;
    };
    return run_to_end(threads, step, settle);
}

namespace
{

struct Grown {
    IntegerTable *table;
    Slice slice;
};

Grown grow(const Filler &filler, size_t entries, size_t total, unsigned threads,
           const ChunkWork &work)
{
    IntegerTable *table = filler.make(0);
    return {table, time_growth(
                       entries, total, threads,
                       [&](size_t first, size_t count) { work(*table, first, count); },
                       [&] { table->settle(); })};
}

} // namespace

Slice fill_by(const Filler &filler, const HugeVector<uint64_t> &keys, unsigned threads,
              const ChunkWork &work)
{
    const Grown grown = grow(filler, keys.size(), keys.size(), threads, work);
    const std::vector<Operation> gets(chunk_keys, Operation::get);
    in_parallel((keys.size() + chunk_keys - 1) / chunk_keys, [&](size_t chunk) {
        const size_t first = chunk * chunk_keys, count = std::min(chunk_keys, keys.size() - first);
        const Outcome outcome = grown.table->mix(&keys[first], gets.data(), count);
        check(filler.name, "keys found after a fill", outcome.found, count);
        check(filler.name, "wrong bits in values", outcome.wrong_bits, 0);
    });
    return grown.slice;
}

Slice fill_from_empty(const Filler &filler, const HugeVector<uint64_t> &keys, unsigned threads,
                      uint64_t *nanoseconds)
{
    return fill_by(filler, keys, threads, [&](IntegerTable &table, size_t first, size_t count) {
        const Outcome outcome =
            nanoseconds ? table.add_timed(keys.data() + first, count, nanoseconds + first)
                        : table.add(keys.data() + first, count);
        check(filler.name, "keys added", outcome.added, count);
    });
}

void race_counting_from_empty(const Options &options, size_t size, Increment increment,
                              Sheet &sheet)
{
    const Ids ids = draw_present_ids(size, Skew::uniform);
    const HugeVector<uint64_t> keys = IntegerSet().keys(ids).items;
    std::vector<uint32_t> counts(size);
    size_t distinct = 0;
    for (const uint32_t id : ids)
        distinct += counts[id / 2]++ == 0;
    const size_t sample = 16 * chunk_keys;
    uint64_t sample_sum = 0;
    for (size_t i = 0; i < sample; i++)
        sample_sum += counts[ids[i] / 2];

    sheet.rows.push_back({format("counting %s keys, %s distinct", count_text(keys.size()).c_str(),
                                 count_text(distinct).c_str())});
    take_turns_filling(options, size, sheet, [&](const Filler &filler, Sheet &copy) {
        const Grown grown = grow(filler, distinct, keys.size(), options.threads.back(),
                                 [&](IntegerTable &table, size_t first, size_t count) {
                                     (table.*increment)(keys.data() + first, count);
                                 });
        const Outcome contents = grown.table->walk();
        check(filler.name, "sum of the counts", contents.sum, keys.size());
        check(filler.name, "entries after counting", contents.found, distinct);
        check(filler.name, "counts of the first keys",
              grown.table->get_batches(keys.data(), sample).sum, sample_sum);
        filler.cell_in(copy.rows.back()).add(grown.slice);
    });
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
    /* A fill that ends just before a doubling is the cheapest, and each table has such sizes of its
     * own. The default ones are spread over the cycle of growth, and the summary has their mean. */
    std::set<size_t> sizes = options.growth_sizes();
    sizes.insert(options.grown_sizes.back());
    for (const size_t size : sizes) {
        const HugeVector<uint64_t> keys = distinct_integers(size);
        sheet.rows.push_back({"to " + count_text(size) + " entries"});
        take_turns_filling(options, size, sheet, [&](const Filler &filler, Sheet &copy) {
            filler.cell_in(copy.rows.back()).add(fill_from_empty(filler, keys, threads));
        });
    }
    results.add_with_means({sheet});
}
