/* What statistics cost: the mixes on an ordinary table and on a tracked one, against a second copy
 * of the library with its counters compiled out. All three are called through pointers, so none
 * is inlined: inlined code would use the thread state of the first copy. */
#include "loops.hpp"
#include "mixes.hpp"
#include "workloads.hpp"

#include <tally/tally.h>

namespace
{

/* A null path stands for the library that this program is linked with. */
class Loaded : public Adapter
{
public:
    Loaded(const char *path, const char *name, size_t capacity)
        : counts(!path), library(open_library(path))
    {
        tally_options options = {};
        options.name = name;
        options.capacity = capacity;
        table = find<decltype(tally_new_at)>("tally_new_at")(TALLY_U64, &options, sizeof options,
                                                             TALLY_CALLER);
        if (!table)
            throw std::bad_alloc();
        get_call = find<decltype(tally_u64_get)>("tally_u64_get");
        add_call = find<decltype(tally_u64_add)>("tally_u64_add");
        remove_call = find<decltype(tally_u64_remove)>("tally_u64_remove");
        barrier_call = find<decltype(tally_barrier)>("tally_barrier");
    }

    bool get(uint64_t key, uint64_t &value) { return get_call(table, key, &value); }
    bool add(uint64_t key, uint64_t value)
    {
        return add_call(table, key, value, nullptr) == TALLY_OK;
    }
    bool remove(uint64_t key) { return remove_call(table, key, nullptr); }
    void settle() { barrier_call(); }

    /* Also makes sure that the two libraries are the two that they should be. */
    size_t size()
    {
        tally_statistics statistics;
        find<decltype(tally_statistics_estimate)>("tally_statistics_estimate")(table, nullptr,
                                                                               &statistics);
        check("tally", "whether lookups were counted", statistics.lookups > 0, counts);
        return statistics.entries;
    }

private:
    template <class Function> Function *find(const char *name) const
    {
        return reinterpret_cast<Function *>(find_symbol(library, name));
    }

    bool counts;
    void *library;
    tally_table *table;
    decltype(tally_u64_get) *get_call;
    decltype(tally_u64_add) *add_call;
    decltype(tally_u64_remove) *remove_call;
    decltype(tally_barrier) *barrier_call;
};

using Interface = Table<uint64_t>;

Interface *load(const char *path, const char *name, size_t capacity)
{
    return new MixLoops<Loaded, Interface>(path, name, capacity);
}

void cost_of_counting(const Options &options, Results &results)
{
    const std::vector<Entrant<Interface>> builds = {
        {"tally", true, [](size_t capacity) { return load(nullptr, nullptr, capacity); }},
        {"tracked", true, [](size_t capacity) { return load(nullptr, "bench", capacity); }},
        {"uncounted", true,
         [](size_t capacity) { return load(UNCOUNTED_LIBRARY, nullptr, capacity); }},
    };
    auto arenas = build_arenas(builds, IntegerSet(), options.sizes);
    for (Sheet &sheet : mix_sheets("Cost of statistics, presized", arenas, IntegerSet(), options)) {
        sheet.ratios = {{"tally", "uncounted"}, {"tracked", "uncounted"}};
        results.add(sheet);
    }
    check_sizes(arenas);
    const Sheet &last = results.sheets.back();
    const std::string threads = threads_text(options.threads.back());
    results.headline("Ordinary table, presized, " + threads, last.rows.back(), last.ratios[0]);
    results.headline("Tracked table, presized, " + threads, last.rows.back(), last.ratios[1]);
}

void write_report(const tally_table *table)
{
    char text[1 << 16];
    const File file(fmemopen(text, sizeof text, "w"), std::fclose);
    const bool written =
        file && tally_report(table, TALLY_TEXT, file.get()) == TALLY_OK && ftell(file.get()) > 0;
    check("tally", "whether a report was written", written, true);
}

void walk_buckets(const tally_table *table, size_t entries)
{
    tally_statistics statistics;
    check("tally", "whether the exact walk ran",
          tally_statistics_get(table, nullptr, &statistics) == TALLY_OK, true);
    check("tally", "entries in the exact walk",
          static_cast<uint64_t>(tally_number_seq_sum(&statistics.bucket_length)), entries);
}

/* The two take turns, so a report always finds the caches full of other buckets. */
void cost_of_report(const Options &options, Results &results)
{
    progress("Cost of a report");
    tally_options named = {};
    named.name = "report";
    named.capacity = options.sizes.back();
    tally_table *table = tally_u64_new(&named);
    if (!table)
        throw std::bad_alloc();
    for (const uint64_t key : distinct_integers(named.capacity))
        tally_u64_add(table, key, value_of(key), nullptr);

    Row row{count_text(named.capacity) + " entries", "ms", Better::lower};
    for (unsigned round = 0; round < options.rounds; round++) {
        const double start = seconds_now();
        walk_buckets(table, named.capacity);
        const double middle = seconds_now();
        write_report(table);
        const double end = seconds_now();
        row.cells["walk"].samples.push_back((middle - start) * 1e3);
        row.cells["report"].samples.push_back((end - middle) * 1e3);
    }
    const Ratio ratio{"report", "walk"};
    results.add({"A text report against the exact walk", {row}, {ratio}});
    results.headline("A text report, " + row.label, row, ratio);
}

} // namespace

void run_cost(const Options &options, Results &results)
{
    cost_of_counting(options, results);
    cost_of_report(options, results);
}
