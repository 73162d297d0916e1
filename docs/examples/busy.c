/* A pretend server, to try tally-top on. It runs for a minute, and two of its tables have faults.
 *
 *     ./busy & tally-top $!
 */
#include <stdio.h>
#include <stdlib.h>
#include <tally/tally.h>
#include <threads.h>
#include <time.h>

enum { SESSIONS = 400000, PAGES = 60000, PEERS = 4000, USERS = 300 };

static uint64_t peers[PEERS];

/* Forty peers share each hash. */
static uint64_t hash_peer(const void *key, void *context)
{
    (void)context;
    return *(const uint64_t *)key / 40;
}

static bool match_peer(const void *object, const void *key, void *context)
{
    (void)context;
    return *(const uint64_t *)object == *(const uint64_t *)key;
}

struct server {
    tally_table *sessions, *pages, *peers, *users, *statuses;
};

static void serve(const struct server *server, uint64_t request)
{
    const uint64_t random = tally_hash_u64(request);
    tally_u64_put(server->sessions, request, random, NULL);
    tally_u64_remove(server->sessions, request - SESSIONS, NULL);
    for (uint64_t i = 1; i <= 3; i++)
        tally_u64_get(server->sessions, request - i * random % (SESSIONS + SESSIONS / 20), NULL);

    char path[48];
    snprintf(path, sizeof path, "/articles/%d/comments", (int)(random % PAGES));
    const bool cached = tally_cstr_get(server->pages, path, NULL);
    if (!cached)
        tally_cstr_put(server->pages, path, request, NULL);
    else if (random >> 60 == 0)
        tally_cstr_remove(server->pages, path, NULL);
    tally_u64_increment(server->statuses, cached ? 304 : 200, 1, NULL);

    if (request % 8 == 0) {
        uint64_t *peer = &peers[random % PEERS];
        *peer = random % PEERS;
        if (!tally_obj_get(server->peers, peer))
            tally_obj_add(server->peers, peer, peer, NULL);
        tally_u64_put(server->users, random % USERS, request, NULL);
    }
}

int main(void)
{
    const struct server server = {
        .sessions = tally_u64_new(&(tally_options){.name = "sessions"}),
        .pages = tally_str_new(&(tally_options){.name = "page cache", .max_bytes = 64 << 20}),
        .peers = tally_obj_new(
            &(tally_options){.name = "peers", .hash = hash_peer, .match = match_peer}),
        .users = tally_u64_new(&(tally_options){.name = "users", .capacity = 200000}),
        .statuses = tally_u64_new(NULL),
    };
    if (!server.sessions || !server.pages || !server.peers || !server.users || !server.statuses) {
        perror("busy");
        return EXIT_FAILURE;
    }
    const time_t end = time(NULL) + 60;
    for (uint64_t request = 0; time(NULL) < end; request++) {
        serve(&server, request);
        if (request % 2000 == 0)
            thrd_sleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    tally_free(server.sessions);
    tally_free(server.pages);
    tally_free(server.peers);
    tally_free(server.users);
    tally_free(server.statuses);
}
