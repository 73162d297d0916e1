#include "arena.hpp"

Arena<IntegerTable> grown_arena(const Options &options, size_t size)
{
    return {options.growers(size), IntegerSet(), size, Sizing::grown};
}

std::vector<Arena<IntegerTable>> &shared_arenas(const Options &options)
{
    static std::vector<Arena<IntegerTable>> arenas =
        build_arenas(entrants(options.contestants, &Makers::integers), IntegerSet(), options.sizes);
    return arenas;
}

std::vector<Sheet> sheets_by_threads(const std::string &title, const Options &options)
{
    std::vector<Sheet> sheets;
    sheets.reserve(options.threads.size());
    for (const unsigned threads : options.threads)
        sheets.push_back({title + ", " + threads_text(threads)});
    return sheets;
}

std::vector<Sheet> sheets_by_threads(std::initializer_list<const char *> titles,
                                     const Options &options)
{
    std::vector<Sheet> sheets;
    for (const char *title : titles)
        for (const Sheet &sheet : sheets_by_threads(title, options))
            sheets.push_back(sheet);
    return sheets;
}
