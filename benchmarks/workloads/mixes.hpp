/* The standard mixes: for each size, 0, 10 and 50% updates on uniform and on Zipf keys. */
#ifndef BENCH_WORKLOADS_MIXES_HPP
#define BENCH_WORKLOADS_MIXES_HPP

#include "arena.hpp"

/* Gets, with this percentage of adds and removes among them. */
std::vector<Operation> draw_operations(unsigned update_percent);

/* One mix, for the tables of an arena as they are now. */
template <class Interface>
typename Arena<Interface>::Work mix_work(const Arena<Interface> &arena, unsigned update_percent)
{
    const bool answers_hold = update_percent == 0 && arena.has_starting_keys();
    /* A chunk meets other operations each time. If it met the same, then on its second pass every
     * add would find its key present and every remove would find its key gone. */
    return [answers_hold, operations = draw_operations(update_percent)](
               Interface &table, const typename Interface::Key *keys, const Outcome &answer,
               Lane &lane) {
        const size_t first = lane.random.next() % (operations.size() - chunk_keys);
        const Outcome outcome = table.mix(keys, &operations[first], chunk_keys);
        lane.seen += outcome;
        lane.right.found += answers_hold ? answer.found : outcome.found;
    };
}

/* Appends six rows to the sheet of each thread count. */
template <class Interface, class Set>
void race_mixes(Arena<Interface> &arena, const Set &set, const Options &options,
                std::vector<Sheet> &sheets)
{
    using Key = typename Interface::Key;
    Stream<Key> streams[std::size(skews)];
    in_parallel(std::size(skews), [&](size_t i) {
        streams[i] = Stream<Key>(set, draw_ids(arena.entries, skews[i]));
    });

    for (const unsigned percent : {0U, 10U, 50U}) {
        const auto work = mix_work(arena, percent);
        for (size_t i = 0; i < std::size(skews); i++)
            arena.race(format("%s, %s, %u%% updates", count_text(arena.entries).c_str(),
                              skew_name(skews[i]), percent),
                       streams[i], work, options, sheets);
    }
    /* Both skews ran their lookups before any update, but the rows read better by skew. */
    for (Sheet &sheet : sheets)
        std::stable_partition(sheet.rows.end() - 6, sheet.rows.end(), [](const Row &row) {
            return row.label.find(skew_name(Skew::uniform)) != std::string::npos;
        });
}

/* A sheet for each thread count, ending with its geometric mean. */
template <class Interface, class Set>
std::vector<Sheet> mix_sheets(const std::string &title, std::vector<Arena<Interface>> &arenas,
                              const Set &set, const Options &options)
{
    std::vector<Sheet> sheets = sheets_by_threads(title, options);
    for (Arena<Interface> &arena : arenas)
        race_mixes(arena, set, options, sheets);
    for (Sheet &sheet : sheets)
        sheet.add_mean();
    return sheets;
}

#endif
