/* Promises B, C and E in scenes that are built to open each narrow window of the protocols. */
#include "stage.h"
#include "suite.h"
#include "table/table.h"
#include "trial.h"

#include <stdio.h>

/* When all are let go, the lower numbers finish first. */
enum { BYSTANDER, RIVAL, LEAD, ROLES };

enum { SCRIPT_LENGTH = 4 };

/* Capacities, by the heads that they give. */
enum {
    HEADS_2 = 14,
    HEADS_3 = 21,
    HEADS_4 = 28,
    HEADS_8 = 56,
    HEADS_10 = 70,
    HEADS_16 = 112,
    HEADS_PAST_A_HUGE_PAGE = 160000,
};

#define FIRST(count) ((UINT64_C(1) << (count)) - 1)
#define KEY(key) (UINT64_C(1) << (key))

#define CHANGING (ANYWHERE & ~SEARCHING & ~AT(AFTER_FIND) & ~AT(OUTSIDE_LIBRARY))
#define MOVING (AT(AFTER_GROUP_LOCKED) | AT(AFTER_MOVED_MARK) | AT(AFTER_ARRAY_SWITCHED))
#define COLLECTING (AT(AFTER_RETIRE) | AT(AFTER_GRACE_PERIOD) | AT(AFTER_RELEASE))

struct scene {
    const char *name;
    enum hashing hashing;
    uint32_t capacity;
    uint64_t present; /* keys, added in order: 12 fill a head, and each 3 more an overflow bucket */
    point_set lead_stops, rival_stops;
    struct order lead[SCRIPT_LENGTH], rival[SCRIPT_LENGTH], bystander[SCRIPT_LENGTH];
    uint32_t max_entries;
};

/* clang-format off */
static const struct scene scenes[] = {
    {"a slot is reused for another key", CONSTANT_HASH, HEADS_2, FIRST(2), CHANGING, ANYWHERE,
     .lead = {{REMOVE, 0}, {ADD, 2}}, .rival = {{GET, 0}}},
    {"a slot is reused for the key sought", CONSTANT_HASH, HEADS_2, FIRST(2), CHANGING, ANYWHERE,
     .lead = {{REMOVE, 0}, {ADD, 2}}, .rival = {{GET, 2}}},
    {"a slot is reused for the same key", IDENTITY_HASH, HEADS_2, FIRST(3), CHANGING, ANYWHERE,
     .lead = {{REMOVE, 2}, {ADD, 2}}, .rival = {{GET, 2}}},
    {"a slot is reused under a walk", IDENTITY_HASH, HEADS_2, FIRST(2), CHANGING, ANYWHERE,
     .lead = {{STEAL, 0}, {ADD, 2}}, .rival = {{WALK, 0}}},
    {"two threads add one key", IDENTITY_HASH, HEADS_2, FIRST(2), ANYWHERE, ANYWHERE,
     .lead = {{ADD, 2}}, .rival = {{ADD, 2}}},
    {"two threads make the first array", IDENTITY_HASH, 0, 0, CHANGING, ANYWHERE,
     .lead = {{PUT, 1}}, .rival = {{ADD, 2}}},
    {"two threads remove one key", IDENTITY_HASH, HEADS_2, FIRST(3), ANYWHERE,
     CHANGING | AT(AFTER_FIND),
     .lead = {{REMOVE, 2}}, .rival = {{REMOVE, 2}}},
    /* The key that stays keeps the filter as it was, so only the version shows the remove. */
    {"two threads remove one key from an overflow bucket", CONSTANT_HASH, HEADS_8, FIRST(14),
     CHANGING, AT(AFTER_FIND),
     .lead = {{REMOVE, 13}}, .rival = {{REMOVE, 13}}},
    {"a put races a remove", IDENTITY_HASH, HEADS_2, FIRST(3), CHANGING, ANYWHERE,
     .lead = {{PUT, 2}}, .rival = {{REMOVE, 2}}},
    {"a put races a remove of the old value", IDENTITY_HASH, HEADS_2, FIRST(3), CHANGING, ANYWHERE,
     .lead = {{PUT, 2}}, .rival = {{REMOVE_IF, 2}}},
    {"a value is stored twice under a get", IDENTITY_HASH, HEADS_2, FIRST(3), CHANGING, ANYWHERE,
     .lead = {{PUT, 2}, {UPDATE_STORING, 2}}, .rival = {{GET, 2}}},
    {"two values of a chain are stored under a get", IDENTITY_HASH, HEADS_2, FIRST(3), CHANGING,
     ANYWHERE,
     .lead = {{PUT, 2}, {PUT, 1}}, .rival = {{GET, 2}}},
    {"a value is stored in an overflow bucket", IDENTITY_HASH, HEADS_2, FIRST(13), CHANGING, ANYWHERE,
     .lead = {{PUT, 12}}, .rival = {{ADD, 12}}},
    {"a put races an update", IDENTITY_HASH, HEADS_2, FIRST(3), CHANGING | AT(AFTER_FIND), ANYWHERE,
     .lead = {{PUT, 2}}, .rival = {{UPDATE_STORING, 2}}},
    {"two threads increment one key", IDENTITY_HASH, HEADS_2, FIRST(3), CHANGING | AT(AFTER_FIND),
     CHANGING | AT(AFTER_FIND),
     .lead = {{INCREMENT, 2}}, .rival = {{INCREMENT, 2}}},
    {"an increment races a batch for a new key", IDENTITY_HASH, HEADS_2, FIRST(1),
     CHANGING | AT(AFTER_FIND), AT(AFTER_FIND),
     .lead = {{INCREMENT, 1}}, .rival = {{INCREMENT_MANY, 0}}},
    {"a chain overflows", IDENTITY_HASH, HEADS_8, FIRST(12), CHANGING, ANYWHERE,
     .lead = {{ADD, 12}}, .rival = {{GET, 12}}},
    {"an overflow bucket gains an entry", IDENTITY_HASH, HEADS_2, FIRST(13), CHANGING, ANYWHERE,
     .lead = {{ADD, 13}}, .rival = {{WALK, 0}, {GET, 13}}},
    {"an entry is pulled into the head", IDENTITY_HASH, HEADS_8, FIRST(13), CHANGING, ANYWHERE,
     .lead = {{REMOVE, 2}}, .rival = {{GET, 12}}},
    {"an entry is pulled into an overflow bucket", IDENTITY_HASH, HEADS_8, FIRST(17), CHANGING, ANYWHERE,
     .lead = {{REMOVE, 13}}, .rival = {{GET, 15}}},
    {"an entry is pulled over the one sought", IDENTITY_HASH, HEADS_8, FIRST(13), CHANGING, ANYWHERE,
     .lead = {{REMOVE, 2}}, .rival = {{GET, 2}}},
    {"an entry is pulled under a batch", IDENTITY_HASH, HEADS_8, FIRST(13), CHANGING,
     AT(AFTER_STATE_READ),
     .lead = {{REMOVE, 2}}, .rival = {{GET_MANY, 12}}},
    {"an entry is pulled under a walk", IDENTITY_HASH, HEADS_2, FIRST(14), CHANGING, ANYWHERE,
     .lead = {{UPDATE_REMOVING, 2}}, .rival = {{WALK, 0}}},
    {"an entry is pulled from under a put", IDENTITY_HASH, HEADS_8, FIRST(13), CHANGING,
     AT(AFTER_FIND),
     .lead = {{REMOVE, 2}}, .rival = {{PUT, 12}}},
    {"an entry is pulled from under an increment", IDENTITY_HASH, HEADS_8, FIRST(13), CHANGING,
     AT(AFTER_NEXT_READ) | AT(AFTER_FIND),
     .lead = {{REMOVE, 2}}, .rival = {{INCREMENT, 12}}},
    {"a bucket changes chains", ORDERED_HASH, HEADS_4, FIRST(13) | FIRST(12) << 16, CHANGING, ANYWHERE,
     .lead = {{REMOVE, 12}}, .rival = {{GET, 12}}, .bystander = {{ADD, 28}}},
    {"a table grows under a lookup", ORDERED_HASH, HEADS_2, FIRST(13) | KEY(40), MOVING, ANYWHERE,
     .lead = {{RESERVE, HEADS_3}}, .rival = {{GET, 12}}, .bystander = {{PUT, 12}}},
    {"a table grows under an add", ORDERED_HASH, HEADS_2, KEY(1) | KEY(40), MOVING | AT(AFTER_LOCK),
     ANYWHERE,
     .lead = {{RESERVE, HEADS_3}}, .rival = {{ADD, 41}}},
    {"a table grows under a walk", ORDERED_HASH, HEADS_2, KEY(1) | KEY(30) | KEY(33) | KEY(50),
     MOVING, ANYWHERE,
     .lead = {{RESERVE, HEADS_3}}, .rival = {{WALK, 0}}},
    {"a table grows under a batch of puts", ORDERED_HASH, HEADS_2, KEY(1) | KEY(31), MOVING,
     AT(AFTER_FIND),
     .lead = {{RESERVE, HEADS_3}}, .rival = {{PUT_MANY, 30}}},
    {"an add makes the table grow", GOOD_HASH, 0, FIRST(12), MOVING, AT(AFTER_FIND) | AT(AFTER_LOCK),
     .lead = {{ADD, 12}}, .rival = {{REMOVE, 1}, {ADD, 13}}},
    {"a table shrinks under a walk", ORDERED_HASH, HEADS_10,
     KEY(1) | KEY(7) | KEY(13) | KEY(20) | KEY(39),
     MOVING, AT(AFTER_TAGS_READ),
     .lead = {{RESERVE, 0}}, .rival = {{WALK, 0}}},
    {"the old array is freed", IDENTITY_HASH, HEADS_2, FIRST(13), COLLECTING, ANYWHERE,
     .lead = {{RESERVE, HEADS_3}, {BARRIER, 0}}, .rival = {{GET, 12}}},
    {"a value is released", IDENTITY_HASH, HEADS_2, FIRST(3), COLLECTING, ANYWHERE,
     .lead = {{REMOVE, 2}, {BARRIER, 0}}, .rival = {{ACQUIRE, 2}}},
    {"a value is released under a loop", IDENTITY_HASH, HEADS_2, FIRST(3), COLLECTING, ANYWHERE,
     .lead = {{REMOVE, 2}, {BARRIER, 0}}, .rival = {{LOOP, 0}}},
    {"a value is retired during a grace period", IDENTITY_HASH, HEADS_2, FIRST(3), COLLECTING,
     ANYWHERE,
     .lead = {{REMOVE, 1}, {BARRIER, 0}}, .rival = {{PUT, 2}}},
    {"a table is cleared as it shrinks", ORDERED_HASH, HEADS_16, KEY(1) | KEY(7), MOVING,
     AT(AFTER_UNLOCK),
     .lead = {{RESERVE, 0}}, .rival = {{CLEAR, 0}, {GET, 7}}},
    {"the last place passes to another key", ORDERED_HASH, HEADS_2, KEY(40), CHANGING, AT(AFTER_FIND),
     .lead = {{REMOVE, 40}}, .rival = {{ADD, 1}, {GET, 40}}, .max_entries = 1},
    /* A released page reads as key 0 with value 0. */
    {"pages are released under a lookup", ORDERED_HASH, HEADS_PAST_A_HUGE_PAGE, FIRST(63),
     AT(AFTER_PAGES_RELEASED), SEARCHING,
     .lead = {{RESERVE, 0}}, .rival = {{GET, 0}}},
    {"pages are released under a put", IDENTITY_HASH, HEADS_PAST_A_HUGE_PAGE, FIRST(13),
     AT(AFTER_PAGES_RELEASED), AT(AFTER_NEXT_READ) | AT(AFTER_FIND),
     .lead = {{RESERVE, 0}}, .rival = {{PUT, 12}}},
};
/* clang-format on */

enum { SCENES = sizeof scenes / sizeof *scenes };

/* One for each body of code: the attempt for each form of slot, and the general path for each
 * form of key. */
static const struct setting casts[] = {
    {.kind = INTEGERS, .busy = true},
    {.kind = STRINGS, .owning = true},
    {.kind = STRINGS, .busy = true},
    {.kind = INTEGERS},
    {.kind = OBJECTS, .owning = true, .busy = true},
    {.kind = MAPS, .busy = true},
    {.kind = BYTE_MAPS, .busy = true},
    {.kind = LARGE_MAPS},
    {.kind = STRING_MAPS, .busy = true},
};

/* With one thread running at a time ThreadSanitizer has little to find, and is slow to find it. */
enum { CASTS = sizeof casts / sizeof *casts, EXPLORED_CASTS = INSTRUMENTED ? 1 : CASTS };

static uint32_t keys_of(const struct scene *scene)
{
    return (uint32_t)min_u64(floor_log2(scene->present | 1) + 3, TRIAL_KEYS);
}

static void cast_role(unsigned actor, const struct order *script)
{
    if (script->verb != END_OF_SCRIPT)
        actor_cast(actor, trial_follow, as_pointer(as_bits(script)));
}

static void set_scene(const struct scene *scene, struct setting setting, const char *label)
{
    setting.hashing = scene->hashing;
    setting.capacity = scene->capacity;
    setting.max_entries = scene->max_entries;
    setting.keys = keys_of(scene);
    trial_begin(setting, label);
    if (setting.busy) {
        actor_cast(ROLES - 1, trial_warm_up, NULL);
        stage_finish();
    }
    for (uint32_t key = 0; key < setting.keys; key++) {
        if (scene->present & KEY(key))
            trial_do(DIRECTOR, (struct order){ADD, key});
    }
    cast_role(LEAD, scene->lead);
    cast_role(RIVAL, scene->rival);
    cast_role(BYSTANDER, scene->bystander);
}

/* ---- Reading past a parked thread ---- */

static void read_everything(uint32_t keys)
{
    trial_do(DIRECTOR, (struct order){WALK, 0});
    trial_do(DIRECTOR, (struct order){LOOP, 0});
    for (uint32_t key = 0; key < keys; key++)
        trial_do(DIRECTOR, (struct order){key % 2 ? GET : GET_MANY, key});
    trial_do(DIRECTOR, (struct order){PICK_AT_RANDOM, 0});
}

/* Returns the points at which the lead was parked. */
static point_set read_at_each_step(const struct scene *scene, struct setting setting)
{
    const point_set stops =
        scene->capacity == HEADS_PAST_A_HUGE_PAGE ? scene->lead_stops : ANYWHERE;
    point_set parked = 0;
    set_scene(scene, setting, scene->name);
    while (actor_is_on_stage(LEAD)) {
        parked |= AT(actor_run(LEAD, stops, 1));
        read_everything(keys_of(scene));
    }
    stage_finish();
    trial_end();
    return parked;
}

START_TEST(readers_finish_wherever_a_writer_is_parked)
{
    stage_open(WITHOUT_HELPER);
    point_set parked = 0;
    for (const struct scene *scene = scenes; scene < scenes + SCENES; scene++) {
        for (size_t cast = 0; cast < CASTS; cast++)
            parked |= read_at_each_step(scene, casts[cast]);
    }
    /* test_compaction.c has readers pass the second of these, and the third is a reader's. */
    const point_set elsewhere = AT(WHILE_WAITING) | AT(AFTER_RECORD_MOVED) | AT(AFTER_DRAFT_SOUGHT);
    for (unsigned point = 0; point < SYNC_POINTS; point++)
        ck_assert_msg((parked | elsewhere) & AT(point), "no thread parked at point %u", point);
}
END_TEST

/* ---- Every way for two threads to cut in on each other ---- */

/* The lead takes some steps, then the rival, then the lead again. Then all finish, the lead last.
 */
enum { TURNS = 3 };

/* Returns the first turn that the actor could not have made longer, or TURNS. */
static unsigned perform(const struct scene *scene, size_t cast, const unsigned steps[TURNS])
{
    char label[128];
    snprintf(label, sizeof label, "\"%s\" with cast %zu and turns of %u, %u and %u steps",
             scene->name, cast, steps[0], steps[1], steps[2]);
    set_scene(scene, casts[cast], label);
    unsigned exhausted = TURNS;
    for (unsigned turn = 0; turn < TURNS; turn++) {
        const unsigned place = turn == 1 ? actor_run(RIVAL, scene->rival_stops, steps[turn])
                                         : actor_run(LEAD, scene->lead_stops, steps[turn]);
        if (exhausted == TURNS && (place == OFF_STAGE || place == WHILE_WAITING))
            exhausted = turn;
    }
    stage_finish();
    trial_end();
    return exhausted;
}

/* Counts like an odometer, in which a turn rolls over once it is exhausted. A rival that takes no
 * step would only repeat a schedule. */
static bool next_schedule(unsigned steps[TURNS], unsigned exhausted)
{
    if (exhausted == 0)
        return false;
    steps[exhausted - 1]++;
    for (unsigned turn = exhausted; turn < TURNS; turn++)
        steps[turn] = turn == 1;
    return true;
}

START_TEST(every_schedule_of_a_scene_is_linearizable)
{
    stage_open(WITHOUT_HELPER);
    unsigned schedules = 0;
    for (size_t cast = 0; cast < EXPLORED_CASTS; cast++) {
        unsigned steps[TURNS] = {0, 1, 0};
        do
            schedules++;
        while (next_schedule(steps, perform(&scenes[_i], cast, steps)));
    }
    printf("%5u schedules in which %s\n", schedules, scenes[_i].name);
    fflush(stdout);
    ck_assert_uint_gt(schedules, TURNS * EXPLORED_CASTS);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, readers_finish_wherever_a_writer_is_parked);
    tcase_add_loop_test(tests, every_schedule_of_a_scene_is_linearizable, 0, SCENES);
}
