/* The order of a walk, and where a cursor has got to in it.
 *
 * A walk divides the range of hashes into as many *parts* as the table has heads when it starts,
 * and keeps that division however the table resizes. Each key belongs to one part, so each is
 * visited once.
 *
 * The parts are not taken in hash order. A program that removed what it visited would then leave
 * one end of the table empty and the other full, and the table could not shrink without making long
 * chains. Likewise, copying into a table with the same seed would crowd one end of that. Instead
 * the parts form a grid, of up to 15 columns and a power of two of rows. A walk takes a row at a
 * time, in bit-reversed order, so at any point the parts that are done lie evenly among the
 * rest. */
#ifndef TALLY_LIB_OPS_WALK_ORDER_H
#define TALLY_LIB_OPS_WALK_ORDER_H

#include "storage/chain.h"
#include "storage/hash.h"
#include "storage/sizing.h"

#include <tally/table.h>

/* Where a part comes in the walk: after so many whole rows, and so many columns of the next. */
struct grid_place {
    uint32_t row, column;
};

struct __attribute__((may_alias)) position {
    uint32_t parts; /* 0 before the walk starts */
    uint32_t start; /* the part that comes first */
    uint32_t row;
    uint16_t column;
    /* Set once the table has far fewer chains than there are parts left. The fields above and
     * `hash` then stand still, and say which entries to pass over as the chains are taken in hash
     * order. */
    uint16_t by_chains;
    uint64_t hash;       /* where to resume within a part that takes several steps, or 0 */
    uint64_t chain_hash; /* where to resume by chains */
};

_Static_assert(sizeof(struct position) == sizeof(tally_cursor), "a position must fill a cursor");

static inline unsigned row_bits(const struct position *position)
{
    return floor_log2(position->parts | 8) - 3;
}

static inline uint32_t row_count(const struct position *position)
{
    return UINT32_C(1) << row_bits(position);
}

static inline uint32_t column_count(const struct position *position)
{
    return position->parts >> row_bits(position);
}

/* The low `count` bits, backwards. */
static inline uint32_t reverse_bits(uint32_t number, unsigned count)
{
    uint32_t bits = __builtin_bswap32(number);
    bits = (bits & 0x0f0f0f0fU) << 4 | (bits >> 4 & 0x0f0f0f0fU);
    bits = (bits & 0x33333333U) << 2 | (bits >> 2 & 0x33333333U);
    bits = (bits & 0x55555555U) << 1 | (bits >> 1 & 0x55555555U);
    return (uint32_t)((uint64_t)bits >> (32 - count));
}

/* Converts a square of the grid, whose high bits are its column and low bits its row, to the number
 * of a part. It is its own inverse. It shuffles each column differently: otherwise the heads of a
 * row would be a large power of two apart, and would compete for one set of the cache. */
static inline uint32_t skew(uint32_t number, unsigned bits)
{
    return number ^ (number >> bits & ((UINT32_C(1) << bits) - 1));
}

/* The present row's square in the column where the walk started. */
static inline uint32_t first_square(const struct position *position)
{
    const unsigned bits = row_bits(position);
    return skew(position->start, bits) ^ reverse_bits(position->row, bits);
}

/* The same row's square some columns on, going round after the last. */
static inline uint32_t square_after(const struct position *position, uint32_t square,
                                    uint32_t columns)
{
    const uint64_t sum = square + ((uint64_t)columns << row_bits(position));
    return (uint32_t)(sum < position->parts ? sum : sum - position->parts);
}

static inline uint32_t position_part(const struct position *position)
{
    return skew(square_after(position, first_square(position), position->column),
                row_bits(position));
}

/* Goes on by so many parts, which must not be past the end of the row. */
static inline void position_advance(struct position *position, size_t parts)
{
    position->column = (uint16_t)(position->column + parts);
    if (position->column == column_count(position)) {
        position->column = 0;
        position->row++;
    }
}

enum { MOST_COLUMNS = 15 };

/* The parts of the present row, in order. */
static inline void row_parts(const struct position *position, uint32_t *restrict parts)
{
    const uint32_t square = first_square(position);
    for (uint32_t i = 0; i < column_count(position); i++)
        parts[i] = skew(square_after(position, square, i), row_bits(position));
}

/* The bits in which each part of a later row differs from that of the present one. */
static inline uint32_t row_flips(const struct position *position, uint32_t rows_ahead)
{
    return reverse_bits(position->row ^ (position->row + rows_ahead), row_bits(position));
}

/* The inverse of position_part(). */
static inline struct grid_place grid_place_of(const struct position *position, uint32_t part)
{
    const unsigned bits = row_bits(position);
    const uint32_t columns = column_count(position);
    return (struct grid_place){reverse_bits(skew(part, bits) ^ skew(position->start, bits), bits),
                               ((part >> bits) + columns - (position->start >> bits)) % columns};
}

static inline uint64_t position_parts_left(const struct position *position)
{
    return position->parts - position->row * column_count(position) - position->column;
}

/* Whether the walk by parts has been past this hash. */
static inline bool position_has_passed(const struct position *position, uint64_t hash)
{
    const struct grid_place place =
        grid_place_of(position, (uint32_t)tally_part(hash, position->parts));
    if (place.row != position->row)
        return place.row < position->row;
    return place.column != position->column ? place.column < position->column
                                            : hash < position->hash;
}

/* Whether a walk could have produced this cursor. One that was never initialised usually fails. */
static inline bool position_is_valid(const struct position *position)
{
    return position->parts == size_round_up(position->parts) && position->start < position->parts &&
           position->row < row_count(position) && position->column < column_count(position) &&
           (position->hash == 0 ||
            tally_part(position->hash, position->parts) == position_part(position));
}

/* ---- A cursor from tally_cursor_part() ----
 *
 * Threads may start on their shares when the table has different sizes, so a share is a range of
 * hashes, which means the same at any size. It is taken in hash order. */

#define SHARE_MARKER UINT32_MAX /* in place of `parts`, which is never that */

struct __attribute__((may_alias)) share {
    uint32_t marker, unused;
    struct hash_range range;
    uint64_t next; /* the first hash that is still to come */
};

_Static_assert(sizeof(struct share) == sizeof(tally_cursor), "a share must fill a cursor");

static inline bool share_is_valid(const struct share *share)
{
    return share->unused == 0 && share->range.first <= share->next &&
           share->next <= share->range.last;
}

#endif
