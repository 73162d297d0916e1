/* What statistics cost: the mixes on an ordinary table and on a tracked one, against a second copy
 * of the library with its counters compiled out. All three are called through pointers. */
#include "loops.hpp"
#include "mixes.hpp"
#include "workloads.hpp"

#include <dlfcn.h>
#include <tally/tally.h>

namespace
{

/* A null path stands for the library that this program is linked with. */
class Loaded : public Adapter
{
public:
    Loaded(const char *path, const char *name, size_t capacity)
        : counts(!path), library(dlopen(path, RTLD_NOW | RTLD_LOCAL))
    {
        if (!library)
            throw std::runtime_error(dlerror());
        tally_options options = {};
        options.name = name;
        options.capacity = capacity;
        table = find<decltype(tally_new_at)>("tally_new_at")(TALLY_U64, &options, sizeof options,
                                                             TALLY_CALLER);
        if (!table)
            throw std::bad_alloc();
        get_call = find<decltype(tally_u64_get)>("tally_u64_get");
        add_call = find<decltype(tally_u64_add)>("tally_u64_add");
        remove_call = find<decltype(tally_u64_remove)>("tally_u64_remove");
        barrier_call = find<decltype(tally_barrier)>("tally_barrier");
        free_call = find<decltype(tally_free)>("tally_free");
    }

    ~Loaded()
    {
        free_call(table);
        settle();
        dlclose(library);
    }

    bool get(uint64_t key, uint64_t &value) { return get_call(table, key, &value); }
    bool add(uint64_t key, uint64_t value)
    {
        return add_call(table, key, value, nullptr) == TALLY_OK;
    }
    bool remove(uint64_t key) { return remove_call(table, key, nullptr); }
    void settle() { barrier_call(); }

    /* Also makes sure that the two libraries are the two that they should be. */
    size_t size()
    {
        tally_statistics statistics;
        find<decltype(tally_statistics_estimate)>("tally_statistics_estimate")(table, nullptr,
                                                                               &statistics);
        check("tally", "whether lookups were counted", statistics.lookups > 0, counts);
        return statistics.entries;
    }

private:
    template <class Function> Function *find(const char *name) const
    {
        void *function = dlsym(library, name);
        if (!function)
            throw std::runtime_error(dlerror());
        return reinterpret_cast<Function *>(function);
    }

    bool counts;
    void *library;
    tally_table *table;
    decltype(tally_u64_get) *get_call;
    decltype(tally_u64_add) *add_call;
    decltype(tally_u64_remove) *remove_call;
    decltype(tally_barrier) *barrier_call;
    decltype(tally_free) *free_call;
};

using Interface = Table<uint64_t>;

std::unique_ptr<Interface> load(const char *path, const char *name, size_t capacity)
{
    return std::make_unique<MixLoops<Loaded, Interface>>(path, name, capacity);
}

void cost_of_counting(const Options &options, Results &results)
{
    const std::vector<Entrant<Interface>> builds = {
        {"tally", true, [](size_t capacity) { return load(nullptr, nullptr, capacity); }},
        {"tracked", true, [](size_t capacity) { return load(nullptr, "bench", capacity); }},
        {"uncounted", true,
         [](size_t capacity) { return load(UNCOUNTED_LIBRARY, nullptr, capacity); }},
    };
    for (Sheet &sheet : mix_sheets("Cost of statistics", builds, IntegerSet(), options)) {
        sheet.ratios = {{"tally", "uncounted"}, {"tracked", "uncounted"}};
        results.add(sheet);
        results.headline(sheet.title + ", ordinary", sheet.rows.back(), sheet.ratios[0]);
        results.headline(sheet.title + ", tracked", sheet.rows.back(), sheet.ratios[1]);
    }
}

} // namespace

void run_cost(const Options &options, Results &results)
{
    cost_of_counting(options, results);
}
