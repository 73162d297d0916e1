/* tally and its peers. */
#ifndef BENCH_CONTESTANTS_HPP
#define BENCH_CONTESTANTS_HPP

#include "flow.hpp"
#include "id_set.hpp"
#include "results.hpp"
#include "table.hpp"

#include <string>
#include <vector>

/* The table lasts as long as the process: see child.hpp. */
template <class Interface> using Maker = Interface *(*)(size_t capacity);

/* What an adapter in peers/ provides. */
struct Makers {
    Maker<IntegerTable> integers;
    Maker<StringTable> strings;
    /* These may be null. */
    Maker<ObjectTable> objects;
    Maker<SmallTables> small_tables = nullptr;
    Maker<FlowTable<Tuple4>> flows4 = nullptr;
    Maker<FlowTable<Tuple6>> flows6 = nullptr;
    Maker<IdSet> id_set = nullptr;
};

/* Weak, so that the address is null for an adapter that was left out of the build. */
[[gnu::weak]] extern const Makers tally_makers, tally_calls_makers, boost_makers,
    boost_sequential_makers, cuckoo_makers, tbb_makers, lfht_makers, glib_makers;

struct Contestant {
    const char *name;
    const char *description;
    const char *how_to_get;
    bool concurrent;
    const Makers *makers; /* null if it is not installed */

    /* Neither a build of tally nor Boost's concurrent map. */
    bool is_minor() const { return !is_tally(name) && makers != &boost_makers; }
};

/* tally is the first. */
const std::vector<Contestant> &all_contestants();

/* A contestant's entry in one workload. */
template <class Interface> struct Entrant {
    std::string name;
    bool concurrent;
    Maker<Interface> make;
    bool minor = false;

    Cell &cell_in(Row &row) const
    {
        row.cells[name].concurrent = concurrent;
        return row.cells[name];
    }
};

/* Those of the contestants that are installed and have this kind of table. */
template <class Interface>
std::vector<Entrant<Interface>> entrants(const std::vector<const Contestant *> &contestants,
                                         Maker<Interface> Makers::*kind)
{
    std::vector<Entrant<Interface>> found;
    for (const Contestant *contestant : contestants)
        if (contestant->makers && contestant->makers->*kind)
            found.push_back({contestant->name, contestant->concurrent, contestant->makers->*kind,
                             contestant->is_minor()});
    return found;
}

/* Gives each entrant that can run on so many threads a turn in each round, with a different one
 * going first. A minor peer's rounds are spread among the others. */
template <class Entrants, class Turn>
void take_turns(Entrants &entrants, unsigned threads, unsigned rounds, unsigned minor_rounds,
                Turn turn)
{
    for (unsigned round = 0; round < rounds; round++) {
        for (size_t place = 0; place < entrants.size(); place++) {
            auto &entrant = entrants[(place + round) % entrants.size()];
            if ((entrant.concurrent || threads == 1) &&
                (!entrant.minor || round * minor_rounds % rounds < minor_rounds))
                turn(entrant);
        }
    }
}

#endif
