/* The benchmark driver. docs/benchmarks.md describes the method. */
#include "child.hpp"
#include "format.hpp"
#include "output/output.hpp"
#include "system.hpp"
#include "workloads/workloads.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace
{

/* Before the run, so that no results are lost to a folder that cannot take them. */
void prepare_folder(const std::filesystem::path &folder)
{
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (!error && access(folder.c_str(), W_OK | X_OK) != 0)
        error.assign(errno, std::generic_category());
    if (error)
        throw UsageError("output folder '" + folder.string() + "': " + error.message());
}

void write_file(const std::filesystem::path &path, const std::string &text)
{
    std::ofstream file(path);
    file << text;
    file.close();
    if (!file)
        throw std::runtime_error("cannot write '" + path.string() + "': " + std::strerror(errno));
}

/* "Integer mixes, 2 threads" gives "integer-mixes-2-threads.svg". */
std::string chart_name(const std::string &title)
{
    std::string name;
    for (const char letter : title)
        if (letter != ',')
            name += letter == ' ' ? '-' : static_cast<char>(std::tolower(letter));
    return name + ".svg";
}

/* What the summary begins with, and the headline chart shows. */
constexpr const char *main_measures[] = {"Integer mixes",   "String mixes", "Batched lookups",
                                         "Fill from empty", "Slowest add",  "Memory at rest"};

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

void write_files(const Results &results, const Options &options)
{
    const std::filesystem::path folder = options.output;
    std::string markdown = "# Benchmark results\n\n" + setting_text(results, Style::markdown) +
                           summary_text(results, Style::markdown);
    for (const Sheet &sheet : results.sheets)
        markdown += sheet_text(sheet, Style::markdown);
    write_file(folder / "results.md", markdown);
    write_file(folder / "results.json", results_json(results));
    std::printf("\nWrote results.md and results.json to %s\n", options.output.c_str());

    for (const Sheet &sheet : results.sheets)
        write_file(folder / chart_name(sheet.title), chart(sheet.title, sheet.rows));
    const std::vector<Row> rows = headline_rows(results);
    if (!rows.empty())
        write_file(folder / "headline.svg", chart("tally and its peers", rows));
    std::printf("Drew the charts there too\n");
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
    };
    if (!options.keys.empty())
        results.setting.emplace_back("your keys", format("%zu distinct", options.keys.size()));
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
        const auto last = std::find_if(
            first + 1, end, [](const Workload *workload) { return !workload->shares_tables; });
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
        write_files(results, options);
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
            print_help();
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
