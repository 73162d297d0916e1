/* A model of lib/'s buckets and resizing, for Spin: a reader, two writers and a mover. The
 * script check_model runs it. Spin assumes sequential consistency, so this says nothing of
 * memory ordering.
 *
 * Inlines are named after the functions that they model. Each access that another thread could
 * tell apart is a step of its own.
 *
 * There are four keys, and a bucket has one slot. The old array has two heads, with two keys
 * each, which move as one group to NEW_HEADS heads: 1 or 3. Each array has an overflow pool. The
 * table starts with keys 0, 1 and 2, so one chain has overflowed and the other is about to.
 * The reader gets any key, and each writer puts or removes any key. An add is a put that finds
 * no key, or else a get.
 *
 * With WIDE defined, a slot has a tail, and two keys share each word: only the tail tells them
 * apart. They meet in one chain if NEW_HEADS is 1.
 *
 * `truth` is what each key's value is meant to be. A writer changes it in the step at which its
 * call takes effect, and asserts that it was what the call will report. A call that takes no
 * lock asserts that its answer was the truth at some moment since it began. Only writers and the
 * mover have a step that can block, and Spin reports any that blocks for ever. */

#include "faults.pml"

#define PUT 0
#define REMOVE 1
#define GET 2

#define KEYS 4
#define CALLERS 3
#define NOTHING 0

/* A tag is also its own bit of the filter. */
#define tag_of(key) (1 + (key) % 2)

#ifdef WIDE
#define word_of(key) ((key) % 2)
#define tail_of(key) ((key) / 2)
#else
#define word_of(key) (key)
#define tail_of(key) 0
#endif
#define key_in(which) (buckets[which].word + 2 * buckets[which].tail)

#define OLD 0
#define NEW 1

/* Buckets go by number. */
#define NO_OVERFLOW 0
#define OLD_HEAD 1
#define NEW_HEAD 3
#define OLD_OVERFLOW 6
#define NEW_OVERFLOW 9
#define BUCKETS 13
#define array_head(array, key) \
    (array == OLD -> OLD_HEAD + (key) / 2 : NEW_HEAD + (NEW_HEADS == 1 -> 0 : ((key) + 1) / 2))

#define MOVED 0
#define LOCKED 1
#define LIVE 2
#define VERSION 4
#define bucket_unchanged ((state[head] | LOCKED) == version)

typedef bucket {
    unsigned tag : 2;
    unsigned filter : 2;
    unsigned next : 4;
    unsigned word : 2;
    unsigned tail : 1;
    unsigned payload : 3
}

bucket buckets[BUCKETS];
byte state[OLD_OVERFLOW];
byte free_list[2];
bit table_array = OLD;

byte truth[KEYS];
byte watched[CALLERS];  /* the key of each caller's search */
byte possible[CALLERS]; /* the set of values that it has had, or 0 outside a search */

/* Scratch, within one step. */
hidden byte i, k, at, target, spare, overflows;

/* ---- The specification ---- */

inline take_effect(key, before, after)
{
    assert(truth[key] == before);
    truth[key] = after;
    for (i : 0 .. CALLERS - 1) {
        possible[i] = possible[i] | (possible[i] != 0 && watched[i] == key -> 1 << after : 0)
    };
    skip
}

/* ---- Steps that are part of a larger one ---- */

inline chain_last(first, result)
{
    result = first;
    do
    :: buckets[result].next != NO_OVERFLOW -> result = buckets[result].next
    :: else -> break
    od;
    skip
}

inline bucket_reset(which)
{
    buckets[which].tag = 0;
    buckets[which].filter = 0;
    buckets[which].next = NO_OVERFLOW
}

inline overflow_take(array, overflow)
{
    overflow = free_list[array];
    assert(overflow != NO_OVERFLOW);
    free_list[array] = buckets[overflow].next
}

inline overflow_give_back(array, overflow)
{
    buckets[overflow].next = free_list[array];
    free_list[array] = overflow
}

/* A whole add, to a chain that no other thread can reach. */
inline add_unseen(array, key, value)
{
    target = array_head(array, key);
    if
    :: buckets[target].tag != 0 ->
        buckets[target].filter = buckets[target].filter | tag_of(key);
        chain_last(target, target);
        overflow_take(array, spare);
        bucket_reset(spare);
        buckets[target].next = spare;
        target = spare
    :: else
    fi;
    buckets[target].word = word_of(key);
    buckets[target].tail = tail_of(key);
    buckets[target].payload = value;
    buckets[target].tag = tag_of(key)
}

/* ---- ops/search.h ---- */

mtype = { START, READ_STATE, READ_TAGS, READ_FILTER, READ_WORD, READ_PAYLOAD, READ_TAIL, CHECK_HIT,
          CHECK_MISS, READ_NEXT, CHECK_NEXT, CHANGED, FOUND, ABSENT, REMOVING, OVERWRITING, INSERTING };

#define past_the_slot (go_on -> READ_NEXT : CHECK_MISS)
#define TAIL_COMES_LAST (FAULT == FAULT_TAIL_AFTER_CHECK)

inline find_step()
{
    if
    :: d_step { step == START ->
        array = table_array;
        watched[me] = key;
        possible[me] = possible[me] | 1 << truth[key];
        step = READ_STATE }
    :: d_step { step == READ_STATE ->
        head = array_head(array, key);
        version = state[head] | LIVE | LOCKED;
        place = head;
        step = READ_TAGS }
    :: d_step { step == READ_TAGS ->
        go_on = place != head || (buckets[head].filter & tag_of(key)) != 0;
        step = (buckets[place].tag == tag_of(key) -> READ_WORD :
                   (place == head -> READ_FILTER : READ_NEXT)) }
    :: d_step { step == READ_FILTER -> /* the fast path reads it apart from the tags */
        go_on = false;
        step = (buckets[head].filter & tag_of(key) -> READ_NEXT : CHECK_MISS) }
    :: d_step { step == READ_WORD ->
        step = (buckets[place].word == word_of(key) -> READ_PAYLOAD : past_the_slot) }
    :: d_step { step == READ_PAYLOAD ->
        value = buckets[place].payload;
#ifdef WIDE
        step = (TAIL_COMES_LAST -> CHECK_HIT : READ_TAIL) }
    :: d_step { step == READ_TAIL ->
        value = (buckets[place].tail == tail_of(key) -> value : NOTHING);
        step = (value == NOTHING -> past_the_slot : (TAIL_COMES_LAST -> FOUND : CHECK_HIT));
        go_on = false }
#else
        go_on = false;
        step = CHECK_HIT }
#endif
    :: d_step { step == CHECK_HIT ->
        step = (bucket_unchanged || FAULT == FAULT_HIT_UNCHECKED ->
                   (TAIL_COMES_LAST -> READ_TAIL : FOUND) : CHANGED) }
    :: d_step { step == CHECK_MISS ->
        step = (bucket_unchanged || FAULT == FAULT_MISS_UNCHECKED -> ABSENT : CHANGED) }
    :: d_step { step == READ_NEXT ->
        place = buckets[place].next;
        go_on = false;
        step = CHECK_NEXT }
    :: d_step { step == CHECK_NEXT ->
        step = (bucket_unchanged || FAULT == FAULT_NEXT_UNCHECKED ->
                   (place == NO_OVERFLOW -> ABSENT : READ_TAGS) : CHANGED) }
    :: d_step { step == CHANGED ->
        assert(array == OLD || state[head] != MOVED);
        array = (state[head] == MOVED -> NEW : array);
        head = 0; version = 0; place = 0; value = NOTHING;
        step = READ_STATE }
    fi
}

/* ---- storage/bucket.h, storage/chain.c, ops/write.h and ops/head_write.h ---- */

#define needs_lock ((step == FOUND && call != GET) || (step == ABSENT && call == PUT))

/* Waits while the chain is locked at the version searched. */
inline place_lock()
{
    d_step { needs_lock && state[head] != version ->
#if FAULT == FAULT_LOCK_AT_ANY_VERSION
        version = state[head] | LIVE | LOCKED;
#endif
        if
        :: state[head] == version - LOCKED ->
            state[head] = version;
            possible[me] = 0; watched[me] = 0;
            step = (call == REMOVE -> REMOVING : (step == FOUND -> OVERWRITING : INSERTING))
        :: else ->
            array = OLD; head = 0; version = 0; place = 0; value = NOTHING;
            step = START
        fi }
}

inline bucket_advance(unless_fault)
{
    d_step {
        version = version + (FAULT == unless_fault -> 0 : VERSION);
        state[head] = version
    }
}

inline bucket_unlock_changed(unless_fault)
{
    state[head] = version + (FAULT == unless_fault -> 0 : VERSION) - LOCKED
}

inline bucket_fill_slot(new_key, new_payload)
{
#if FAULT == FAULT_TAG_BEFORE_SLOT
    buckets[place].tag = tag_of(new_key);
#endif
    buckets[place].word = word_of(new_key);
    buckets[place].payload = new_payload;
#if FAULT == FAULT_TAG_BEFORE_TAIL
    buckets[place].tag = tag_of(new_key);
#endif
#ifdef WIDE
    buckets[place].tail = tail_of(new_key)
#endif
}

#define own_value (KEYS + me)

inline insert_and_unlock()
{
    if
    :: d_step { step == INSERTING && buckets[head].tag == 0 -> place = head };
        bucket_fill_slot(key, own_value);
        d_step { buckets[place].tag = tag_of(key); take_effect(key, NOTHING, own_value) }
    :: d_step { step == INSERTING && buckets[head].tag != 0 ->
            chain_last(head, last);
            overflow_take(array, place) };
        d_step { bucket_reset(place) };
        buckets[head].filter = buckets[head].filter | (FAULT == FAULT_NO_FILTER -> 0 : tag_of(key));
        bucket_fill_slot(key, own_value);
        buckets[place].tag = tag_of(key);
        d_step { buckets[last].next = place; take_effect(key, NOTHING, own_value) }
    fi;
    bucket_unlock_changed(FAULT_ADD_KEEPS_VERSION)
}

#if FAULT == FAULT_PAYLOAD_NOT_READ_AGAIN
#define locked_value value
#else
#define locked_value buckets[place].payload
#endif

inline overwrite_and_unlock()
{
    d_step { step == OVERWRITING ->
        take_effect(key, locked_value, own_value);
        buckets[place].payload = own_value };
    state[head] = version - LOCKED
}

inline pull_forward()
{
    bucket_advance(FAULT_NO_ADVANCE_BEFORE_PULL);
    bucket_fill_slot(key_in(last), buckets[last].payload);
    buckets[place].tag = buckets[last].tag;
    bucket_advance(FAULT_NO_ADVANCE_AFTER_PULL);
    buckets[last].tag = 0
}

inline detach_last_link()
{
    d_step {
        at = head;
        do
        :: buckets[at].next != last -> at = buckets[at].next
        :: else -> break
        od;
        buckets[at].next = NO_OVERFLOW
    }
}

inline rebuild_filter()
{
    d_step {
        buckets[head].filter = 0;
        at = buckets[head].next;
        do
        :: at != NO_OVERFLOW ->
            buckets[head].filter = buckets[head].filter | buckets[at].tag;
            at = buckets[at].next
        :: else -> break
        od;
        skip
    }
}

inline remove_and_unlock()
{
    d_step { step == REMOVING ->
        take_effect(key, locked_value, NOTHING);
        buckets[place].tag = 0;
        chain_last(head, last);
        value = NOTHING };
    if
    :: last == head -> bucket_unlock_changed(FAULT_REMOVE_KEEPS_VERSION)
    :: else ->
        if
        :: place != last -> pull_forward()
        :: else
        fi;
        detach_last_link();
        rebuild_filter();
#if FAULT == FAULT_LINK_GIVEN_BACK_EARLY
        d_step { overflow_give_back(array, last) };
        bucket_unlock_changed(FAULT_REMOVE_KEEPS_VERSION)
#else
        bucket_unlock_changed(FAULT_REMOVE_KEEPS_VERSION);
        d_step { overflow_give_back(array, last) }
#endif
    fi
}

proctype caller(byte me; byte call; byte key)
{
    mtype step = START;
    bit array, go_on;
    byte head, version, place, last, value;

    do
    :: find_step()
    :: place_lock()
    :: insert_and_unlock(); break
    :: overwrite_and_unlock(); break
    :: remove_and_unlock(); break
    :: d_step { (step == FOUND || step == ABSENT) && !needs_lock ->
            assert(possible[me] & 1 << value);
            possible[me] = 0; watched[me] = 0 };
        break
    od;
    /* Forgetting lets Spin see that states which differ only in the past are the same. */
    atomic {
        call = 0; key = 0; step = START; array = 0; head = 0; version = 0; place = 0; last = 0;
        value = 0
    }
}

/* ---- move.c and resize.c ---- */

#define is_free(head) (state[head] % VERSION == LIVE || FAULT == FAULT_MOVE_IGNORES_LOCK)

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
    :: at != NO_OVERFLOW && buckets[at].tag != 0 ->
        add_unseen(NEW, key_in(at), buckets[at].payload);
        at = buckets[at].next
    :: else -> break
    od;
    skip
}

inline bucket_zero(which)
{
    bucket_reset(which);
    buckets[which].word = 0;
    buckets[which].tail = 0;
    buckets[which].payload = 0
}

inline chains_discard()
{
    for (k : NEW_HEAD .. NEW_HEAD + NEW_HEADS - 1) {
        do
        :: buckets[k].next != NO_OVERFLOW && FAULT != FAULT_BACK_OUT_KEEPS_LINKS ->
            at = buckets[k].next;
            buckets[k].next = buckets[at].next;
            bucket_zero(at);
            overflow_give_back(NEW, at)
        :: else -> break
        od;
        bucket_zero(k)
    };
    skip
}

inline page_release(head)
{
    d_step { state[head] = 0; bucket_zero(head) }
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
#if FAULT == FAULT_MARK_BEFORE_COPY
            state[OLD_HEAD] = MOVED;
#elif FAULT == FAULT_PAGES_RELEASED_EARLY
            page_release(OLD_HEAD + 1);
#endif
            if
            :: d_step { copy_chain(OLD_HEAD); unlock_head(OLD_HEAD) }; /* then no memory */
                d_step { unlock_head(OLD_HEAD + 1); chains_discard() }
            :: d_step { copy_chain(OLD_HEAD); copy_chain(OLD_HEAD + 1); state[OLD_HEAD] = MOVED };
                break
            fi
        fi
    od;
    state[OLD_HEAD + 1] = MOVED;
    page_release(OLD_HEAD);
    page_release(OLD_HEAD + 1);
    table_array = NEW
}

/* ---- The beginning and the end ---- */

/* The new array holds the truth, once each and unlocked, and has lost no bucket. */
inline check_contents()
{
    overflows = 0;
    for (k : 0 .. KEYS - 1) {
        target = array_head(NEW, k);
        assert(state[target] % VERSION == LIVE);
        spare = NOTHING;
        at = target;
        do
        :: at != NO_OVERFLOW ->
            if
            :: buckets[at].tag == tag_of(k) && key_in(at) == k ->
                assert(spare == NOTHING && (at == target || buckets[target].filter & tag_of(k)));
                spare = buckets[at].payload;
                overflows = overflows + (at != target)
            :: else
            fi;
            at = buckets[at].next
        :: else -> break
        od;
        assert(spare == truth[k])
    };
    at = free_list[NEW];
    do
    :: at != NO_OVERFLOW -> overflows++; at = buckets[at].next
    :: else -> break
    od;
    assert(overflows == BUCKETS - NEW_OVERFLOW)
}

/* A write is its call times KEYS, plus its key. */
init
{
    byte first, second;
    atomic {
        for (k : OLD_HEAD .. OLD_OVERFLOW - 1) { state[k] = LIVE };
        for (k : OLD_OVERFLOW .. BUCKETS - 1) { overflow_give_back((k < NEW_OVERFLOW -> OLD : NEW), k) };
        for (k : 0 .. KEYS - 2) { truth[k] = 1 + k; add_unseen(OLD, k, 1 + k) };
#ifdef FIRST
        first = FIRST;
        second = SECOND;
#else
        /* The writers are alike, so each pair of writes is tried one way round. */
        select (first : 0 .. 7);
        select (second : first .. 7);
#endif
        run caller(0, GET, SOUGHT);
        run caller(1, first / KEYS, first % KEYS);
        run caller(2, second / KEYS, second % KEYS);
        run mover();
        first = 0; second = 0
    };
    d_step { _nr_pr == 1 -> check_contents() }
}
