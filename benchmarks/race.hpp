/* Running threads against the clock. */
#ifndef BENCH_RACE_HPP
#define BENCH_RACE_HPP

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

/* One turn of one contestant. */
struct Slice {
    double seconds = 0;
    std::vector<uint64_t> operations; /* by each thread */

    double millions_a_second() const;
};

/* Does a thread's next piece of work. Returns the number of operations, or 0 if none is left. */
using Step = std::function<size_t(unsigned thread)>;
using Settle = std::function<void()>;

/* Both run `step` on pinned threads that start together, and then `settle` alone.
 *
 * Work that a table leaves to its own threads or to `settle` is not free: if the process used more
 * processor time than the threads' cores had to give, the slice's time grows in proportion. */
Slice run_for(double seconds, unsigned threads, const Step &step, const Settle &settle);
Slice run_to_end(unsigned threads, const Step &step, const Settle &settle);

/* For steps that may outlast the slice: runs at least one, on one thread, with no warm-up. */
Slice run_whole_steps(double seconds, const Step &step);

/* Runs job(0) to job(count - 1) on all cores. For setting up and checking, never for timing. */
void in_parallel(size_t count, const std::function<void(size_t)> &job);

/* Fails the run unless a contestant's result is the right one. */
void check(const std::string &contestant, const char *what, uint64_t result, uint64_t right);

#endif
