/* The benchmark driver. docs/benchmarks.md describes the method. */
#include "format.hpp"
#include "output/output.hpp"
#include "system.hpp"
#include "workloads/workloads.hpp"

#include <algorithm>
#include <cstring>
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

/* The headlines against Boost, at the highest thread count. */
std::vector<Row> headline_rows(const Results &results, const Options &options)
{
    const std::string threads = ", " + threads_text(options.threads.back());
    std::vector<Row> rows;
    for (const std::string &start :
         {"Integer mixes" + threads, "String mixes" + threads, "Batched lookups" + threads,
          "Fill from empty" + threads, "Slowest add" + threads, std::string("Memory at rest")})
        for (const Headline &headline : results.headlines)
            if (headline.row.label.rfind(start, 0) == 0)
                rows.push_back(headline.row);
    for (Row &row : rows)
        row.cells.erase("sequential");
    return rows;
}

void write_files(const Results &results, const Options &options)
{
    std::string markdown = "# Benchmark results\n\n" + setting_text(results, Style::markdown) +
                           summary_text(results, Style::markdown);
    for (const Sheet &sheet : results.sheets)
        markdown += sheet_text(sheet, Style::markdown);
    write_file(options.output / "results.md", markdown);
    write_file(options.output / "results.json", results_json(results));
    std::printf("\nWrote results.md and results.json to %s\n", options.output.c_str());

    for (const Sheet &sheet : results.sheets)
        write_file(options.output / chart_name(sheet.title), chart(sheet.title, sheet.rows));
    const std::vector<Row> rows = headline_rows(results, options);
    if (!rows.empty())
        write_file(options.output / "headline.svg", chart("tally and its peers", rows));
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
        {"slices", format("%u of %g ms for each median", options.rounds, options.duration * 1e3)},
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

void run(const Options &options)
{
    if (!options.output.empty())
        prepare_folder(options.output);
    Results results;
    describe_setting(options, results);
    std::fputs(setting_text(results, Style::terminal).c_str(), stdout);
    std::fflush(stdout);

    const double start = seconds_now();
    for (const Workload *workload : options.workloads) {
        const double before = seconds_now();
        workload->run(options, results);
        progress(format("Finished %s in %.1f s", workload->name, seconds_now() - before));
    }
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
            weigh(*options.weigh, options.sizes);
        else
            run(options);
        return EXIT_SUCCESS;
    } catch (const UsageError &error) {
        return report(error.what(), "Try --help.\n", 2);
    } catch (const std::bad_alloc &) {
        return report("out of memory", "Try smaller --sizes or fewer --peers.\n", EXIT_FAILURE);
    } catch (const std::exception &error) {
        return report(error.what(), "", EXIT_FAILURE);
    }
}
