/* tally with link-time optimisation: a module that holds the library's sources and tally.cpp. Only
 * a process that makes such a table loads it, so the others have one copy of the library. */
#include "contestants.hpp"
#include "system.hpp"

namespace
{

const Makers &module_makers()
{
    static const auto *makers =
        static_cast<const Makers *>(find_symbol(open_library(LTO_LIBRARY), "tally_makers"));
    return *makers;
}

IntegerTable *make_integers_in_module(size_t capacity)
{
    return module_makers().integers(capacity);
}

StringTable *make_strings_in_module(size_t capacity)
{
    return module_makers().strings(capacity);
}

} // namespace

/* No objects: the module would count their releases where the workload cannot see them. */
const Makers tally_lto_makers = {make_integers_in_module, make_strings_in_module, nullptr};
