/* GHashTable behind a read-write lock. It has no way to be presized. */
#include "contestants.hpp"
#include "hash.hpp"
#include "loops.hpp"
#include "object.hpp"

#include <algorithm>
#include <glib.h>
#include <mutex>
#include <shared_mutex>

namespace
{

using Reading = std::shared_lock<std::shared_mutex>;
using Writing = std::lock_guard<std::shared_mutex>;

class Locked : public Adapter
{
public:
    Locked(GHashFunc hash, GEqualFunc equal, GDestroyNotify release)
        : table(g_hash_table_new_full(hash, equal, release, nullptr))
    {
    }

    size_t size() { return g_hash_table_size(table); }

protected:
    bool remove_key(const void *key)
    {
        const Writing writing(lock);
        return g_hash_table_remove(table, key);
    }

    template <class Visit> void each_value(Visit visit)
    {
        const Reading reading(lock);
        GHashTableIter position;
        g_hash_table_iter_init(&position, table);
        for (void *value = nullptr; g_hash_table_iter_next(&position, nullptr, &value);)
            visit(value);
    }

    GHashTable *table;
    alignas(64) std::shared_mutex lock;
};

/* Keys and values are kept in the pointers themselves. */
class Integers : public Locked
{
public:
    explicit Integers(size_t) : Locked(hash, nullptr, nullptr) {}

    bool get(uint64_t key, uint64_t &value)
    {
        const Reading reading(lock);
        void *stored = nullptr;
        const bool found = g_hash_table_lookup_extended(table, pointer(key), nullptr, &stored);
        value = GPOINTER_TO_SIZE(stored);
        return found;
    }

    /* Overwriting with the key's own value serves as an add, and saves a lookup. */
    bool add(uint64_t key, uint64_t value)
    {
        const Writing writing(lock);
        return g_hash_table_insert(table, pointer(key), pointer(value));
    }

    bool remove(uint64_t key) { return remove_key(pointer(key)); }

    void increment(uint64_t key)
    {
        const Writing writing(lock);
        const uint64_t value = GPOINTER_TO_SIZE(g_hash_table_lookup(table, pointer(key)));
        g_hash_table_insert(table, pointer(key), pointer(value + 1));
    }

    template <class Visit> void each(Visit visit)
    {
        each_value([&](void *value) { visit(GPOINTER_TO_SIZE(value)); });
    }

private:
    static guint hash(const void *key) { return static_cast<guint>(Hash()(GPOINTER_TO_SIZE(key))); }

    static void *pointer(uint64_t bits)
    {
        return GSIZE_TO_POINTER(bits); /* NOLINT(performance-no-int-to-ptr) */
    }
};

/* A set of records that begin with their key, so that a bare key serves to look one up. */
template <class Record, class View, Record *make(View, uint64_t), void release(void *)>
class Records : public Locked
{
public:
    explicit Records(size_t) : Locked(hash, equal, release) {}

    bool get(View key, uint64_t &value)
    {
        const Reading reading(lock);
        const Record *record = find(key);
        if (record)
            value = record->value;
        return record;
    }

    bool add(View key, uint64_t value)
    {
        const Writing writing(lock);
        return !find(key) && g_hash_table_add(table, make(key, value));
    }

    bool remove(View key) { return remove_key(&key); }

    void increment(View key)
    {
        const Reading reading(lock);
        if (Record *record = find(key))
            __atomic_fetch_add(&record->value, 1, __ATOMIC_RELAXED);
    }

    template <class Visit> void each(Visit visit)
    {
        each_value([&](void *record) { visit(static_cast<Record *>(record)->value); });
    }

private:
    static View view(const void *key) { return *static_cast<const View *>(key); }
    static guint hash(const void *key) { return static_cast<guint>(Hash()(view(key))); }
    static gboolean equal(const void *one, const void *other) { return view(one) == view(other); }
    Record *find(View key) { return static_cast<Record *>(g_hash_table_lookup(table, &key)); }
};

struct String {
    std::string_view key; /* its bytes follow the record */
    uint64_t value;
};

String *make_string(std::string_view key, uint64_t value)
{
    auto *memory = static_cast<char *>(g_malloc(sizeof(String) + key.size()));
    std::copy(key.begin(), key.end(), memory + sizeof(String));
    return new (memory) String{{memory + sizeof(String), key.size()}, value};
}

Object *make_object(uint64_t id, uint64_t value)
{
    return new Object{id, value};
}

} // namespace

const Makers glib_makers = {make_integers<Integers>,
                            make_strings<Records<String, std::string_view, make_string, g_free>>,
                            make_objects<Records<Object, uint64_t, make_object, release_object>>};
