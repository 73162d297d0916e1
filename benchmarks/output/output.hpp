/* The results in each format. */
#ifndef BENCH_OUTPUT_HPP
#define BENCH_OUTPUT_HPP

#include "results.hpp"

#include <string>

enum class Style { terminal, markdown };

std::string setting_text(const Results &results, Style style);
std::string sheet_text(const Sheet &sheet, Style style);
std::string summary_text(const Results &results, Style style);

std::string results_json(const Results &results);

/* An SVG with a panel of bars for each row. Throws if gnuplot is missing or fails. */
std::string chart(const std::string &title, const std::vector<Row> &rows);

#endif
