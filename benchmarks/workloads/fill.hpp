/* Growth from an empty table, which the fill and latency workloads share. */
#ifndef BENCH_WORKLOADS_FILL_HPP
#define BENCH_WORKLOADS_FILL_HPP

#include "contestants.hpp"

/* Makes a table and has the threads add all the keys, taking a chunk at a time. With `nanoseconds`,
 * which has a place for each key, it times every add. */
Slice fill_from_empty(const Entrant<IntegerTable> &entrant, const HugeVector<uint64_t> &keys,
                      unsigned threads, uint64_t *nanoseconds = nullptr);

#endif
