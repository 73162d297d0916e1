/* cds_lfht under liburcu's default flavour, memb, with the read side inlined. */
#include "contestants.hpp"
#include "hash.hpp"
#include "loops.hpp"
#include "object.hpp"

#include <algorithm>
#include <atomic>

#define _LGPL_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <urcu/urcu-memb.h>

#include <urcu/rculfhash.h>

namespace
{

/* Each kind of node is one allocation, with what a lookup reads at the front. */
struct IntegerNode : cds_lfht_node {
    using View = uint64_t;
    uint64_t number, value;
    rcu_head rcu;

    static IntegerNode *make(View key, uint64_t value)
    {
        return new IntegerNode{{}, key, value, {}};
    }
    View key() const { return number; }
    void discard() { delete this; }
    void release() { discard(); }
};

struct StringNode : cds_lfht_node {
    using View = std::string_view;
    rcu_head rcu;
    uint64_t value;
    size_t length;

    static StringNode *make(View key, uint64_t value)
    {
        auto *node = new (operator new(sizeof(StringNode) + key.size()))
            StringNode{{}, {}, value, key.size()};
        std::copy(key.begin(), key.end(), reinterpret_cast<char *>(node + 1));
        return node;
    }

    View key() const { return {reinterpret_cast<const char *>(this + 1), length}; }
    void discard() { operator delete(this); }
    void release() { discard(); }
};

struct ObjectNode : cds_lfht_node, Object {
    using View = uint64_t;
    rcu_head rcu;

    static ObjectNode *make(View key, uint64_t value)
    {
        return new ObjectNode{{}, {key, value}, {}};
    }
    View key() const { return id; }
    void discard() { delete this; }

    void release()
    {
        ReleaseCount::add_one();
        discard();
    }
};

struct Registration {
    Registration() { urcu_memb_register_thread(); }
    ~Registration() { urcu_memb_unregister_thread(); }
};

void register_thread()
{
    static thread_local const Registration registration;
}

struct ReadSection {
    ReadSection() { urcu_memb_read_lock(); }
    ~ReadSection() { urcu_memb_read_unlock(); }
};

template <class Node> class Lfht : public Adapter
{
public:
    using View = typename Node::View;

    /* A presized table is spared the counting that resizing needs. */
    explicit Lfht(size_t capacity) : grows(capacity == 0)
    {
        size_t buckets = 1;
        while (buckets < capacity)
            buckets *= 2;
        const int flags = capacity > 0 ? 0 : CDS_LFHT_AUTO_RESIZE | CDS_LFHT_ACCOUNTING;
        table = cds_lfht_new_flavor(buckets, 1, 0, flags, &urcu_memb_flavor, nullptr);
        if (!table)
            throw std::bad_alloc();
        /* Started from a worker, the thread that frees would be pinned to that worker's core. */
        urcu_memb_get_default_call_rcu_data();
    }

    static void attach() { register_thread(); }
    static void settle() { urcu_memb_barrier(); }

    bool get(View key, uint64_t &value)
    {
        const ReadSection section;
        const Node *node = find(key);
        if (node)
            value = node->value;
        return node;
    }

    bool add(View key, uint64_t value)
    {
        if (grows)
            keep_growing();
        Node *node = Node::make(key, value);
        const ReadSection section;
        const bool added = cds_lfht_add_unique(table, Hash()(key), match, &key, node) == node;
        if (!added)
            node->discard();
        return added;
    }

    bool remove(View key)
    {
        const ReadSection section;
        Node *node = find(key);
        return node && unlink(node);
    }

    void increment(View key)
    {
        while (!increment_present(key) && !add(key, 1)) {
        }
    }

    size_t size()
    {
        size_t count = 0;
        each_node([&](const Node *) { count++; });
        return count;
    }

    template <class Visit> void each(Visit visit)
    {
        each_node([&](const Node *node) { visit(node->value); });
    }

private:
    /* Now and then liburcu 0.13 stops resizing a growing table for good, and its adds then take
     * hours. Asking for a resize starts it again. */
    void keep_growing()
    {
        constexpr size_t span = 4096;
        constexpr uint64_t stuck_nanoseconds = 100'000'000;
        static thread_local size_t calls;
        static thread_local uint64_t began;
        if (calls++ % span != 0)
            return;
        const size_t adds = attempts += span;
        if (began != 0 && nanoseconds_now() - began > stuck_nanoseconds)
            cds_lfht_resize(table, size_t{1} << (63 - __builtin_clzll(adds)));
        began = nanoseconds_now();
    }

    static int match(cds_lfht_node *node, const void *key)
    {
        return static_cast<Node *>(node)->key() == *static_cast<const View *>(key);
    }

    Node *find(View key)
    {
        cds_lfht_iter position;
        cds_lfht_lookup(table, Hash()(key), match, &key, &position);
        return static_cast<Node *>(cds_lfht_iter_get_node(&position));
    }

    bool increment_present(View key)
    {
        const ReadSection section;
        Node *node = find(key);
        if (node)
            __atomic_fetch_add(&node->value, 1, __ATOMIC_RELAXED);
        return node;
    }

    bool unlink(Node *node)
    {
        if (cds_lfht_del(table, node) != 0)
            return false;
        urcu_memb_call_rcu(&node->rcu, [](rcu_head *head) {
            reinterpret_cast<Node *>(reinterpret_cast<char *>(head) - offsetof(Node, rcu))
                ->release();
        });
        return true;
    }

    template <class Visit> void each_node(Visit visit)
    {
        const ReadSection section;
        cds_lfht_iter position;
        for (cds_lfht_first(table, &position); position.node; cds_lfht_next(table, &position))
            visit(static_cast<Node *>(position.node));
    }

    cds_lfht *table;
    const bool grows;
    std::atomic<size_t> attempts = 0;
};

} // namespace

const Makers lfht_makers = {make_integers<Lfht<IntegerNode>>, make_strings<Lfht<StringNode>>,
                            make_objects<Lfht<ObjectNode>>};
