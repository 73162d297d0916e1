/* Named steps of the protocols, at which a test can park a thread. They compile to nothing unless
 * TALLY_SYNC_POINTS is defined, and then the test supplies tally_sync_point(). */
#ifndef TALLY_LIB_BASE_SYNC_POINT_H
#define TALLY_LIB_BASE_SYNC_POINT_H

/* Each is named for what has just happened. */
enum sync_point {
    AFTER_STATE_READ,
    AFTER_TAGS_READ,
    AFTER_WORD_READ,
    AFTER_PAYLOAD_READ,

    AFTER_NEXT_READ,
    AFTER_VALUE_WORD_READ,
    AFTER_FIND,
    AFTER_LOCK,
    AFTER_UNLOCK,
    AFTER_WORD_WRITE,
    AFTER_PAYLOAD_WRITE,
    AFTER_REST_WRITE,
    AFTER_TAG_SET,
    AFTER_FILTER_SET,
    AFTER_OVERFLOW_ATTACHED,
    AFTER_VALUE_WORD_WRITE,
    AFTER_OVERWRITE,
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

#ifdef TALLY_SYNC_POINTS
void tally_sync_point(enum sync_point point);
#define SYNC_POINT(point) tally_sync_point(point)
#else
#define SYNC_POINT(point) ((void)0)
#endif

#endif
