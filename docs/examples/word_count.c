/* Counts the words of some files on all cores, into one table that another thread watches. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <tally/tally.h>
#include <time.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 * 1024, TOP = 10, MAX_THREADS = 1024 };
enum { SECOND = 1000000000, WATCH_NANOSECONDS = SECOND / 4 };

static tally_table *words;

/* ---- Reading: the threads take turns, so they share even a single file or pipe ---- */

static struct {
    pthread_mutex_t lock;
    char **path; /* the file being read, then those to come, then NULL */
    FILE *file;
    bool failed;
} input = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct chunk {
    unsigned char *bytes;
    size_t length, capacity;
};

static void grow(struct chunk *chunk)
{
    chunk->capacity = 2 * chunk->capacity + CHUNK_BYTES;
    chunk->bytes = realloc(chunk->bytes, chunk->capacity);
    if (!chunk->bytes)
        err(EXIT_FAILURE, "cannot hold the text");
}

/* Reads on to the end of the last word, so that none is cut in two. */
static void fill(struct chunk *chunk, FILE *file)
{
    chunk->length = fread(chunk->bytes, 1, CHUNK_BYTES, file);
    for (int byte; !feof(file) && (byte = getc(file)) != EOF && !isspace(byte);) {
        if (chunk->length == chunk->capacity)
            grow(chunk);
        chunk->bytes[chunk->length++] = (unsigned char)byte;
    }
}

static bool next_chunk(struct chunk *chunk)
{
    chunk->length = 0;
    pthread_mutex_lock(&input.lock);
    while (chunk->length == 0 && *input.path) {
        if (input.file || (input.file = fopen(*input.path, "rb")))
            fill(chunk, input.file);
        if (!input.file || ferror(input.file)) {
            warn("%s", *input.path);
            input.failed = true;
        } else if (!feof(input.file)) {
            continue;
        }
        if (input.file)
            fclose(input.file);
        input.file = NULL;
        input.path++;
    }
    pthread_mutex_unlock(&input.lock);
    return chunk->length > 0;
}

/* ---- Counting ---- */

static void count_word(const unsigned char *word, size_t length)
{
    const tally_status status = tally_str_increment(words, word, length, 1, NULL);
    if (status < 0)
        errx(EXIT_FAILURE, "cannot count a word of %zu bytes: %s", length,
             tally_status_message(status));
}

static void *count_words(void *unused)
{
    struct chunk chunk = {0};
    grow(&chunk);
    while (next_chunk(&chunk)) {
        for (size_t start = 0, end = 0; start < chunk.length; start = ++end) {
            while (end < chunk.length && !isspace(chunk.bytes[end]))
                end++;
            if (end > start)
                count_word(chunk.bytes + start, end - start);
        }
    }
    free(chunk.bytes);
    return unused;
}

/* ---- Watching: four times a second, and when the counting is done ---- */

static void *watch(void *done)
{
    tally_statistics now;
    const tally_statistics *previous = NULL;
    for (bool last = false; !last; previous = &now) {
        struct timespec wake;
        clock_gettime(CLOCK_REALTIME, &wake);
        wake.tv_sec += (wake.tv_nsec + WATCH_NANOSECONDS) / SECOND;
        wake.tv_nsec = (wake.tv_nsec + WATCH_NANOSECONDS) % SECOND;
        last = sem_timedwait(done, &wake) == 0;
        tally_statistics_estimate(words, previous, &now);
        printf("after %.3f s: %" PRIu64 " entries, %.0f adds/s, %.0f removes/s\n", now.age,
               now.entries, now.add_rate, now.remove_rate);
        fflush(stdout);
    }
    return NULL;
}

/* ---- Ranking ---- */

struct word {
    const void *bytes;
    size_t length;
    uint64_t count;
};

/* The commoner word first, and otherwise in the order of their bytes. */
static bool precedes(struct word a, struct word b)
{
    if (a.count != b.count)
        return a.count > b.count;
    const int order = memcmp(a.bytes, b.bytes, a.length < b.length ? a.length : b.length);
    return order != 0 ? order < 0 : a.length < b.length;
}

static void rank(struct word top[TOP + 1], struct word word)
{
    size_t place = TOP;
    for (; place > 0 && (!top[place - 1].bytes || precedes(word, top[place - 1])); place--)
        top[place] = top[place - 1];
    top[place] = word;
}

static void print_commonest(void)
{
    struct word top[TOP + 1] = {0}; /* the extra one takes what falls off the end */
    tally_read_lock();              /* keeps the keys that `top` borrows */
    tally_str_for_each (words, bytes, length, count)
        rank(top, (struct word){bytes, length, count});
    for (size_t i = 0; i < TOP && top[i].count > 0; i++) {
        printf("%" PRIu64 " ", top[i].count);
        fwrite(top[i].bytes, 1, top[i].length, stdout);
        putchar('\n');
    }
    tally_read_unlock();
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, function, argument);
    if (errno != 0)
        err(EXIT_FAILURE, "cannot start a thread");
    return thread;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "name the files to count, or /dev/stdin");
    input.path = argv + 1;
    words = tally_str_new(&(tally_options){.name = "words"});
    if (!words)
        err(EXIT_FAILURE, "cannot make the table");

    sem_t done;
    sem_init(&done, 0, 0);
    const pthread_t watcher = start(watch, &done);
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    pthread_t counters[MAX_THREADS];
    long running = 0;
    do
        counters[running++] = start(count_words, NULL);
    while (running < cores && running < MAX_THREADS);
    while (running > 0)
        pthread_join(counters[--running], NULL);
    sem_post(&done);
    pthread_join(watcher, NULL);

    putchar('\n');
    print_commonest();
    putchar('\n');
    tally_barrier(); /* finishes any resize, which would keep the buckets out of the report */
    if (tally_report(words, TALLY_TEXT, stdout) < 0 || fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the results");
    tally_free(words);
    tally_barrier();
    return input.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
