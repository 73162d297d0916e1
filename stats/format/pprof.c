/* Protocol buffers written one after another read as one message with their lists joined. So the
 * profile goes out in small pieces as it is made, and nothing is kept but the next ids. */
#include "format/writers.h"
#include "model/labels.h"
#include "profile.pb-c.h"

#include <inttypes.h>

typedef TallyPprof__Profile piece;

/* Strings that every sample may use, in the order of the string table. */
enum word {
    EMPTY,
    COUNT,
    BYTES,
    MICROSECONDS,
    CAPACITY,
    SIZE,
    NUM_ERASES,
    NUM_REHASHES,
    MAX_PROBE_LENGTH,
    TOTAL_PROBE_LENGTH,
    STUCK_BITS,
    CHECKSUM,
    INLINE_ELEMENT_SIZE,
    KEY_SIZE,
    VALUE_SIZE,
    TABLE_AGE,
    MAX_RESERVE,
    NAME,
    FREED_TABLES,
    PID,
    WORDS
};

static const char *const words[WORDS] = {
    "",
    "count",
    "bytes",
    "microseconds",
    "capacity",
    "size",
    "num_erases",
    "num_rehashes",
    "max_probe_length",
    "total_probe_length",
    "stuck_bits",
    "checksum",
    "inline_element_size",
    "key_size",
    "value_size",
    "table_age",
    "max_reserve",
    "name",
    "freed_tables",
    "pid",
};

struct profile {
    ProtobufCBuffer buffer; /* first, so that append() can find the rest */
    FILE *out;
    const struct process_source *process; /* whose mappings were written last */
    int64_t strings;
    uint64_t mappings, locations, functions;
};

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *data)
{
    fwrite(data, 1, length, ((struct profile *)buffer)->out);
}

static void put(struct profile *profile, piece *message)
{
    message->base.descriptor = &tally_pprof__profile__descriptor;
    tally_pprof__profile__pack_to_buffer(message, &profile->buffer);
}

/* Returns the string's index. */
static int64_t put_string(struct profile *profile, const char *bytes)
{
    struct label label;
    tally_label(&label, bytes);
    put(profile, &(piece){.n_strings = 1, .strings = &(char *){label.text}});
    return profile->strings++;
}

/* ---- Where a table was made ---- */

static uint64_t put_location(struct profile *profile, TallyPprof__Location *location)
{
    location->id = ++profile->locations;
    put(profile, &(piece){.n_locations = 1, .locations = &location});
    return location->id;
}

static void put_mappings(struct profile *profile, const struct process_source *process)
{
    profile->process = process;
    for (size_t i = 0; i < process->segment_count; i++) {
        const struct segment *segment = &process->segments[i];
        TallyPprof__Mapping mapping = TALLY_PPROF__MAPPING__INIT;
        mapping.id = ++profile->mappings;
        mapping.start = segment->start;
        mapping.limit = segment->limit;
        mapping.file_offset = segment->file_offset;
        mapping.path_text = put_string(profile, segment->path);
        mapping.build_id_text = put_string(profile, segment->build_id);
        put(profile, &(piece){.n_mappings = 1, .mappings = &(TallyPprof__Mapping *){&mapping}});
    }
}

/* It has no mapping, so pprof cannot overwrite it with the symbol at that address, which is another
 * function's if a table's creator was inlined or ended in the call. */
static uint64_t put_named_frame(struct profile *profile, uint64_t address, struct frame frame)
{
    TallyPprof__Function function = TALLY_PPROF__FUNCTION__INIT;
    function.id = ++profile->functions;
    function.name_text = function.system_name_text = put_string(profile, frame.function);
    function.file_text = put_string(profile, frame.file);
    put(profile, &(piece){.n_functions = 1, .functions = &(TallyPprof__Function *){&function}});

    TallyPprof__Line line = TALLY_PPROF__LINE__INIT;
    line.function_id = function.id;
    line.number = frame.line;
    TallyPprof__Location location = TALLY_PPROF__LOCATION__INIT;
    location.address = address;
    location.n_lines = 1;
    location.lines = &(TallyPprof__Line *){&line};
    return put_location(profile, &location);
}

static uint64_t put_frame(struct profile *profile, uint64_t address)
{
    const struct process_source *process = profile->process;
    struct frame frame;
    if (process->name_frame && process->name_frame(process->context, address, &frame))
        return put_named_frame(profile, address, frame);
    TallyPprof__Location location = TALLY_PPROF__LOCATION__INIT;
    location.address = address;
    for (size_t i = 0; i < process->segment_count; i++) {
        if (address >= process->segments[i].start && address < process->segments[i].limit)
            location.mapping_id = profile->mappings - process->segment_count + i + 1;
    }
    return put_location(profile, &location);
}

/* One less than a return address is inside the call, and so on the right line. */
static size_t put_stack(struct profile *profile, const tally_snapshot *table, uint64_t *locations)
{
    size_t depth = 0;
    if (*table->function)
        locations[depth++] =
            put_named_frame(profile, table->stack_depth > 0 ? table->stack[0] - 1 : 0,
                            (struct frame){table->function, table->file, table->line});
    for (; depth < table->stack_depth; depth++)
        locations[depth] = put_frame(profile, table->stack[depth] - 1);
    return depth;
}

/* ---- Labels ---- */

struct labels {
    TallyPprof__Label items[WORDS], *pointers[WORDS];
    size_t count;
};

static TallyPprof__Label *add_label(struct labels *labels, enum word key)
{
    TallyPprof__Label *label = &labels->items[labels->count];
    labels->pointers[labels->count++] = label;
    tally_pprof__label__init(label);
    label->key_text = key;
    return label;
}

static void add_number(struct labels *labels, enum word key, uint64_t number, enum word unit)
{
    if (number != 0) {
        TallyPprof__Label *label = add_label(labels, key);
        label->number = (int64_t)number;
        label->unit_text = unit;
    }
}

static void add_bits(struct profile *profile, struct labels *labels, enum word key, uint64_t bits)
{
    char text[sizeof "0x" + 16];
    snprintf(text, sizeof text, "0x%" PRIx64, bits);
    if (bits != 0)
        add_label(labels, key)->value_text = put_string(profile, text);
}

/* A slot ends in a value or a pointer, except in a map, whose types a snapshot does not describe.
 */
static void add_slot_sizes(struct labels *labels, const tally_snapshot *table)
{
    const tally_statistics *statistics = &table->statistics;
    const uint64_t slot =
        statistics->entries > 0 ? statistics->entry_bytes / statistics->entries : 0;
    add_number(labels, INLINE_ELEMENT_SIZE, slot, BYTES);
    if (slot > sizeof(uint64_t) && table->kind != TALLY_MAP_KIND) {
        add_number(labels, KEY_SIZE, slot - sizeof(uint64_t), BYTES);
        add_number(labels, VALUE_SIZE, sizeof(uint64_t), BYTES);
    }
}

static void add_labels(struct profile *profile, struct labels *labels, const tally_snapshot *table)
{
    const tally_statistics *statistics = &table->statistics;
    add_number(labels, CAPACITY, table->capacity, COUNT);
    add_number(labels, SIZE, statistics->entries, COUNT);
    add_number(labels, NUM_ERASES, statistics->removes, COUNT);
    add_number(labels, NUM_REHASHES, table->growths + table->shrinkages + table->reservations,
               COUNT);
    add_number(labels, MAX_PROBE_LENGTH, table->max_probe_length, COUNT);
    add_number(labels, TOTAL_PROBE_LENGTH, table->total_probe_length, COUNT);
    add_bits(profile, labels, STUCK_BITS, table->stuck_bits);
    add_bits(profile, labels, CHECKSUM, table->checksum);
    add_slot_sizes(labels, table);
    add_number(labels, TABLE_AGE, (uint64_t)(statistics->age * 1e6), MICROSECONDS);
    add_number(labels, MAX_RESERVE, table->max_reserve, COUNT);
    add_number(labels, FREED_TABLES, table->ended ? table->tables : 0, COUNT);
    char pid[24];
    snprintf(pid, sizeof pid, "%" PRIu64, profile->process->pid);
    add_label(labels, PID)->value_text = put_string(profile, pid);
    if (*table->name)
        add_label(labels, NAME)->value_text = put_string(profile, table->name);
}

/* ---- The profile ---- */

static bool put_sample(const struct process_source *process, const tally_snapshot *table,
                       void *context)
{
    struct profile *profile = context;
    if (process != profile->process)
        put_mappings(profile, process);
    uint64_t locations[TALLY_STACK_DEPTH];
    TallyPprof__Sample sample = TALLY_PPROF__SAMPLE__INIT;
    sample.n_location_ids = put_stack(profile, table, locations);
    sample.location_ids = locations;

    int64_t values[] = {(int64_t)(table->capacity * table->weight),
                        (int64_t)(table->statistics.bytes * table->weight)};
    sample.n_values = sizeof values / sizeof *values;
    sample.values = values;

    struct labels labels = {.count = 0};
    add_labels(profile, &labels, table);
    sample.n_labels = labels.count;
    sample.labels = labels.pointers;
    put(profile, &(piece){.n_samples = 1, .samples = &(TallyPprof__Sample *){&sample}});
    return true;
}

static void put_value_type(struct profile *profile, enum word name, enum word unit)
{
    TallyPprof__ValueType type = TALLY_PPROF__VALUE_TYPE__INIT;
    type.name_text = name;
    type.unit_text = unit;
    put(profile, &(piece){.n_value_types = 1, .value_types = &(TallyPprof__ValueType *){&type}});
}

static void put_heading(struct profile *profile, const struct snapshot_source *source)
{
    for (unsigned word = 0; word < WORDS; word++)
        put_string(profile, words[word]);
    put_value_type(profile, CAPACITY, COUNT);
    put_value_type(profile, BYTES, BYTES);

    uint64_t dropped = 0;
    for (size_t i = 0; i < source->process_count; i++)
        dropped += source->processes[i].snapshot->dropped_samples;
    char comment[64];
    snprintf(comment, sizeof comment, "dropped_samples: %" PRIu64, dropped);
    int64_t comment_text = put_string(profile, comment);
    put(profile, &(piece){
                     .unix_nanoseconds = (int64_t)((uint64_t)source->processes->time * 1000000000),
                     .n_comment_texts = 1,
                     .comment_texts = &comment_text,
                     .default_value_type_text = CAPACITY,
                 });
}

tally_status tally_write_pprof(const struct snapshot_source *source, FILE *out)
{
    struct profile profile = {.buffer.append = append, .out = out};
    put_heading(&profile, source);
    put_mappings(&profile, source->processes);
    return tally_source_render(source, put_sample, &profile);
}
