/* The benchmark driver. docs/benchmarks.md describes the method. */
#include "build.hpp"
#include "child.hpp"
#include "format.hpp"
#include "help.hpp"
#include "output/output.hpp"
#include "system.hpp"
#include "workloads/workloads.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

namespace
{

/* What the summary begins with, and the headline chart shows. */
constexpr const char *main_measures[] = {
    "Grown, 10% updates", "Grown, all hits", "Counting from empty", "Bulk",
    "Fill from empty",    "Iteration",       "Slowest add",         "Memory at rest",
    "Integer mixes"};

size_t rank_of(const Headline &headline)
{
    size_t rank = 0;
    while (rank < std::size(main_measures) && headline.row.label.rfind(main_measures[rank], 0) != 0)
        rank++;
    return rank;
}

void put_main_measures_first(Results &results)
{
    std::stable_sort(
        results.headlines.begin(), results.headlines.end(),
        [](const Headline &one, const Headline &other) { return rank_of(one) < rank_of(other); });
}

/* Each main measure at its highest thread count, for the concurrent tables. */
std::vector<Row> headline_rows(const Results &results)
{
    std::map<size_t, Row> by_rank;
    for (const Headline &headline : results.headlines)
        by_rank[rank_of(headline)] = headline.row;
    by_rank.erase(std::size(main_measures));
    std::vector<Row> rows;
    for (auto &[rank, row] : by_rank) {
        row.cells.erase("sequential");
        rows.push_back(row);
    }
    return rows;
}

void describe_setting(const Options &options, Results &results)
{
    const std::string processor = proc_field("/proc/cpuinfo", "model name");
    std::string huge_pages = "unknown";
    std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"), huge_pages);
    results.setting = {
        {"processor", processor.empty() ? "unknown" : processor},
        {"cores", std::to_string(core_count())},
        {"huge pages", huge_pages},
        {"compiler", COMPILER},
        {"versions", VERSIONS},
        {"rounds", format("%u; for minor peers %u, or %u of a whole fill or walk", options.rounds,
                          options.minor_rounds, options.minor_long_rounds)},
        {"slice", format("%g ms", options.duration * 1e3)},
        {"tables", "have default options and grew by themselves, unless called presized"},
        {"noise", format("%s marks a figure too noisy to trust: its spread is over %g%%",
                         noisy_mark, 100 * noisy_spread)},
    };
    results.quick = options.quick;
    if (options.quick)
        results.setting.insert(results.setting.begin(), {"warning", quick_warning});
    if (!options.keys.empty())
        results.setting.emplace_back("your keys", format("%zu distinct", options.keys.size()));
    if (!options.integer_keys.empty())
        results.setting.emplace_back("integers",
                                     format("%zu from your file", options.integer_keys.size()));
    for (const Contestant *contestant : options.contestants)
        results.setting.emplace_back(contestant->name,
                                     contestant->makers
                                         ? contestant->description
                                         : format("skipped; to get %s, %s", contestant->description,
                                                  contestant->how_to_get));
}

/* Each gets a process of its own, except that those which share tables share one. */
void run_workloads(const Options &options, Results &results)
{
    const auto end = options.workloads.end();
    for (auto first = options.workloads.begin(); first != end;) {
        const auto last = std::find_if(first + 1, end, [&](const Workload *workload) {
            return !(*first)->shares_tables || !workload->shares_tables;
        });
        in_child(results, [&](Results &copy) {
            std::for_each(first, last, [&](const Workload *workload) {
                const double before = seconds_now();
                workload->run(options, copy);
                progress(format("Finished %s in %.1f s", workload->name, seconds_now() - before));
            });
        });
        first = last;
    }
}

void run(const Options &options)
{
    if (build_flaw() && !options.quick)
        throw UsageError(format("only --quick will run, because this build %s", build_flaw()));
    if (!options.output.empty())
        prepare_folder(options.output);
    Results results;
    describe_setting(options, results);
    std::fputs(setting_text(results, Style::terminal).c_str(), stdout);
    std::fflush(stdout);

    const double start = seconds_now();
    run_workloads(options, results);
    put_main_measures_first(results);
    progress("");
    std::fputs(summary_text(results, Style::terminal).c_str(), stdout);
    std::printf("\nEvery result was right. The run took %.0f s.\n", seconds_now() - start);
    if (!options.output.empty())
        write_files(results, headline_rows(results), options.output);
}

int report(const char *message, const char *advice, int status)
{
    std::fflush(stdout);
    progress("");
    std::fprintf(stderr, "bench: %s\n%s", message, advice);
    return status;
}

} // namespace

int main(int argc, char **argv)
{
    try {
        /* Before the options are read, since a key file may be a pipe. */
        if (argc < 2 || std::strcmp(argv[1], "--child") != 0)
            restart_with_huge_malloc(argv);
        const Options options = parse_options(argc, argv);
        if (options.help)
            std::fputs(help_text, stdout);
        else if (options.weigh)
            weigh(options);
        else
            run(options);
        return EXIT_SUCCESS;
    } catch (const UsageError &error) {
        return report(error.what(), "Try --help.\n", 2);
    } catch (const std::exception &error) {
        return report(error.what(), "", EXIT_FAILURE);
    }
}
