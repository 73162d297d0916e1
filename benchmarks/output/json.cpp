#include "output.hpp"

#include <jansson.h>
#include <memory>

namespace
{

template <class Items, class Convert> json_t *array_of(const Items &items, Convert convert)
{
    json_t *array = json_array();
    for (const auto &item : items)
        json_array_append_new(array, convert(item));
    return array;
}

json_t *ratio_json(const Row &row, const Ratio &ratio)
{
    const std::optional<double> value = row.ratio(ratio);
    return value ? json_pack("{ss ss sf sb}", "of", ratio.of.c_str(), "to",
                             row.column(ratio.to)->c_str(), "value", *value, "noisy",
                             row.noisy(ratio))
                 : nullptr;
}

json_t *row_json(const Row &row, const std::vector<Ratio> &ratios)
{
    json_t *cells = json_object();
    for (const std::string &name : columns_of({row})) {
        const Cell &cell = row.cells.at(name);
        json_object_set_new(cells, name.c_str(),
                            json_pack("{sf sf sb so so}", "median", cell.median(), "spread",
                                      cell.spread(), "noisy", cell.noisy(), "samples",
                                      array_of(cell.samples, json_real), "thread_shares",
                                      array_of(cell.shares(), json_real)));
    }
    /* jansson appends nothing for a ratio that the row lacks. */
    return json_pack("{ss ss ss so so}", "label", row.label.c_str(), "unit", row.unit.c_str(),
                     "better", row.better == Better::higher ? "higher" : "lower", "results", cells,
                     "ratios",
                     array_of(ratios, [&](const Ratio &ratio) { return ratio_json(row, ratio); }));
}

json_t *sheet_json(const Sheet &sheet)
{
    return json_pack(
        "{ss so}", "title", sheet.title.c_str(), "rows",
        array_of(sheet.rows, [&](const Row &row) { return row_json(row, sheet.ratios); }));
}

json_t *headline_json(const Headline &headline)
{
    return row_json(headline.row, {headline.ratio});
}

} // namespace

std::string results_json(const Results &results)
{
    json_t *setting = json_object();
    for (const auto &[name, value] : results.setting)
        json_object_set_new(setting, name.c_str(), json_string(value.c_str()));
    json_t *root = json_pack("{sb so so so}", "quick", results.quick, "setting", setting, "summary",
                             array_of(results.headlines, headline_json), "tables",
                             array_of(results.sheets, sheet_json));
    const std::unique_ptr<char, void (*)(void *)> text(
        json_dumps(root, JSON_INDENT(1) | JSON_REAL_PRECISION(6)), std::free);
    json_decref(root);
    if (!text)
        throw std::bad_alloc();
    return text.get() + std::string("\n");
}
