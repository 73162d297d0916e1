/* The standard mixes: for each size, uniform and Zipf keys with 0, 10 and 50% updates. */
#ifndef BENCH_WORKLOADS_MIXES_HPP
#define BENCH_WORKLOADS_MIXES_HPP

#include "arena.hpp"

/* Gets, with this percentage of adds and removes among them. */
std::vector<Operation> draw_operations(unsigned update_percent);

/* Appends six rows to the sheet of each thread count. */
template <class Interface, class Set>
void race_mixes(Arena<Interface> &arena, const Set &set, size_t entries, const Options &options,
                std::vector<Sheet> &sheets)
{
    using Key = typename Interface::Key;
    const Skew skews[] = {Skew::uniform, Skew::zipf};
    std::optional<Stream<Key>> streams[2];
    in_parallel(2, [&](size_t i) { streams[i].emplace(set, draw_ids(entries, skews[i])); });

    const size_t first_row = sheets[0].rows.size();
    for (Sheet &sheet : sheets)
        sheet.rows.resize(first_row + 6);

    /* Lookups alone go first, while it is known exactly which keys they must find. */
    const unsigned percents[] = {0, 10, 50};
    for (size_t mix = 0; mix < 3; mix++) {
        const unsigned percent = percents[mix];
        const std::vector<Operation> operations = draw_operations(percent);
        /* A chunk meets other operations each time. If it met the same, then on its second pass
         * every add would find its key present and every remove would find its key gone. */
        const auto work = [&](Interface &table, const Key *keys, const Outcome &answer,
                              Lane &lane) {
            const size_t first = lane.random.next() % (operations.size() - chunk_keys);
            const Outcome outcome = table.mix(keys, &operations[first], chunk_keys);
            lane.seen += outcome;
            lane.right.found += percent == 0 ? answer.found : outcome.found;
        };
        for (size_t skew = 0; skew < 2; skew++) {
            const std::string label = format("%s, %s, %u%% updates", count_text(entries).c_str(),
                                             skew_name(skews[skew]), percent);
            for (size_t i = 0; i < sheets.size(); i++) {
                progress(sheets[i].title + ": " + label);
                sheets[i].rows[first_row + 3 * skew + mix] =
                    arena.race(label, *streams[skew], options.threads[i], options, work);
            }
        }
    }
}

/* A sheet for each thread count, ending with its geometric mean. `inspect` sees each arena after
 * its tables have been freed. */
template <class Interface, class Set>
std::vector<Sheet> mix_sheets(const std::string &title,
                              const std::vector<Entrant<Interface>> &entrants, const Set &set,
                              const Options &options,
                              void (*inspect)(const Arena<Interface> &) = nullptr)
{
    std::vector<Sheet> sheets = sheets_by_threads(title, options);
    for (const size_t entries : options.sizes) {
        Arena<Interface> arena(entrants, set, entries);
        race_mixes(arena, set, entries, options, sheets);
        arena.finish();
        if (inspect)
            inspect(arena);
    }
    for (Sheet &sheet : sheets)
        sheet.add_mean();
    return sheets;
}

/* Adds the sheets, with each one's mean as a headline. */
void add_with_headlines(Results &results, const std::vector<Sheet> &sheets);

#endif
