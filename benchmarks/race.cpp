#include "race.hpp"

#include "format.hpp"
#include "system.hpp"

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <future>
#include <numeric>
#include <thread>

namespace
{

/* The threads begin once all of them exist. */
void run_together(unsigned threads, const std::function<void(unsigned)> &work)
{
    std::vector<std::future<void>> running;
    /* Destroyed before the futures, so that if a thread cannot be made the others give up. */
    std::promise<void> all_exist;
    const std::shared_future<void> go = all_exist.get_future();
    for (unsigned thread = 0; thread < threads; thread++)
        running.push_back(std::async(std::launch::async, [&work, go, thread] {
            go.get();
            work(thread);
        }));
    all_exist.set_value();
    for (std::future<void> &each : running)
        each.get();
}

Slice run(double warm_up, double seconds, unsigned threads, const Step &step, const Settle &settle)
{
    Slice slice{0, std::vector<uint64_t>(threads)};
    std::vector<double> ends(threads);
    std::atomic<unsigned> arrived = 0;
    std::atomic<double> start = 0;

    const double processor_before = processor_seconds(), before = seconds_now();
    run_together(threads, [&](unsigned thread) {
        pin_to_core(thread);
        if (++arrived == threads)
            start = seconds_now() + warm_up;
        while (start == 0)
            std::this_thread::yield();
        const double from = start;
        while (seconds_now() < from)
            step(thread);
        uint64_t operations = 0;
        size_t done = 0;
        do {
            done = step(thread);
            operations += done;
        } while (done > 0 && seconds_now() < from + seconds);
        ends[thread] = seconds_now();
        slice.operations[thread] = operations;
    });
    const double available = (seconds_now() - before) * std::min(threads, core_count());
    settle();
    const double used = processor_seconds() - processor_before;

    slice.seconds = *std::max_element(ends.begin(), ends.end()) - start;
    slice.seconds *= std::max(1.0, used / available);
    return slice;
}

} // namespace

double Slice::millions_a_second() const
{
    return std::accumulate(operations.begin(), operations.end(), 0.0) / seconds / 1e6;
}

Slice run_for(double seconds, unsigned threads, const Step &step, const Settle &settle)
{
    /* The caches hold the last contestant's table, so the clock starts after a warm-up. */
    return run(seconds / 4, seconds, threads, step, settle);
}

Slice run_to_end(unsigned threads, const Step &step, const Settle &settle)
{
    return run(0, HUGE_VAL, threads, step, settle);
}

Slice run_whole_steps(double seconds, const Step &step)
{
    return run(0, seconds, 1, step, [] {});
}

void in_parallel(size_t count, const std::function<void(size_t)> &job)
{
    /* From the end, where the slow contestants are. */
    std::atomic<size_t> taken = 0;
    run_together(core_count(), [&](unsigned) {
        for (size_t next = taken++; next < count; next = taken++)
            job(count - 1 - next);
    });
}

void check(const std::string &contestant, const char *what, uint64_t result, uint64_t right)
{
    if (result != right)
        throw std::runtime_error(format("wrong result from %s: %s: %" PRIu64 " instead of %" PRIu64,
                                        contestant.c_str(), what, result, right));
}
