/* What each form of table keeps in a slot.
 *
 *   form              key                              value
 *   integer           the integer                      one word
 *   string, short     two words: see inline/hash.h     one word
 *   string, long      XXH3 of it | its record          one word
 *   object            the caller's hash                the object
 *   map of bytes      the key, its first word masked   the value
 *   hashed map        the caller's hash | the key      the value
 *   map of records    the caller's hash                a record with the key and the value */
#ifndef TALLY_LIB_STORAGE_ENTRY_H
#define TALLY_LIB_STORAGE_ENTRY_H

#include "storage/chain.h"
#include "storage/map_record.h"

enum form {
    FORM_INTEGER,
    FORM_STRING,
    FORM_OBJECT,
    FORM_BYTES_MAP,
    FORM_HASHED_MAP,
    FORM_RECORD_MAP,
    FORMS
};

enum { MOST_SLOT_WORDS = TALLY_MOST_KEY_WORDS + TALLY_MOST_VALUE_WORDS };

struct slot_format {
    enum form form;
    struct tally_shape shape;
    uint32_t key_size;    /* of a map's key, in bytes */
    uint32_t value_words; /* of the value as the program sees it, even if that is in a record */
};

#define PAIR_SHAPE ((struct tally_shape){1, 2})
#define STRING_SHAPE ((struct tally_shape){2, 3})

/* Whether a slot's first word is the program's hash, which may be weak. */
static inline bool form_is_hashed_by_program(enum form form)
{
    return form == FORM_OBJECT || form == FORM_HASHED_MAP || form == FORM_RECORD_MAP;
}

static inline bool form_has_records(enum form form)
{
    return form == FORM_STRING || form == FORM_RECORD_MAP;
}

static inline struct map_layout format_record_layout(const struct slot_format *format)
{
    return map_layout_of(format->key_size, format->value_words);
}

/* A copy of a slot, or a slot whose chain is locked. */
struct entry {
    const uint64_t *words;
    unsigned tag;
};

static inline struct entry array_entry(const struct array *array, struct bucket bucket, size_t slot)
{
    return (struct entry){array_slot(array, bucket, slot), tag_at(bucket.header, slot)};
}

static inline struct entry copies_at(const struct copies *copies, size_t i)
{
    return (struct entry){copies->words + i * copies->width, copies->tags[i]};
}

/* Where the address of a record is, in either form that has them. */
enum { RECORD_WORD = 1 };

/* The record that an entry owns, or NULL. */
static inline struct record *entry_record(enum form form, struct entry entry)
{
    if (!form_has_records(form))
        return NULL;
    const uint64_t word = TALLY_LOAD(&entry.words[RECORD_WORD]);
    const bool is_short = form == FORM_STRING && ((entry.tag & TALLY_TAG_OF_16_BYTES) || word % 2);
    return is_short ? NULL : as_pointer(word);
}

/* Fetches what an entry has outside its slot. */
static inline void entry_prefetch(const struct slot_format *format, struct entry entry)
{
    const struct record *record = entry_record(format->form, entry);
    if (format->form == FORM_RECORD_MAP)
        tally_fetch_words((const void *)record, format_record_layout(format).record_bytes / 8,
                          false);
    else if (record || format->form == FORM_OBJECT)
        tally_fetch(as_pointer(TALLY_LOAD(&entry.words[1])), false);
}

/* Gives the program an entry's value. */
static inline void entry_read_value(const struct slot_format *format, const uint64_t *words,
                                    void *out)
{
    if (format->form == FORM_RECORD_MAP)
        map_read(format_record_layout(format), as_pointer(TALLY_LOAD(&words[RECORD_WORD])), out);
    else
        slot_copy_out(out, words + format->shape.key_words, format->value_words);
}

#endif
