/* The output folder. */
#include "options.hpp"
#include "output.hpp"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace
{

using Path = std::filesystem::path;

void write_file(const Path &path, const std::string &text)
{
    std::ofstream file(path);
    file << text;
    file.close();
    if (!file)
        throw std::runtime_error("cannot write '" + path.string() + "': " + std::strerror(errno));
}

/* "Fill from empty, 2 threads" gives "fill-from-empty-2-threads.svg". */
std::string chart_name(const std::string &title)
{
    std::string name;
    for (const char letter : title)
        if (letter != ',' && letter != '%')
            name += letter == ' ' ? '-' : static_cast<char>(std::tolower(letter));
    return name + ".svg";
}

/* A chart's last line. It has the name in it, so a copy kept under another name is the user's. */
std::string signature(const Path &path)
{
    return "<!-- tally's benchmark wrote " + path.filename().string() + " -->";
}

void remove_old_charts(const Path &folder)
{
    for (const auto &entry : std::filesystem::directory_iterator(folder)) {
        if (entry.path().extension() != ".svg" || !entry.is_regular_file())
            continue;
        std::ifstream file(entry.path());
        std::string last;
        for (std::string line; std::getline(file, line);)
            last = line;
        if (last == signature(entry.path()))
            std::filesystem::remove(entry.path());
    }
}

} // namespace

void prepare_folder(const std::string &folder)
{
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (!error && access(folder.c_str(), W_OK | X_OK) != 0)
        error.assign(errno, std::generic_category());
    if (error)
        throw UsageError("output folder '" + folder + "': " + error.message());
}

void write_files(const Results &results, const std::vector<Row> &headline_rows,
                 const std::string &folder)
{
    remove_old_charts(folder);
    std::string markdown = "# Benchmark results\n\n" + setting_text(results, Style::markdown) +
                           summary_text(results, Style::markdown);
    for (const Sheet &sheet : results.sheets)
        markdown += sheet_text(sheet, Style::markdown);
    write_file(Path(folder) / "results.md", markdown);
    write_file(Path(folder) / "results.json", results_json(results));
    std::printf("\nWrote results.md and results.json to %s\n", folder.c_str());

    const auto draw = [&](const std::string &name, const std::string &title,
                          const std::vector<Row> &rows) {
        const Path path = Path(folder) / name;
        write_file(path, chart(title, rows, results.quick) + signature(path) + "\n");
    };
    for (const Sheet &sheet : results.sheets)
        draw(chart_name(sheet.title), sheet.title, sheet.rows);
    if (!headline_rows.empty())
        draw("headline.svg", "tally and its peers", headline_rows);
    std::printf("Drew the charts there too\n");
}
