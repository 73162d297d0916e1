#include "mixes.hpp"
#include "workloads.hpp"

void run_strings(const Options &options, Results &results)
{
    std::vector<StringSet> sets = listed_sets(options.keys);
    if (options.keys.empty())
        sets.push_back(url_set());

    Sheet overall{"String mixes, " + threads_text(options.threads.back())};
    for (const StringSet &set : sets) {
        auto arenas = build_arenas(entrants(options.contestants, &Makers::strings), set,
                                   set.fit(options.string_sizes), Sizing::grown);
        for (const Sheet &sheet : mix_sheets("Mixes on " + set.name, arenas, set, options))
            results.add(sheet);
        check_sizes(arenas);
        overall.rows.push_back(results.sheets.back().rows.back());
    }
    results.headline(overall.title, overall.add_mean());
}
