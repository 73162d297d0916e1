/* The heap object of the objects workload, and a count of those released. */
#ifndef BENCH_OBJECT_HPP
#define BENCH_OBJECT_HPP

#include <atomic>
#include <cstdint>

/* A program's own struct. cds_lfht's adapter adds the links that it needs. */
struct Object {
    uint64_t id;
    uint64_t value;
    uint64_t other_fields[4] = {};
};

/* On many cache lines, so that counting does not make threads contend. */
class ReleaseCount
{
public:
    static void add_one()
    {
        static std::atomic<unsigned> threads;
        static thread_local const unsigned mine = threads++ % line_count;
        lines[mine].count.fetch_add(1, std::memory_order_relaxed);
    }

    static uint64_t total()
    {
        uint64_t total = 0;
        for (const Line &line : lines)
            total += line.count;
        return total;
    }

private:
    struct alignas(64) Line {
        std::atomic<uint64_t> count;
    };

    static constexpr unsigned line_count = 256;
    static inline Line lines[line_count];
};

inline void release_object(void *object)
{
    ReleaseCount::add_one();
    delete static_cast<Object *>(object);
}

#endif
