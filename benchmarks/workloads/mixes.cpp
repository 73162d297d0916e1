#include "mixes.hpp"

#include "workloads.hpp"

std::vector<Operation> draw_operations(unsigned update_percent)
{
    std::vector<Operation> operations(256 * chunk_keys);
    Random random(update_percent);
    for (Operation &operation : operations) {
        const uint64_t draw = random.next() % 200;
        operation = draw < update_percent       ? Operation::add
                    : draw < 2 * update_percent ? Operation::remove
                                                : Operation::get;
    }
    return operations;
}

void add_with_headlines(Results &results, const std::vector<Sheet> &sheets)
{
    for (const Sheet &sheet : sheets) {
        results.add(sheet);
        results.headline(sheet.title, sheet.rows.back());
    }
}

void run_mixes(const Options &options, Results &results)
{
    add_with_headlines(results,
                       mix_sheets("Integer mixes", entrants(options.contestants, &Makers::integers),
                                  IntegerSet(), options));
}
