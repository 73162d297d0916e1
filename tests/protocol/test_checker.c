/* The linearizability checker accepts good histories and rejects bad ones. */
#include "history.h"
#include "suite.h"

#include <string.h>

enum { MOST_EVENTS = 6 };

#define READ(who, from, to, value)                                     \
    {                                                                  \
        .thread = (who), .start = (from), .end = (to), .seen = (value) \
    }
#define WRITE(who, from, to, old, new)                                                \
    {                                                                                 \
        .thread = (who), .start = (from), .end = (to), .seen = (old), .writes = true, \
        .left = (new)                                                                 \
    }

#define ADD_BLINDLY(who, from, to, amount)                                                    \
    {                                                                                         \
        .thread = (who), .start = (from), .end = (to), .seen = UINT32_MAX, .saw_other = true, \
        .writes = true, .adds = true, .left = (amount)                                        \
    }

struct example {
    const char *name;
    bool good;
    struct event events[MOST_EVENTS];
};

/* clang-format off */
static const struct example examples[] = {
    {"a read during an add may miss", true, {WRITE(0, 1, 4, NOTHING, 7), READ(1, 2, 3, NOTHING)}},
    {"a read during an add may hit", true, {WRITE(0, 1, 4, NOTHING, 7), READ(1, 2, 3, 7)}},
    {"the later of two adds may come first", true,
     {WRITE(0, 1, 8, NOTHING, 7), WRITE(1, 2, 3, NOTHING, 8), WRITE(1, 4, 5, 8, NOTHING),
      READ(1, 6, 7, 7)}},
    {"keys are independent", true,
     {WRITE(0, 1, 2, NOTHING, 7), {.key = 1, .start = 3, .end = 4, .seen = NOTHING}}},
    {"increments add up", true, {ADD_BLINDLY(0, 1, 3, 7), ADD_BLINDLY(1, 2, 4, 1), READ(0, 5, 6, 8)}},
    {"a lost increment", false, {ADD_BLINDLY(0, 1, 3, 7), ADD_BLINDLY(1, 2, 4, 1), READ(0, 5, 6, 7)}},
    {"a lost add", false, {WRITE(0, 1, 2, NOTHING, 7), READ(1, 3, 4, NOTHING)}},
    {"a value from nowhere", false, {READ(0, 1, 2, 7)}},
    {"a value from the future", false, {READ(1, 1, 2, 7), WRITE(0, 3, 4, NOTHING, 7)}},
    {"a stale value", false, {WRITE(0, 1, 2, NOTHING, 7), WRITE(0, 3, 4, 7, 8), READ(1, 5, 6, 7)}},
    {"two winning adds", false, {WRITE(0, 1, 3, NOTHING, 7), WRITE(1, 2, 4, NOTHING, 8)}},
    {"two winning removes", false,
     {WRITE(0, 1, 2, NOTHING, 7), WRITE(0, 3, 5, 7, NOTHING), WRITE(1, 4, 6, 7, NOTHING)}},
    {"an entry that flickers", false,
     {WRITE(0, 1, 6, NOTHING, 7), READ(1, 2, 3, 7), READ(2, 4, 5, NOTHING)}},
    {"a miss during a put", false,
     {WRITE(0, 1, 2, NOTHING, 7), WRITE(0, 3, 6, 7, 8), READ(1, 4, 5, NOTHING)}},
    {"a refusal to remove the very value", false,
     {WRITE(0, 1, 2, NOTHING, 7), {.start = 3, .end = 4, .seen = 7, .saw_other = true}}},
    {"a fault on the second key", false,
     {WRITE(0, 1, 2, NOTHING, 7), {.key = 1, .start = 3, .end = 4, .seen = 7}}},
};
/* clang-format on */

START_TEST(examples_are_judged_rightly)
{
    struct example example = examples[_i];
    size_t count = 0;
    while (count < MOST_EVENTS && example.events[count].end != 0)
        count++;
    ck_assert_msg((history_check(example.events, count) == NULL) == example.good, "%s",
                  example.name);
}
END_TEST

/* Key 1 is added while key 0 is being removed. Only a later sight of key 0 shows both at once. */
START_TEST(keys_count_as_present_together_only_when_they_must_be)
{
    const struct event events[] = {
        WRITE(0, 1, 2, NOTHING, 7),
        WRITE(0, 3, 8, 7, NOTHING),
        {.key = 1, .thread = 1, .start = 4, .end = 5, .writes = true, .left = 8},
        {.key = 1, .thread = 1, .start = 9, .end = 10, .seen = 8},
        READ(1, 6, 7, 7),
    };
    ck_assert_uint_eq(history_most_present(events, 4), 1);
    ck_assert_uint_eq(history_most_present(events, 5), 2);
}
END_TEST

/* The definition itself: whether the nth permutation of the events is a legal order. */
static bool order_is_legal(const struct event *events, unsigned nth)
{
    struct event rest[MOST_EVENTS];
    memcpy(rest, events, sizeof rest);
    uint32_t value = NOTHING;
    for (unsigned count = MOST_EVENTS; count > 0; nth /= count--) {
        const struct event event = rest[nth % count];
        rest[nth % count] = rest[count - 1];
        for (unsigned i = 0; i < count - 1; i++) {
            if (rest[i].end < event.start)
                return false;
        }
        if ((event.seen == value) == event.saw_other)
            return false;
        value = event.writes ? event.left : value;
    }
    return true;
}

static void make_up_history(uint64_t *random, struct event *events)
{
    enum { THREADS = 3, VALUES = 3 };
    uint64_t clocks[THREADS] = {0};
    for (uint32_t i = 0; i < MOST_EVENTS; i++) {
        struct event *event = &events[i];
        *event = (struct event){.thread = i % THREADS};
        event->start = clocks[event->thread] + 1 + random_below(random, 4);
        event->end = clocks[event->thread] = event->start + 1 + random_below(random, 8);
        event->seen = (uint32_t)random_below(random, VALUES);
        event->saw_other = random_below(random, 4) == 0;
        event->writes = random_below(random, 3) != 0;
        event->left = (uint32_t)random_below(random, VALUES);
    }
}

START_TEST(checker_agrees_with_trying_every_order)
{
    enum { HISTORIES = 2000, ORDERS = 6 * 5 * 4 * 3 * 2 };
    uint64_t random = test_seed();
    unsigned good = 0;
    for (unsigned i = 0; i < HISTORIES; i++) {
        struct event events[MOST_EVENTS];
        make_up_history(&random, events);
        bool legal = false;
        for (unsigned nth = 0; nth < ORDERS && !legal; nth++)
            legal = order_is_legal(events, nth);
        require((history_check(events, MOST_EVENTS) == NULL) == legal);
        good += legal;
    }
    ck_assert(good > HISTORIES / 20 && good < HISTORIES - HISTORIES / 20);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, examples_are_judged_rightly, 0, sizeof examples / sizeof *examples);
    tcase_add_test(tests, keys_count_as_present_together_only_when_they_must_be);
    tcase_add_test(tests, checker_agrees_with_trying_every_order);
}
