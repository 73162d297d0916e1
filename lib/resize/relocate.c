#include "resize/relocate.h"

#include "rcu/retire.h"
#include "storage/chain.h"
#include "storage/entry.h"

enum {
    CHAINS_AT_A_TIME = 64,
    /* How many heads ahead of the copying their records are fetched. */
    LEAD = 4,
    MOST_ORIGINALS = 500,
};

/* Retired as one item, which belongs to no table, so the table may be freed meanwhile. */
struct originals {
    struct batch_of_one retirement;
    uint64_t bytes;
    uint32_t count;
    struct record *records[MOST_ORIGINALS];
};

static void release_originals(void *object, void *unused)
{
    (void)unused;
    const struct originals *originals = object;
    for (uint32_t i = 0; i < originals->count; i++)
        record_free(originals->records[i]);
}

void tally_relocation_flush(struct relocation *relocation)
{
    struct originals *originals = relocation->originals;
    relocation->originals = NULL;
    if (originals && originals->count > 0) {
        originals->retirement.item = (struct retired){release_originals, originals, NULL};
        tally_retire_block(&originals->retirement, originals->bytes);
    } else {
        free(originals);
    }
}

/* False for lack of memory. */
static bool make_room(struct relocation *relocation)
{
    if (relocation->originals && relocation->originals->count == MOST_ORIGINALS)
        tally_relocation_flush(relocation);
    if (!relocation->originals)
        relocation->originals = calloc(1, sizeof *relocation->originals);
    return relocation->originals != NULL;
}

/* Without the chain's lock the result is only a hint, and must not be followed. */
static struct record *record_in(const tally_table *table, const struct array *array,
                                struct bucket bucket, size_t slot)
{
    return entry_record(table_format(table)->form, array_entry(array, bucket, slot));
}

/* Also sends for the records. */
static bool may_have_records(const tally_table *table, const struct array *array, uint64_t index)
{
    const struct bucket head = array_bucket(array, index);
    bool any = head_state(head.header) & TALLY_FILTER;
    for (unsigned used = slots_in_use(head.header); used; used &= used - 1) {
        const struct record *record = record_in(table, array, head, tally_first_slot(used));
        if (record) {
            tally_fetch(record, false);
            any = true;
        }
    }
    return any;
}

enum outcome { CHAIN_DONE, ORIGINALS_FULL, OUT_OF_MEMORY };

static enum outcome relocate_locked(const tally_table *table, const struct array *array,
                                    uint64_t index, struct originals *originals)
{
    for (struct bucket bucket = array_bucket(array, index); bucket.header;
         bucket = array_follow(array, bucket)) {
        for (unsigned used = slots_in_use(bucket.header); used; used &= used - 1) {
            struct record *record = record_in(table, array, bucket, tally_first_slot(used));
            if (!record || !record_should_move(record))
                continue;
            if (originals->count == MOST_ORIGINALS)
                return ORIGINALS_FULL;
            struct record *copy = record_copy_packed(record);
            if (!copy)
                return OUT_OF_MEMORY;
            race_checker_publish(table);
            /* Release: a reader that loads this pointer sees the whole copy. */
            TALLY_PUBLISH(array_slot(array, bucket, tally_first_slot(used)) + RECORD_WORD,
                          as_bits(copy));
            TALLY_SYNC_POINT(AFTER_RECORD_MOVED);
            originals->records[originals->count++] = record;
            originals->bytes += record->bytes;
        }
    }
    return CHAIN_DONE;
}

/* False if it is no use going on with this table for now. */
static bool relocate_chain(tally_table *table, const struct array *array, uint64_t index,
                           struct relocation *relocation)
{
    struct tally_head *head = array_head(array, index);
    enum outcome outcome = ORIGINALS_FULL;
    while (outcome == ORIGINALS_FULL && make_room(relocation)) {
        if (!head_lock_briefly(head)) {
            relocation->missed = true;
            return true;
        }
        race_checker_observe(table);
        const uint32_t before = relocation->originals->count;
        outcome = relocate_locked(table, array, index, relocation->originals);
        head_unlock_written(head, relocation->originals->count != before ? TALLY_VERSION : 0);
    }
    return outcome == CHAIN_DONE;
}

bool tally_relocate_some(tally_table *table, struct relocation *relocation)
{
    const struct array *array = table_array(table);
    const uint64_t first = tally_part(relocation->hash, array->size);
    const uint64_t end = min_u64(first + CHAINS_AT_A_TIME, array->size);
    for (uint64_t i = first; i < end; i++) {
        if (i + LEAD < array->size)
            may_have_records(table, array, i + LEAD);
        if (head_is_moved(array_head(array, i)) ||
            (may_have_records(table, array, i) && !relocate_chain(table, array, i, relocation))) {
            relocation->missed = true;
            return false;
        }
    }
    relocation->hash = hash_part_start(end, array->size);
    return end < array->size;
}
