/* This is compiled with the flags of the timed loops, so it sees the macros that the peers see. */
#include "build.hpp"

const char *build_flaw()
{
#if !OPTIMISED || !defined(__OPTIMIZE__)
    return "is not optimised; configure it with --buildtype=release";
#elif LIBRARY_ASSERTS
    return "has tally's assertions; configure it with -Dassertions=false";
#elif SANITIZED
    return "has a sanitizer; configure it with -Db_sanitize=none";
#elif !defined(NDEBUG) || defined(BOOST_ENABLE_ASSERT_HANDLER) || TBB_USE_ASSERT ||           \
    TBB_USE_DEBUG || defined(_DEBUG) || defined(DEBUG_RCU) || defined(_GLIBCXX_ASSERTIONS) || \
    defined(_GLIBCXX_DEBUG)
    return "has assertions in the peers; take the macros that turn them on out of cpp_args";
#else
    return nullptr;
#endif
}
