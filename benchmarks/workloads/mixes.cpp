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

void run_mixes(const Options &options, Results &results)
{
    for (const Sheet &sheet :
         mix_sheets("Integer mixes, presized", shared_arenas(options), IntegerSet(), options)) {
        results.add(sheet);
        results.headline(sheet.title, sheet.rows.back());
    }
    /* Counting the entries of a large cds_lfht takes seconds, so it is left to the last user. */
    if (!options.runs("crowded"))
        check_sizes(shared_arenas(options));
}
