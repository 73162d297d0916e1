/* Resident memory, measured in child processes that hold nothing but one growing table. */
#include "format.hpp"
#include "workloads.hpp"

#include <algorithm>
#include <array>
#include <malloc.h>
#include <sstream>
#include <tally/tally.h>

namespace
{

double status_bytes(const char *field)
{
    return std::stod(proc_field("/proc/self/status", field)) * 1024;
}

/* Here and at rest, pages of code are left out: they belong to no table. */
double bytes_at_peak()
{
    return status_bytes("VmHWM") - status_bytes("RssFile");
}

template <class Key> double bytes_at_rest(Table<Key> &table)
{
    wait_until_idle();
    table.settle();
    malloc_trim(0);
    return status_bytes("RssAnon");
}

/* Applies an operation to the keys with ids from `first` up to `last`. A string is 8 bytes. */
template <class Key>
Outcome apply(Table<Key> &table, Operation operation, size_t first, size_t last)
{
    std::array<uint64_t, chunk_keys> numbers{};
    std::array<Key, chunk_keys> keys{};
    std::array<Operation, chunk_keys> operations{};
    operations.fill(operation);
    Outcome outcome;
    for (; first < last; first += chunk_keys) {
        const size_t count = std::min(chunk_keys, last - first);
        for (size_t i = 0; i < count; i++) {
            numbers[i] = scramble(first + i);
            if constexpr (std::is_same_v<Key, Text>)
                keys[i] = {reinterpret_cast<const char *>(&numbers[i]), sizeof numbers[i], 0};
            else
                keys[i] = numbers[i];
        }
        outcome += table.mix(keys.data(), operations.data(), count);
    }
    return outcome;
}

/* Bytes a pair. */
struct Weights {
    double at_rest = 0, at_peak = 0; /* summed over the sizes */
    double after_deletion = 0;       /* from the last size */
};

void weigh_in_child(const std::string &name, const std::vector<size_t> &sizes, Weights &weights,
                    bool then_delete, bool strings)
{
    progress("Memory: " + name + ", " + count_text(sizes.back()) + " entries");
    std::string list;
    for (const size_t size : sizes)
        list += std::to_string(size) + ",";
    std::vector<std::string> command = {"/proc/self/exe", "--child", name, "--sizes", list};
    if (then_delete)
        command.emplace_back("--then-delete");
    if (strings)
        command.emplace_back("--strings");
    std::istringstream output(run_program(command));
    for (size_t i = 0; i < sizes.size(); i++) {
        double at_rest = 0, at_peak = 0;
        output >> at_rest >> at_peak;
        weights.at_rest += at_rest;
        weights.at_peak += at_peak;
    }
    if (then_delete)
        output >> weights.after_deletion;
    if (!output)
        throw std::runtime_error("cannot read the memory figures of " + name);
}

/* From 0.2 to 1.4 times the size, since each table has its lucky sizes. */
std::vector<size_t> sizes_around(size_t size)
{
    std::vector<size_t> sizes;
    for (size_t tenths = 2; tenths <= 14; tenths++)
        sizes.push_back(std::clamp<size_t>(size, 100, 700'000'000) * tenths / 10);
    return sizes;
}

/* tally is the first of the tables. */
template <class Interface>
Sheet memory_sheet(const std::string &title, const std::vector<Entrant<Interface>> &tables,
                   const std::vector<size_t> &sizes)
{
    /* A peer's process pauses at each size on its way up. tally hands pages back during a pause,
     * which could lower its peak, so it gets a process for each size. */
    constexpr bool strings = std::is_same_v<Interface, StringTable>;
    std::vector<Weights> weights(tables.size());
    for (const size_t size : sizes)
        weigh_in_child(tables[0].name, {size}, weights[0], size == sizes.back(), strings);
    in_parallel(tables.size() - 1, [&](size_t i) {
        weigh_in_child(tables[i + 1].name, sizes, weights[i + 1], true, strings);
    });

    Sheet sheet{title + ", " + count_text(sizes.front()) + " to " + count_text(sizes.back()) +
                " entries"};
    for (const char *label : {"at rest", "at peak", "after removing 90%"})
        sheet.rows.push_back({label, "bytes a pair", Better::lower});
    const auto count = static_cast<double>(sizes.size());
    for (size_t i = 0; i < tables.size(); i++) {
        tables[i].cell_in(sheet.rows[0]).samples = {weights[i].at_rest / count};
        tables[i].cell_in(sheet.rows[1]).samples = {weights[i].at_peak / count};
        tables[i].cell_in(sheet.rows[2]).samples = {weights[i].after_deletion};
    }
    return sheet;
}

/* What malloc really hands out for an empty table, with its own overhead. */
Row empty_table()
{
    std::vector<tally_table *> tables(10'000);
    tally_free(tally_u64_new(nullptr)); /* the process's own set-up is no part of a table */
    tally_barrier();
    malloc_trim(0);
    const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const size_t before = allocated();
    for (tally_table *&table : tables)
        table = tally_u64_new(nullptr);
    const size_t bytes = allocated() - before;
    check("tally", "empty tables that could not be made",
          static_cast<uint64_t>(std::count(tables.begin(), tables.end(), nullptr)), 0);
    std::for_each(tables.begin(), tables.end(), tally_free);
    tally_barrier();

    Row row{"An empty, unnamed table", "bytes", Better::lower};
    row.cells["tally"].samples = {static_cast<double>(bytes) / static_cast<double>(tables.size())};
    return row;
}

template <class Interface> void weigh_table(const Options &options, Maker<Interface> make)
{
    const Contestant &contestant = *options.weigh;
    const double before = status_bytes("RssAnon");
    Interface *table = make(0);
    size_t entries = 0;
    for (const size_t size : options.sizes) {
        check(contestant.name, "keys added", apply(*table, Operation::add, entries, size).added,
              size - entries);
        entries = size;
        const double at_rest = bytes_at_rest(*table);
        const double at_peak = std::max(at_rest, bytes_at_peak());
        std::printf("%f %f\n", (at_rest - before) / static_cast<double>(size),
                    (at_peak - before) / static_cast<double>(size));
    }
    if (options.then_delete) {
        const size_t kept = entries / 10;
        check(contestant.name, "keys removed",
              apply(*table, Operation::remove, kept, entries).removed, entries - kept);
        entries = kept;
        std::printf("%f\n", (bytes_at_rest(*table) - before) / static_cast<double>(kept));
    }
    check(contestant.name, "entries left", table->size(), entries);
}

} // namespace

void weigh(const Options &options)
{
    const Makers *makers = options.weigh->makers;
    if (!makers)
        throw UsageError(format("%s is not installed", options.weigh->name));
    if (options.weigh_strings)
        weigh_table(options, makers->strings);
    else
        weigh_table(options, makers->integers);
}

void run_memory(const Options &options, Results &results)
{
    for (const size_t size : options.growth_sizes())
        results.add(memory_sheet("Memory", options.without_tally_calls().growers(size),
                                 sizes_around(size)));
    results.headline("Memory at rest", results.sheets.back().rows[0]);
    results.headline("Memory at peak", results.sheets.back().rows[1]);
    results.add(memory_sheet(
        "Memory of short keys",
        entrants(options.without_tally_calls().without_minor_peers().contestants, &Makers::strings),
        sizes_around(options.string_sizes.back())));
    results.headline("Memory of short keys at rest", results.sheets.back().rows[0]);
    const Row empty = empty_table();
    results.headline(empty.label, empty);
}
