/* A model of rcu/drafts.h for Spin: how a value of two words is rewritten while a reader copies it.
 * protocol.pml has drafts too, among overflow buckets and a resize. This model has only one head,
 * and so has room for what that one lacks:
 *
 *   - The head has two slots, so a draft can be aimed at a slot other than the reader's. Its two
 *     keys share a tag, and a slot that one leaves can go to the other.
 *   - Two writers make WRITES calls between them, so a draft is used again while it is being read.
 *   - With SHARED defined, the writers have no thread numbers and share one draft. So does a third,
 *     which works on another chain.
 *   - At any moment, all the writers may freeze. The reader must finish without them, and may
 *     start again only once more.
 *
 * The reader takes the general path. Each write stores a number of its own in both words. `truth`
 * and `possible` are as in protocol.pml, and likewise a writer searches and locks in one step. */

#include "faults.pml"

#ifdef SHARED
#define WRITES 2
#else
#define WRITES 3
#endif

#define SLOTS 2
#define NOTHING 0
#define FOREIGN_VALUE 7

/* What a draft can be aimed at, besides slots 0 and 1. */
#define NO_SLOT 2
#define FOREIGN_SLOT 3

#define LOCKED 1
#define LIVE 2
#define VERSION 4

#ifdef SHARED
#define DRAFTS 1
#else
#define DRAFTS 2
#endif
#define own_draft drafts[me % DRAFTS]

typedef slot {
    bit in_use;
    bit key;
    byte front;
    byte back
}

typedef draft {
    byte target = NO_SLOT;
    byte front;
    byte back
}

byte state = LIVE;
slot slots[SLOTS];
draft drafts[DRAFTS];
bit shared_lock;

byte truth[2];
bit sought;
byte possible;
byte writes_begun;
bit frozen, reader_has_finished;

#define holds(index, some_key) (slots[index].in_use && slots[index].key == some_key)

/* ---- Writers ---- */

inline take_effect(after)
{
    truth[key] = after;
    possible = possible | (possible != 0 && sought == key -> 1 << after : 0)
}

inline write_words(to, word)
{
    to.front = word;
    to.back = word
}

inline unlock(change)
{
    state = state + change - LOCKED
}

inline shared_draft_take()
{
#if defined(SHARED) && FAULT != FAULT_SHARED_DRAFT_UNLOCKED
    d_step { !shared_lock -> shared_lock = true }
#else
    skip
#endif
}

inline shared_draft_return()
{
    shared_lock = false
}

#if FAULT == FAULT_REWRITE_STAYS_LIVE
#define CLEARED 0
#else
#define CLEARED LIVE
#endif

inline begin_rewriting()
{
    d_step { state = state - CLEARED; take_effect(value) }
}

/* tally_overwrite(), within overwrite_and_unlock() of ops/write.c. */
inline overwrite_and_unlock()
{
    shared_draft_take();
#if FAULT == FAULT_DRAFT_FILLED_LATE
    own_draft.target = place;
    begin_rewriting();
    write_words(own_draft, value);
#elif FAULT == FAULT_DRAFT_AIMED_LATE
    write_words(own_draft, value);
    begin_rewriting();
    own_draft.target = place;
#else
    write_words(own_draft, value);
    own_draft.target = place;
    begin_rewriting();
#endif
    slots[place].front = value;
#if FAULT == FAULT_DRAFT_WITHDRAWN_EARLY
    own_draft.target = NO_SLOT;
#endif
    slots[place].back = value;
#if FAULT != FAULT_DRAFT_WITHDRAWN_LATE
    own_draft.target = NO_SLOT;
#endif
#if FAULT == FAULT_SHARED_DRAFT_RETURNED_EARLY
    shared_draft_return();
#endif
    unlock(CLEARED + (FAULT == FAULT_REWRITE_KEEPS_VERSION -> 0 : VERSION));
#if FAULT == FAULT_DRAFT_WITHDRAWN_LATE
    own_draft.target = NO_SLOT;
#endif
#if defined(SHARED) && FAULT != FAULT_SHARED_DRAFT_RETURNED_EARLY
    shared_draft_return()
#endif
}

/* Which free slot an add takes depends on its hash, so here it may take either. */
inline insert_and_unlock()
{
    if
    :: d_step { !slots[0].in_use -> place = 0; slots[0].key = key }
    :: d_step { !slots[1].in_use -> place = 1; slots[1].key = key }
    fi;
    slots[place].front = value;
#if FAULT == FAULT_TAG_BEFORE_LAST_WORD
    d_step { slots[place].in_use = true; take_effect(value) };
    slots[place].back = value;
#else
    slots[place].back = value;
    d_step { slots[place].in_use = true; take_effect(value) };
#endif
    unlock(VERSION)
}

inline remove_and_unlock()
{
    d_step { slots[place].in_use = false; take_effect(NOTHING) };
    unlock(VERSION)
}

proctype writer(bit me) provided (!frozen)
{
    bit key;
    byte place, value;

    do
    :: atomic {
            writes_begun < WRITES && (state & LOCKED) == 0 ->
            select (key : 0 .. 1);
            state = state + LOCKED;
            value = 3 + writes_begun;
            writes_begun++;
            place = (holds(0, key) -> 0 : (holds(1, key) -> 1 : NO_SLOT));
            /* Whoever holds the lock reads the slot, and never a draft. */
            assert(truth[key] == (place == NO_SLOT -> NOTHING : slots[place].front));
            assert(place == NO_SLOT || slots[place].back == truth[key])
        };
        if
        :: place == NO_SLOT -> insert_and_unlock()
        :: place != NO_SLOT -> overwrite_and_unlock()
        :: place != NO_SLOT -> remove_and_unlock()
        fi;
        d_step { key = 0; place = 0; value = 0 }
    :: writes_begun == WRITES -> break
    od
}

#ifdef SHARED
/* All that this chain can see of a rewrite in another. */
proctype foreign_writer() provided (!frozen)
{
    shared_draft_take();
    write_words(drafts[0], FOREIGN_VALUE);
    drafts[0].target = FOREIGN_SLOT;
    drafts[0].target = NO_SLOT;
    shared_draft_return()
}
#endif

/* ---- The reader: search_chain() of ops/search.c ---- */

#if FAULT == FAULT_CHECK_IGNORES_LIVE
#define IGNORED (LOCKED | LIVE)
#else
#define IGNORED LOCKED
#endif

#if FAULT == FAULT_DRAFT_UNCHECKED
#define is_believed (((state ^ seen) & ~IGNORED) == 0 || source < DRAFTS)
#elif FAULT == FAULT_READER_SPINS
#define is_believed (((state ^ seen) & ~IGNORED) == 0 && (state & LIVE) != 0)
#else
#define is_believed (((state ^ seen) & ~IGNORED) == 0)
#endif

#if FAULT == FAULT_ANY_DRAFT_TAKEN
#define is_aimed(which) (drafts[which].target != NO_SLOT)
#else
#define is_aimed(which) (drafts[which].target == place)
#endif

/* `source` is the draft to copy, or DRAFTS for the slot. */
inline copy_value()
{
    if
    :: (seen & LIVE) == 0 && FAULT != FAULT_DRAFTS_IGNORED ->
        source = 0;
        do
        :: d_step { source < DRAFTS && !is_aimed(source) -> source++ }
        :: source == DRAFTS || is_aimed(source) -> break
        od
    :: else
    fi;
    front = (source < DRAFTS -> drafts[source].front : slots[place].front);
    back = (source < DRAFTS -> drafts[source].back : slots[place].back)
}

inline forget_search()
{
    seen = 0; place = 0; source = DRAFTS; front = NOTHING; back = NOTHING
}

proctype reader()
{
    bit matches[SLOTS], began_frozen;
    byte seen, place, source = DRAFTS, front, back;

    possible = 1 << truth[sought];
    do
    :: d_step {
            (state & LIVE) != 0 || FAULT != FAULT_READER_WAITS ->
            seen = state;
            began_frozen = frozen
        };
        d_step { matches[0] = slots[0].in_use; matches[1] = slots[1].in_use };
        place = (matches[0] && slots[0].key == sought -> 0 : NO_SLOT);
        d_step {
            place = (place == NO_SLOT && matches[1] && slots[1].key == sought -> 1 : place);
            matches[0] = false; matches[1] = false
        };
        if
        :: place != NO_SLOT -> copy_value()
        :: else
        fi;
        if
        :: d_step { is_believed ->
                assert(front == back && (possible & 1 << front) != 0);
                possible = 0; began_frozen = false;
                forget_search() };
            break
        :: d_step { !is_believed -> assert(!began_frozen); forget_search() }
        fi
    od;
    reader_has_finished = true
}

/* ---- The beginning and the end ---- */

init
{
    atomic {
        slots[0].in_use = true; write_words(slots[0], 1); truth[0] = 1;
        if
        :: slots[1].in_use = true; slots[1].key = 1; write_words(slots[1], 2); truth[1] = 2
        :: skip
        fi;
        select (sought : 0 .. 1);
        run writer(0);
        run writer(1);
#ifdef SHARED
        run foreign_writer();
#endif
        run reader()
    };
    /* Spin tries this at every moment. `timeout` is true once no thread can take a step. */
    frozen = true;
    timeout -> assert(reader_has_finished);
    /* So that Spin reports any writer that cannot finish. */
    frozen = false
}
