/* Files of keys, one a line. Both readers throw UsageError. */
#ifndef BENCH_KEY_FILES_HPP
#define BENCH_KEY_FILES_HPP

#include <cstdint>
#include <string>
#include <vector>

/* The distinct lines that are not blank, shuffled. */
std::vector<std::string> read_key_file(const std::string &path);

/* The integers in their order, with their repeats. A negative one is taken as its 64 bits. */
std::vector<uint64_t> read_integer_file(const std::string &path);

#endif
