/* Growth from an empty table, which several workloads share. */
#ifndef BENCH_WORKLOADS_FILL_HPP
#define BENCH_WORKLOADS_FILL_HPP

#include "contestants.hpp"
#include "options.hpp"

using Filler = Entrant<IntegerTable>;

using ChunkWork = std::function<void(IntegerTable &, size_t first, size_t count)>;
using Increment = void (IntegerTable::*)(const uint64_t *keys, size_t count);

/* Shares `total` keys out among the threads, for an empty table that will reach `entries`. */
Slice time_growth(size_t entries, size_t total, unsigned threads,
                  const std::function<void(size_t first, size_t count)> &work,
                  const Settle &settle);

/* Makes a table, has the threads put all the keys in by `work`, a chunk at a time, and checks it.
 */
Slice fill_by(const Filler &filler, const HugeVector<uint64_t> &keys, unsigned threads,
              const ChunkWork &work);

/* The same by single adds. With `nanoseconds`, which has a place for each key, it times every add.
 */
Slice fill_from_empty(const Filler &filler, const HugeVector<uint64_t> &keys, unsigned threads,
                      uint64_t *nanoseconds = nullptr);

/* Gives each contestant that grows to this size its turns at adding to the sheet, each in a new
 * process. The thread count is the highest of the options. */
void take_turns_filling(const Options &options, size_t size, Sheet &sheet,
                        const std::function<void(const Filler &, Sheet &)> &turn);

/* Appends a row for counting keys, drawn from `size` different ones, into an empty table. */
void race_counting_from_empty(const Options &options, size_t size, Increment increment,
                              Sheet &sheet);

#endif
