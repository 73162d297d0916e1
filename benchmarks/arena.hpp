/* Every contestant's table at one size, built once and then raced on many times. */
#ifndef BENCH_ARENA_HPP
#define BENCH_ARENA_HPP

#include "contestants.hpp"
#include "format.hpp"
#include "options.hpp"
#include "results.hpp"

#include <algorithm>

/* Random keys for a table, drawn before any clock starts. */
template <class Key> struct Stream {
    Keys<Key> keys;
    std::vector<Outcome> answers; /* for looking up each chunk in a table that is as it started */

    Stream() = default;

    template <class Set> Stream(const Set &set, const Ids &ids) : keys(set.keys(ids))
    {
        answers.resize(ids.size() / chunk_keys);
        for (size_t i = 0; i < ids.size(); i++) {
            const uint64_t present = 1 - ids[i] % 2;
            answers[i / chunk_keys] += {present, present * value_of(keys.items[i])};
        }
    }
};

/* A thread's place in the stream, and what its loops saw and should have seen. */
struct alignas(128) Lane {
    size_t chunk = 0;
    Random random{0};
    Outcome seen, right;
};

enum class Sizing { presized, grown };

template <class Interface> class Arena
{
public:
    using Key = typename Interface::Key;

    struct Runner : Entrant<Interface> {
        Interface *table;
        Outcome seen, right; /* since it was made */
    };

    /* Runs one chunk of keys. `answer` is the stream's for that chunk. */
    using Work = std::function<void(Interface &, const Key *, const Outcome &answer, Lane &)>;

    template <class Set>
    Arena(const std::vector<Entrant<Interface>> &entrants, const Set &set, size_t size,
          Sizing sizing = Sizing::presized)
        : entries(size)
    {
        progress("Building tables of " + count_text(entries) + " entries");
        const Keys<Key> keys = set.keys(starting_ids(entries));
        for (const Key &key : keys.items)
            starting_sum += value_of(key);
        for (const Entrant<Interface> &entrant : entrants)
            runners.push_back(
                {entrant, entrant.make(sizing == Sizing::presized ? entries : 0), {}, {}});
        in_parallel(runners.size(), [&](size_t i) {
            Runner &runner = runners[i];
            runner.seen = runner.table->add(keys.items.data(), entries);
            runner.table->settle();
            check(runner.name, "keys added", runner.seen.added, entries);
        });
    }

    /* Times `work` on each table in turn, round after round, and appends a row to the sheet of each
     * thread count. If there are such sheets for several titles, `title` says which. */
    void race(const std::string &label, const Stream<Key> &stream, const Work &work,
              const Options &options, std::vector<Sheet> &sheets, size_t title = 0)
    {
        size_t sheet = title * options.threads.size();
        for (const unsigned threads : options.threads) {
            progress(sheets[sheet].title + ": " + label);
            Row &row = sheets[sheet++].rows.emplace_back(Row{label});
            take_turns(runners, threads, options.rounds, options.minor_rounds, [&](Runner &runner) {
                runner.cell_in(row).add(slice(runner, stream, work, threads, options.duration));
            });
        }
    }

    bool has_starting_keys() const
    {
        return std::all_of(runners.begin(), runners.end(), [&](const Runner &runner) {
            return runner.seen.added == entries && runner.seen.removed == 0;
        });
    }

    size_t entries;
    uint64_t starting_sum = 0; /* of the values in a table */
    std::vector<Runner> runners;

private:
    Slice slice(Runner &runner, const Stream<Key> &stream, const Work &work, unsigned threads,
                double seconds)
    {
        /* Each thread goes round its own part of the stream, from a new place in each slice. */
        const size_t chunks = stream.answers.size(), part = std::max<size_t>(1, chunks / threads);
        std::vector<Lane> lanes(threads);
        for (Lane &lane : lanes) {
            lane.chunk = random.next() % part;
            lane.random = Random(random.next());
        }
        const auto step = [&](unsigned thread) {
            Lane &lane = lanes[thread];
            const size_t chunk = (thread * part + lane.chunk++ % part) % chunks;
            work(*runner.table, &stream.keys.items[chunk * chunk_keys], stream.answers[chunk],
                 lane);
            return chunk_keys;
        };
        Slice slice = run_for(seconds, threads, step, [&] { runner.table->settle(); });
        for (const Lane &lane : lanes) {
            runner.seen += lane.seen;
            runner.right += lane.right;
        }
        check(runner.name, "wrong bits in values", runner.seen.wrong_bits >> count_bits, 0);
        check(runner.name, "keys found", runner.seen.found, runner.right.found);
        check(runner.name, "sum of the values found", runner.seen.sum, runner.right.sum);
        return slice;
    }

    Random random{0};
};

template <class Interface, class Set>
std::vector<Arena<Interface>> build_arenas(const std::vector<Entrant<Interface>> &entrants,
                                           const Set &set, const std::vector<size_t> &sizes,
                                           Sizing sizing = Sizing::presized)
{
    std::vector<Arena<Interface>> arenas;
    arenas.reserve(sizes.size());
    for (const size_t entries : sizes)
        arenas.emplace_back(entrants, set, entries, sizing);
    return arenas;
}

/* Checks each table's size against its successful adds and removes. */
template <class Interface> void check_sizes(const Arena<Interface> &arena)
{
    progress("Checking the tables");
    in_parallel(arena.runners.size(), [&](size_t i) {
        const auto &runner = arena.runners[i];
        check(runner.name, "entries left", runner.table->size(),
              runner.seen.added - runner.seen.removed);
    });
}

template <class Interface> void check_sizes(const std::vector<Arena<Interface>> &arenas)
{
    for (const Arena<Interface> &arena : arenas)
        check_sizes(arena);
}

/* Checks that each table holds its starting keys, and every increment that it was given. */
template <class Interface> void check_counts(const Arena<Interface> &arena)
{
    progress("Checking the counts");
    in_parallel(arena.runners.size(), [&](size_t i) {
        const auto &runner = arena.runners[i];
        const Outcome contents = runner.table->walk();
        check(runner.name, "entries after counting", contents.found, arena.entries);
        check(runner.name, "sum of the counts", contents.sum - arena.starting_sum,
              runner.seen.incremented);
    });
}

template <class Interface>
void count_work(Interface &table, const typename Interface::Key *keys, const Outcome &, Lane &lane)
{
    table.increment(keys, chunk_keys);
    lane.seen.incremented += chunk_keys;
}

/* Integer tables that grew to this size by themselves. */
Arena<IntegerTable> grown_arena(const Options &options, size_t size);

/* The presized integer tables at each size, which several workloads use one after another. */
std::vector<Arena<IntegerTable>> &shared_arenas(const Options &options);

/* An empty sheet for each thread count. */
std::vector<Sheet> sheets_by_threads(const std::string &title, const Options &options);

/* The same for each of several titles in turn. */
std::vector<Sheet> sheets_by_threads(std::initializer_list<const char *> titles,
                                     const Options &options);

#endif
