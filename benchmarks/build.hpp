/* Whether this build is fit to be timed. */
#ifndef BENCH_BUILD_HPP
#define BENCH_BUILD_HPP

/* What would make its figures false, or null if nothing would. */
const char *build_flaw();

#endif
