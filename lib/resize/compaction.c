#include "resize/compaction.h"

#include "rcu/helper.h"
#include "rcu/retire.h"
#include "storage/regions.h"

/* Slabs must stay sparse for this long before a round begins, since a table that is being emptied,
 * or will soon be filled again, needs no compaction. The wait doubles, up to a limit, after each
 * round that leaves them sparse. */
#define FIRST_WAIT (250 * MILLISECOND)
#define LONGEST_WAIT (8 * SECOND)

enum {
    /* A round is followed by a rest of this many times the work that it took. */
    REST_FACTOR = 10,
    /* The wait starts again if the bytes in use fall by this fraction of the slabs' bytes, since a
     * table is then still being emptied. */
    FALL_DIVISOR = 16,
    CHAINS_AT_A_TIME = 64,
    /* How many heads ahead of the copying their records are fetched. */
    LEAD = 4,
    MOST_ORIGINALS = 500,
    /* No chain is begun with less room than this for its originals. */
    ORIGINALS_PER_CHAIN = 64,
};

/* Records that have been copied. They are retired as one item, which belongs to no table. */
struct originals {
    struct bundle_of_one retirement;
    uint64_t bytes;
    uint32_t count;
    struct record *records[MOST_ORIGINALS];
};

static struct worklist tables = {.items = CDS_LIST_HEAD_INIT(tables.items)};

/* The round that is running, or else the last. Under tally_background_lock(). */
static struct round {
    uint64_t tables_left;        /* 0 once it has ended */
    uint64_t table_id;           /* of the one that it is part way through */
    uint64_t hash;               /* where to go on from in that table */
    struct originals *originals; /* yet to be retired, or NULL */
    bool missed;                 /* it passed over some records, or memory ran out */
    uint64_t taken, used;        /* bytes of slabs held, and in use, as it began */
    uint64_t work;               /* nanoseconds */
} latest;

/* ---- Moving records ---- */

static void release_originals(void *object, void *unused)
{
    (void)unused;
    const struct originals *originals = object;
    for (uint32_t i = 0; i < originals->count; i++)
        record_free(originals->records[i]);
}

static void retire_originals(void)
{
    struct originals *originals = latest.originals;
    latest.originals = NULL;
    if (originals && originals->count > 0) {
        originals->retirement.item = (struct retired){release_originals, originals, NULL};
        tally_retire_block(&originals->retirement, originals->bytes);
    } else {
        free(originals);
    }
}

/* False for lack of memory. */
static bool make_room_for_originals(void)
{
    if (latest.originals && latest.originals->count + ORIGINALS_PER_CHAIN > MOST_ORIGINALS)
        retire_originals();
    if (!latest.originals)
        latest.originals = calloc(1, sizeof *latest.originals);
    return latest.originals != NULL;
}

/* Prefetches the records of a head, and returns whether its chain may have any. The chain is not
 * locked, so the pointers must not be followed. */
static bool fetch_records(enum form form, const struct array *array, uint64_t index)
{
    const struct bucket head = array_bucket(array, index);
    bool any = head_state(head.header) & TALLY_FILTER;
    for (unsigned used = slots_in_use(head.header); used; used &= used - 1) {
        const struct record *record =
            entry_record(form, array_entry(array, head, tally_first_slot(used)));
        if (record) {
            tally_fetch(record, false);
            any = true;
        }
    }
    return any;
}

/* Under the chain's lock. False if a record that should have moved did not. */
static bool move_records(const tally_table *table, const struct array *array, uint64_t index,
                         struct originals *originals)
{
    for (struct bucket bucket = array_bucket(array, index); bucket.header;
         bucket = array_follow(array, bucket)) {
        for (unsigned used = slots_in_use(bucket.header); used; used &= used - 1) {
            const size_t slot = tally_first_slot(used);
            struct record *record =
                entry_record(table_format(table)->form, array_entry(array, bucket, slot));
            if (!record || !record->is_cell || !tally_cell_should_move(record, record->bytes))
                continue;
            void *copy =
                originals->count < MOST_ORIGINALS ? tally_cell_new_packed(record->bytes) : NULL;
            if (!copy)
                return false;
            memcpy(copy, record, record->bytes);
            race_checker_publish(table);
            /* Release: a reader that loads this pointer sees the whole copy. */
            TALLY_PUBLISH(array_slot(array, bucket, slot) + RECORD_WORD, as_bits(copy));
            TALLY_SYNC_POINT(AFTER_RECORD_MOVED);
            originals->records[originals->count++] = record;
            originals->bytes += record->bytes;
        }
    }
    return true;
}

static bool compact_chain(const tally_table *table, const struct array *array, uint64_t index)
{
    struct tally_head *head = array_head(array, index);
    if (!make_room_for_originals() || !head_lock_briefly(head))
        return false;
    race_checker_observe(table);
    const uint32_t before = latest.originals->count;
    const bool moved_all = move_records(table, array, index, latest.originals);
    head_unlock_written(head, latest.originals->count != before ? TALLY_VERSION : 0);
    return moved_all;
}

/* Compacts the table's next few chains. Returns whether this round is done with the table.
 *
 * It does not follow a resize into the new array. An entry there can still be found through the old
 * heads of its group, until all of those are marked moved. If we moved its record, a reader could
 * reach the original through an old head after its grace period had begun. */
static bool compact_some(const tally_table *table)
{
    const enum form form = table_format(table)->form;
    const struct array *array = table_array(table);
    const uint64_t first =
        table->created == latest.table_id ? array_index_of(array, latest.hash) : 0;
    const uint64_t end = min_u64(first + CHAINS_AT_A_TIME, array->size);
    latest.table_id = table->created;
    latest.hash = 0;
    for (uint64_t i = first; i < end; i++) {
        if (head_is_moved(array_head(array, i))) {
            latest.missed = true;
            return true;
        }
        if (i + LEAD < array->size)
            fetch_records(form, array, i + LEAD);
        if (fetch_records(form, array, i) && !compact_chain(table, array, i))
            latest.missed = true;
    }
    if (end < array->size)
        latest.hash = hash_part_start(end, array->size);
    return end == array->size;
}

/* ---- Rounds ---- */

/* Whether the slabs were sparse when the job last looked. */
static _Atomic bool was_sparse;

/* When the next round is due. Under tally_background_lock(), and valid while `was_sparse`. */
static struct schedule {
    uint64_t used; /* the records' bytes as the first wait began */
    uint64_t wait, due;
    bool has_tried; /* a round has ended since then */
} schedule;

static uint64_t rest_ends;

/* Nanoseconds until the next round, or JOB_DONE if none is needed. Once a round has left the slabs
 * sparse, another is worth trying only if that one missed some records, or the slabs' totals have
 * changed since. */
static uint64_t time_to_round(bool for_barrier)
{
    const bool is_sparse = tally_slabs_are_sparse();
    const bool is_scheduled = atomic_exchange(&was_sparse, is_sparse);
    if (!is_sparse)
        return JOB_DONE;
    const uint64_t now = tally_now();
    const uint64_t taken = relaxed_load(&tally_slab_totals.taken);
    const uint64_t used = slab_used_bytes(&tally_slab_totals);
    if (!is_scheduled || used + taken / FALL_DIVISOR < schedule.used)
        schedule = (struct schedule){.used = used, .wait = FIRST_WAIT, .due = now + FIRST_WAIT};

    const bool is_promising =
        !schedule.has_tried || (latest.missed && schedule.wait < LONGEST_WAIT);
    if (!is_promising && taken == latest.taken && used == latest.used)
        return JOB_DONE;
    const uint64_t due = max_u64(schedule.due, rest_ends);
    return now >= due || (for_barrier && is_promising) ? 0 : due - now;
}

/* Works on the round for one slice of time. A table goes to the back of the list when it is done,
 * so as many visits as there were tables reach them all. */
static void advance_round(void)
{
    const uint64_t began = tally_now();
    while (latest.tables_left > 0 && time_since(began) < JOB_SLICE) {
        struct work_item *item = tally_background_enter(&tables);
        const bool is_done = !item || compact_some(item->table);
        if (item)
            tally_background_leave(item, is_done);
        latest.tables_left -= is_done;
    }
    retire_originals();
    const uint64_t now = tally_now();
    /* Count at most one slice, since any more was probably spent preempted. */
    latest.work += min_u64(now - began, JOB_SLICE);
    if (latest.tables_left == 0) {
        schedule.has_tried = true;
        schedule.wait = min_u64(2 * schedule.wait, LONGEST_WAIT);
        schedule.due = now + schedule.wait;
        rest_ends = now + REST_FACTOR * latest.work;
    }
}

/* The helper's job. For tally_barrier(), it finishes the running round and then runs at most one
 * more. */
static uint64_t compact(enum job_occasion occasion)
{
    if (!atomic_load(&was_sparse) && !tally_slabs_are_sparse())
        return JOB_DONE;
    const bool for_barrier = occasion == FOR_BARRIER;
    bool has_begun_one = false;
    uint64_t delay = 0;
    do {
        if (!tally_background_lock(for_barrier ? MAY_WAIT : MUST_NOT_WAIT))
            return JOB_SLICE;
        if (latest.tables_left == 0)
            delay = has_begun_one ? JOB_DONE : time_to_round(for_barrier);
        if (latest.tables_left == 0 && delay == 0) {
            latest = (struct round){.tables_left = atomic_load(&tables.count),
                                    .taken = relaxed_load(&tally_slab_totals.taken),
                                    .used = slab_used_bytes(&tally_slab_totals)};
            has_begun_one = true;
        }
        if (delay == 0)
            advance_round();
        tally_background_unlock();
    } while (for_barrier && delay == 0);
    return delay;
}

/* ---- Listing tables ---- */

void tally_compaction_list(tally_table *table)
{
    static struct job job = {.run = compact};
    struct work_item *item = calloc(1, sizeof *item), *none = NULL;
    if (item && atomic_compare_exchange_strong(&table->compaction, &none, item))
        tally_background_add(&tables, item, table);
    else
        free(item);
    tally_job_add(&job);
}

bool tally_compaction_unlist(tally_table *table)
{
    struct work_item *item = atomic_exchange(&table->compaction, NULL);
    if (!item)
        return false;
    tally_background_remove(item);
    tally_background_await(table);
    free(item);
    return true;
}
