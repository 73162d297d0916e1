/* What the suite asks of the operating system: clocks, cores, pages, files and other programs. */
#ifndef BENCH_SYSTEM_HPP
#define BENCH_SYSTEM_HPP

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

inline uint64_t nanoseconds_now()
{
    return static_cast<uint64_t>(
        std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

inline double seconds_now()
{
    return static_cast<double>(nanoseconds_now()) * 1e-9;
}

/* Of all threads, living or not. */
double processor_seconds();

/* Returns once no thread of the process has worked for a while. */
void wait_until_idle();

/* The cores that the process may use. */
unsigned core_count();
void pin_to_core(unsigned index);

/* The value of a "name: value" line in a file under /proc, or nothing. */
std::string proc_field(const char *path, const std::string &name);

using File = std::unique_ptr<FILE, int (*)(FILE *)>;

/* A file with no name that holds `text`, positioned at its start. */
File temporary_file(const std::string &text = "");

/* Runs a program on `input` and returns its output. Throws if it cannot start, or fails. */
std::string run_program(std::vector<std::string> command, const std::string &input = "");

/* dlopen() and dlsym(), which throw if they fail. A null path stands for this program. */
void *open_library(const char *path);
void *find_symbol(void *library, const char *name);

/* Makes malloc ask for huge pages, which takes starting the program again. */
void restart_with_huge_malloc(char **argv);

/* A virtual machine's host backs a page at its first touch, which is slow, and may take it away
 * again seconds after its release. Whoever allocates right after this call gets backed pages. */
void warm_free_memory(size_t bytes);

constexpr size_t huge_page = size_t{2} << 20;

void *map_huge_pages(size_t bytes);
void unmap_huge_pages(void *pages, size_t bytes);

template <class T> struct HugeAllocator {
    using value_type = T;

    HugeAllocator() = default;
    template <class Other> HugeAllocator(const HugeAllocator<Other> &) {}

    T *allocate(size_t count)
    {
        return count * sizeof(T) < huge_page ? std::allocator<T>().allocate(count)
                                             : static_cast<T *>(map_huge_pages(count * sizeof(T)));
    }

    void deallocate(T *items, size_t count)
    {
        if (count * sizeof(T) < huge_page)
            std::allocator<T>().deallocate(items, count);
        else
            unmap_huge_pages(items, count * sizeof(T));
    }

    bool operator==(const HugeAllocator &) const { return true; }
    bool operator!=(const HugeAllocator &) const { return false; }
};

template <class T> using HugeVector = std::vector<T, HugeAllocator<T>>;

#endif
