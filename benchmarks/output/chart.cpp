/* Charts through gnuplot. Each row gets a panel with its own scale, and each bar its figure. */
#include "format.hpp"
#include "output.hpp"
#include "system.hpp"

#include <algorithm>

namespace
{

/* In pixels. */
constexpr int panel_width = 330, name_width = 90, bar_pitch = 20, caption_height = 52,
              title_height = 52, margin = 14;

unsigned colour_of(const std::string &name, const Cell &cell)
{
    if (is_tally(name) || name == "tracked")
        return 0x0b6bcb;
    return cell.concurrent ? 0x8c959f : 0xd0d7de;
}

/* Where a panel's bars go, as fractions of the image. */
struct Frame {
    double left, right, top, bottom;
};

std::string panel(const Row &row, const Frame &frame, int bars)
{
    std::string data;
    double longest = 0;
    for (const std::string &name : columns_of({row})) {
        const Cell &cell = row.cells.at(name);
        longest = std::max(longest, cell.median());
        data += format("\"%s\" %g %u \"%s\"\n", name.c_str(), cell.median(), colour_of(name, cell),
                       (figure_text(cell.median()) + (cell.noisy() ? noisy_mark : "")).c_str());
    }
    return "$bars << END\n" + data + "END\n" +
           format("set margins at screen %f, at screen %f, at screen %f, at screen %f\n",
                  frame.left, frame.right, frame.bottom, frame.top) +
           format("set label 1 \"%s\" at graph 0, 1 offset char -9, 1.6 font ',13'\n",
                  row.label.c_str()) +
           format("set label 2 \"%s, %s is better\" at graph 0, 1 offset char -9, 0.6 "
                  "font ',11' textcolor rgb '#57606a'\n",
                  row.unit.c_str(), row.better == Better::higher ? "more" : "less") +
           format("plot [0:%g] [%g:-0.5] ", longest > 0 ? longest * 1.25 : 1, bars - 0.5) +
           "$bars using 2:0:(0):2:($0-0.38):($0+0.38):3:ytic(1) with boxxyerror lc rgb variable, "
           "$bars using 2:0:(strcol(4)) with labels left offset char 0.5, 0\n"
           "unset label 3; unset label 4\n";
}

std::string warning(const std::vector<Row> &rows, bool quick)
{
    if (quick)
        return quick_warning;
    for (const Row &row : rows)
        for (const auto &[name, cell] : row.cells)
            if (cell.noisy())
                return format("%s marks a figure too noisy to trust", noisy_mark);
    return "";
}

} // namespace

std::string chart(const std::string &title, const std::vector<Row> &rows, bool quick)
{
    const int panels = static_cast<int>(rows.size());
    const int across = panels == 4 ? 2 : std::clamp(panels, 2, 3);
    /* Each line of panels is as tall as its tallest. */
    std::vector<int> line_bars(static_cast<size_t>((panels + across - 1) / across));
    for (int i = 0; i < panels; i++) {
        int &bars = line_bars[static_cast<size_t>(i / across)];
        bars = std::max(bars, static_cast<int>(rows[static_cast<size_t>(i)].cells.size()));
    }
    std::vector<int> depths = {title_height}; /* of each line's top, and then of the bottom */
    for (const int bars : line_bars)
        depths.push_back(depths.back() + caption_height + bars * bar_pitch);
    const int width = across * panel_width + margin;
    const int height = depths.back() + margin;

    /* The image brings its own background, so that it reads the same on a dark page. */
    std::string script =
        format("set terminal svg size %d,%d font 'Helvetica,12' noenhanced background 'white'\n",
               width, height) +
        "set encoding utf8; unset key; unset xtics; set border 0; set ytics scale 0\n"
        "set style fill solid noborder\n" +
        format("set label 3 \"%s\" at screen 0.5, %f center font ',16'\n", title.c_str(),
               1 - 0.45 * title_height / height) +
        format("set label 4 \"%s\" at screen 0.5, %f center textcolor rgb '#cf222e'\n",
               warning(rows, quick).c_str(), 1 - 0.9 * title_height / height) +
        "set multiplot\n";
    for (int i = 0; i < panels; i++) {
        const int left = margin + i % across * panel_width;
        const auto line = static_cast<size_t>(i / across);
        const int top = height - depths[line], bottom = height - depths[line + 1];
        const Frame frame = {1.0 * (left + name_width) / width,
                             1.0 * (left + panel_width - margin) / width,
                             1.0 * (top - caption_height) / height, 1.0 * bottom / height};
        script += panel(rows[static_cast<size_t>(i)], frame, line_bars[line]);
    }
    return run_program({"gnuplot", "--default-settings"}, script + "unset multiplot\n");
}
