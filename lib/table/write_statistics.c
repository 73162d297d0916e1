#include "table/write_statistics.h"

#include "table/peak.h"
#include "table/recent.h"
#include "table/tracking.h"

enum {
    /* A chain of 29. At the highest load a uniform hash gives about two in a billion. */
    SUSPICIOUS_DEPTH = 8,
    BYTES_BETWEEN_LOOKS = 64 << 10,
};

/* ---- The peak ---- */

static void line_note_rise(struct profile *profile, struct write_statistics *own, uint64_t adds)
{
    const uint64_t rise = relaxed_load(&own->rise) + adds;
    const bool due = rise >= relaxed_load(&profile->allowance);
    relaxed_store(&own->rise, due ? 0 : rise);
    if (UNLIKELY(due))
        tally_peak_measure(profile);
}

static void shared_note_rise(struct profile *profile)
{
    if (atomic_fetch_add(&profile->shared.rise, 1) + 1 >= relaxed_load(&profile->allowance)) {
        atomic_store(&profile->shared.rise, 0);
        tally_peak_measure(profile);
    }
}

/* ---- Tables that have only some of their writes noted ---- */

static OUT_OF_LINE void note_some(const tally_table *table, struct counter_line *line,
                                  enum activity counted)
{
    struct profile *profile = table_profile(table);
    struct write_statistics *own = line_write_statistics(line);
    if (!profile) {
        own->skips = WRITES_BETWEEN_LOOKS - 1;
        tally_track_if_large(table);
        return;
    }
    /* Any of those that were skipped may have been an add. */
    line_note_rise(profile, own, own->pace.skips + 1U);
    tally_recent_touch_after(profile, pace_look(&own->pace), counted);
    own->skips = own->pace.skips;
}

/* ---- Tables that have every write noted ---- */

static OUT_OF_LINE void look_at_clock(struct profile *profile, struct write_statistics *own,
                                      enum activity counted)
{
    own->writes_unlooked = (uint16_t)(own->writes_unlooked + own->pace.skips + 1);
    tally_recent_touch_after(profile, pace_look(&own->pace), counted);
    if (own->writes_unlooked >= WRITES_BETWEEN_LOOKS) {
        own->writes_unlooked = 0;
        tally_track_if_large(profile->table);
    }
}

static void line_note_write(struct profile *profile, struct write_statistics *own, uint64_t hash,
                            enum activity counted)
{
    own->skips = 0;
    relaxed_store(&own->checksum, relaxed_load(&own->checksum) ^ hash);
    if (UNLIKELY(pace_is_due(&own->pace)))
        look_at_clock(profile, own, counted);
}

/* `bits` is the caller's hash of an object, and otherwise `hash` again: never an integer key. */
static void line_note_insert(struct profile *profile, struct write_statistics *own, uint64_t bits,
                             uint64_t hash)
{
    const uint64_t headroom = relaxed_load(&own->headroom);
    relaxed_store(&own->headroom, headroom - (headroom != 0));
    relaxed_store(&own->ones, relaxed_load(&own->ones) | bits);
    relaxed_store(&own->zeros, relaxed_load(&own->zeros) | ~bits);
    line_note_rise(profile, own, 1);
    line_note_write(profile, own, hash, ADDS_MADE);
}

static void line_note_erase(struct profile *profile, struct write_statistics *own, uint64_t hash)
{
    const uint64_t rise = relaxed_load(&own->rise);
    relaxed_store(&own->rise, rise - (rise != 0));
    relaxed_store(&own->headroom, relaxed_load(&own->headroom) + 1);
    line_note_write(profile, own, hash, REMOVES_MADE);
}

/* ---- Threads without a line, in any tracked table ---- */

static OUT_OF_LINE void shared_note_insert(struct profile *profile, uint64_t bits, uint64_t hash)
{
    struct write_statistics *shared = &profile->shared;
    uint64_t headroom = atomic_load(&shared->headroom);
    while (headroom > 0 &&
           !atomic_compare_exchange_weak(&shared->headroom, &headroom, headroom - 1)) {
    }
    atomic_fetch_xor(&shared->checksum, hash);
    atomic_fetch_or(&shared->ones, bits);
    atomic_fetch_or(&shared->zeros, ~bits);
    shared_note_rise(profile);
    tally_recent_touch_after(profile, tally_coarse_now(), ADDS_MADE);
}

static OUT_OF_LINE void shared_note_erase(struct profile *profile, uint64_t hash)
{
    atomic_fetch_add(&profile->shared.headroom, 1);
    atomic_fetch_xor(&profile->shared.checksum, hash);
    tally_recent_touch_after(profile, tally_coarse_now(), REMOVES_MADE);
}

/* ---- The calls ---- */

void tally_note_insert(const tally_table *table, struct counter_line *line, uint64_t word,
                       uint64_t hash)
{
    struct profile *profile = table_profile(table);
    const uint64_t bits = table->kind == TALLY_OBJ ? word : hash;
    if (UNLIKELY(!line))
        shared_note_insert(profile, bits, hash);
    else if (profile && profile->sees_every_write)
        line_note_insert(profile, line_write_statistics(line), bits, hash);
    else
        note_some(table, line, ADDS_MADE);
}

void tally_note_erase(const tally_table *table, struct counter_line *line, uint64_t hash)
{
    struct profile *profile = table_profile(table);
    if (UNLIKELY(!line))
        shared_note_erase(profile, hash);
    else if (profile && profile->sees_every_write)
        line_note_erase(profile, line_write_statistics(line), hash);
    else
        note_some(table, line, REMOVES_MADE);
}

void tally_note_overflow(const tally_table *table, struct counter_line *line, uint64_t hash,
                         unsigned depth)
{
    struct profile *profile = table_profile(table);
    if (WRITE_STATISTICS_ARE_KEPT && profile)
        raise_to(&profile->deepest, depth);
    struct write_statistics *stats =
        depth >= SUSPICIOUS_DEPTH ? own_write_statistics(table, line) : NULL;
    if (stats)
        relaxed_store(&stats->deep_hash, hash);
}

/* A few heavy values can make a table large long before the next look would be due. */
void tally_note_literals(const tally_table *table, const struct counter_line *line, uint64_t change)
{
    const uint64_t bytes = relaxed_load(&table_line(table, line)->counts[LITERAL_BYTES]);
    if ((int64_t)change > 0 && change > bytes % BYTES_BETWEEN_LOOKS)
        tally_track_if_large(table);
}
