/* Tables for a terminal or for Markdown. */
#include "format.hpp"
#include "output.hpp"

#include <algorithm>
#include <tally/number_seq.h>

namespace
{

using Line = std::vector<std::string>;

size_t width_of(const std::string &text)
{
    const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
    return static_cast<size_t>(std::count_if(text.begin(), text.end(), starts_character));
}

/* The first line is the heading. The first column is set left, and the others right. */
std::string grid(std::vector<Line> lines, Style style)
{
    const bool markdown = style == Style::markdown;
    if (markdown) {
        lines.insert(lines.begin() + 1, Line(lines[0].size(), "--:"));
        lines[1][0] = "---";
    }
    std::vector<size_t> widths(lines[0].size());
    for (const Line &line : lines)
        for (size_t i = 0; i < line.size(); i++)
            widths[i] = std::max(widths[i], width_of(line[i]));
    std::string text;
    for (const Line &line : lines) {
        for (size_t i = 0; i < line.size(); i++) {
            const std::string padding(widths[i] - width_of(line[i]), ' ');
            text += markdown ? (i == 0 ? "| " : " | ") : "  ";
            text += i == 0 ? line[i] + padding : padding + line[i];
        }
        text += markdown ? " |\n" : "\n";
    }
    return text;
}

std::string heading(const std::string &title, Style style)
{
    return style == Style::markdown ? "\n## " + title + "\n\n" : "\n" + title + "\n";
}

std::string cell_text(const Row &row, const std::string &name, Style style)
{
    const auto found = row.cells.find(name);
    const Cell *cell = found == row.cells.end() ? nullptr : &found->second;
    std::string spread =
        cell && cell->samples.size() > 1 ? format(" ±%.0f%%", 100 * cell->spread()) : "";
    if (cell && cell->noisy())
        spread += noisy_mark;
    if (style == Style::terminal)
        spread.append(6 - std::min<size_t>(6, width_of(spread)), ' ');
    return (cell ? figure_text(cell->median()) : "-") + spread;
}

std::string ratio_text(const Row &row, const Ratio &columns)
{
    const std::optional<double> ratio = row.ratio(columns);
    if (!ratio)
        return "-";
    return (*ratio > 0 && *ratio < 0.1 ? format("1/%.0f", 1 / *ratio) : format("%.2f", *ratio)) +
           (row.noisy(columns) ? noisy_mark : "");
}

std::string unit_text(const Row &row)
{
    return row.unit + (row.better == Better::lower ? ", less is better" : "");
}

/* The extremes are over every thread of every row. */
std::string shares_text(const Sheet &sheet, Style style)
{
    std::vector<Line> lines = {{"each thread's share, %", "Min", "Avg", "Max", "Diff"}};
    for (const std::string &name : columns_of(sheet.rows)) {
        tally_number_seq shares = {};
        for (const Row &row : sheet.rows)
            if (row.column(name) && row.cells.at(name).operations.size() > 1)
                for (const double share : row.cells.at(name).shares())
                    tally_number_seq_add(&shares, share);
        const double least = tally_number_seq_min(&shares), most = tally_number_seq_max(&shares);
        if (tally_number_seq_count(&shares) > 0)
            lines.push_back({name, format("%.1f", least),
                             format("%.1f", tally_number_seq_mean(&shares)), format("%.1f", most),
                             format("%.1f", most - least)});
    }
    return lines.size() > 1 ? "\n" + grid(lines, style) : "";
}

} // namespace

std::string setting_text(const Results &results, Style style)
{
    std::string text;
    for (const auto &[name, value] : results.setting)
        text += format(style == Style::markdown ? "- %s: %s\n" : "%-12s%s\n", name.c_str(),
                       value.c_str());
    return text;
}

std::string sheet_text(const Sheet &sheet, Style style)
{
    const std::vector<Row> &rows = sheet.rows;
    const std::vector<std::string> columns = columns_of(rows);
    const bool one_unit = std::all_of(rows.begin(), rows.end(),
                                      [&](const Row &row) { return row.unit == rows[0].unit; });
    std::vector<Line> lines = {{one_unit ? unit_text(rows[0]) : ""}};
    lines[0].insert(lines[0].end(), columns.begin(), columns.end());
    for (const Row &row : rows) {
        Line &line = lines.emplace_back(1, one_unit ? row.label : row.label + ", " + row.unit);
        for (const std::string &name : columns)
            line.push_back(cell_text(row, name, style));
    }
    for (const Ratio &ratio : sheet.ratios) {
        if (!rows[0].column(ratio.of) || !rows[0].column(ratio.to))
            continue;
        lines[0].push_back(ratio.of + "/" + ratio.to);
        for (size_t i = 0; i < rows.size(); i++)
            lines[i + 1].push_back(ratio_text(rows[i], ratio));
    }
    return heading(sheet.title, style) + grid(lines, style) + shares_text(sheet, style);
}

std::string summary_text(const Results &results, Style style)
{
    if (results.headlines.empty())
        return "";
    std::vector<Line> lines = {{"measure", "unit", "tally", "against", "its figure", "ratio"}};
    for (const auto &[row, ratio] : results.headlines)
        lines.push_back({row.label + (ratio.of == tally_calls ? " (" + ratio.of + ")" : ""),
                         unit_text(row), cell_text(row, ratio.of, style), ratio.to,
                         cell_text(row, ratio.to, style), ratio_text(row, ratio)});
    return heading(results.quick ? format("Summary, %s", quick_warning) : "Summary", style) +
           grid(lines, style);
}
