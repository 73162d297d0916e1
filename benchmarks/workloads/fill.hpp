/* Growth from an empty table, which the fill and latency workloads share. */
#ifndef BENCH_WORKLOADS_FILL_HPP
#define BENCH_WORKLOADS_FILL_HPP

#include "contestants.hpp"
#include "options.hpp"

using Filler = Entrant<IntegerTable>;

/* Makes a table and has the threads add all the keys, taking a chunk at a time. With `nanoseconds`,
 * which has a place for each key, it times every add. */
Slice fill_from_empty(const Filler &filler, const HugeVector<uint64_t> &keys, unsigned threads,
                      uint64_t *nanoseconds = nullptr);

/* Gives each contestant that grows to this size its turns at adding to the sheet, each in a new
 * process. The thread count is the highest of the options. */
void take_turns_filling(const Options &options, size_t size, Sheet &sheet,
                        const std::function<void(const Filler &, Sheet &)> &turn);

#endif
