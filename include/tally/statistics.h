/* A table's counters, rates and bucket summary. They are always on, and any thread may ask. */
#ifndef TALLY_STATISTICS_H
#define TALLY_STATISTICS_H

#include <tally/number_seq.h>
#include <tally/table.h>

#define TALLY_LENGTH_CLASSES 24

typedef struct tally_statistics {
    uint64_t table_id; /* no other table of this process has the same */
    double age;        /* seconds since the table was made, on the monotonic clock */
    double interval;   /* the seconds that the rates cover */

    /* Exact whenever no write is in progress. */
    uint64_t entries;             /* adds - removes */
    uint64_t adds;                /* new keys */
    uint64_t removes;             /* keys that left, by any route */
    uint64_t lookups, hits;       /* get, acquire and each key of get_many; not writes */
    double add_rate, remove_rate; /* per second */

    /* Memory. During a resize, `buckets` is the new number and the rest cover both arrays. What the
     * allocator adds to string keys, or keeps spare for the whole process, is not counted. */
    uint64_t buckets, bucket_bytes;
    uint64_t links, link_bytes;       /* links that extend full buckets; the bytes include spares */
    uint64_t entry_bytes;             /* the part of those bytes that entries occupy */
    uint64_t literals, literal_bytes; /* long strings, very large map entries, sized objects */
    uint64_t bytes;                   /* all those, the header, counters and outgrown arrays */

    /* The bucket summary. */
    tally_number_seq bucket_length; /* entries per chain, one sample for each bucket examined */
    uint64_t
        length_counts[TALLY_LENGTH_CLASSES]; /* samples of each length; the last is "or more" */
    uint64_t links_followed; /* by one lookup of every entry in the buckets examined */
    bool stale;              /* a resize was running: the summary is `previous`'s, or empty */
    bool estimated;          /* only some of the buckets were examined */

    /* What `bytes` leaves out: tracking, and under max_bytes also the counters. */
    uint64_t uncharged_bytes;
} tally_statistics;

/* Fills *out without blocking, and without holding up a writer, a resize or another observer.
 *
 * The rates cover the time since `previous` was taken, or with NULL since the table was made.
 * `previous` may be `out`. The bucket summary comes from a walk of every bucket, which gives way to
 * a resize: the call then returns TALLY_BUSY and sets `stale`, and all else is still fresh.
 * Returns TALLY_INVALID, leaving *out alone, if `previous` did not come from this table. */
TALLY_API tally_status tally_statistics_get(const tally_table *table,
                                            const tally_statistics *previous,
                                            tally_statistics *out);

/* The same at a bounded cost: the summary comes from at most 4096 buckets, spread over the table.
 * It works during a resize, so it is never TALLY_BUSY. */
TALLY_API tally_status tally_statistics_estimate(const tally_table *table,
                                                 const tally_statistics *previous,
                                                 tally_statistics *out);

/* The macros pass the struct's size, so that a program keeps working when the struct gains fields.
 * The two functions above, reached by dlsym() for instance, fill it as far as `estimated`. */
TALLY_API tally_status tally_statistics_get_sized(const tally_table *table,
                                                  const tally_statistics *previous,
                                                  tally_statistics *out, size_t size);
TALLY_API tally_status tally_statistics_estimate_sized(const tally_table *table,
                                                       const tally_statistics *previous,
                                                       tally_statistics *out, size_t size);
#define tally_statistics_get(...) tally_statistics_get_sized(__VA_ARGS__, sizeof(tally_statistics))
#define tally_statistics_estimate(...) \
    tally_statistics_estimate_sized(__VA_ARGS__, sizeof(tally_statistics))

#endif
