#include "child.hpp"

#include "system.hpp"

#include <cstring>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>

namespace
{

/* Writes values to a file or reads them back, so that one list of fields serves both ways. */
struct Parcel {
    FILE *file;
    bool writing;

    template <class... Fields> void fields(Fields &...each) { (carry(each), ...); }

    void carry(Cell &cell)
    {
        fields(cell.samples, cell.operations, cell.concurrent, cell.of_noisy_cells);
    }
    void carry(Ratio &ratio) { fields(ratio.of, ratio.to); }
    void carry(Row &row) { fields(row.label, row.unit, row.better, row.cells); }
    void carry(Sheet &sheet) { fields(sheet.title, sheet.rows, sheet.ratios); }
    void carry(Headline &headline) { fields(headline.row, headline.ratio); }
    void carry(Results &results) { fields(results.sheets, results.headlines); }
    void carry(std::pair<std::string, Cell> &pair) { fields(pair.first, pair.second); }

    void carry(std::map<std::string, Cell> &cells)
    {
        std::vector<std::pair<std::string, Cell>> pairs(cells.begin(), cells.end());
        carry(pairs);
        cells = {pairs.begin(), pairs.end()};
    }

    /* A number, or else a string or vector. */
    template <class Value> void carry(Value &value)
    {
        if constexpr (std::is_scalar_v<Value>) {
            if ((writing ? std::fwrite(&value, sizeof value, 1, file)
                         : std::fread(&value, sizeof value, 1, file)) != 1)
                throw std::runtime_error("cannot pass results through a temporary file");
        } else {
            size_t size = value.size();
            carry(size);
            value.resize(size);
            for (auto &item : value)
                carry(item);
        }
    }
};

template <class Value>
[[noreturn]] void be_child(FILE *file, Value &value, const std::function<void(Value &)> &work)
{
    std::string error;
    try {
        work(value);
    } catch (const std::bad_alloc &) {
        error = "out of memory; try smaller --sizes or fewer --peers";
    } catch (const std::exception &exception) {
        error = exception.what();
    }
    Parcel{file, true}.fields(error, value);
    std::fflush(nullptr);
    _exit(EXIT_SUCCESS);
}

template <class Value> void fork_and_collect(Value &value, const std::function<void(Value &)> &work)
{
    const File file = temporary_file();
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0)
        be_child(file.get(), value, work);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        throw std::system_error(errno, std::generic_category(), "cannot start a process");
    if (WIFSIGNALED(status))
        throw std::runtime_error(
            std::string("a measuring process ended: ") + strsignal(WTERMSIG(status)) +
            (WTERMSIG(status) == SIGKILL ? "; if memory ran out, try smaller --sizes" : ""));
    std::rewind(file.get());
    std::string error;
    Parcel{file.get(), false}.fields(error, value);
    if (!error.empty())
        throw std::runtime_error(error);
}

} // namespace

void in_child(Results &results, const std::function<void(Results &)> &work)
{
    fork_and_collect(results, work);
}

void in_child(Sheet &sheet, const std::function<void(Sheet &)> &work)
{
    fork_and_collect(sheet, work);
}
