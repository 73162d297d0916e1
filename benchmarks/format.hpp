/* Numbers and phrases as text. */
#ifndef BENCH_FORMAT_HPP
#define BENCH_FORMAT_HPP

#include <cmath>
#include <cstdio>
#include <string>

template <class... Values> std::string format(const char *pattern, Values... values)
{
    std::string text(static_cast<size_t>(std::snprintf(nullptr, 0, pattern, values...)), '\0');
    std::snprintf(text.data(), text.size() + 1, pattern, values...);
    return text;
}

/* 10k, 10M, 174227: short, but never rounded. */
inline std::string count_text(size_t count)
{
    if (count > 0 && count % 1'000'000 == 0)
        return format("%zuM", count / 1'000'000);
    if (count > 0 && count % 1000 == 0)
        return format("%zuk", count / 1000);
    return format("%zu", count);
}

/* Three significant digits, and no exponent. */
inline std::string figure_text(double figure)
{
    const int magnitude = figure > 0 ? static_cast<int>(std::floor(std::log10(figure))) : 2;
    return format("%.*f", magnitude >= 2 ? 0 : 2 - magnitude, figure);
}

inline std::string threads_text(unsigned threads)
{
    return format("%u thread%s", threads, threads == 1 ? "" : "s");
}

#endif
