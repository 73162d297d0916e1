/* A program with two slips that no test would show. docs/diagnosis.md finds them from outside:
 *
 *     TALLY_REPORT_FILE=/dev/stderr ./diagnose
 *
 * With the argument "fixed" it runs without them. */
#include <stdio.h>
#include <string.h>
#include <tally/tally.h>

enum { HOSTS = 50, PORTS = 200, USERS = 300 };

struct connection {
    uint32_t host, port;
};

static struct connection connections[HOSTS * PORTS];

static uint64_t hash_host(const void *key, void *context)
{
    (void)context;
    return ((const struct connection *)key)->host;
}

static uint64_t hash_host_and_port(const void *key, void *context)
{
    (void)context;
    return tally_hash_bytes(key, sizeof(struct connection));
}

static bool match(const void *object, const void *key, void *context)
{
    (void)context;
    return memcmp(object, key, sizeof(struct connection)) == 0;
}

static tally_table *open_connections(bool fixed)
{
    tally_table *table = tally_obj_new(&(tally_options){
        .name = "connections", .hash = fixed ? hash_host_and_port : hash_host, .match = match});
    for (uint32_t i = 0; table && i < HOSTS * PORTS; i++) {
        connections[i] = (struct connection){.host = i / PORTS, .port = i % PORTS};
        tally_obj_add(table, &connections[i], &connections[i], NULL);
    }
    return table;
}

static tally_table *load_users(bool fixed)
{
    tally_table *table =
        tally_u64_new(&(tally_options){.name = "users", .capacity = fixed ? USERS : 1000000});
    for (uint64_t id = 0; table && id < USERS; id++)
        tally_u64_put(table, id, id, NULL);
    return table;
}

int main(int count, char **arguments)
{
    const bool fixed = count > 1 && strcmp(arguments[1], "fixed") == 0;
    tally_table *open = open_connections(fixed);
    tally_table *users = load_users(fixed);
    if (!open || !users) {
        perror("diagnose");
        return 1;
    }
    size_t found = 0;
    for (size_t i = 0; i < HOSTS * PORTS; i++)
        found += tally_obj_get(open, &connections[i]) != NULL;
    printf("%zu connections, %zu users\n", found, tally_count(users));
    tally_free(open);
    tally_free(users);
    tally_barrier();
}
