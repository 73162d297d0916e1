#include "damage.h"

#include "messages.h"
#include "outline.h"
#include "report.h"

#include "format/formats.h"
#include "format/text_table.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <tally/tally.h>
#include <unistd.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (puts("failed: " #condition), fflush(stdout), abort()))

/* ---- The tables ---- */

static tally_table *volatile kept[5], *growing;

static bool is_same(const void *object, const void *key, void *context)
{
    (void)context;
    return object == key;
}

static uint64_t weak_hash(const void *key, void *context)
{
    (void)context;
    return (uintptr_t)key % 2;
}

static tally_table *numbers(const char *name, uint64_t count, uint64_t calls)
{
    tally_table *table = tally_u64_new(&(tally_options){.name = name, .seed = 1});
    for (uint64_t i = 0; i < calls; i++)
        tally_u64_put(table, i % count, 0, NULL);
    return table;
}

static tally_table *lumpy(void)
{
    static char objects[80];
    tally_table *table = tally_obj_new(
        &(tally_options){.name = "lumpy", .hash = weak_hash, .match = is_same, .seed = 1});
    for (size_t i = 0; i < sizeof objects; i++)
        tally_obj_add(table, &objects[i], &objects[i], NULL);
    return table;
}

static void make_tables(void)
{

    tally_set_helper_thread(false);
    tally_set_sample_rate(0);
    kept[0] = numbers("twin", 100, 2000);
    kept[1] = numbers("twin", 1, 0);
    kept[2] = numbers(NULL, 10, 10);
    kept[3] = lumpy();
    kept[4] = tally_str_new(&(tally_options){.name = "words", .max_bytes = 1 << 20, .seed = 1});
    tally_cstr_put(kept[4], "a key that is too long for its slot", 0, NULL);
    tally_free(lumpy());
    tally_free(numbers("gone", 50, 50));

    /* This one is left in the middle of a resize. */
    growing = numbers("growing", 1, 0);

    for (uint64_t key = 0; !array_successor(table_array(growing)); key++) {
        REQUIRE(key < 100000);
        tally_u64_put(growing, key, 0, NULL);
    }
}

/* ---- Damage ---- */

enum kind { FLIP, NUDGE, SMALL, ONE_BYTE, ALL_ONES, ZERO, ANOTHER_WORD, MISSING, KINDS };

static struct targets targets;
static size_t (*read_truly)(const struct image *, uint64_t, void *, size_t);

static struct word {
    uint64_t address, value;
} * words;
static size_t word_count;

static const struct wound *wounds;
static size_t wound_count;
static unsigned times_read[MOST_WOUNDS];

static uint64_t wounded(const struct wound *wound, uint64_t value)
{
    const unsigned shift = wound->bit % 8 * 8U;
    switch (wound->kind % KINDS) {
    case FLIP:
        return value ^ UINT64_C(1) << wound->bit % 64;
    case NUDGE:
        return value + wound->operand % 256 - 128;
    case SMALL:
        return wound->operand;
    case ONE_BYTE:
        return (value & ~(UINT64_C(0xff) << shift)) | (uint64_t)(wound->operand % 256) << shift;
    case ALL_ONES:
        return UINT64_MAX >> wound->bit % 2;
    case ANOTHER_WORD:
        return words[wound->operand % word_count].value;
    default:
        return 0;
    }
}

/* Half of the wounds are there for good, as in a core. The rest come and go, as in a process. */
static size_t read_damaged(const struct image *image, uint64_t address, void *out, size_t bytes)
{
    size_t got = read_truly(image, address, out, bytes);
    for (size_t i = 0; i < wound_count; i++) {
        const struct wound *wound = &wounds[i];
        const uint64_t step = wound->nearby < 128 ? 0 : wound->nearby % 16;
        const uint64_t at = words[wound->word % word_count].address + 8 * step - address;
        if (at >= got || got - at < 8 ||
            (wound->when >= 128 && ++times_read[i] % (2U + wound->when % 8) != 0))
            continue;
        uint64_t value;
        memcpy(&value, (char *)out + at, sizeof value);
        value = wounded(wound, value);
        memcpy((char *)out + at, &value, sizeof value);
        if (wound->kind % KINDS == MISSING)
            got = at;
    }
    return got;
}

/* The large array would outnumber all else, so only its first block counts. */
static size_t read_and_note(const struct image *image, uint64_t address, void *out, size_t bytes)
{
    const size_t got = read_truly(image, address, out, bytes);

    const struct array *array = table_array(growing);
    if (address - as_bits(array_head(array, 0)) - 1 < array->size * head_bytes(array->shape) ||
        address - as_bits(array_head(array_successor(array), 0)) <
            2 * array->size * head_bytes(array->shape))
        return got;
    for (size_t i = 0; i < word_count; i++) {
        if (words[i].address - address < got)
            return got;
    }
    for (size_t at = 0; at + 8 <= got; at += 8) {
        struct word word = {address + at, 0};
        memcpy(&word.value, (char *)out + at, sizeof word.value);
        if (word.value != 0) {
            words = with_room(words, word_count, sizeof word);
            words[word_count++] = word;
        }
    }
    return got;
}

/* ---- Reading ---- */

static bool check_report(tally_format format)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    const bool is_whole = report_write(&targets, format, TALLY_DETAILED | TALLY_ENDED, out);
    fclose(out);
    REQUIRE(length > 0);
    if (format == TALLY_JSON) {
        json_t *document = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL);
        REQUIRE(document);
        json_decref(document);
    }
    for (size_t i = 0; format == TALLY_TEXT && i < length; i++)
        REQUIRE((unsigned char)text[i] >= ' ' || text[i] == '\n');
    free(text);
    return is_whole;
}

static void write_recalled(const struct row *row)
{
    static FILE *nowhere;
    if (!nowhere)
        nowhere = allocated(fopen("/dev/null", "we"));
    tally_snapshot table;
    row_recall(row, &table);
    tally_text_figures(nowhere, &table, true);
}

static unsigned read_everything(void)
{
    unsigned lacking = 0;
    for (tally_format format = 0; format <= TALLY_PPROF; format++)
        lacking += tally_format_check(format, 0) == TALLY_OK && !check_report(format);
    struct monitor monitor = {.targets = &targets};
    monitor_refresh(&monitor);
    monitor_refresh(&monitor);
    struct outline outline = {.order = BY_ACTIVITY};
    outline_set_open(&outline, "twin", true);
    outline_arrange(&outline, &monitor);
    outline_free(&outline);
    for (size_t i = 0; i < monitor.row_count; i++)
        write_recalled(&monitor.rows[i]);
    monitor_free(&monitor);
    return lacking;
}

size_t damage_prepare(void)
{
    static struct image_kind kind;
    if (words)
        return word_count;
    make_tables();
    elf_version(EV_CURRENT);
    unsetenv("DEBUGINFOD_URLS");
    struct image *image = process_open(getpid());
    REQUIRE(image && targets_add(&targets, image) == HAS_TALLY);
    image->start_count = 0; /* which spares pprof the opening of every library */
    kind = *image->kind;
    read_truly = kind.read;
    image->kind = &kind;
    kind.read = read_and_note;
    REQUIRE(read_everything() == 0);
    kind.read = read_damaged;
    return word_count;
}

/* Adds the word to the list, which may have left out its block. */
static struct wound all_ones_at(const void *address)
{
    REQUIRE(word_count <= UINT16_MAX);
    words = with_room(words, word_count, sizeof *words);
    words[word_count] = (struct word){.address = as_bits(address)};
    return (struct wound){.word = (uint16_t)word_count++, .kind = ALL_ONES};
}

void damage_array_pointers(struct wound pair[static 2])
{
    const struct array *array = table_array(kept[0]);
    pair[0] = all_ones_at(&array->slots);
    pair[1] = all_ones_at(&array->next);
}

unsigned damage_and_read(const struct wound *some, size_t count)
{
    REQUIRE(count <= MOST_WOUNDS);
    wounds = some;
    wound_count = count;
    memset(times_read, 0, sizeof times_read);
    struct image *image = targets.items->image;
    image->is_core = count > 0 && some->when % 2 == 1;
    return read_everything();
}
