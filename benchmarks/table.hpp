/* A contestant's table, as the workloads see it. Each call runs a whole loop (see loops.hpp), so a
 * virtual call is paid once for a thousand keys. */
#ifndef BENCH_TABLE_HPP
#define BENCH_TABLE_HPP

#include "keys.hpp"

#include <cstddef>
#include <cstdint>

enum class Operation : uint8_t { get, add, remove };

/* What a loop saw. */
struct Outcome {
    uint64_t found = 0;
    uint64_t sum = 0;        /* of the values found; mix() leaves it out */
    uint64_t wrong_bits = 0; /* in which a value differed from its key's; only mix() sets it */
    uint64_t added = 0, removed = 0, incremented = 0;

    Outcome &operator+=(const Outcome &other)
    {
        found += other.found;
        sum += other.sum;
        wrong_bits |= other.wrong_bits;
        added += other.added;
        removed += other.removed;
        incremented += other.incremented;
        return *this;
    }
};

template <class KeyType> class Table
{
public:
    using Key = KeyType;

    virtual ~Table() = default;
    virtual Outcome add(const Key *keys, size_t count) = 0;
    virtual Outcome mix(const Key *keys, const Operation *operations, size_t count) = 0;
    virtual size_t size() = 0;

    /* Finishes what the table has put off, such as freeing after a grace period. */
    virtual void settle() = 0;
};

template <class Key> class CountingTable : public Table<Key>
{
public:
    /* Adds 1 to the value of each key. An absent integer starts from 0; a string must be present.
     */
    virtual void increment(const Key *keys, size_t count) = 0;
    virtual Outcome walk() = 0;
};

class IntegerTable : public CountingTable<uint64_t>
{
public:
    /* `count` is a multiple of batch_keys. */
    virtual Outcome get_batches(const uint64_t *keys, size_t count) = 0;

    /* Looks up keys that are present. No lookup can start until the one before has its value. */
    virtual Outcome get_dependent(const uint64_t *keys, size_t count) = 0;

    /* From arrays, by the best call that the table has. `load` takes keys that are absent. */
    virtual void load(const uint64_t *keys, const uint64_t *values, size_t count) = 0;
    virtual void increment_batch(const uint64_t *keys, size_t count) = 0;

    /* The same as walk(), for a table with only one way to walk. */
    virtual Outcome walk_by_callback() = 0;
    virtual Outcome add_timed(const uint64_t *keys, size_t count, uint64_t *nanoseconds) = 0;
};

/* Integer tables that last only as long as a call, and that one thread uses. */
class SmallTables
{
public:
    virtual ~SmallTables() = default;

    /* For each `entries` of the keys: makes a table, adds them, runs `operations` on them, and
     * frees the table. `count` is a multiple of `entries`. */
    virtual Outcome cycle(const uint64_t *keys, const Operation *operations, size_t count,
                          size_t entries) = 0;
    virtual void settle() = 0;
};

using StringTable = CountingTable<Text>;
using ObjectTable = Table<uint64_t>;

constexpr size_t batch_keys = 256;

#endif
