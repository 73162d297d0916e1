/* tally, called as a C program would call it. This is compiled twice: against the shared library,
 * and into the module of tally_lto.cpp. */
#include "contestants.hpp"
#include "loops.hpp"
#include "object.hpp"

#include <tally/tally.h>

/* A timed loop takes in all the code that it can see. In the module that should be the lookups
 * alone: with the whole of the library in every loop, linking takes more than ten minutes. */
#ifdef IN_LTO_MODULE
#define OUTSIDE_LOOP [[gnu::noinline]]
#else
#define OUTSIDE_LOOP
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

    static void settle() { tally_barrier(); }
    size_t size() { return tally_count(table); }

protected:
    static tally_action add_one(bool, uint64_t *value, void *)
    {
        ++*value;
        return TALLY_STORE;
    }

    /* A tally_u64_visit_fn or a tally_str_visit_fn, by the parameters that its key takes. */
    template <class Visit, class... Key> struct Visitor {
        static bool call(Key..., uint64_t value, void *visit)
        {
            (*static_cast<Visit *>(visit))(value);
            return true;
        }
    };

    tally_table *table;
};

struct Integers : Tally {
    static constexpr bool has_batches = true, has_callback_walk = true;

    explicit Integers(size_t capacity) : Tally(TALLY_U64, capacity) {}

    bool get(uint64_t key, uint64_t &value) { return tally_u64_get(table, key, &value); }
    OUTSIDE_LOOP bool remove(uint64_t key) { return tally_u64_remove(table, key, nullptr); }
    OUTSIDE_LOOP void increment(uint64_t key) { tally_u64_update(table, key, add_one, nullptr); }

    OUTSIDE_LOOP bool add(uint64_t key, uint64_t value)
    {
        return tally_u64_add(table, key, value, nullptr) == TALLY_OK;
    }

    /* The values of absent keys stay zero, so summing them all takes no branch. */
    OUTSIDE_LOOP Outcome get_batch(const uint64_t *keys)
    {
        uint64_t values[batch_keys] = {}, sum = 0;
        bool present[batch_keys];
        const size_t found = tally_u64_get_many(table, keys, batch_keys, values, present);
        for (const uint64_t value : values)
            sum += value;
        return {found, sum};
    }

    template <class Visit> OUTSIDE_LOOP void each(Visit visit) { each_by_callback(visit); }

    template <class Visit> OUTSIDE_LOOP void each_by_callback(Visit visit)
    {
        tally_u64_each(table, Visitor<Visit, uint64_t>::call, &visit);
    }
};

struct Strings : Tally {
    using View = std::string_view;

    explicit Strings(size_t capacity) : Tally(TALLY_STR, capacity) {}

    bool get(View key, uint64_t &value)
    {
        return tally_str_get(table, key.data(), key.size(), &value);
    }

    OUTSIDE_LOOP bool add(View key, uint64_t value)
    {
        return tally_str_add(table, key.data(), key.size(), value, nullptr) == TALLY_OK;
    }

    OUTSIDE_LOOP bool remove(View key)
    {
        return tally_str_remove(table, key.data(), key.size(), nullptr);
    }
    OUTSIDE_LOOP void increment(View key)
    {
        tally_str_update(table, key.data(), key.size(), add_one, nullptr);
    }

    template <class Visit> OUTSIDE_LOOP void each(Visit visit)
    {
        tally_str_each(table, Visitor<Visit, const void *, size_t>::call, &visit);
    }
};

struct Objects : Tally {
    explicit Objects(size_t capacity) : Tally(TALLY_OBJ, capacity, callbacks()) {}

    OUTSIDE_LOOP bool get(uint64_t id, uint64_t &value)
    {
        tally_read_lock();
        const auto *object = static_cast<const Object *>(tally_obj_get_hashed(table, id, &id));
        if (object)
            value = object->value;
        tally_read_unlock();
        return object;
    }

    OUTSIDE_LOOP bool add(uint64_t id, uint64_t value)
    {
        auto *object = new Object{id, value};
        const bool added = tally_obj_add_hashed(table, id, &id, object, nullptr) == TALLY_OK;
        if (!added)
            delete object;
        return added;
    }

    OUTSIDE_LOOP bool remove(uint64_t id) { return tally_obj_remove_hashed(table, id, &id); }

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

} // namespace

const Makers tally_makers = {make_integers<Integers>, make_strings<Strings>, make_objects<Objects>};
