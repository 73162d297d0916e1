/* Running part of the suite in a child process.
 *
 * No table is ever freed: taking a large one apart node by node takes longer than measuring it, and
 * leaves a heap that would slow whatever came next. Its process ends instead. */
#ifndef BENCH_CHILD_HPP
#define BENCH_CHILD_HPP

#include "results.hpp"

/* Forks, runs `work`, and brings its argument back as `work` left it. What `work` throws is thrown
 * here. The caller must have no other thread. */
void in_child(Results &results, const std::function<void(Results &)> &work);
void in_child(Sheet &sheet, const std::function<void(Sheet &)> &work);

#endif
