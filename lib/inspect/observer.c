#include "inspect/observer.h"

static size_t read_chain(const struct array *array, uint64_t index, struct entry *out, size_t room)
{
    return tally_chain_read(array, array_at(array, index), 0, out, room);
}

static void look_ahead(const struct array *array, uint64_t soon, uint64_t later)
{
    if (later < array->size)
        __builtin_prefetch(array_at(array, later));
    array_prefetch_overflow(array, soon);
}

struct observer tally_own_observer(void)
{
    return (struct observer){tally_now(), &tally_checksum_secret, read_chain, look_ahead};
}
