#include "mixes.hpp"
#include "object.hpp"
#include "workloads.hpp"

void run_objects(const Options &options, Results &results)
{
    auto arenas =
        build_arenas(entrants(options.contestants, &Makers::objects), IntegerSet(), options.sizes);
    std::vector<Sheet> sheets = mix_sheets("Object mixes, presized", arenas, IntegerSet(), options);

    check_sizes(arenas);
    uint64_t removed = 0;
    for (const auto &arena : arenas)
        for (const auto &runner : arena.runners)
            removed += runner.seen.removed;
    check("the object tables", "objects released", ReleaseCount::total(), removed);

    for (Sheet &sheet : sheets) {
        sheet.ratios = {{"tally", "lfht"}, {"tally", "glib"}};
        results.add(sheet);
    }
    const Sheet &last = sheets.back();
    for (const Ratio &ratio : last.ratios)
        if (last.rows.back().column(ratio.to))
            results.headline(last.title, last.rows.back(), ratio);
}
