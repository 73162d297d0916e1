#include "model/labels.h"

#include <stdio.h>
#include <string.h>

/* The length of the well-formed sequence at `bytes`, or 0. The second byte's range is what rules
 * out overlong forms, surrogates and anything past U+10FFFF. */
static size_t sequence_length(const unsigned char *bytes)
{
    const unsigned lead = bytes[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return 0;
    const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    const unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    const unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < lowest || bytes[1] > highest)
        return 0;
    for (size_t i = 2; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    }
    return length;
}

const char *tally_label(struct label *label, const char *bytes)
{
    static const char replacement[] = {'\xef', '\xbf', '\xbd'};
    const char *end = bytes + strnlen(bytes, TALLY_MAX_NAME_LENGTH);
    char *out = label->text;
    while (bytes < end) {
        const size_t length = sequence_length((const unsigned char *)bytes);
        const bool valid = length > 0 && length <= (size_t)(end - bytes);
        out = valid ? mempcpy(out, bytes, length) : mempcpy(out, replacement, sizeof replacement);
        bytes += valid ? length : 1;
    }
    *out = '\0';
    return label->text;
}

const char *tally_table_label(struct label *label, const tally_snapshot *table)
{
    if (*table->name)
        return tally_label(label, table->name);
    char origin[TALLY_MAX_NAME_LENGTH] = "(unnamed)";
    if (*table->function || *table->file)
        snprintf(origin, sizeof origin, "%s@%s:%d", table->function, table->file, table->line);
    return tally_label(label, origin);
}
