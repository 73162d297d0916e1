/* Lookups of many keys at once. A peer that has no call for it looks them up one by one. */
#include "arena.hpp"
#include "workloads.hpp"

void run_batch(const Options &options, Results &results)
{
    const auto work = [](IntegerTable &table, const uint64_t *keys, const Outcome &answer,
                         Lane &lane) {
        lane.seen += table.get_batches(keys, chunk_keys);
        lane.right += answer;
    };
    std::vector<Sheet> sheets = sheets_by_threads("Batched lookups", options);
    for (const size_t entries : options.sizes) {
        Arena<IntegerTable> arena(entrants(options.contestants, &Makers::integers), IntegerSet(),
                                  entries);
        const Stream<uint64_t> stream(IntegerSet(), draw_ids(entries, Skew::uniform));
        const std::string label = count_text(entries) + " entries";
        for (size_t i = 0; i < sheets.size(); i++) {
            progress(sheets[i].title + ": " + label);
            sheets[i].rows.push_back(arena.race(label, stream, options.threads[i], options, work));
        }
        arena.finish();
    }
    for (const Sheet &sheet : sheets) {
        results.add(sheet);
        results.headline(sheet.title + ", " + sheet.rows.back().label, sheet.rows.back());
    }
}
