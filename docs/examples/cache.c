/* A cache of reference-counted pages that threads share. Pages expire, and random ones are evicted
 * to keep within a memory limit. The clock ticks once a request, to stand in for a real one. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tally/typed.h>

enum { THREADS = 4, REQUESTS = 10000, PAGES = 2000 };
enum { MAX_BYTES = 256 * 1024, LIFETIME = 2000, REQUESTS_PER_SWEEP = 50 };

static _Atomic uint64_t now;
static _Atomic uint64_t hits, loaded, freed, cached, evicted, expired;

/* ---- Pages ---- */

struct page {
    _Atomic uint32_t references;
    uint64_t id, expiry;
    size_t length;
    unsigned char bytes[];
};

/* Stands in for the slow work that the cache saves. The caller has the only reference. */
static struct page *page_load(uint64_t id)
{
    const size_t length = 100 + id % 900;
    struct page *page = malloc(sizeof *page + length);
    if (!page)
        err(EXIT_FAILURE, "cannot load a page");
    *page = (struct page){.references = 1, .id = id, .expiry = now + LIFETIME, .length = length};
    memset(page->bytes, (unsigned char)id, length);
    loaded++;
    return page;
}

static void page_unref(struct page *page, void *context)
{
    (void)context;
    if (--page->references == 0) {
        free(page);
        freed++;
    }
}

/* The count cannot be zero: the table drops its own reference only once no lookup can see it. */
static bool page_ref(struct page *page, void *context)
{
    (void)context;
    page->references++;
    return true;
}

static bool page_has_id(const struct page *page, uint64_t id, void *context)
{
    (void)context;
    return page->id == id;
}

static size_t page_size(const struct page *page, void *context)
{
    (void)context;
    return sizeof *page + page->length;
}

TALLY_TYPED(pages, struct page, uint64_t, .hash = tally_typed_hash_u64, .match = page_has_id,
            .release = page_unref, .acquire = page_ref, .size = page_size);

/* ---- The cache ---- */

/* remove_exact spares a fresh page that another thread has just cached under the same id. */
static bool drop_if_expired(pages_table *cache, const struct page *page)
{
    if (page->expiry > now)
        return false;
    expired += pages_remove_exact(cache, page->id, page);
    return true;
}

static bool sweep_page(struct page *page, void *cache)
{
    drop_if_expired(cache, page);
    return true;
}

/* False if there is nothing to evict. */
static bool evict(pages_table *cache)
{
    tally_read_lock(); /* keeps the victim, which is only borrowed */
    const struct page *victim = pages_random(cache);
    const bool found = victim != NULL;
    if (found)
        evicted += pages_remove_exact(cache, victim->id, victim);
    tally_read_unlock();
    return found;
}

/* Returns a reference, which stays good whatever then happens to the cache. */
static struct page *cache_get(pages_table *cache, uint64_t id)
{
    struct page *page = pages_acquire(cache, id);
    if (page && !drop_if_expired(cache, page)) {
        hits++;
        return page;
    }
    if (page)
        page_unref(page, NULL);

    page = page_load(id);
    page->references++; /* the table's, taken before another thread can find and evict the page */
    tally_status status;
    do
        status = pages_add(cache, id, page, NULL);
    while (status == TALLY_FULL && evict(cache));
    if (status == TALLY_OK)
        cached++;
    else
        page->references--; /* another thread won, or there is no room: serve it uncached */
    return page;
}

/* ---- A server's threads ---- */

static void *serve(void *cache)
{
    tally_cursor cursor = {0};
    for (unsigned request = 0; request < REQUESTS; request++) {
        const uint64_t dice = tally_hash_u64(now++);
        const uint64_t id = dice % PAGES * (dice / PAGES % PAGES) / PAGES; /* low ids are popular */
        struct page *page = cache_get(cache, id);
        if (page->bytes[page->length - 1] != (unsigned char)id)
            errx(EXIT_FAILURE, "page %" PRIu64 " is corrupt", id);
        page_unref(page, NULL);

        if (request % REQUESTS_PER_SWEEP == 0)
            pages_scan(cache, &cursor, sweep_page, cache);
    }
    return NULL;
}

int main(void)
{
    pages_table *cache =
        tally_typed_new(pages, &(tally_options){.name = "pages", .max_bytes = MAX_BYTES});
    if (!cache)
        err(EXIT_FAILURE, "cannot make the cache");

    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        errno = pthread_create(&threads[i], NULL, serve, cache);
        if (errno != 0)
            err(EXIT_FAILURE, "cannot start a thread");
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    tally_barrier();
    tally_statistics statistics;
    tally_statistics_get(pages_base(cache), NULL, &statistics);
    pages_free(cache);
    tally_barrier(); /* waits for the table to drop its references */

    printf("requests %" PRIu64 "\nhits %" PRIu64 "\n", now, hits);
    printf("loaded %" PRIu64 "\nfreed %" PRIu64 "\n", loaded, freed);
    printf("cached %" PRIu64 "\nevicted %" PRIu64 "\nexpired %" PRIu64 "\n", cached, evicted,
           expired);
    printf("kept %" PRIu64 "\nbytes %" PRIu64 "\nlimit %d\n", statistics.entries, statistics.bytes,
           MAX_BYTES);
}
