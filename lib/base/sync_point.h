/* Named steps of the protocols, at which a test can park a thread. Only the library's tests include
 * this, by defining TALLY_SYNC_POINTS as its name, and they supply the two functions. */
#ifndef TALLY_LIB_BASE_SYNC_POINT_H
#define TALLY_LIB_BASE_SYNC_POINT_H

#include <stdint.h>

/* Each is named for what has just happened. */
enum sync_point {
    AFTER_STATE_READ,
    AFTER_TAGS_READ,
    AFTER_WORD_READ,
    AFTER_NEXT_READ,
    AFTER_DRAFT_SOUGHT,
    AFTER_FIND,
    AFTER_LOCK,
    AFTER_UNLOCK,
    AFTER_WORD_WRITE,
    AFTER_TAG_SET,
    AFTER_FILTER_SET,
    AFTER_OVERFLOW_ATTACHED,
    AFTER_DRAFT_AIMED,
    AFTER_REWRITE_BEGUN,
    AFTER_DRAFT_WITHDRAWN,
    AFTER_REMOVAL_COUNTED,
    AFTER_TAG_CLEARED,
    AFTER_VERSION_ADVANCED,
    AFTER_OVERFLOW_DETACHED,
    AFTER_OVERFLOW_GIVEN_BACK,
    AFTER_RESIZE_DUE,
    AFTER_RESIZE_LOCKED,
    AFTER_SIZE_CHOSEN,
    AFTER_RESIZE_PUBLISHED,
    AFTER_CHUNK_CLAIMED,
    AFTER_GROUP_LOCKED,
    AFTER_GROUP_COPIED,
    AFTER_MOVED_MARK,
    AFTER_PAGES_RELEASED,
    AFTER_ARRAY_SWITCHED,
    AFTER_RECORD_MOVED,
    AFTER_RETIRE,
    AFTER_GRACE_PERIOD,
    AFTER_RELEASE,
    WHILE_WAITING, /* the thread cannot go on until another one does */
    SYNC_POINTS
};

void tally_sync_point(enum sync_point point);
#define TALLY_SYNC_POINT(point) tally_sync_point(point)

/* A test that gives a table one of these seeds chooses its hashes, and so its chains and tags. The
 * first also leaves keys of several words unmasked, so that many can share their first word. */
enum { TEST_HASH_SEED_UNMASKED = 0, TEST_HASH_SEED = 1 };
uint64_t tally_test_hash(uint64_t word);

#endif
