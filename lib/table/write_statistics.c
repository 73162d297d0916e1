#include "table/write_statistics.h"

#include "table/recent.h"
#include "table/tracking.h"

enum {
    /* A chain of 34. At the highest load a uniform hash gives under one in 100 million. */
    SUSPICIOUS_DEPTH = 8,
    BYTES_BETWEEN_LOOKS = 64 << 10,
    /* The most writes between two readings of the clock, and so the most that go undated when a
     * burst ends. */
    MOST_SKIPPED = 63,
};

/* ---- The peak ----
 *
 * We want a bound on the most entries that a tracked table has held, with no shared write for each
 * add. So each writer has credit for a few adds. Its own removes earn credit back, up to
 * `most_credit`, and when it runs out it takes a census. Between one census and the next the table
 * can then gain no more than `most_credit` for each writer, whichever threads do the removing. */

enum {
    /* A census reads every stripe, so this keeps it to a fraction of a cache miss for each add. */
    ADDS_FOR_A_STRIPE = 4,
    /* In a large table, the credit of all writers comes to one part in this many of its entries. */
    PRECISION = 64,
};

/* Takes that census, and returns `most_credit`, which never falls. */
static int32_t measure_peak(struct profile *profile)
{
    const struct counters *counters = &profile->table->counters;
    const struct census census = tally_counters_census(counters);
    /* If this thread was suspended in the census, its upper bound is far too high. */
    const uint64_t entries = min_u64(census_most(census), census_least(census) + CENSUS_TOLERANCE);
    const uint64_t stripes = max_u64(counters_stripes(counters), 2);
    raise_to(&profile->most_entries, entries);
    raise_to(&profile->most_credit,
             max_u64(ADDS_FOR_A_STRIPE * stripes, entries / PRECISION / stripes));
    return (int32_t)relaxed_load(&profile->most_credit);
}

/* The threads without a stripe count as one more writer. */
uint64_t tally_peak_bound(const struct profile *profile, uint64_t stripes)
{
    const uint64_t unnoted = profile->sees_every_write ? 0 : MOST_SKIPPED;
    return relaxed_load(&profile->most_entries) +
           (stripes + 1) * (relaxed_load(&profile->most_credit) + unnoted);
}

/* ---- Threads without a stripe, in any tracked table ---- */

static OUT_OF_LINE void shared_note_insert(const tally_table *table, uint64_t bits, uint64_t hash)
{
    struct profile *profile = table_profile(table);
    struct write_statistics *shared = &profile->shared;
    uint64_t headroom = atomic_load(&shared->headroom);
    while (headroom > 0 &&
           !atomic_compare_exchange_weak(&shared->headroom, &headroom, headroom - 1)) {
    }
    atomic_fetch_xor(&shared->checksum, hash);
    /* After the first few adds no bit is new, and the atomic instructions can be spared. */
    if ((bits & ~relaxed_load(&shared->ones)) | (~bits & ~relaxed_load(&shared->zeros))) {
        atomic_fetch_or(&shared->ones, bits);
        atomic_fetch_or(&shared->zeros, ~bits);
    }
    if (atomic_fetch_add(&profile->shared_adds, 1) + 1 >= relaxed_load(&profile->most_credit)) {
        atomic_store(&profile->shared_adds, 0);
        measure_peak(profile);
    }
    tally_recent_touch_after(profile, tally_coarse_now(), ADDS_MADE);
}

static OUT_OF_LINE void shared_note_erase(const tally_table *table, uint64_t hash)
{
    struct profile *profile = table_profile(table);
    atomic_fetch_add(&profile->shared.headroom, 1);
    atomic_fetch_xor(&profile->shared.checksum, hash);
    tally_recent_touch_after(profile, tally_coarse_now(), REMOVES_MADE);
}

/* ---- Threads with a stripe: now and then ---- */

/* Counts a write, and says whether it is to read the clock. */
static bool pace_is_due(struct pace *pace)
{
    return --pace->left < 0;
}

/* Returns the coarse time. */
static uint64_t pace_look(struct pace *pace)
{
    const uint64_t now = tally_coarse_now();
    pace->skips =
        (uint32_t)now == pace->seen ? (uint8_t)min_u64(2U * pace->skips + 1, MOST_SKIPPED) : 0;
    pace->left = (int8_t)pace->skips;
    pace->seen = (uint32_t)now;
    return now;
}

static void renew_credit(struct profile *profile, struct write_statistics *own)
{
    if (own->credit <= 0)
        own->credit = own->most_credit = measure_peak(profile);
}

/* For a table that has every write noted, when either the credit or the pace has run out. */
static OUT_OF_LINE void catch_up(const tally_table *table, struct write_statistics *own,
                                 enum activity counted)
{
    struct profile *profile = table_profile(table);
    renew_credit(profile, own);
    if (own->pace.left >= 0)
        return;
    own->writes_unlooked = (uint16_t)(own->writes_unlooked + own->pace.skips + 1);
    tally_recent_touch_after(profile, pace_look(&own->pace), counted);
    if (own->writes_unlooked >= WRITES_BETWEEN_LOOKS) {
        own->writes_unlooked = 0;
        tally_track_if_large(table);
    }
}

/* For a table that has only some writes noted. If it turns out to be one that wants every write,
 * this returns false without noting this one. */
static bool note_one_of_many(const tally_table *table, struct write_statistics *own,
                             enum activity counted)
{
    struct profile *profile = table_profile(table);
    if (!profile) {
        own->skips = WRITES_BETWEEN_LOOKS - 1;
        tally_track_if_large(table);
    } else if (profile->sees_every_write) {
        own->notes_every_write = true;
    } else {
        own->credit -= own->pace.skips + 1; /* any of them may have been an add */
        renew_credit(profile, own);
        tally_recent_touch_after(profile, pace_look(&own->pace), counted);
        own->skips = own->pace.skips;
    }
    return !own->notes_every_write;
}

/* ---- Threads with a stripe: every write ---- */

/* `bits` is what stuck_bits reports on: the program's hash if the table has one, and otherwise
 * `hash` again. It is never an integer key, which must not appear in a report. */
static ALWAYS_INLINE void stripe_note_insert(const tally_table *table, struct write_statistics *own,
                                             uint64_t bits, uint64_t hash)
{
    const uint64_t headroom = relaxed_load(&own->headroom);
    relaxed_store(&own->headroom, headroom - (headroom != 0));
    relaxed_store(&own->checksum, relaxed_load(&own->checksum) ^ hash);
    relaxed_store(&own->ones, relaxed_load(&own->ones) | bits);
    relaxed_store(&own->zeros, relaxed_load(&own->zeros) | ~bits);
    own->skips = 0;
    own->credit--;
    if (UNLIKELY(pace_is_due(&own->pace) || own->credit <= 0))
        catch_up(table, own, ADDS_MADE);
}

static ALWAYS_INLINE void stripe_note_erase(const tally_table *table, struct write_statistics *own,
                                            uint64_t hash)
{
    release_add(&own->headroom, 1);
    relaxed_store(&own->checksum, relaxed_load(&own->checksum) ^ hash);
    own->skips = 0;
    own->credit += own->credit < own->most_credit;
    if (UNLIKELY(pace_is_due(&own->pace)))
        catch_up(table, own, REMOVES_MADE);
}

/* ---- The calls. The rarer cases are apart, so that the usual one needs no stack frame. ---- */

static OUT_OF_LINE void note_rare_insert(const tally_table *table, struct write_statistics *own,
                                         uint64_t bits, uint64_t hash)
{
    if (!note_one_of_many(table, own, ADDS_MADE))
        stripe_note_insert(table, own, bits, hash);
}

static OUT_OF_LINE void note_rare_erase(const tally_table *table, struct write_statistics *own,
                                        uint64_t hash)
{
    if (!note_one_of_many(table, own, REMOVES_MADE))
        stripe_note_erase(table, own, hash);
}

void tally_note_insert(const tally_table *table, struct stripe *stripe, uint64_t word,
                       uint64_t hash)
{
    const uint64_t bits = form_is_hashed_by_program(table_format(table)->form) ? word : hash;
    if (UNLIKELY(!stripe))
        shared_note_insert(table, bits, hash);
    else if (LIKELY(stripe_write_statistics(stripe)->notes_every_write))
        stripe_note_insert(table, stripe_write_statistics(stripe), bits, hash);
    else
        note_rare_insert(table, stripe_write_statistics(stripe), bits, hash);
}

void tally_note_erase(const tally_table *table, struct stripe *stripe, uint64_t hash)
{
    if (UNLIKELY(!stripe))
        shared_note_erase(table, hash);
    else if (LIKELY(stripe_write_statistics(stripe)->notes_every_write))
        stripe_note_erase(table, stripe_write_statistics(stripe), hash);
    else
        note_rare_erase(table, stripe_write_statistics(stripe), hash);
}

void tally_note_overflow(const tally_table *table, struct stripe *stripe, uint64_t hash,
                         unsigned depth)
{
    if (WRITE_STATISTICS_ARE_KEPT && depth >= SUSPICIOUS_DEPTH)
        tally_track_as_troubled(table);
    if (WRITE_STATISTICS_ARE_KEPT && table_profile(table))
        raise_to(&table_profile(table)->deepest, depth);
    struct write_statistics *stats =
        depth >= SUSPICIOUS_DEPTH ? own_write_statistics(table, stripe) : NULL;
    if (stats)
        relaxed_store(&stats->deep_hash, hash);
}

/* A few big values can make a table large long before the next check would be due. */
void tally_note_literals(const tally_table *table, const struct stripe *stripe, uint64_t change)
{
    const uint64_t bytes =
        relaxed_load(&table_stripe(table, stripe)->counts[TALLY_COUNT_LITERAL_BYTES]);
    if ((int64_t)change > 0 && change > bytes % BYTES_BETWEEN_LOOKS)
        tally_track_if_large(table);
}
