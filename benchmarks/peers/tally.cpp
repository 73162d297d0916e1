/* tally, called as a C program would call it. This is compiled twice: as it stands, which inlines
 * the usual calls, and with TALLY_NO_INLINE for the contestant tally-calls. */
#include "contestants.hpp"
#include "loops.hpp"
#include "object.hpp"

#include <algorithm>
#include <tally/tally.h>

#ifndef AS_TALLY_CALLS
#include "tally_flows.hpp"
#endif

namespace
{

class Tally : public Adapter
{
public:
    Tally(tally_kind kind, size_t capacity, tally_options options = {})
    {
        options.capacity = capacity;
        table = tally_new_at(kind, &options, sizeof options, TALLY_CALLER);
        if (!table)
            throw std::bad_alloc();
    }

    ~Tally() { tally_free(table); }

    static void settle() { tally_barrier(); }
    size_t size() { return tally_count(table); }

protected:
    tally_table *table;
};

struct Integers : Tally {
    static constexpr bool has_batches = true, has_callback_walk = true;
    static constexpr bool has_load = true, has_increment_batch = true;

    explicit Integers(size_t capacity) : Tally(TALLY_U64, capacity) {}

    bool get(uint64_t key, uint64_t &value) { return tally_u64_get(table, key, &value); }
    bool remove(uint64_t key) { return tally_u64_remove(table, key, nullptr); }
    void increment(uint64_t key) { tally_u64_increment(table, key, 1, nullptr); }

    bool add(uint64_t key, uint64_t value)
    {
        return tally_u64_add(table, key, value, nullptr) == TALLY_OK;
    }

    /* The values of absent keys stay zero, so summing them all takes no branch. */
    Outcome get_batch(const uint64_t *keys)
    {
        uint64_t values[batch_keys] = {}, sum = 0;
        bool present[batch_keys];
        const size_t found = tally_u64_get_many(table, keys, batch_keys, values, present);
        for (const uint64_t value : values)
            sum += value;
        return {found, sum};
    }

    void load(const uint64_t *keys, const uint64_t *values, size_t count)
    {
        tally_u64_put_many(table, keys, values, count, nullptr);
    }

    void increment_batch(const uint64_t *keys, size_t count)
    {
        tally_u64_increment_many(table, keys, nullptr, count, nullptr);
    }

    template <class Visit> void each(Visit visit)
    {
        tally_u64_for_each (table, key, value)
            visit(value);
    }

    template <class Visit> void each_by_callback(Visit visit)
    {
        const auto call = [](uint64_t, uint64_t value, void *context) {
            (*static_cast<Visit *>(context))(value);
            return true;
        };
        tally_u64_each(table, call, &visit);
    }
};

struct Strings : Tally {
    using View = std::string_view;

    explicit Strings(size_t capacity) : Tally(TALLY_STR, capacity) {}

    bool get(View key, uint64_t &value)
    {
        return tally_str_get(table, key.data(), key.size(), &value);
    }

    bool add(View key, uint64_t value)
    {
        return tally_str_add(table, key.data(), key.size(), value, nullptr) == TALLY_OK;
    }

    bool remove(View key) { return tally_str_remove(table, key.data(), key.size(), nullptr); }
    void increment(View key) { tally_str_increment(table, key.data(), key.size(), 1, nullptr); }

    template <class Visit> void each(Visit visit)
    {
        tally_str_for_each (table, key, length, value)
            visit(value);
    }
};

#ifndef AS_TALLY_CALLS
TALLY_SET(seen, uint64_t, tally_map_hash_integer, tally_map_equal_integer);

struct IdsSeen : Adapter {
    static constexpr bool has_load = true;

    seen_table *set = tally_typed_new(seen, nullptr);

    static void settle() { tally_barrier(); }
    bool add(uint64_t id) { return seen_add(set, id) == TALLY_OK; }
    bool has(uint64_t id) { return seen_has(set, id); }

    size_t add_batch(const uint64_t *ids, size_t count)
    {
        bool added[chunk_keys] = {};
        size_t done;
        seen_add_many(set, ids, count, added, &done);
        return static_cast<size_t>(std::count(added, added + done, true));
    }
};

struct Objects : Tally {
    explicit Objects(size_t capacity) : Tally(TALLY_OBJ, capacity, callbacks()) {}

    bool get(uint64_t id, uint64_t &value)
    {
        tally_read_lock();
        const auto *object = static_cast<const Object *>(tally_obj_get_hashed(table, id, &id));
        if (object)
            value = object->value;
        tally_read_unlock();
        return object;
    }

    bool add(uint64_t id, uint64_t value)
    {
        auto *object = new Object{id, value};
        const bool added = tally_obj_add_hashed(table, id, &id, object, nullptr) == TALLY_OK;
        if (!added)
            delete object;
        return added;
    }

    bool remove(uint64_t id) { return tally_obj_remove_hashed(table, id, &id); }

    /* The table mixes every hash, so an id can be its own. It is passed in, as for cds_lfht. */
    static tally_options callbacks()
    {
        tally_options options = {};
        options.match = [](const void *object, const void *id, void *) {
            return static_cast<const Object *>(object)->id == *static_cast<const uint64_t *>(id);
        };
        options.release = [](void *object, void *) { release_object(object); };
        return options;
    }
};
#endif

} // namespace

#ifdef AS_TALLY_CALLS
const Makers tally_calls_makers = {make_integers<Integers>, make_strings<Strings>, nullptr,
                                   make_small_tables<Integers>};
#else
const Makers tally_makers = {make_integers<Integers>,    make_strings<Strings>,
                             make_objects<Objects>,      make_small_tables<Integers>,
                             make_flows<Flows4, Tuple4>, make_flows<Flows6, Tuple6>,
                             make_id_set<IdsSeen>};
#endif
