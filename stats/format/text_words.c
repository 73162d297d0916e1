#include "format/text_words.h"

#include "model/figures.h"
#include "model/labels.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LINE_WIDTH = 96 };

static void write_printable(FILE *out, const char *bytes, const char *quoted)
{
    struct label label;
    for (const unsigned char *c = (const void *)tally_label(&label, bytes); *c; c++) {
        if (strchr(quoted, *c))
            fprintf(out, "\\%c", *c);
        else if (*c == '\n')
            fputs("\\n", out);
        else if (*c < ' ' || *c == 0x7f)
            fprintf(out, "\\x%02x", *c);
        else if (*c == 0xc2 && c[1] < 0xa0)
            fprintf(out, "\\u%04x", *++c);
        else
            fputc(*c, out);
    }
}

void tally_text_escaped(FILE *out, const char *bytes)
{
    write_printable(out, bytes, "\"\\");
}

void tally_text_words(FILE *out, const char *identifier)
{
    for (const char *c = identifier; *c; c++)
        fputc(*c == '_' ? ' ' : *c, out);
}

/* The last space that a line can end at, or NULL. A number stays with the word before it, so that
 * it does not look like a row of figures. */
static const char *line_break(const char *text)
{
    const char *space = memrchr(text, ' ', LINE_WIDTH);
    while (space && space[1] >= '0' && space[1] <= '9')
        space = memrchr(text, ' ', (size_t)(space - text));
    return space;
}

/* Evidence may quote a thread's name, which can hold any bytes. */
static void write_paragraph(FILE *out, const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        const char *space = length > LINE_WIDTH ? line_break(text) : NULL;
        length = space ? (size_t)(space - text) : length < LINE_WIDTH ? length : LINE_WIDTH;
        char line[LINE_WIDTH + 1];
        snprintf(line, sizeof line, "%.*s", (int)length, text);
        fputs("    ", out);
        write_printable(out, line, "");
        fputc('\n', out);
        text += length + (space != NULL);
    }
}

void tally_text_diagnosis(FILE *out, const tally_diagnosis *diagnosis)
{
    for (uint32_t i = 0; i < diagnosis->count; i++) {
        fputs("  Finding: ", out);
        tally_text_words(out, tally_fault_names[diagnosis->findings[i].fault]);
        fputc('\n', out);
        write_paragraph(out, diagnosis->findings[i].evidence);
        write_paragraph(out, diagnosis->findings[i].remedy);
    }
}

/* With three digits, in the first of the units that leaves no more. */
static struct numeral scaled(double number, double step, const char *const *units)
{
    const char *const *unit = units;
    for (; unit[1] && number >= 999.5; unit++)
        number /= step;
    const int decimals = unit == units || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
    struct numeral numeral;
    snprintf(numeral.text, sizeof numeral.text, "%.*f%s", decimals, number, *unit);
    return numeral;
}

struct numeral tally_text_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB", NULL};
    return scaled(bytes, 1024, units);
}

struct numeral tally_text_count(double count)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P", "E", NULL};
    static const char *const no_units[] = {"", NULL};
    return scaled(count, 1000, count < 99999.5 ? no_units : units);
}

void tally_text_time(FILE *out, const char *before, double seconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double amount = round(seconds * 1e9);
    unsigned unit = 0;
    for (; unit < 3 && amount >= 1000; unit++)
        amount /= 1000;
    fprintf(out, "%s%.*f%s", before, amount == floor(amount) ? 0 : 3, amount, units[unit]);
}

void tally_text_pauses(FILE *out, const char *name, const tally_histogram *pauses)
{
    if (pauses->count == 0)
        return;
    fprintf(out, "  %s:", name);
    tally_text_time(out, " Sum: ", pauses->sum / 1e9);
    tally_text_time(out, " 99% C.I. ", (double)tally_histogram_percentile(pauses, 0.5) / 1e9);
    tally_text_time(out, "-", (double)tally_histogram_percentile(pauses, 99.5) / 1e9);
    tally_text_time(out, " Avg: ", pauses->sum / (double)pauses->count / 1e9);
    tally_text_time(out, " Max: ", (double)pauses->max / 1e9);
    fprintf(out, " Count: %" PRIu64 "\n", pauses->count);
}
