#include "system.hpp"

#include <chrono>
#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <malloc.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <system_error>
#include <thread>
#include <unistd.h>

namespace
{

[[noreturn]] void fail(const std::string &what, int error = errno)
{
    throw std::system_error(error, std::generic_category(), what);
}

const std::vector<unsigned> &allowed_cores()
{
    static const std::vector<unsigned> cores = [] {
        cpu_set_t set;
        if (sched_getaffinity(getpid(), sizeof set, &set) != 0)
            fail("sched_getaffinity");
        std::vector<unsigned> allowed;
        for (unsigned core = 0; core < CPU_SETSIZE; core++)
            if (CPU_ISSET(core, &set))
                allowed.push_back(core);
        return allowed;
    }();
    return cores;
}

size_t whole_pages(size_t bytes)
{
    const auto page = static_cast<size_t>(getpagesize());
    return (bytes + page - 1) / page * page;
}

} // namespace

double processor_seconds()
{
    timespec time{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

void wait_until_idle()
{
    /* Longer than the 10 ms for which liburcu's and tally's threads sleep between pieces of work.
     */
    constexpr std::chrono::milliseconds nap(30);
    double before = 0;
    do {
        before = processor_seconds();
        std::this_thread::sleep_for(nap);
    } while (processor_seconds() - before > 0.002);
}

unsigned core_count()
{
    return static_cast<unsigned>(allowed_cores().size());
}

void pin_to_core(unsigned index)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(allowed_cores()[index % core_count()], &set);
    sched_setaffinity(0, sizeof set, &set);
}

std::string proc_field(const char *path, const std::string &name)
{
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);)
        if (line.rfind(name, 0) == 0)
            return line.erase(0, line.find_first_not_of(" \t:", name.size()));
    return "";
}

File temporary_file(const std::string &text)
{
    File file(std::tmpfile(), std::fclose);
    if (!file || std::fputs(text.c_str(), file.get()) == EOF ||
        std::fseek(file.get(), 0, SEEK_SET) != 0)
        fail("cannot write a temporary file");
    return file;
}

std::string run_program(std::vector<std::string> command, const std::string &input)
{
    const File in = temporary_file(input), out = temporary_file("");
    std::vector<char *> arguments(command.size() + 1);
    for (size_t i = 0; i < command.size(); i++)
        arguments[i] = command[i].data();

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(in.get()), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(out.get()), STDOUT_FILENO);
    pid_t child = 0;
    const int error =
        posix_spawnp(&child, command[0].c_str(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        fail("cannot run " + command[0], error);

    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0)
        throw std::runtime_error(command[0] + " failed");
    std::rewind(out.get());
    std::string output;
    for (int byte = 0; (byte = std::getc(out.get())) != EOF;)
        output += static_cast<char>(byte);
    return output;
}

void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        throw std::runtime_error(dlerror());
    return library;
}

void *find_symbol(void *library, const char *name)
{
    void *symbol = dlsym(library, name);
    if (!symbol)
        throw std::runtime_error(dlerror());
    return symbol;
}

void restart_with_huge_malloc(char **argv)
{
    /* glibc reads this once, at start-up. A user's own setting is left alone. */
    const char *variable = "GLIBC_TUNABLES", *huge = "glibc.malloc.hugetlb=1";
    const char *setting = std::getenv(variable);
    if (!setting) {
        setenv(variable, huge, 0);
        execv("/proc/self/exe", argv);
        fail("cannot restart");
    }
    if (std::strcmp(setting, huge) == 0) {
        /* glibc asks for them only for what a thread's heap starts with, so start with all 64 MB.
         */
        mallopt(M_TOP_PAD, 64 << 20);
        /* The children that measure memory get an ordinary malloc. */
        unsetenv(variable);
    }
}

void warm_free_memory(size_t bytes)
{
    const auto began = std::chrono::steady_clock::now();
    bytes = whole_pages(bytes);
    auto *pages = static_cast<char *>(map_huge_pages(bytes));
    /* The kernel takes small pages from other free lists than huge ones. */
    madvise(pages, whole_pages(bytes / 32), MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < bytes; offset += 4096)
        static_cast<volatile char *>(pages)[offset] = 1;
    /* A guest kernel hands free pages back to its host two seconds after any large release, which
     * would undo this and stall the machine. So let an earlier release's turn pass first. */
    if (bytes >= size_t{512} << 20)
        std::this_thread::sleep_until(began + std::chrono::milliseconds(2500));
    unmap_huge_pages(pages, bytes);
}

void *map_huge_pages(size_t bytes)
{
    bytes = whole_pages(bytes);
    size_t space = bytes + huge_page;
    void *mapped = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        throw std::bad_alloc();
    void *pages = mapped;
    std::align(huge_page, bytes, pages, space);
    if (pages != mapped)
        munmap(mapped, bytes + huge_page - space);
    munmap(static_cast<char *>(pages) + bytes, space - bytes);
    madvise(pages, bytes, MADV_HUGEPAGE);
    return pages;
}

void unmap_huge_pages(void *pages, size_t bytes)
{
    munmap(pages, bytes);
}
