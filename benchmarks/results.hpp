/* What a run measured. The text, Markdown, JSON and charts all render this. */
#ifndef BENCH_RESULTS_HPP
#define BENCH_RESULTS_HPP

#include "race.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

enum class Better { higher, lower };

/* A spread above this can hide the differences that the suite is there to show. */
constexpr double noisy_spread = 0.10;

/* One contestant's figures for one case. */
struct Cell {
    std::vector<double> samples;      /* one from each round */
    std::vector<uint64_t> operations; /* by each thread, over all rounds; or none */
    bool concurrent = true;
    bool of_noisy_cells = false; /* for a mean */

    void add(const Slice &slice);
    double median() const;

    /* Half the distance between the quartiles, as a fraction of the median. */
    double spread() const;

    /* Whether the figure is too unsteady to trust. */
    bool noisy() const;

    /* Each thread's percentage of the operations. */
    std::vector<double> shares() const;
};

constexpr const char *tally_calls = "tally-calls";

inline bool is_tally(const std::string &name)
{
    return name == "tally" || name == tally_calls;
}

/* Stands for whichever concurrent peer did best in a row. */
constexpr const char *best_peer = "best";

/* Two columns, of which the first is divided by the second. */
struct Ratio {
    std::string of, to;
};

struct Row {
    std::string label;
    std::string unit = "Mops/s";
    Better better = Better::higher;
    std::map<std::string, Cell> cells = {};

    /* The column that a name stands for, or nothing if the row has none. */
    std::optional<std::string> column(const std::string &name) const;
    std::optional<double> ratio(const Ratio &ratio) const;
    bool noisy(const Ratio &ratio) const;
};

/* One table of results. */
struct Sheet {
    std::string title;
    std::vector<Row> rows = {};
    std::vector<Ratio> ratios = {{"tally", "boost"}, {tally_calls, "boost"}, {"tally", best_peer}};

    /* Appends the geometric mean of the rows, for the columns that are in all, and returns it. */
    const Row &add_mean();
};

/* The columns that the rows use: contestants in their usual order, and then any others. */
std::vector<std::string> columns_of(const std::vector<Row> &rows);

struct Headline {
    Row row;
    Ratio ratio;
};

struct Results {
    std::vector<std::pair<std::string, std::string>> setting; /* the machine and the options */
    bool quick = false;
    std::vector<Sheet> sheets;
    std::vector<Headline> headlines;

    /* Prints the sheet too, so that a long run shows its results as it goes. */
    void add(const Sheet &sheet);

    /* Adds each sheet with its mean, and puts the means in the summary. */
    void add_with_means(std::vector<Sheet> more);

    /* Puts a row in the summary, with a second for tally-calls if it ran. Without Boost, the best
     * peer stands in for it. */
    void headline(const std::string &label, Row row, Ratio ratio = {"tally", "boost"});
};

/* Says on stderr what is being measured. */
void progress(const std::string &activity);

#endif
