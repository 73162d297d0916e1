/* A GROUP BY on all cores. It reads lines of `name;number`, and prints `name;minimum;mean;maximum`
 * in the order of the names' bytes. Names that differ in any byte are different groups.
 *
 * Were the sums kept in the table, the threads would fight over the cache lines of the commonest
 * names. Here the table only gives each name a small number, its id. After a name's first row that
 * is a lookup, which writes nothing that is shared. Each thread has its own array of sums, indexed
 * by id, and the arrays are added up at the end. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tally/tally.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 * 1024, LONGEST_LINE = 64 * 1024, MAX_THREADS = 1024 };

static void *resized(void *array, size_t count, size_t size)
{
    array = reallocarray(array, count, size);
    if (!array)
        err(EXIT_FAILURE, "cannot hold the groups");
    return array;
}

/* ---- Ids ---- */

static tally_table *ids;

/* Threads may meet a new name together. This runs under the key's lock, so only one numbers it. */
static tally_action number_if_new(bool found, uint64_t *stored, void *id)
{
    static _Atomic uint64_t next_id;
    if (!found)
        *stored = next_id++;
    *(uint64_t *)id = *stored;
    return found ? TALLY_KEEP : TALLY_STORE;
}

static uint64_t id_of(const char *name, size_t length)
{
    uint64_t id;
    if (tally_str_get(ids, name, length, &id))
        return id;
    const tally_status status = tally_str_update(ids, name, length, number_if_new, &id);
    if (status < 0)
        errx(EXIT_FAILURE, "cannot add a name: %s", tally_status_message(status));
    return id;
}

/* ---- Sums ---- */

struct summary {
    double minimum, maximum, sum;
    uint64_t rows;
};

static const struct summary no_rows = {INFINITY, -INFINITY, 0, 0};

static void merge(struct summary *into, struct summary more)
{
    into->minimum = more.minimum < into->minimum ? more.minimum : into->minimum;
    into->maximum = more.maximum > into->maximum ? more.maximum : into->maximum;
    into->sum += more.sum;
    into->rows += more.rows;
}

struct summaries {
    struct summary *by_id;
    size_t count;
};

static struct summary *summary_of(struct summaries *own, uint64_t id)
{
    if (id >= own->count) {
        own->by_id = resized(own->by_id, 2 * id + 1, sizeof *own->by_id);
        while (own->count < 2 * id + 1)
            own->by_id[own->count++] = no_rows;
    }
    return &own->by_id[id];
}

/* ---- Reading: the threads take turns, and each takes whole lines ---- */

static struct {
    pthread_mutex_t lock;
    FILE *file;
    uint64_t lines;      /* that have been taken */
    const char *mistake; /* in the first bad line that has been found, or NULL */
    uint64_t bad_line;
} input = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct chunk {
    char bytes[CHUNK_BYTES + LONGEST_LINE + 2];
    size_t length;
    uint64_t first_line;
};

/* A line ends with LF, CR or both. This is true of the last byte of that ending. */
static bool ends_line(const char *byte)
{
    return (byte[0] == '\n') | ((byte[0] == '\r') & (byte[1] != '\n'));
}

/* The chunk ends with an LF, even if the file does not or the last line is cut for its length. */
static bool next_chunk(struct chunk *chunk)
{
    pthread_mutex_lock(&input.lock);
    size_t length = input.mistake ? 0 : fread(chunk->bytes, 1, CHUNK_BYTES, input.file);
    int byte = EOF;
    while (length >= CHUNK_BYTES && length <= CHUNK_BYTES + LONGEST_LINE &&
           (byte = getc(input.file)) != EOF && byte != '\n' && byte != '\r')
        chunk->bytes[length++] = (char)byte;
    if (byte == '\r') {
        chunk->bytes[length++] = '\r';
        if ((byte = getc(input.file)) != '\n')
            ungetc(byte, input.file);
    }
    if (ferror(input.file))
        err(EXIT_FAILURE, "cannot read the file");
    chunk->bytes[length] = '\n';
    chunk->length = length + 1;
    chunk->first_line = input.lines + 1;
    size_t lines = 1;
    for (size_t i = 0; i < length; i++)
        lines += ends_line(chunk->bytes + i);
    input.lines += lines;
    pthread_mutex_unlock(&input.lock);
    return length > 0;
}

static void note_mistake(uint64_t line, const char *mistake)
{
    pthread_mutex_lock(&input.lock);
    if (!input.mistake || line < input.bad_line) {
        input.mistake = mistake;
        input.bad_line = line;
    }
    pthread_mutex_unlock(&input.lock);
}

/* ---- Rows ---- */

struct field {
    char *first, *end;
};

/* Without the spaces around it, or the quotes that a spreadsheet may add. */
static struct field bare(char *first, char *end)
{
    while (first < end && (*first == ' ' || *first == '\t'))
        first++;
    while (first < end && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    const bool is_quoted = end - first >= 2 && *first == '"' && end[-1] == '"';
    return (struct field){first + is_quoted, end - is_quoted};
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_row(struct summaries *own, char *first, char *end)
{
    if (end - first > LONGEST_LINE)
        return "the line is longer than 64 KiB";
    if (memchr(first, '\0', (size_t)(end - first)))
        return "it has a NUL byte; if the file is UTF-16, save it as UTF-8";
    char *semicolon = memchr(first, ';', (size_t)(end - first));
    const struct field name = bare(first, semicolon ? semicolon : end);
    const struct field text = bare(semicolon ? semicolon + 1 : end, end);
    if (name.first == name.end && text.first == text.end)
        return NULL;
    if (!semicolon || memchr(text.first, ';', (size_t)(text.end - text.first)))
        return "expected a name, one semicolon and a number";
    char *parsed;
    *text.end = '\0';
    const double number = strtod(text.first, &parsed);
    if (parsed == text.first || parsed != text.end || !(fabs(number) < 1e280))
        return "expected a number such as -1234.5 after the semicolon, with no comma or heading";
    merge(summary_of(own, id_of(name.first, (size_t)(name.end - name.first))),
          (struct summary){number, number, number, 1});
    return NULL;
}

static void add_rows(struct summaries *own, struct chunk *chunk)
{
    char *first = chunk->bytes, *const last = first + chunk->length;
    if (chunk->first_line == 1 && strncmp(first, "\xef\xbb\xbf", 3) == 0) /* a byte order mark */
        first += 3;
    for (uint64_t line = chunk->first_line; first < last; line++) {
        char *end = first;
        while (*end != '\n' && *end != '\r')
            end++;
        char *next = end + (ends_line(end) ? 1 : 2);
        const char *mistake = add_row(own, first, end);
        if (mistake) {
            note_mistake(line, mistake);
            return;
        }
        first = next;
    }
}

static void *work(void *result)
{
    struct summaries own = {0};
    struct chunk *chunk = resized(NULL, 1, sizeof *chunk);
    while (next_chunk(chunk))
        add_rows(&own, chunk);
    free(chunk);
    *(struct summaries *)result = own;
    return NULL;
}

/* ---- The result ---- */

struct group {
    const char *name;
    uint64_t id;
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct group *)a)->name, ((const struct group *)b)->name);
}

static void print(const struct summaries *threads, size_t thread_count)
{
    const size_t count = tally_count(ids);
    struct group *groups = resized(NULL, count + 1, sizeof *groups);
    tally_read_lock(); /* keeps the names that `groups` borrows */
    tally_str_for_each (ids, name, length, id)
        groups[id] = (struct group){name, id};
    qsort(groups, count, sizeof *groups, by_name);
    for (const struct group *group = groups; group < groups + count; group++) {
        struct summary all = no_rows;
        for (const struct summaries *own = threads; own < threads + thread_count; own++)
            merge(&all, group->id < own->count ? own->by_id[group->id] : no_rows);
        printf("%s;%.15g;%.10g;%.15g\n", group->name, all.minimum, all.sum / (double)all.rows,
               all.maximum);
    }
    tally_read_unlock();
    free(groups);
}

int main(int argc, char **argv)
{
    static struct summaries results[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    if (argc != 2)
        errx(2, "name one file of name;number lines, or /dev/stdin");
    input.file = fopen(argv[1], "rb");
    if (!input.file)
        err(EXIT_FAILURE, "%s", argv[1]);
    ids = tally_str_new(&(tally_options){.name = "ids"});
    if (!ids)
        err(EXIT_FAILURE, "cannot make the table");

    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    const size_t count = cores < 1 ? 1 : cores < MAX_THREADS ? (size_t)cores : MAX_THREADS;
    for (size_t i = 0; i < count; i++) {
        errno = pthread_create(&threads[i], NULL, work, &results[i]);
        if (errno != 0)
            err(EXIT_FAILURE, "cannot start a thread");
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    if (input.mistake)
        errx(EXIT_FAILURE, "%s, line %" PRIu64 ": %s", argv[1], input.bad_line, input.mistake);

    print(results, count);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the results");
    for (size_t i = 0; i < count; i++)
        free(results[i].by_id);
    fclose(input.file);
    tally_free(ids);
    tally_barrier();
    return EXIT_SUCCESS;
}
