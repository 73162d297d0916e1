/* What each form of table keeps in a slot.
 *
 *   form              key                              value
 *   integer           the integer                      one word
 *   string, short     two words: see inline/hash.h     one word, or a map's value
 *   string, long      XXH3 of it | its record          the same
 *   object            the caller's hash                the object
 *   map of bytes      the key, its first word masked   the value
 *   hashed map        the caller's hash | the key      the value
 *   map of records    the caller's hash, or XXH3       a record with the key and the value */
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

enum { MOST_SLOT_WORDS = TALLY_MOST_KEY_WORDS + TALLY_MOST_VALUE_WORDS, ANY_LENGTH = INT32_MAX };

struct slot_format {
    enum form form;
    struct tally_shape shape;
    uint32_t key_size;    /* of a map's key, in bytes; ANY_LENGTH for strings */
    uint32_t value_words; /* of the value as the program sees it, even if that is in a record */
};

#define WORD_SHAPE ((struct tally_shape){1, 1})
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

/* Whether a slot may point to its key, in a record or an object. */
static inline bool form_has_pointers(enum form form)
{
    return form == FORM_OBJECT || form_has_records(form);
}

static inline bool format_has_strings(const struct slot_format *format)
{
    return format->key_size == ANY_LENGTH;
}

/* ---- Records, each of which ends with its key and a NUL ---- */

static inline size_t record_key_offset(const struct slot_format *format)
{
    return format->form == FORM_STRING
               ? sizeof(struct record)
               : sizeof(struct map_record) + 2 * sizeof(uint64_t) * format->value_words;
}

static inline size_t record_bytes_for(const struct slot_format *format, size_t key_length)
{
    return record_key_offset(format) + key_length + 1;
}

static inline struct tally_string record_key(const struct slot_format *format,
                                             const struct record *record)
{
    return (struct tally_string){(const char *)record + record_key_offset(format),
                                 record->bytes - record_bytes_for(format, 0)};
}

static inline void record_set_key(const struct slot_format *format, struct record *record,
                                  const void *key, size_t length)
{
    char *own = (char *)record + record_key_offset(format);
    if (length > 0)
        memcpy(own, key, length);
    own[length] = '\0';
}

/* ---- Entries ---- */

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
        tally_fetch_words((const void *)record, (unsigned)record_key_offset(format) / 8 + 1, false);
    else if (record || format->form == FORM_OBJECT)
        tally_fetch(as_pointer(TALLY_LOAD(&entry.words[1])), false);
}

/* Gives the program an entry's value. */
static inline void entry_read_value(const struct slot_format *format, const uint64_t *words,
                                    void *out)
{
    if (format->form == FORM_RECORD_MAP)
        map_read(as_pointer(TALLY_LOAD(&words[RECORD_WORD])), format->value_words, out);
    else
        slot_copy_out(out, words + format->shape.key_words, format->value_words);
}

#endif
