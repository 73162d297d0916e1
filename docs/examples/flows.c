/* A flow table. Threads count packets by flow, for IPv4 and IPv6, while another exports the flows
 * that have gone idle. Every packet is exported exactly once. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tally/typed.h>

/* ---- The tables. A key is the two addresses, the two ports and the protocol, as on the wire. ----
 */

struct tuple4 {
    uint8_t bytes[13];
};

struct tuple6 {
    uint8_t bytes[37];
};

struct counters {
    uint64_t packets, octets, first_seen, last_seen;
};

TALLY_MAP(flows4, struct tuple4, struct counters, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_MAP(flows6, struct tuple6, struct counters, tally_map_hash_bytes, tally_map_equal_bytes);

static flows4_table *table4;
static flows6_table *table6;

/* ---- Counting ---- */

struct packet {
    bool is_v6;
    union {
        struct tuple4 v4;
        struct tuple6 v6;
    } tuple;
    uint64_t octets, time;
};

static tally_action count_packet(bool found, struct counters *counters, void *context)
{
    const struct packet *packet = context;
    if (!found)
        counters->first_seen = packet->time;
    if (packet->time > counters->last_seen)
        counters->last_seen = packet->time;
    counters->packets++;
    counters->octets += packet->octets;
    return TALLY_STORE;
}

/* Hints for the whole burst come first, so that its cache misses overlap. */
static void count_burst(struct packet *packets, size_t count)
{
    for (const struct packet *packet = packets; packet < packets + count; packet++) {
        if (packet->is_v6)
            flows6_prefetch(table6, packet->tuple.v6);
        else
            flows4_prefetch(table4, packet->tuple.v4);
    }
    for (struct packet *packet = packets; packet < packets + count; packet++) {
        const tally_status status =
            packet->is_v6 ? flows6_update(table6, packet->tuple.v6, count_packet, packet)
                          : flows4_update(table4, packet->tuple.v4, count_packet, packet);
        if (status < 0)
            errx(EXIT_FAILURE, "%s", tally_status_message(status));
    }
}

/* ---- Exporting ---- */

struct exporter {
    uint64_t idle_before;
    uint64_t flows, packets, octets;
};

/* A packet may have come since the loop saw the flow. Here the counters are final: none can be
 * added between this look at them and the removal. */
static tally_action export_if_idle(bool found, struct counters *counters, void *context)
{
    struct exporter *exporter = context;
    if (!found || counters->last_seen >= exporter->idle_before)
        return TALLY_KEEP;
    exporter->flows++;
    exporter->packets += counters->packets;
    exporter->octets += counters->octets;
    return TALLY_REMOVE;
}

static void export_idle(struct exporter *exporter, uint64_t idle_before)
{
    exporter->idle_before = idle_before;
    tally_map_for_each (flows4, table4, tuple, counters) {
        if (counters.last_seen < idle_before)
            flows4_update(table4, tuple, export_if_idle, exporter);
    }
    tally_map_for_each (flows6, table6, tuple, counters) {
        if (counters.last_seen < idle_before)
            flows6_update(table6, tuple, export_if_idle, exporter);
    }
}

/* ---- Made-up traffic, whose clock ticks once for each burst ---- */

enum { RECEIVERS = 2, BURSTS = 2000, BURST = 32, FLOWS = 5000, IDLE_TICKS = 100 };

static _Atomic uint64_t now = IDLE_TICKS, octets_sent;

static void *receive(void *unused)
{
    for (unsigned burst = 0; burst < BURSTS; burst++) {
        const uint64_t time = now++;
        struct packet packets[BURST];
        for (size_t i = 0; i < BURST; i++) {
            const uint64_t random = tally_hash_u64(time * BURST + i), flow = random % FLOWS;
            packets[i] = (struct packet){.is_v6 = flow % 4 == 0,
                                         .tuple.v6 = {{0}},
                                         .octets = 64 + (random >> 54),
                                         .time = time};
            memcpy(&packets[i].tuple, &flow, sizeof flow);
            octets_sent += packets[i].octets;
        }
        count_burst(packets, BURST);
    }
    return unused;
}

int main(void)
{
    table4 = tally_typed_new(flows4, &(tally_options){.name = "IPv4 flows"});
    table6 = tally_typed_new(flows6, &(tally_options){.name = "IPv6 flows"});
    if (!table4 || !table6)
        err(EXIT_FAILURE, "cannot make a table");

    pthread_t receivers[RECEIVERS];
    for (size_t i = 0; i < RECEIVERS; i++) {
        errno = pthread_create(&receivers[i], NULL, receive, NULL);
        if (errno != 0)
            err(EXIT_FAILURE, "cannot start a thread");
    }
    struct exporter exporter = {0};
    while (now < IDLE_TICKS + RECEIVERS * BURSTS)
        export_idle(&exporter, now - IDLE_TICKS);
    for (size_t i = 0; i < RECEIVERS; i++)
        pthread_join(receivers[i], NULL);
    export_idle(&exporter, UINT64_MAX);

    printf("sent %d packets, %" PRIu64 " octets\n", RECEIVERS * BURSTS * BURST, octets_sent);
    printf("exported %" PRIu64 " packets, %" PRIu64 " octets\n", exporter.packets, exporter.octets);
    printf("in %" PRIu64 " records of %d flows\n", exporter.flows, FLOWS);
    flows4_free(table4);
    flows6_free(table6);
    tally_barrier();
}
