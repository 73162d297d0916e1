/* The results in each format. */
#ifndef BENCH_OUTPUT_HPP
#define BENCH_OUTPUT_HPP

#include "results.hpp"

#include <string>

/* What follows a figure that is too noisy to trust, and what every output of --quick says. */
constexpr const char *noisy_mark = "?";
constexpr const char *quick_warning = "from --quick: these figures mean nothing";

enum class Style { terminal, markdown };

std::string setting_text(const Results &results, Style style);
std::string sheet_text(const Sheet &sheet, Style style);
std::string summary_text(const Results &results, Style style);

std::string results_json(const Results &results);

/* An SVG with a panel of bars for each row. Throws if gnuplot is missing or fails. */
std::string chart(const std::string &title, const std::vector<Row> &rows, bool quick);

/* Call this before the run, so that no results are lost to a folder that cannot take them. */
void prepare_folder(const std::string &folder);

/* Writes the Markdown, the JSON and the charts, and removes the charts of earlier runs. */
void write_files(const Results &results, const std::vector<Row> &headline_rows,
                 const std::string &folder);

#endif
