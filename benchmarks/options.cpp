#include "options.hpp"

#include "format.hpp"
#include "key_files.hpp"
#include "system.hpp"
#include "workloads/workloads.hpp"

#include <algorithm>
#include <cmath>
#include <getopt.h>
#include <optional>
#include <sstream>
#include <strings.h>

namespace
{

/* What follows a number, and what it multiplies the number by. */
using Units = std::initializer_list<std::pair<const char *, double>>;

/* An option and its value, as typed. */
struct Argument {
    std::string option;
    std::string value;

    [[noreturn]] void refuse(const std::string &text, const std::string &wanted) const
    {
        throw UsageError("--" + option + ": '" + text + "' is not " + wanted);
    }

    std::vector<std::string> items() const
    {
        std::string spaced = value;
        std::replace(spaced.begin(), spaced.end(), ',', ' ');
        std::istringstream stream(spaced);
        std::vector<std::string> items;
        for (std::string item; stream >> item;)
            items.push_back(item);
        if (items.empty())
            throw UsageError("--" + option + " needs a value");
        return items;
    }
};

std::optional<double> read_number(const std::string &text, Units units)
{
    std::istringstream stream(text);
    double number = 0;
    std::string unit, rest;
    if (!(stream >> number))
        return std::nullopt;
    stream >> unit >> rest;
    for (const auto &[name, factor] : units)
        if (rest.empty() && strcasecmp(unit.c_str(), name) == 0)
            return number * factor;
    return std::nullopt;
}

template <class Number>
Number read_count(const Argument &argument, const std::string &text, Number least, Number most)
{
    const auto number = read_number(text, {{"", 1}, {"k", 1e3}, {"m", 1e6}});
    if (!number || *number < static_cast<double>(least) || *number > static_cast<double>(most) ||
        std::abs(*number - std::round(*number)) > 1e-6)
        argument.refuse(text,
                        "a whole number from " + count_text(least) + " to " + count_text(most));
    return static_cast<Number>(std::llround(*number));
}

template <class Number>
std::vector<Number> read_counts(const Argument &argument, Number least, Number most)
{
    std::set<Number> counts;
    for (const std::string &item : argument.items())
        counts.insert(read_count(argument, item, least, most));
    return {counts.begin(), counts.end()};
}

double read_duration(const Argument &argument)
{
    const auto seconds = read_number(argument.value, {{"ms", 1e-3}, {"s", 1}});
    if (!seconds || *seconds < 1e-3 || *seconds > 60)
        argument.refuse(argument.value, "a time from 1ms to 60s, with its unit");
    return *seconds;
}

double read_percentage(const Argument &argument)
{
    const auto number = read_number(argument.value, {{"", 1}, {"%", 1}});
    if (!number || *number < 0 || *number > 100)
        argument.refuse(argument.value, "a percentage from 0 to 100");
    return *number;
}

/* The entries that the argument names, in the order of the catalogue. */
template <class Entry>
std::vector<const Entry *> read_names(const Argument &argument, const std::vector<Entry> &catalogue)
{
    std::set<const Entry *> chosen;
    for (const std::string &item : argument.items()) {
        std::string names;
        bool known = false;
        for (const Entry &entry : catalogue) {
            names += entry.name + std::string(", ");
            if (strcasecmp(item.c_str(), entry.name) == 0 || strcasecmp(item.c_str(), "all") == 0) {
                chosen.insert(&entry);
                known = true;
            }
        }
        if (!known)
            argument.refuse(item, "one of " + names + "all");
    }
    return {chosen.begin(), chosen.end()};
}

void apply(const Argument &argument, int letter, Options &options)
{
    switch (letter) {
    case 'w':
        options.workloads = read_names(argument, all_workloads());
        break;
    case 'p':
        options.contestants = read_names(argument, all_contestants());
        break;
    case 't':
        options.threads = read_counts<unsigned>(argument, 1, 1000);
        break;
    case 's':
        options.sizes = read_counts<size_t>(argument, 10, 1'000'000'000);
        break;
    case 'd':
        options.duration = read_duration(argument);
        break;
    case 'r':
        options.rounds = read_count<unsigned>(argument, argument.value, 1, 1000);
        break;
    case 'k':
        options.keys = read_key_file(argument.value);
        break;
    case 'o':
        options.output = argument.value;
        break;
    case 'q':
        options.quick = true;
        break;
    case 'H':
        options.hits = read_percentage(argument);
        break;
    case 'U':
        options.updates = read_percentage(argument);
        break;
    case 'I':
        options.integer_keys = read_integer_file(argument.value);
        break;
    case 'W':
        options.weigh = read_names(argument, all_contestants()).front();
        break;
    case 'S':
        options.weigh_strings = true;
        break;
    case 'D':
        options.then_delete = true;
        break;
    default:
        options.help = true;
    }
}

template <class Value> void default_to(Value &value, const Value &fallback)
{
    if (value == Value())
        value = fallback;
}

void fill_in_defaults(Options &options, bool describes_own)
{
    if (options.quick) {
        default_to(options.sizes, {1000, 20'000});
        default_to(options.duration, 0.001);
        default_to(options.rounds, 1U);
    }
    options.string_sizes = options.grown_sizes = options.flow_sizes = options.sizes;
    options.minor_rounds = options.minor_long_rounds = options.rounds;
    if (options.sizes.empty() && options.contestants.empty())
        options.minor_growth = 2'000'000;

    if (options.workloads.empty())
        for (const Workload &workload : all_workloads())
            if ((workload.run == run_own) == describes_own)
                options.workloads.push_back(&workload);
    default_to(options.contestants, read_names({"peers", "all"}, all_contestants()));
    if (options.contestants.front() != &all_contestants().front())
        options.contestants.insert(options.contestants.begin(), &all_contestants().front());
    /* Four counts at most, even on a large machine. */
    const unsigned cores = core_count();
    const std::set<unsigned> counts{1, std::min(2U, cores), (cores + 1) / 2, cores};
    default_to(options.threads, {counts.begin(), counts.end()});
    default_to(options.sizes, {10'000, 10'000'000});
    default_to(options.string_sizes, {10'000, 2'000'000});
    /* These fall a third of a doubling apart in any table's cycle of growth, so each table meets
     * one when it is nearly full, one soon after it has doubled, and one between. */
    default_to(options.grown_sizes, {15'000, 300'000, 3'000'000});
    default_to(options.flow_sizes, {1'000'000});
    default_to(options.minor_growth, SIZE_MAX);
    default_to(options.duration, 0.012);
    default_to(options.rounds, 5U);
    default_to(options.minor_rounds, 3U);
    default_to(options.minor_long_rounds, 1U);
}

} // namespace

std::vector<Entrant<IntegerTable>> Options::growers(size_t size) const
{
    std::vector<Entrant<IntegerTable>> growers;
    for (const auto &entrant : entrants(contestants, &Makers::integers))
        if (!entrant.minor || size <= minor_growth)
            growers.push_back(entrant);
    return growers;
}

bool Options::runs(const std::string &workload) const
{
    return std::any_of(workloads.begin(), workloads.end(),
                       [&](const Workload *each) { return each->name == workload; });
}

Options Options::without_tally_calls() const
{
    Options rest = *this;
    rest.contestants.clear();
    for (const Contestant *contestant : contestants)
        if (contestant->makers != &tally_calls_makers)
            rest.contestants.push_back(contestant);
    return rest;
}

Options Options::without_minor_peers() const
{
    Options rest = *this;
    rest.contestants.clear();
    for (const Contestant *contestant : contestants)
        if (!contestant->is_minor() || minor_growth == SIZE_MAX)
            rest.contestants.push_back(contestant);
    return rest;
}

Options parse_options(int argc, char **argv)
{
    static const option known[] = {
        {"workloads", required_argument, nullptr, 'w'},
        {"peers", required_argument, nullptr, 'p'},
        {"threads", required_argument, nullptr, 't'},
        {"sizes", required_argument, nullptr, 's'},
        {"duration", required_argument, nullptr, 'd'},
        {"rounds", required_argument, nullptr, 'r'},
        {"keys", required_argument, nullptr, 'k'},
        {"hits", required_argument, nullptr, 'H'},
        {"updates", required_argument, nullptr, 'U'},
        {"integer-keys", required_argument, nullptr, 'I'},
        {"output", required_argument, nullptr, 'o'},
        {"quick", no_argument, nullptr, 'q'},
        {"help", no_argument, nullptr, 'h'},
        /* Not for users. */
        {"child", required_argument, nullptr, 'W'},
        {"strings", no_argument, nullptr, 'S'},
        {"then-delete", no_argument, nullptr, 'D'},
        {},
    };
    Options options;
    bool describes_own = false;
    for (;;) {
        const std::string typed = optind < argc ? argv[optind] : "";
        const int letter = getopt_long(argc, argv, "+:w:p:t:s:d:r:k:o:qh", known, nullptr);
        if (letter == -1)
            break;
        if (letter == '?')
            throw UsageError("unknown option '" + typed + "'");
        if (letter == ':' || (optarg && !*optarg))
            throw UsageError(typed + " needs a value");
        const option *found = std::find_if(std::begin(known), std::end(known),
                                           [&](const option &each) { return each.val == letter; });
        describes_own |= letter == 'H' || letter == 'U' || letter == 'I';
        apply({found->name, optarg ? optarg : ""}, letter, options);
    }
    if (optind < argc)
        throw UsageError(format("unexpected '%s': join the items of a list with commas alone, or "
                                "put the list in quotes",
                                argv[optind]));
    fill_in_defaults(options, describes_own);
    if (describes_own && !options.runs("own"))
        throw UsageError(
            "--hits, --updates and --integer-keys are for the workload own, which is not chosen");
    if (!options.keys.empty() && !options.runs("strings") && !options.runs("counting"))
        throw UsageError("--keys is for the strings and counting workloads, and neither is chosen");
    return options;
}
