#include "results.hpp"

#include "contestants.hpp"
#include "output/output.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unistd.h>

namespace
{

double quantile(std::vector<double> samples, double fraction)
{
    std::sort(samples.begin(), samples.end());
    const double place = fraction * static_cast<double>(samples.size() - 1);
    const double below = samples[static_cast<size_t>(place)];
    const double above = samples[static_cast<size_t>(std::ceil(place))];
    return below + (above - below) * (place - std::floor(place));
}

} // namespace

void Cell::add(const Slice &slice)
{
    samples.push_back(slice.millions_a_second());
    operations.resize(slice.operations.size());
    for (size_t thread = 0; thread < operations.size(); thread++)
        operations[thread] += slice.operations[thread];
}

double Cell::median() const
{
    return quantile(samples, 0.5);
}

double Cell::spread() const
{
    return median() > 0 ? (quantile(samples, 0.75) - quantile(samples, 0.25)) / 2 / median() : 0;
}

bool Cell::noisy() const
{
    return of_noisy_cells || spread() > noisy_spread;
}

std::vector<double> Cell::shares() const
{
    const double total = std::accumulate(operations.begin(), operations.end(), 0.0);
    std::vector<double> shares(operations.begin(), operations.end());
    for (double &share : shares)
        share *= 100 / total;
    return shares;
}

std::optional<std::string> Row::column(const std::string &name) const
{
    if (name != best_peer)
        return cells.count(name) ? std::optional(name) : std::nullopt;
    const double sign = better == Better::higher ? 1 : -1;
    std::optional<std::string> best;
    for (const auto &[peer, cell] : cells)
        if (!is_tally(peer) && cell.concurrent &&
            (!best || sign * cell.median() > sign * cells.at(*best).median()))
            best = peer;
    return best;
}

std::optional<double> Row::ratio(const Ratio &ratio) const
{
    const auto of = column(ratio.of), to = column(ratio.to);
    if (!of || !to || cells.at(*to).median() <= 0)
        return std::nullopt;
    return cells.at(*of).median() / cells.at(*to).median();
}

bool Row::noisy(const Ratio &ratio) const
{
    const auto of = column(ratio.of), to = column(ratio.to);
    return of && to && (cells.at(*of).noisy() || cells.at(*to).noisy());
}

const Row &Sheet::add_mean()
{
    Row mean{"geometric mean", rows[0].unit, rows[0].better};
    for (const auto &[name, first] : rows[0].cells) {
        double logarithms = 0;
        size_t present = 0, noisy = 0;
        for (const Row &row : rows) {
            if (!row.column(name))
                continue;
            logarithms += std::log(row.cells.at(name).median());
            noisy += row.cells.at(name).noisy();
            present++;
        }
        /* A mean evens out a few noisy cells, but not a third of them. */
        if (present == rows.size())
            mean.cells[name] = {{std::exp(logarithms / static_cast<double>(rows.size()))},
                                {},
                                first.concurrent,
                                3 * noisy >= present};
    }
    return rows.emplace_back(mean);
}

std::vector<std::string> columns_of(const std::vector<Row> &rows)
{
    std::vector<std::string> columns;
    const auto include = [&](const std::string &name) {
        if (std::count(columns.begin(), columns.end(), name) == 0 &&
            std::any_of(rows.begin(), rows.end(), [&](const Row &row) { return row.column(name); }))
            columns.push_back(name);
    };
    for (const Contestant &contestant : all_contestants())
        include(contestant.name);
    for (const Row &row : rows)
        for (const auto &cell : row.cells)
            include(cell.first);
    return columns;
}

void Results::add(const Sheet &sheet)
{
    sheets.push_back(sheet);
    progress("");
    std::fputs(sheet_text(sheet, Style::terminal).c_str(), stdout);
    std::fflush(stdout);
}

void Results::add_with_means(std::vector<Sheet> more)
{
    for (Sheet &sheet : more) {
        headline(sheet.title, sheet.add_mean());
        add(sheet);
    }
}

void Results::headline(const std::string &label, Row row, Ratio ratio)
{
    row.label = label;
    if (ratio.to == "boost" && !row.column("boost"))
        ratio.to = best_peer;
    ratio.to = row.column(ratio.to).value_or("");
    headlines.push_back({row, ratio});
    if (ratio.of == "tally" && row.column(tally_calls))
        headlines.push_back({row, {tally_calls, ratio.to}});
}

void progress(const std::string &activity)
{
    if (isatty(STDERR_FILENO))
        std::fprintf(stderr, "\r\033[K%s", activity.c_str());
    else if (!activity.empty())
        std::fprintf(stderr, "%s\n", activity.c_str());
}
