#include "key_files.hpp"

#include "format.hpp"
#include "keys.hpp"
#include "options.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <optional>

namespace
{

constexpr const char *blanks = " \t";

[[noreturn]] void refuse(const std::string &path, const std::string &why)
{
    throw UsageError("key file '" + path + "': " + why);
}

bool strip_prefix(std::string_view &text, std::string_view prefix)
{
    const bool found = text.substr(0, prefix.size()) == prefix;
    if (found)
        text.remove_prefix(prefix.size());
    return found;
}

/* Calls visit(line, its number) for each line that is not blank. LF, CRLF or CR ends a line. */
template <class Visit> void each_line(const std::string &path, Visit visit)
{
    std::ifstream file(path, std::ios::binary);
    size_t number = 0;
    for (std::string text; std::getline(file, text);) {
        std::string_view rest = text;
        strip_prefix(rest, "\xEF\xBB\xBF");
        do {
            const std::string_view line = rest.substr(0, rest.find('\r'));
            rest.remove_prefix(std::min(line.size() + 1, rest.size()));
            number++;
            if (line.find('\0') != std::string_view::npos)
                refuse(path, format("line %zu has a NUL byte, as UTF-16 and binary files do; save "
                                    "it as UTF-8 text",
                                    number));
            if (line.find_first_not_of(blanks) != std::string_view::npos)
                visit(line, number);
        } while (!rest.empty());
    }
    if (!file.eof())
        refuse(path, std::strerror(errno));
}

std::optional<uint64_t> read_integer(std::string_view text)
{
    text.remove_prefix(text.find_first_not_of(blanks));
    text = text.substr(0, text.find_last_not_of(blanks) + 1);
    const bool negative = !strip_prefix(text, "+") && strip_prefix(text, "-");
    const int base = strip_prefix(text, "0x") || strip_prefix(text, "0X") ? 16 : 10;
    uint64_t number = 0;
    const char *end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number, base);
    if (error != std::errc() || stop != end || (negative && number > uint64_t{1} << 63))
        return std::nullopt;
    return negative ? -number : number;
}

} // namespace

std::vector<std::string> read_key_file(const std::string &path)
{
    std::vector<std::string> keys;
    each_line(path, [&](std::string_view line, size_t) { keys.emplace_back(line); });
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    if (keys.size() < 2)
        refuse(path,
               format("it needs at least 2 different keys, one a line, and has %zu", keys.size()));
    shuffle(keys);
    return keys;
}

std::vector<uint64_t> read_integer_file(const std::string &path)
{
    std::vector<uint64_t> keys;
    each_line(path, [&](std::string_view line, size_t number) {
        const std::optional<uint64_t> key = read_integer(line);
        if (!key)
            refuse(path, format("line %zu: '%.40s' is not a 64-bit integer; write one a line, in "
                                "decimal or after 0x, with no heading, quotes or separators",
                                number, std::string(line).c_str()));
        keys.push_back(*key);
    });
    if (keys.empty())
        refuse(path, "it has no keys");
    return keys;
}
