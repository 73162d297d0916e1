/* Named steps of the protocols, at which a test can park a thread. They compile to nothing unless
 * TALLY_PAUSE_POINTS is defined, and then the test supplies tally_pause_point(). */
#ifndef TALLY_LIB_PAUSE_POINT_H
#define TALLY_LIB_PAUSE_POINT_H

/* Each is named for what has just happened. */
enum pause_point {
    AFTER_STATE_READ,
    AFTER_TAGS_READ,
    AFTER_WORD_READ,
    AFTER_PAYLOAD_READ,
    AFTER_NEXT_READ,
    AFTER_FIND,
    AFTER_LOCK,
    AFTER_UNLOCK,
    AFTER_WORD_WRITE,
    AFTER_PAYLOAD_WRITE,
    AFTER_TAG_SET,
    AFTER_FILTER_SET,
    AFTER_LINK_ATTACHED,
    AFTER_OVERWRITE,
    AFTER_TAG_CLEARED,
    AFTER_VERSION_ADVANCED,
    AFTER_LINK_DETACHED,
    AFTER_LINK_GIVEN_BACK,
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
    AFTER_RETIRE,
    AFTER_GRACE_PERIOD,
    AFTER_RELEASE,
    WHILE_WAITING, /* the thread cannot go on until another one does */
    PAUSE_POINTS
};

#ifdef TALLY_PAUSE_POINTS
void tally_pause_point(enum pause_point point);
#define PAUSE(point) tally_pause_point(point)
#else
#define PAUSE(point) ((void)0)
#endif

#endif
