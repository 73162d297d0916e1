/* The timed loops, written once and compiled around each adapter.
 *
 * An adapter is a class with a constructor from the capacity (0 for a table that is to grow) and:
 *
 *   bool get(key, uint64_t &value)     bool add(key, value)     bool remove(key)     size_t size()
 *   void increment(key)                void each(visit(value))
 *
 * The second row is not needed for objects, and only make_small_tables() needs a destructor.
 * Adapter has the optional members. */
#ifndef BENCH_LOOPS_HPP
#define BENCH_LOOPS_HPP

#include "flow.hpp"
#include "id_set.hpp"

struct Adapter {
    Adapter() = default;
    Adapter(const Adapter &) = delete;
    Adapter &operator=(const Adapter &) = delete;

    /* Whether there is an Outcome get_batch(keys), for batch_keys integers. */
    static constexpr bool has_batches = false;

    /* Whether there is a load(keys, values, count), and an increment_batch(keys, count). */
    static constexpr bool has_load = false, has_increment_batch = false;

    /* Whether there is a second way to walk, each_by_callback(visit(value)). */
    static constexpr bool has_callback_walk = false;

    /* Called before each loop, on the thread that runs it. */
    static void attach() {}
    static void settle() {}
};

/* Whatever of a contestant's code the compiler can see goes into the loop, however large it is. */
#define TIMED_LOOP [[gnu::flatten]]

template <class Map, class Interface> class MixLoops : public Interface
{
public:
    using Key = typename Interface::Key;

    template <class... Arguments> explicit MixLoops(Arguments... arguments) : map(arguments...) {}

    TIMED_LOOP Outcome add(const Key *keys, size_t count) final
    {
        map.attach();
        uint64_t added = 0;
        for (size_t i = 0; i < count; i++)
            added += map.add(view_of(keys[i]), value_of(keys[i]));
        return {0, 0, 0, added, 0};
    }

    TIMED_LOOP Outcome mix(const Key *keys, const Operation *operations, size_t count) final
    {
        map.attach();
        uint64_t found = 0, wrong_bits = 0, added = 0, removed = 0, value = 0;
        for (size_t i = 0; i < count; i++) {
            const Key key = keys[i];
            if (operations[i] == Operation::get) {
                if (map.get(view_of(key), value)) {
                    found++;
                    wrong_bits |= value ^ value_of(key);
                }
            } else if (operations[i] == Operation::add) {
                added += map.add(view_of(key), value_of(key));
            } else {
                removed += map.remove(view_of(key));
            }
        }
        return {found, 0, wrong_bits, added, removed};
    }

    size_t size() final
    {
        map.attach();
        return map.size();
    }

    void settle() final { map.settle(); }

protected:
    Map map;
};

template <class Map, class Interface> class CountingLoops : public MixLoops<Map, Interface>
{
public:
    using MixLoops<Map, Interface>::MixLoops;

    TIMED_LOOP void increment(const typename Interface::Key *keys, size_t count) final
    {
        this->map.attach();
        for (size_t i = 0; i < count; i++)
            this->map.increment(view_of(keys[i]));
    }

    TIMED_LOOP Outcome walk() final
    {
        return sum_values([&](auto visit) { this->map.each(visit); });
    }

protected:
    template <class Each> Outcome sum_values(Each each)
    {
        this->map.attach();
        uint64_t found = 0, sum = 0;
        each([&](uint64_t value) {
            found++;
            sum += value;
        });
        return {found, sum};
    }
};

template <class Map> class IntegerLoops : public CountingLoops<Map, IntegerTable>
{
public:
    using CountingLoops<Map, IntegerTable>::CountingLoops;

    TIMED_LOOP Outcome get_batches(const uint64_t *keys, size_t count) final
    {
        this->map.attach();
        Outcome outcome;
        if constexpr (Map::has_batches) {
            for (size_t i = 0; i < count; i += batch_keys)
                outcome += this->map.get_batch(keys + i);
        } else {
            for (size_t i = 0; i < count; i++) {
                uint64_t value = 0;
                outcome.found += this->map.get(keys[i], value);
                outcome.sum += value;
            }
        }
        return outcome;
    }

    TIMED_LOOP Outcome get_dependent(const uint64_t *keys, size_t count) final
    {
        this->map.attach();
        /* The offset is 0 while the values are right, but the processor must wait to learn that. */
        uint64_t found = 0, sum = 0, value = 0, offset = 0;
        for (size_t i = 0; i < count; i++) {
            found += this->map.get(keys[i] + offset, value);
            sum += value;
            offset = value ^ value_of(keys[i]);
        }
        return {found, sum};
    }

    TIMED_LOOP void load(const uint64_t *keys, const uint64_t *values, size_t count) final
    {
        this->map.attach();
        if constexpr (Map::has_load) {
            this->map.load(keys, values, count);
        } else {
            for (size_t i = 0; i < count; i++)
                this->map.add(keys[i], values[i]);
        }
    }

    TIMED_LOOP void increment_batch(const uint64_t *keys, size_t count) final
    {
        this->map.attach();
        if constexpr (Map::has_increment_batch)
            this->map.increment_batch(keys, count);
        else
            this->increment(keys, count);
    }

    TIMED_LOOP Outcome walk_by_callback() final
    {
        if constexpr (Map::has_callback_walk)
            return this->sum_values([&](auto visit) { this->map.each_by_callback(visit); });
        else
            return this->walk();
    }

    TIMED_LOOP Outcome add_timed(const uint64_t *keys, size_t count, uint64_t *nanoseconds) final
    {
        this->map.attach();
        uint64_t added = 0, before = nanoseconds_now();
        for (size_t i = 0; i < count; i++) {
            added += this->map.add(keys[i], value_of(keys[i]));
            const uint64_t after = nanoseconds_now();
            nanoseconds[i] = after - before;
            before = after;
        }
        return {0, 0, 0, added, 0};
    }
};

template <class Map> class SmallTableLoops : public SmallTables
{
public:
    TIMED_LOOP Outcome cycle(const uint64_t *keys, const Operation *operations, size_t count,
                             size_t entries) final
    {
        Outcome outcome;
        for (size_t first = 0; first < count; first += entries) {
            MixLoops<Map, Table<uint64_t>> table(size_t{0});
            outcome += table.add(keys + first, entries);
            outcome += table.mix(keys + first, operations, entries);
        }
        return outcome;
    }

    void settle() final { Map::settle(); }
};

/* An adapter of flows has add(key), count(key, time), count_burst(keys, count), get(key, counters)
 * and each(visit(counters)). */
template <class Map, class Key> class FlowLoops : public FlowTable<Key>
{
public:
    TIMED_LOOP Outcome add(const Key *keys, size_t count) final
    {
        Outcome outcome;
        for (size_t i = 0; i < count; i++)
            outcome.added += map.add(keys[i]);
        return outcome;
    }

    TIMED_LOOP void count(const Key *keys, size_t count) final
    {
        for (size_t i = 0; i < count; i++)
            map.count(keys[i], i);
    }

    TIMED_LOOP void count_burst(const Key *keys, size_t count) final
    {
        map.count_burst(keys, count);
    }

    TIMED_LOOP Outcome look_up(const Key *keys, size_t count) final
    {
        uint64_t found = 0, sum = 0;
        Counters counters = {};
        for (size_t i = 0; i < count; i++) {
            found += map.get(keys[i], counters);
            sum += counters.first_seen;
        }
        return {found, sum};
    }

    Outcome walk() final
    {
        Outcome outcome;
        map.each([&](const Counters &counters) { outcome += {1, counters.packets}; });
        return outcome;
    }

    void settle() final { map.settle(); }

private:
    Map map;
};

/* An adapter of a set has add(id), has(id) and, if `has_load`, add_batch(ids, count). */
template <class Set> class IdSetLoops : public IdSet
{
public:
    TIMED_LOOP size_t add(const uint64_t *ids, size_t count) final
    {
        size_t added = 0;
        for (size_t i = 0; i < count; i++)
            added += set.add(ids[i]);
        return added;
    }

    TIMED_LOOP size_t add_batch(const uint64_t *ids, size_t count) final
    {
        if constexpr (Set::has_load)
            return set.add_batch(ids, count);
        else
            return add(ids, count);
    }

    size_t look_up(const uint64_t *ids, size_t count) final
    {
        size_t found = 0;
        for (size_t i = 0; i < count; i++)
            found += set.has(ids[i]);
        return found;
    }

    void settle() final { set.settle(); }

private:
    Set set;
};

template <class Set> IdSet *make_id_set(size_t)
{
    return new IdSetLoops<Set>;
}

template <class Map, class Key> FlowTable<Key> *make_flows(size_t)
{
    return new FlowLoops<Map, Key>;
}

template <class Map> IntegerTable *make_integers(size_t capacity)
{
    return new IntegerLoops<Map>(capacity);
}

template <class Map> SmallTables *make_small_tables(size_t)
{
    return new SmallTableLoops<Map>;
}

template <class Map> StringTable *make_strings(size_t capacity)
{
    return new CountingLoops<Map, StringTable>(capacity);
}

template <class Map> ObjectTable *make_objects(size_t capacity)
{
    return new MixLoops<Map, ObjectTable>(capacity);
}

#endif
