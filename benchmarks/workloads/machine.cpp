/* What the machine allows any table: random reads from memory, and the gaps that it leaves in a
 * thread that only reads the clock. */
#include "arena.hpp"
#include "workloads.hpp"

namespace
{

struct alignas(64) CacheLine {
    uint64_t next;
};

/* Sattolo's shuffle, which leaves one cycle through all the lines. */
HugeVector<CacheLine> random_cycle(size_t count)
{
    HugeVector<CacheLine> lines(count);
    Random random(count);
    for (size_t i = 0; i < count; i++)
        lines[i].next = i;
    for (size_t i = count - 1; i > 0; i--)
        std::swap(lines[i], lines[random.next() % i]);
    return lines;
}

/* Each line once, in the order of the cycle. */
Ids follow(const HugeVector<CacheLine> &lines)
{
    Ids order(lines.size() + 1);
    for (size_t i = 1; i < order.size(); i++)
        order[i] = static_cast<uint32_t>(lines[order[i - 1]].next);
    return order;
}

Slice read_lines(const HugeVector<CacheLine> &lines, const Ids &order, bool dependent,
                 unsigned threads, double seconds)
{
    const size_t chunks = lines.size() / chunk_keys;
    std::vector<Lane> lanes(threads);
    for (unsigned thread = 0; thread < threads; thread++)
        lanes[thread].random = Random(nanoseconds_now() + thread);
    const auto step = [&](unsigned thread) {
        const uint32_t *path = &order[lanes[thread].random.next() % chunks * chunk_keys];
        uint64_t line = path[0], wrong_bits = 0;
        for (size_t i = 0; i < chunk_keys; i++) {
            line = lines[dependent ? line : path[i]].next;
            wrong_bits |= line ^ path[i + 1];
        }
        check("the machine", "bits that are wrong in words read", wrong_bits, 0);
        return chunk_keys;
    };
    return run_for(seconds, threads, step, [] {});
}

/* With every core busy, as in a fill, other programs have to interrupt one of the loops. */
double longest_gap(double seconds, unsigned threads)
{
    struct alignas(128) Watch {
        uint64_t longest = 0, before = 0;
    };
    std::vector<Watch> watches(threads);
    const auto step = [&](unsigned thread) {
        Watch &watch = watches[thread];
        const uint64_t now = nanoseconds_now();
        watch.longest = std::max(watch.longest, watch.before > 0 ? now - watch.before : 0);
        watch.before = now;
        return 1;
    };
    run_for(seconds, threads, step, [] {});
    uint64_t longest = 0;
    for (const Watch &watch : watches)
        longest = std::max(longest, watch.longest);
    return static_cast<double>(longest) / 1e3;
}

} // namespace

void run_machine(const Options &options, Results &results)
{
    progress("The machine's limits");
    constexpr size_t bytes_a_pair = 28; /* about what the densest tables take */
    const size_t chunks = options.sizes.back() * bytes_a_pair / sizeof(CacheLine) / chunk_keys + 1;
    const HugeVector<CacheLine> lines = random_cycle(chunks * chunk_keys);
    const Ids order = follow(lines);

    Sheet sheet{format("The machine, on an array of %s MB",
                       figure_text(static_cast<double>(lines.size()) * 64 / 1e6).c_str())};
    const auto measure = [&](const Row &row, const std::function<double()> &sample) {
        Cell &cell = sheet.rows.emplace_back(row).cells["machine"];
        std::generate_n(std::back_inserter(cell.samples), options.rounds, sample);
    };
    for (const unsigned threads : options.threads)
        measure({"random reads, " + threads_text(threads)}, [&] {
            return read_lines(lines, order, false, threads, options.duration).millions_a_second();
        });
    measure({"a read that depends on the last", "ns", Better::lower}, [&] {
        return 1e3 / read_lines(lines, order, true, 1, options.duration).millions_a_second();
    });
    measure({"longest gap in an idle loop, " + threads_text(options.threads.back()), "µs",
             Better::lower},
            [&] { return longest_gap(60 * options.duration, options.threads.back()); });
    sheet.ratios = {};
    results.add(sheet);
}
