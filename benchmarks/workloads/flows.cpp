/* Counting packets in a flow table that grew by itself. */
#include "arena.hpp"
#include "child.hpp"
#include "workloads.hpp"

namespace
{

template <class Key>
void race_flows(const Options &options, Maker<FlowTable<Key>> Makers::*kind, size_t flows,
                std::vector<Sheet> &sheets)
{
    using Flows = FlowTable<Key>;
    Arena<Flows> arena(entrants(options.contestants, kind), TupleSet<Key>(), flows, Sizing::grown);

    const auto count_by = [](void (Flows::*count)(const Key *, size_t)) {
        return [count](Flows &table, const Key *keys, const Outcome &, Lane &lane) {
            (table.*count)(keys, chunk_keys);
            lane.seen.incremented += chunk_keys;
        };
    };
    const auto look_up = [](Flows &table, const Key *keys, const Outcome &answer, Lane &lane) {
        lane.seen += table.look_up(keys, chunk_keys);
        lane.right += answer;
    };
    for (const Skew skew : skews) {
        const Stream<Key> stream(TupleSet<Key>(), draw_present_ids(flows, skew));
        const std::string label = format("%s flows, %zu-byte keys, %s", count_text(flows).c_str(),
                                         sizeof(Key), skew_name(skew));
        arena.race(label, stream, count_by(&Flows::count), options, sheets, 0);
        arena.race(label, stream, count_by(&Flows::count_burst), options, sheets, 1);
        arena.race(label, stream, look_up, options, sheets, 2);
    }
    check_counts(arena);
}

} // namespace

void run_flows(const Options &options, Results &results)
{
    Results flows;
    flows.sheets = sheets_by_threads(
        {"Flows, a packet at a time", "Flows, in batches", "Flows, lookups"}, options);
    for (const size_t size : options.flow_sizes) {
        in_child(flows,
                 [&](Results &copy) { race_flows(options, &Makers::flows4, size, copy.sheets); });
        in_child(flows,
                 [&](Results &copy) { race_flows(options, &Makers::flows6, size, copy.sheets); });
    }
    results.add_with_means(flows.sheets);
}
