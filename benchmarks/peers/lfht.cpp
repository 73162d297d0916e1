/* cds_lfht under liburcu's default flavour, memb, with the read side inlined. */
#include "contestants.hpp"
#include "hash.hpp"
#include "loops.hpp"
#include "object.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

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

size_t buckets_for(size_t entries)
{
    size_t buckets = 1;
    while (buckets < entries)
        buckets *= 2;
    return buckets;
}

/* Keeps a table at a bucket or two for each entry as it grows, from a thread of its own.
 *
 * CDS_LFHT_AUTO_RESIZE would serve it worse. That lets chains reach 8 nodes before it grows a large
 * table. And in liburcu 0.13 it marks a resize as under way only after queueing it: if the worker
 * has finished by then, the mark stays, and the table never grows again. */
class Resizer
{
public:
    static constexpr size_t least_buckets = 1024;

    /* The thread lasts as long as the process, as the table does. */
    explicit Resizer(cds_lfht *table)
    {
        std::thread([this, table] { serve(table); }).detach();
    }

    /* Takes 1 for an add and -1 for a remove. Only one key in 64 is counted, chosen by its hash, so
     * that writers seldom share a cache line here. */
    void count(size_t hash, int change)
    {
        if (hash >> (64 - sample_bits) != 0)
            return;
        sampled += change;
        if (size_due() != buckets) {
            const std::lock_guard<std::mutex> guard(mutex);
            changed.notify_all();
        }
    }

    void wait()
    {
        std::unique_lock<std::mutex> lock(mutex);
        changed.wait(lock, [&] { return !resizing && size_due() == buckets; });
    }

private:
    static constexpr unsigned sample_bits = 6;

    size_t size_due() const
    {
        /* A remove can be counted before the add that it undoes. */
        const size_t entries = static_cast<size_t>(std::max<int64_t>(sampled, 0)) << sample_bits;
        const size_t size = buckets;
        return entries > size || entries < size / 8 ? buckets_for(std::max(entries, least_buckets))
                                                    : size;
    }

    void serve(cds_lfht *table)
    {
        register_thread();
        std::unique_lock<std::mutex> lock(mutex);
        for (;;) {
            changed.wait(lock, [&] { return size_due() != buckets; });
            buckets = size_due();
            resizing = true;
            lock.unlock();
            cds_lfht_resize(table, buckets);
            lock.lock();
            resizing = false;
            changed.notify_all();
        }
    }

    alignas(64) std::atomic<int64_t> sampled = 0;
    std::atomic<size_t> buckets = least_buckets; /* once the resize under way is over */
    bool resizing = false;
    std::mutex mutex;
    std::condition_variable changed;
};

template <class Node> class Lfht : public Adapter
{
public:
    using View = typename Node::View;

    /* A presized table is spared the counting that resizing needs. */
    explicit Lfht(size_t capacity)
    {
        const size_t buckets = capacity > 0 ? buckets_for(capacity) : Resizer::least_buckets;
        table = cds_lfht_new_flavor(buckets, buckets, 0, 0, &urcu_memb_flavor, nullptr);
        if (!table)
            throw std::bad_alloc();
        if (capacity == 0)
            resizer.emplace(table);
        /* Started from a worker, the thread that frees would be pinned to that worker's core. */
        urcu_memb_get_default_call_rcu_data();
    }

    static void attach() { register_thread(); }

    void settle()
    {
        if (resizer)
            resizer->wait();
        urcu_memb_barrier();
    }

    bool get(View key, uint64_t &value)
    {
        const ReadSection section;
        const Node *node = find(key, Hash()(key));
        if (node)
            value = node->value;
        return node;
    }

    bool add(View key, uint64_t value)
    {
        const size_t hash = Hash()(key);
        Node *node = Node::make(key, value);
        const ReadSection section;
        const bool added = cds_lfht_add_unique(table, hash, match, &key, node) == node;
        if (!added)
            node->discard();
        else if (resizer)
            resizer->count(hash, 1);
        return added;
    }

    bool remove(View key)
    {
        const size_t hash = Hash()(key);
        const ReadSection section;
        Node *node = find(key, hash);
        const bool removed = node && unlink(node);
        if (removed && resizer)
            resizer->count(hash, -1);
        return removed;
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
    static int match(cds_lfht_node *node, const void *key)
    {
        return static_cast<Node *>(node)->key() == *static_cast<const View *>(key);
    }

    Node *find(View key, size_t hash)
    {
        cds_lfht_iter position;
        cds_lfht_lookup(table, hash, match, &key, &position);
        return static_cast<Node *>(cds_lfht_iter_get_node(&position));
    }

    bool increment_present(View key)
    {
        const ReadSection section;
        Node *node = find(key, Hash()(key));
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
    std::optional<Resizer> resizer;
};

} // namespace

const Makers lfht_makers = {make_integers<Lfht<IntegerNode>>, make_strings<Lfht<StringNode>>,
                            make_objects<Lfht<ObjectNode>>};
