/* Removing only what has not been refreshed: remove_if beside updates, and remove_exact. */
#include "fixtures.h"

enum { KEYS = 200 };

struct sweep {
    struct subject subject;
    void (*meddle)(struct sweep *sweep, uint64_t key);
    bool meddles_from_afar; /* on another thread, which the walk itself does not notice */
    uint64_t last_key;
    unsigned asks[KEYS];
};

static void *meddle_with_last_key(void *context)
{
    struct sweep *sweep = context;
    sweep->meddle(sweep, sweep->last_key);
    return NULL;
}

/* Odd keys are meddled with after they have been judged. */
static bool pick(uint64_t key, uint64_t value, void *context)
{
    (void)value;
    struct sweep *sweep = context;
    require(key < KEYS);
    sweep->asks[key]++;
    sweep->last_key = key;
    if (key % 2 == 1 && sweep->meddles_from_afar)
        pthread_join(start_thread(meddle_with_last_key, sweep), NULL);
    else if (key % 2 == 1)
        sweep->meddle(sweep, key);
    return true;
}

static size_t run_sweep(int kind, struct sweep *sweep)
{
    size_t removed;
    sweep->subject = filled(kind, (tally_options){0}, KEYS);
    make_busy(sweep->subject);
    require(subject_remove_if(sweep->subject, pick, sweep, &removed) == TALLY_OK);
    return removed;
}

static void store_same(struct sweep *sweep, uint64_t key)
{
    require(subject_update(sweep->subject, key, store_given, &key) == TALLY_EXISTS);
}

static void store_other_and_back(struct sweep *sweep, uint64_t key)
{
    require(subject_update(sweep->subject, key, increment, NULL) == TALLY_EXISTS);
    store_same(sweep, key);
}

static void remove_and_store_again(struct sweep *sweep, uint64_t key)
{
    remove_range(sweep->subject, key, key + 1);
    require(subject_update(sweep->subject, key, store_given, &key) == TALLY_OK);
}

static void resize(struct sweep *sweep, uint64_t key)
{
    require(tally_reserve(sweep->subject.table, 10 * KEYS + key) == TALLY_OK);
    require(tally_reserve(sweep->subject.table, 0) == TALLY_OK);
}

static void store_and_resize(struct sweep *sweep, uint64_t key)
{
    store_same(sweep, key);
    resize(sweep, key);
}

static void resize_and_store(struct sweep *sweep, uint64_t key)
{
    resize(sweep, key);
    store_same(sweep, key);
}

START_TEST(an_entry_that_an_update_stored_to_is_spared)
{
    static const struct sweep ways[] = {
        {.meddle = store_same},           {.meddle = store_same, .meddles_from_afar = true},
        {.meddle = store_other_and_back}, {.meddle = remove_and_store_again},
        {.meddle = store_and_resize},     {.meddle = resize_and_store}};
    for (size_t way = 0; way < LENGTH(ways); way++) {
        struct sweep sweep = ways[way];
        ck_assert_uint_eq(run_sweep(_i, &sweep), KEYS / 2);
        for (uint64_t key = 0; key < KEYS; key++) {
            require(subject_get(sweep.subject, key, NULL) == (key % 2 == 1));
            require(sweep.asks[key] == 1);
        }
        finish(sweep.subject);
    }
}
END_TEST

/* The neighbour is in the same chain, and under a constant hash has the same hash. */
static void store_to_neighbours(struct sweep *sweep, uint64_t key)
{
    for (uint64_t other = 0; other < KEYS; other++) {
        if (other != key && subject_get(sweep->subject, other, NULL))
            store_same(sweep, other);
    }
}

START_TEST(stores_to_its_neighbours_do_not_spare_an_entry)
{
    struct sweep sweep = {.meddle = store_to_neighbours, .meddles_from_afar = _i % 2};
    ck_assert_uint_eq(run_sweep(_i / 2, &sweep), KEYS);
    for (uint64_t key = 0; key < KEYS; key++)
        require(sweep.asks[key] == 1);
    finish(sweep.subject);
}
END_TEST

static tally_action keep(bool found, uint64_t *value, void *unused)
{
    (void)found, (void)value, (void)unused;
    return TALLY_KEEP;
}

static void do_all_but_store(struct sweep *sweep, uint64_t key)
{
    require(subject_update(sweep->subject, key, keep, NULL) == TALLY_EXISTS);
    add_range(sweep->subject, KEYS, KEYS + 20);
    remove_range(sweep->subject, KEYS, KEYS + 20);
    resize(sweep, key);
}

START_TEST(without_stores_each_entry_is_asked_about_once)
{
    struct sweep sweep = {.meddle = do_all_but_store};
    ck_assert_uint_eq(run_sweep(_i, &sweep), KEYS);
    for (uint64_t key = 0; key < KEYS; key++)
        require(sweep.asks[key] == 1);
    finish(sweep.subject);
}
END_TEST

/* The sweep has removed some entries of its own by the time that this clears the table. */
static bool clear_at_third(uint64_t key, uint64_t value, void *context)
{
    (void)key, (void)value;
    struct sweep *sweep = context;
    if (++sweep->asks[0] == 3)
        tally_clear(sweep->subject.table);
    return true;
}

START_TEST(pick_is_not_asked_about_what_it_has_removed)
{
    struct sweep sweep = {.subject = filled(_i, (tally_options){0}, KEYS)};
    ck_assert_int_eq(subject_remove_if(sweep.subject, clear_at_third, &sweep, NULL), TALLY_OK);
    ck_assert_uint_eq(sweep.asks[0], 3);
    finish(sweep.subject);
}
END_TEST

/* ---- Expiry beside traffic ---- */

enum { FLOWS = 8, PACKETS = 100000 / LIGHTEN / LIGHTEN };

/* A flow's packets are counted outside the table, which holds the same value for it throughout. */
struct traffic {
    struct subject subject;
    _Atomic bool fresh[FLOWS];
    _Atomic uint64_t lost;
    _Atomic bool over;
};

struct packet {
    struct traffic *traffic;
    uint64_t flow;
};

static tally_action refresh(bool found, uint64_t *value, void *context)
{
    const struct packet *packet = context;
    packet->traffic->lost += !found && packet->traffic->fresh[packet->flow];
    packet->traffic->fresh[packet->flow] = true;
    *value = packet->flow;
    return TALLY_STORE;
}

static bool is_idle(uint64_t key, uint64_t value, void *context)
{
    (void)value;
    struct traffic *traffic = context;
    return !atomic_exchange(&traffic->fresh[key], false);
}

static void send_or_expire(unsigned index, void *context)
{
    struct traffic *traffic = context;
    while (index == 0 && !traffic->over)
        require(subject_remove_if(traffic->subject, is_idle, traffic, NULL) == TALLY_OK);
    for (uint64_t i = 0, random = test_seed(); index == 1 && i < PACKETS; i++) {
        struct packet packet = {traffic, random_below(&random, FLOWS)};
        require(subject_update(traffic->subject, packet.flow, refresh, &packet) >= 0);
    }
    traffic->over = true;
}

START_TEST(no_flow_expires_with_a_packet_that_pick_has_not_seen)
{
    struct traffic traffic = {.subject = filled(_i, (tally_options){0}, FLOWS)};
    run_threads(2, send_or_expire, &traffic);
    ck_assert_uint_eq(traffic.lost, 0);
    finish(traffic.subject);
}
END_TEST

/* ---- remove_exact ---- */

START_TEST(remove_exact_removes_and_releases_only_the_value_given)
{
    _Atomic uint64_t released = 0;
    const struct subject subject =
        filled(_i, (tally_options){.release = count_release, .context = &released}, KEYS);
    for (uint64_t key = 0; key < KEYS; key++) {
        if (key == KEYS / 2)
            make_busy(subject);
        require(!subject_remove_exact(subject, key, key + 1));
        require_range(subject, key, key + 1);
        require(subject_remove_exact(subject, key, key));
        require(!subject_remove_exact(subject, key, key));
    }
    tally_barrier();
    ck_assert_uint_eq(released, KEYS);
    ck_assert_uint_eq(tally_count(subject.table), 0);
    finish(subject);
}
END_TEST

START_TEST(remove_exact_takes_a_c_string)
{
    tally_table *table = tally_str_new(NULL);
    ck_assert_int_eq(tally_cstr_add(table, "key", 1, NULL), TALLY_OK);
    ck_assert(!tally_cstr_remove_exact(table, "key", 2) &&
              !tally_cstr_remove_exact(table, "ke", 1));
    ck_assert(tally_cstr_remove_exact(table, "key", 1));
    tally_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_entry_that_an_update_stored_to_is_spared, 0, KINDS_WITH_VALUES);
    tcase_add_loop_test(tests, stores_to_its_neighbours_do_not_spare_an_entry, 0,
                        2 * KINDS_WITH_VALUES);
    tcase_add_loop_test(tests, pick_is_not_asked_about_what_it_has_removed, 0, ALL_KINDS);
    tcase_add_loop_test(tests, without_stores_each_entry_is_asked_about_once, 0, KINDS_WITH_VALUES);
    tcase_add_loop_test(tests, no_flow_expires_with_a_packet_that_pick_has_not_seen, 0, KEY_KINDS);
    tcase_add_loop_test(tests, remove_exact_removes_and_releases_only_the_value_given, 0,
                        KEY_KINDS);
    tcase_add_test(tests, remove_exact_takes_a_c_string);
}
