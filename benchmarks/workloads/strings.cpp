#include "mixes.hpp"
#include "workloads.hpp"

void run_strings(const Options &options, Results &results)
{
    std::vector<StringSet> sets = listed_sets(options.keys);
    if (options.keys.empty())
        sets.push_back({"URLs", {}});

    std::vector<Sheet> overall = sheets_by_threads("String mixes", options);
    for (const StringSet &set : sets) {
        Options fitted = options;
        fitted.sizes = set.fit(options.sizes);
        const std::vector<Sheet> sheets = mix_sheets(
            "Mixes on " + set.name, entrants(options.contestants, &Makers::strings), set, fitted);
        for (size_t i = 0; i < sheets.size(); i++) {
            results.add(sheets[i]);
            overall[i].rows.push_back(sheets[i].rows.back());
        }
    }
    for (Sheet &sheet : overall)
        results.headline(sheet.title, sheet.add_mean());
}
