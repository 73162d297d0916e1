/* The library's words for what went wrong. */
#include "base/misuse.h"

#include <stdio.h>
#include <stdlib.h>

void tally_misuse(const char *call, const char *mistake)
{
    (void)fprintf(stderr, "tally: %s: %s\n", call, mistake);
    abort();
}

void tally_misuse_of_kind(const char *call, tally_kind actual)
{
    static const char *const mistakes[] = {
        [TALLY_U64] = "wrong kind of key: this table has integer keys, so use tally_u64_*",
        [TALLY_STR] = "wrong kind of key: this table has string keys, so use tally_str_*",
        [TALLY_OBJ] = "wrong kind of key: this table holds objects, so use tally_obj_*",
        [TALLY_MAP_KIND] = "wrong kind of key: this table is a map or a set, so use its own calls",
    };
    tally_misuse(call, mistakes[actual]);
}

const char *tally_status_message(tally_status status)
{
    switch (status) {
    case TALLY_OK:
        return "success";
    case TALLY_EXISTS:
        return "the key is already present";
    case TALLY_BUSY:
        return "a resize is running";
    case TALLY_MORE:
        return "the scan has further to go";
    case TALLY_NO_MEMORY:
        return "out of memory";
    case TALLY_INVALID:
        return "invalid argument";
    case TALLY_FULL:
        return "the table is at its limit of entries or bytes";
    case TALLY_UNSUPPORTED:
        return "left out of this build of tally, or in need of a thread that is not allowed";
    case TALLY_IO_ERROR:
        return "write failed";
    case TALLY_TOO_BIG:
        return "the entry is too big for the table's limit of bytes";
    }
    return "unknown status";
}
