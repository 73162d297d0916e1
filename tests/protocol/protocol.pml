/* A model of the table's chains and resizing, for Spin. The script check_model runs it. Spin
 * assumes sequential consistency, so this says nothing of memory ordering.
 *
 * Inlines are named after the functions that they model. Each access that another thread could
 * tell apart is a step of its own.
 *
 * There are four threads.
 *
 *   the subject   gets, puts or removes any key. It begins with an attempt or on the general path,
 *                 and searches step by step. It goes on making calls until one has written. An add
 *                 is a put that finds no key, or else a get. SOUGHT, if defined, is its only key.
 *   two rivals    each make one put or remove, of any key. A rival searches and locks in one step,
 *                 which saves most of the states. That is safe since a search stores nothing, and
 *                 the subject asserts on locking that a search made then would find what it found.
 *   the mover     moves the old array to the new one, and may back out any number of times.
 *
 * There are four keys, and a bucket has one slot. The old array has two heads, with two keys
 * each, which move as one group to NEW_HEADS heads: 1 or 3. Each array has an overflow pool. The
 * table starts with keys 0, 1 and 2, so one chain has overflowed and the other is about to.
 *
 * With LONG_KEYS defined, a key has a second word, its tail, and two keys share each first word.
 * They meet in one chain if NEW_HEADS is 1. With LONG_VALUES, a value has two words, which are
 * equal unless it is torn, and is rewritten through a draft. drafts.pml has more on drafts, and
 * TALLY_AWAITED is left to waiting.pml.
 *
 * `truth` is what each key's value is meant to be. A writer changes it in the step at which its
 * call takes effect, and asserts that it was what the call will report. A call that takes no
 * lock asserts that its answer was the truth at some moment since it began. Only writers and the
 * mover have a step that can block, and Spin reports any that blocks for ever. */

#include "faults.pml"

#ifndef NEW_HEADS
#define NEW_HEADS 1
#endif

#define PUT 0
#define REMOVE 1
#define GET 2

#define KEYS 4
#define NOTHING 0

/* Callers go by number, and the subject is 0. */
#define RIVALS 2

/* A tag is also its own bit of the filter. */
#define tag_of(key) (1 + (key) % 2)

#ifdef LONG_KEYS
#define word_of(key) ((key) % 2)
#define tail_of(key) ((key) / 2)
#else
#define word_of(key) (key)
#define tail_of(key) 0
#endif
#define key_in(which) (buckets[which].word + 2 * buckets[which].tail)

#ifdef LONG_VALUES
#define back_of(value) (value)
#else
#define back_of(value) NOTHING
#endif

#define OLD 0
#define NEW 1

/* Buckets go by number. A bucket's number also names its slot. */
#define NO_BUCKET 0
#define OLD_HEAD 1
#define NEW_HEAD 3
#define OLD_OVERFLOW 6
#define NEW_OVERFLOW 9
#define BUCKETS 13
#define array_head(array, key) \
    (array == OLD -> OLD_HEAD + (key) / 2 : NEW_HEAD + (NEW_HEADS == 1 -> 0 : ((key) + 1) / 2))

/* A head's state. */
#define MOVED 0
#define FILTER 3
#define LOCKED 4
#define LIVE 8
#define VERSION 16

typedef bucket {
    unsigned tag : 2;
    unsigned next : 4;
    unsigned word : 2;
    unsigned tail : 1;
    unsigned front : 3; /* the first word of the value */
    unsigned back : 3   /* the second */
}

typedef draft {
    byte target;
    byte front;
    byte back
}

bucket buckets[BUCKETS];
byte state[OLD_OVERFLOW];
byte free_list[2];
bit table_array = OLD;
draft drafts[1 + RIVALS];

byte truth[KEYS];
byte sought;   /* the subject's key */
byte possible; /* the set of values that it has had, or 0 outside a search */
byte rivals_begun;

/* Scratch, only for use within one d_step: Spin does not restore these when it backtracks. */
hidden byte k, at, into, spare, overflows, filter;

/* ---- The specification ---- */

inline take_effect(key, before, after)
{
    assert(truth[key] == before);
    truth[key] = after;
    possible = possible | (possible != 0 && sought == key -> 1 << after : 0)
}

/* ---- Steps that are part of a larger one ---- */

inline chain_last(first, result)
{
    result = first;
    do
    :: buckets[result].next != NO_BUCKET -> result = buckets[result].next
    :: else -> break
    od;
    skip
}

/* Leaves the key's bucket in `at`, or NO_BUCKET. */
inline locate(first, key)
{
    at = first;
    do
    :: at != NO_BUCKET && (buckets[at].tag == 0 || key_in(at) != key) -> at = buckets[at].next
    :: else -> break
    od;
    skip
}

/* Leaves it in `filter`. */
inline filter_of(first)
{
    filter = 0;
    at = buckets[first].next;
    do
    :: at != NO_BUCKET -> filter = filter | buckets[at].tag; at = buckets[at].next
    :: else -> break
    od;
    skip
}

/* What storage/bucket.h promises of a chain that is unlocked. */
inline check_chain(first)
{
    filter_of(first);
    assert(state[first] % VERSION == LIVE + filter);
    assert(buckets[first].tag != 0 || buckets[first].next == NO_BUCKET)
}

inline bucket_reset(which)
{
    buckets[which].tag = 0;
    buckets[which].next = NO_BUCKET
}

inline slot_zero(which)
{
    buckets[which].word = 0;
    buckets[which].tail = 0;
    buckets[which].front = 0;
    buckets[which].back = 0
}

inline overflow_take(array, overflow)
{
    overflow = free_list[array];
    assert(overflow != NO_BUCKET);
    free_list[array] = buckets[overflow].next
}

inline overflow_give_back(array, overflow)
{
    buckets[overflow].next = free_list[array];
    free_list[array] = overflow
}

/* A whole add, to a chain that no other thread can reach. As in copy_entry(), a new head's first
 * version is the set of its slots that are in use. */
inline add_unseen(array, key, first_word, second_word)
{
    into = array_head(array, key);
    if
    :: buckets[into].tag != 0 ->
        state[into] = state[into] | tag_of(key);
        chain_last(into, into);
        overflow_take(array, spare);
        bucket_reset(spare);
        buckets[into].next = spare;
        into = spare
    :: else -> state[into] = state[into] | (array == NEW -> VERSION : 0)
    fi;
    buckets[into].word = word_of(key);
    buckets[into].tail = tail_of(key);
    buckets[into].front = first_word;
    buckets[into].back = second_word;
    buckets[into].tag = tag_of(key)
}

/* ---- Searching ---- */

/* The steps that begin with TRY_ are the attempt's. */
mtype = { IDLE, TRY_STATE, TRY_TAGS, TRY_WORD, TRY_TAIL, TRY_FRONT, TRY_BACK, TRY_HIT, TRY_MISS,
          READ_STATE, READ_TAGS, READ_WORD, SEEK_DRAFT, READ_TAIL, READ_FRONT, READ_BACK,
          CHECK_HIT, LATE_TAIL, READ_NEXT, CHECK_NEXT, CHANGED, GIVE_UP, FOUND, ABSENT };

/* A step on words that the slots do not have is passed over. */
#ifdef LONG_KEYS
#define if_long_keys(then, otherwise) (then)
#else
#define if_long_keys(then, otherwise) (otherwise)
#endif
#ifdef LONG_VALUES
#define if_long_values(then, otherwise) (then)
#else
#define if_long_values(then, otherwise) (otherwise)
#endif

inline forget_copy()
{
    source = 0; front = NOTHING; back = NOTHING; tail_differs = false
}

inline forget_search()
{
    forget_copy(); head = 0; seen = 0; place = 0
}

/* ---- <tally/inline/attempt.h> ---- */

#define try_is_valid (state[head] == (seen | (FAULT == FAULT_TRY_NEED_NOT_BE_LIVE -> 0 : LIVE)))

/* The real attempt also leaves it to the general path to remove a head's last entry. Here that
 * would be every entry, so the attempt goes on, as if the head had others. */
#define may_remove ((seen & FILTER) == 0 || FAULT == FAULT_TRY_REMOVES_DESPITE_FILTER)
#define may_miss ((seen & tag_of(key)) == 0 || FAULT == FAULT_TRY_MISSES_DESPITE_FILTER)

#define try_present (call == GET -> TRY_FRONT : (call == PUT || may_remove -> FOUND : GIVE_UP))
#define try_absent (call != PUT && may_miss -> TRY_MISS : GIVE_UP)

inline try_step()
{
    if
    :: d_step { step == TRY_STATE ->
        head = array_head(array, key);
        seen = state[head];
        place = head;
        step = TRY_TAGS }
    :: d_step { step == TRY_TAGS ->
        step = (buckets[head].tag == tag_of(key) -> TRY_WORD :
                   (buckets[head].tag == 0 && call == PUT -> ABSENT : try_absent)) }
    :: d_step { step == TRY_WORD ->
        step = (buckets[head].word == word_of(key) -> if_long_keys(TRY_TAIL, try_present) :
                                                      try_absent) }
    :: d_step { step == TRY_TAIL ->
        step = (buckets[head].tail == tail_of(key) -> try_present : try_absent) }
    :: d_step { step == TRY_FRONT ->
        front = buckets[head].front;
        step = if_long_values(TRY_BACK, TRY_HIT) }
    :: d_step { step == TRY_BACK -> back = buckets[head].back; step = TRY_HIT }
    :: d_step { step == TRY_HIT ->
        step = (try_is_valid || FAULT == FAULT_TRY_HIT_UNCHECKED -> FOUND : GIVE_UP) }
    :: d_step { step == TRY_MISS ->
        step = (try_is_valid || FAULT == FAULT_TRY_MISS_UNCHECKED -> ABSENT : GIVE_UP) }
    fi
}

/* ---- ops/search.c ---- */

#define head_is_unchanged \
    (((state[head] ^ seen) & ~LOCKED) == 0 && \
     (state[head] != MOVED || FAULT == FAULT_MOVED_PASSES_FOR_REWRITING))

#define SKIPS_CHECK (FAULT == (seen & tag_of(key) -> FAULT_NEXT_UNCHECKED : FAULT_MISS_UNCHECKED))
#define TAIL_COMES_LAST (FAULT == FAULT_TAIL_AFTER_CHECK)
#define copy_slot if_long_keys((TAIL_COMES_LAST -> READ_FRONT : READ_TAIL), READ_FRONT)
#define needs_draft \
    ((seen & LIVE) == 0 && (place == head || FAULT != FAULT_NO_DRAFTS_FOR_OVERFLOW))

/* `source` is the rival whose draft is looked at and then copied, or 0 for the slot. */
inline find_step()
{
    if
    :: d_step { step == READ_STATE ->
        head = array_head(array, key);
        seen = state[head];
        place = head;
        step = (seen == MOVED -> CHANGED : READ_TAGS) }
    :: d_step { step == READ_TAGS ->
        step = (buckets[place].tag == tag_of(key) -> READ_WORD : READ_NEXT) }
    :: d_step { step == READ_WORD ->
        if
        :: buckets[place].word != word_of(key) -> step = READ_NEXT
        :: else ->
            source = if_long_values(needs_draft, 0);
            step = (source != 0 -> SEEK_DRAFT : copy_slot)
        fi }
    :: d_step { step == SEEK_DRAFT ->
        if
        :: drafts[source].target == place -> step = copy_slot
        :: else ->
            source = (source + 1) % (1 + RIVALS);
            step = (source != 0 -> SEEK_DRAFT : copy_slot)
        fi }
    :: d_step { step == READ_TAIL ->
        tail_differs = buckets[place].tail != tail_of(key);
        step = READ_FRONT }
    :: d_step { step == READ_FRONT ->
        front = (source != 0 -> drafts[source].front : buckets[place].front);
        step = if_long_values(READ_BACK, CHECK_HIT) }
    :: d_step { step == READ_BACK ->
        back = (source != 0 -> drafts[source].back : buckets[place].back);
        source = 0;
        step = CHECK_HIT }
    :: d_step { step == CHECK_HIT ->
        if
        :: !head_is_unchanged && FAULT != FAULT_HIT_UNCHECKED -> forget_copy(); step = CHANGED
        :: tail_differs -> forget_copy(); step = READ_NEXT
        :: else -> step = (TAIL_COMES_LAST -> LATE_TAIL : FOUND)
        fi }
#if TAIL_COMES_LAST
    :: d_step { step == LATE_TAIL ->
        if
        :: buckets[place].tail == tail_of(key) -> step = FOUND
        :: else -> forget_copy(); step = READ_NEXT
        fi }
#endif
    :: d_step { step == READ_NEXT ->
        place = (seen & tag_of(key) -> buckets[place].next : NO_BUCKET);
        step = CHECK_NEXT }
    :: d_step { step == CHECK_NEXT ->
        step = (head_is_unchanged || SKIPS_CHECK ->
                   (place == NO_BUCKET -> ABSENT : READ_TAGS) : CHANGED) }
    :: d_step { step == CHANGED ->
        assert(array == OLD || state[head] != MOVED);
        array = (state[head] == MOVED -> NEW : array);
        forget_search();
        step = READ_STATE }
    fi
}

/* ---- <tally/inline/head.h>, storage/chain.c and ops/write.c ---- */

#define unless_fault(fault, change) (FAULT == fault -> 0 : change)

inline change_state(change)
{
    state[head] = state[head] + change
}

inline unlock(change)
{
    state[head] = state[head] + change - LOCKED
}

inline fill_slot(new_key, first_word, second_word)
{
#if FAULT == FAULT_TAG_BEFORE_SLOT
    buckets[place].tag = tag_of(new_key);
#endif
    buckets[place].word = word_of(new_key);
#if FAULT == FAULT_TAG_BEFORE_TAIL
    d_step {
        buckets[place].front = first_word;
        buckets[place].tag = tag_of(new_key)
    };
#endif
#ifdef LONG_KEYS
    buckets[place].tail = tail_of(new_key);
#endif
    buckets[place].front = first_word;
#ifdef LONG_VALUES
    buckets[place].back = second_word
#endif
}

#define own_value (KEYS + me)

/* An attempt has only ever chosen the head's slot. */
inline insert_and_unlock()
{
    if
    :: d_step { in_attempt || buckets[head].tag == 0 -> place = head };
        fill_slot(key, own_value, own_value);
        d_step { buckets[place].tag = tag_of(key); take_effect(key, NOTHING, own_value) }
    :: d_step { !in_attempt && buckets[head].tag != 0 ->
            chain_last(head, last);
            overflow_take(array, place) };
        d_step { bucket_reset(place) };
        fill_slot(key, own_value, own_value);
        change_state(unless_fault(FAULT_NO_FILTER, tag_of(key) & ~state[head]));
        buckets[place].tag = tag_of(key);
        d_step { buckets[last].next = place; take_effect(key, NOTHING, own_value) }
    fi;
    unlock(unless_fault(FAULT_ADD_KEEPS_VERSION, VERSION))
}

#if FAULT == FAULT_VALUE_NOT_READ_AGAIN
#define locked_value front
#else
#define locked_value buckets[place].front
#endif

inline overwrite_and_unlock()
{
#ifdef LONG_VALUES
    /* One step, since nothing reads a draft that has never been aimed. drafts.pml reuses them. */
    d_step { drafts[me].front = own_value; drafts[me].back = own_value; drafts[me].target = place };
    d_step { change_state(-LIVE); take_effect(key, locked_value, own_value) };
    buckets[place].front = own_value;
    buckets[place].back = own_value;
    drafts[me].target = NO_BUCKET;
    unlock(LIVE + VERSION)
#else
    d_step { take_effect(key, locked_value, own_value); buckets[place].front = own_value };
    unlock(0)
#endif
}

inline pull_forward()
{
    change_state(unless_fault(FAULT_NO_ADVANCE_BEFORE_PULL, VERSION));
    fill_slot(key_in(last), buckets[last].front, buckets[last].back);
    buckets[place].tag = buckets[last].tag;
    change_state(unless_fault(FAULT_NO_ADVANCE_AFTER_PULL, VERSION));
    buckets[last].tag = 0
}

inline detach_last()
{
    d_step {
        at = head;
        do
        :: buckets[at].next != last -> at = buckets[at].next
        :: else -> break
        od;
        buckets[at].next = NO_BUCKET
    }
}

inline unlock_with_new_filter()
{
    d_step {
        filter_of(head);
#if FAULT == FAULT_UNLOCK_KEEPS_FILTER
        filter = state[head] & FILTER;
#elif FAULT == FAULT_UNLOCK_CLEARS_OWN_BIT
        filter = filter & ~tag_of(key);
#endif
        unlock(VERSION + filter - (state[head] & FILTER))
    }
}

inline remove_and_unlock()
{
    d_step {
        take_effect(key, locked_value, NOTHING);
        buckets[place].tag = 0;
        chain_last(head, last) };
    if
    :: d_step { in_attempt || (state[head] & FILTER) == 0 ->
            unlock(unless_fault(FAULT_REMOVE_KEEPS_VERSION, VERSION)) }
    :: !in_attempt && (state[head] & FILTER) != 0 ->
#if FAULT == FAULT_FILTER_CLEARED_BEFORE_PULL
        state[head] = state[head] & ~FILTER;
#endif
        if
        :: place != last -> pull_forward()
        :: else
        fi;
        detach_last();
#if FAULT == FAULT_LINK_GIVEN_BACK_EARLY
        d_step { overflow_give_back(array, last) };
        unlock_with_new_filter()
#else
        unlock_with_new_filter();
        d_step { overflow_give_back(array, last) }
#endif
    fi
}

/* With the chain locked, and the key in `place` if it is present. Forgetting it all afterwards lets
 * Spin see that states which differ only in the past are the same. */
inline write_and_unlock()
{
    if
    :: call == PUT && place == NO_BUCKET -> insert_and_unlock()
    :: call == PUT && place != NO_BUCKET -> overwrite_and_unlock()
    :: call == REMOVE -> remove_and_unlock()
    fi;
    d_step { call = 0; key = 0; array = 0; head = 0; place = 0; last = 0; in_attempt = false }
}

/* ---- Callers ---- */

#define needs_lock ((step == FOUND && call != GET) || (step == ABSENT && call == PUT))

#if FAULT == FAULT_LOCK_AT_ANY_VERSION
#define idle (state[head] | LIVE)
#elif FAULT == FAULT_LOCK_NEED_NOT_BE_LIVE
#define idle (seen & ~LOCKED)
#else
#define idle ((seen | LIVE) & ~LOCKED)
#endif

/* A try at a lock that is held only leads to a later search, so here the subject waits instead. */
#define may_try_lock (needs_lock && (state[head] & LOCKED) == 0)

/* A call that must start again is forgotten, since the subject is free to begin the same one anew,
 * on the general path. So is one that has ended without writing. */
inline forget_call()
{
    forget_search();
    call = 0; key = 0; array = OLD; in_attempt = false; sought = 0; possible = 0;
    step = IDLE
}

/* The general path searches alike for every call. So there each begins as a get, which may turn
 * into a write once the search is over. */
inline begin_call()
{
    atomic {
        step == IDLE ->
#ifdef SOUGHT
        key = SOUGHT;
#else
        select (key : 0 .. KEYS - 1);
#endif
        if
        :: in_attempt = true; select (call : PUT .. GET); step = TRY_STATE
        :: call = GET; step = READ_STATE
        fi;
        array = table_array;
        sought = key;
        possible = (call == PUT -> 0 : 1 << truth[key])
    }
}

inline turn_into(write)
{
    call = write;
    possible = 0;
#if FAULT != FAULT_VALUE_NOT_READ_AGAIN
    forget_copy()
#endif
}

/* What the search found still stands, now that the lock can be taken. */
inline check_search()
{
    check_chain(head);
    place = (step == FOUND -> place : NO_BUCKET);
    locate(head, key);
    assert(at == place && (step == FOUND || !in_attempt || buckets[head].tag == 0))
}

proctype subject()
{
    mtype step = IDLE;
    bit array, in_attempt, tail_differs;
    byte me, call, key, head, seen, place, last, source, front, back;

    do
    :: begin_call()
    :: try_step()
    :: find_step()
    :: d_step { !in_attempt && call == GET && (step == FOUND || step == ABSENT) -> turn_into(PUT) }
    :: d_step { !in_attempt && call == GET && step == FOUND -> turn_into(REMOVE) }
    :: d_step { step == GIVE_UP || (may_try_lock && state[head] != idle) -> forget_call() }
    :: d_step { (step == FOUND || step == ABSENT) && !needs_lock ->
            assert((step == FOUND) == (front != NOTHING) && back == back_of(front));
            assert(possible & 1 << front);
            forget_call() }
    :: d_step { may_try_lock && state[head] == idle ->
            check_search();
            change_state(LOCKED);
#if FAULT == FAULT_VALUE_NOT_READ_AGAIN
            front = (in_attempt -> buckets[place].front : front);
#endif
            sought = 0; possible = 0; seen = 0; step = IDLE };
        write_and_unlock();
        break
    :: step == IDLE -> break
    od
}

#define array_of(key) (state[array_head(OLD, key)] == MOVED -> NEW : OLD)
#define head_of(key) array_head(array_of(key), key)

/* Rivals are alike, so they begin in the order of their numbers. */
inline find_and_lock(some_key)
{
    atomic {
        rivals_begun == me - 1 && (state[head_of(some_key)] & LOCKED) == 0 ->
        d_step {
            rivals_begun++;
            key = some_key;
            array = array_of(key);
            head = array_head(array, key);
            check_chain(head);
            locate(head, key);
            place = at;
#if FAULT == FAULT_VALUE_NOT_READ_AGAIN
            front = buckets[place].front;
#endif
            change_state(LOCKED)
        };
        if
        :: call = PUT
        :: place != NO_BUCKET -> call = REMOVE
        fi
    }
}

/* Once it has the lock, an attempt takes the same steps as the general path would. */
proctype rival(byte me)
{
    bit array, in_attempt;
    byte call, key, head, place, last;
#if FAULT == FAULT_VALUE_NOT_READ_AGAIN
    byte front;
#endif

    if
    :: find_and_lock(0)
    :: find_and_lock(1)
    :: find_and_lock(2)
    :: find_and_lock(3)
    fi;
    write_and_unlock()
}

/* ---- resize/rehash.c and resize/migration.c ---- */

#define is_free(head) ((state[head] & LOCKED) == 0 || FAULT == FAULT_MOVE_IGNORES_LOCK)

inline lock_head(head)
{
    d_step { is_free(head) -> state[head] = state[head] | LOCKED }
}

inline unlock_head(head)
{
    state[head] = state[head] & ~LOCKED
}

/* Within one step, since the old chain is locked and the new ones are out of reach. */
inline copy_chain(head)
{
    at = head;
    do
    :: at != NO_BUCKET && buckets[at].tag != 0 ->
        add_unseen(NEW, key_in(at), buckets[at].front, buckets[at].back);
        at = buckets[at].next
    :: else -> break
    od;
    skip
}

inline chains_discard()
{
    for (k : NEW_HEAD .. NEW_HEAD + NEW_HEADS - 1) {
        do
        :: buckets[k].next != NO_BUCKET && FAULT != FAULT_BACK_OUT_KEEPS_LINKS ->
            at = buckets[k].next;
            buckets[k].next = buckets[at].next;
            buckets[at].tag = 0;
            slot_zero(at);
            overflow_give_back(NEW, at)
        :: else -> break
        od;
        bucket_reset(k);
        slot_zero(k);
        state[k] = LIVE | (FAULT == FAULT_BACK_OUT_KEEPS_FILTER -> state[k] & FILTER : 0)
    };
    skip
}

/* Heads and slots are on different pages, and either may be released first. */
inline release_heads()
{
    d_step { for (k : OLD_HEAD .. OLD_HEAD + 1) { state[k] = 0; buckets[k].tag = 0 }; skip }
}

inline release_slots()
{
    d_step { slot_zero(OLD_HEAD); slot_zero(OLD_HEAD + 1) }
}

proctype mover()
{
    do
    :: lock_head(OLD_HEAD);
        if
        :: !is_free(OLD_HEAD + 1) ->
#if FAULT != FAULT_BACK_OUT_KEEPS_LOCK
            unlock_head(OLD_HEAD)
#endif
        :: lock_head(OLD_HEAD + 1);
#if FAULT == FAULT_MOVED_BEFORE_COPY
            state[OLD_HEAD] = MOVED;
#endif
            if
            :: d_step { copy_chain(OLD_HEAD); unlock_head(OLD_HEAD) }; /* then no memory */
                d_step { unlock_head(OLD_HEAD + 1); chains_discard() }
            :: d_step { copy_chain(OLD_HEAD); copy_chain(OLD_HEAD + 1); state[OLD_HEAD] = MOVED };
                break
            fi
        fi
    od;
#if FAULT == FAULT_PAGES_RELEASED_EARLY
    release_slots();
#endif
    state[OLD_HEAD + 1] = MOVED;
    if
    :: release_heads(); release_slots()
    :: release_slots(); release_heads()
    fi;
    table_array = NEW
}

/* ---- The beginning and the end ---- */

/* The new array holds the truth, once each and unlocked, and has lost no bucket. */
inline check_contents()
{
    overflows = 0;
    for (k : 0 .. KEYS - 1) {
        into = array_head(NEW, k);
        check_chain(into);
        locate(into, k);
        if
        :: at == NO_BUCKET -> assert(truth[k] == NOTHING)
        :: else ->
            assert(buckets[at].tag == tag_of(k) && truth[k] != NOTHING);
            assert(buckets[at].front == truth[k] && buckets[at].back == back_of(truth[k]));
            overflows = overflows + (at != into);
            locate(buckets[at].next, k);
            assert(at == NO_BUCKET)
        fi
    };
    at = free_list[NEW];
    do
    :: at != NO_BUCKET -> overflows++; at = buckets[at].next
    :: else -> break
    od;
    assert(overflows == BUCKETS - NEW_OVERFLOW)
}

init
{
    d_step {
        for (k : OLD_HEAD .. OLD_OVERFLOW - 1) { state[k] = LIVE };
        for (k : OLD_OVERFLOW .. BUCKETS - 1) {
            overflow_give_back((k < NEW_OVERFLOW -> OLD : NEW), k)
        };
        for (k : 0 .. KEYS - 2) { truth[k] = 1 + k; add_unseen(OLD, k, 1 + k, back_of(1 + k)) };
        skip
    };
    atomic { run subject(); run rival(1); run rival(2); run mover() };
    d_step { _nr_pr == 1 -> check_contents() }
}
