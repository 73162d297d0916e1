#include "mixes.hpp"
#include "object.hpp"
#include "workloads.hpp"

namespace
{

/* Every object that ever went into a table must have been released by now. */
void check_releases(const Arena<ObjectTable> &arena)
{
    static uint64_t added = 0;
    for (const auto &runner : arena.runners)
        added += runner.seen.added;
    check("the object tables", "objects released", ReleaseCount::total(), added);
}

} // namespace

void run_objects(const Options &options, Results &results)
{
    for (Sheet &sheet : mix_sheets("Object mixes", entrants(options.contestants, &Makers::objects),
                                   IntegerSet(), options, check_releases)) {
        sheet.ratios = {{"tally", "lfht"}, {"tally", "glib"}};
        results.add(sheet);
        for (const Ratio &ratio : sheet.ratios)
            if (sheet.rows.back().column(ratio.to))
                results.headline(sheet.title, sheet.rows.back(), ratio);
    }
}
