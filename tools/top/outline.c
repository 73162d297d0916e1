#include "outline.h"

#include "messages.h"

#include "format/text_words.h"
#include "model/figures.h"

#include <stdlib.h>
#include <string.h>

/* ---- The filter ---- */

struct fault_names names_of_faults(fault_set faults)
{
    struct fault_names names = {""};
    if (faults == 0)
        return names;
    FILE *out = allocated(fmemopen(names.text, sizeof names.text, "w"));
    for (const char *separator = ""; faults != 0; faults &= faults - 1, separator = ", ") {
        fputs(separator, out);
        tally_text_words(out, tally_fault_names[lowest_bit(faults)]);
    }
    fclose(out);
    return names;
}

static bool passes(const struct row *row, const char *filter)
{
    char *end;
    return strcasestr(row->label, filter) || (strtol(filter, &end, 10) == row->pid && !*end) ||
           strcasestr(names_of_faults(row->figures.faults).text, filter);
}

/* ---- Orders ---- */

static int larger_first(double first, double second)
{
    return (second > first) - (second < first);
}

/* Compares lines in the chosen order, except that tables of ended processes always come last. */
static int by_order(const void *a, const void *b, void *context)
{
    const struct line *first = a, *second = b;
    const struct row_figures *one = &first->figures, *other = &second->figures;
    const enum order order = *(const enum order *)context;
    if (first->row->has_ended != second->row->has_ended)
        return first->row->has_ended - second->row->has_ended;
    int result = 0;
    if (order == BY_ACTIVITY)
        result = larger_first(one->rates[CALLS], other->rates[CALLS]);
    else if (order == BY_WAITING)
        result = larger_first(one->rates[WAITED], other->rates[WAITED]);
    else if (order == BY_ENTRIES)
        result = larger_first((double)one->entries, (double)other->entries);
    else if (order == BY_FINDINGS)
        result = __builtin_popcount(other->faults) - __builtin_popcount(one->faults);
    else if (order == BY_NAME)
        result = strcmp(first->row->label, second->row->label);
    if (result == 0)
        result = larger_first((double)one->bytes, (double)other->bytes);
    return result != 0 ? result : row_compare_keys(first->row->key, second->row->key);
}

/* 0 for lines of one group. */
static int by_group(const void *a, const void *b)
{
    const struct row *first = ((const struct line *)a)->row,
                     *second = ((const struct line *)b)->row;
    return first->has_ended != second->has_ended ? first->has_ended - second->has_ended
                                                 : strcmp(first->label, second->label);
}

/* ---- Groups ---- */

void line_include(struct line *sum, const struct row *row)
{
    if (!sum->row)
        sum->row = row;
    sum->tables += row->weight;
    sum->is_estimate |= row->weight > 1;
    sum->mixes_processes |= row->pid != sum->row->pid;
    sum->mixes_kinds |= row->kind != sum->row->kind;
    struct row_figures *figures = &sum->figures;
    figures->entries += row->weight * row->figures.entries;
    figures->bytes += row->weight * row->figures.bytes;
    for (enum measure measure = 0; measure < MEASURES; measure++)
        figures->rates[measure] += (double)row->weight * row->figures.rates[measure];
    figures->has_rates |= row->figures.has_rates;
    figures->faults |= row->figures.faults;
}

static char **find_open(const struct outline *outline, const char *label)
{
    for (size_t i = 0; i < outline->open_count; i++) {
        if (strcmp(outline->open_labels[i], label) == 0)
            return &outline->open_labels[i];
    }
    return NULL;
}

void outline_set_open(struct outline *outline, const char *label, bool is_open)
{
    char **found = find_open(outline, label);
    if (is_open && !found) {
        outline->open_labels = with_room(outline->open_labels, outline->open_count, sizeof label);
        outline->open_labels[outline->open_count++] = allocated(strdup(label));
    } else if (!is_open && found) {
        free(*found);
        *found = outline->open_labels[--outline->open_count];
    }
}

/* A top-level line, which is a group or a lone table, with the tables that it stands for. */
struct heading {
    struct line line; /* first, for by_order() */
    struct line *tables;
    size_t count;
};

/* Makes the heading for tables[0] and the tables after it that are in the same group. */
static struct heading heading_of(const struct outline *outline, struct line *tables, size_t most)
{
    struct heading heading = {.tables = tables};
    while (heading.count < most && by_group(tables, &tables[heading.count]) == 0)
        line_include(&heading.line, tables[heading.count++].row);
    if (heading.count == 1)
        heading.line = *tables;
    else
        heading.line.role = find_open(outline, tables->row->label) ? OPEN_GROUP : CLOSED_GROUP;
    return heading;
}

static void add_line(struct outline *outline, struct line line)
{
    outline->lines = with_room(outline->lines, outline->count, sizeof line);
    outline->lines[outline->count++] = line;
}

static void add_heading(struct outline *outline, const struct heading *heading)
{
    add_line(outline, heading->line);
    if (heading->line.role != OPEN_GROUP)
        return;
    qsort_r(heading->tables, heading->count, sizeof *heading->tables, by_order, &outline->order);
    for (size_t i = 0; i < heading->count; i++) {
        heading->tables[i].role = TABLE_IN_GROUP;
        add_line(outline, heading->tables[i]);
    }
}

void outline_arrange(struct outline *outline, const struct monitor *monitor)
{
    struct line *tables = allocated(calloc(monitor->row_count + 1, sizeof *tables));
    size_t count = 0;
    for (size_t i = 0; i < monitor->row_count; i++) {
        const struct row *row = &monitor->rows[i];
        if (passes(row, outline->filter))
            tables[count++] =
                (struct line){.role = LONE_TABLE, .row = row, .figures = row->figures};
    }
    qsort(tables, count, sizeof *tables, by_group);

    struct heading *headings = allocated(calloc(count + 1, sizeof *headings));
    size_t heading_count = 0;
    for (size_t done = 0; done < count; done += headings[heading_count++].count)
        headings[heading_count] = heading_of(outline, &tables[done], count - done);
    qsort_r(headings, heading_count, sizeof *headings, by_order, &outline->order);

    outline->count = 0;
    outline->matches = count;
    for (size_t i = 0; i < heading_count; i++)
        add_heading(outline, &headings[i]);
    free(headings);
    free(tables);
}

void outline_free(struct outline *outline)
{
    for (size_t i = 0; i < outline->open_count; i++)
        free(outline->open_labels[i]);
    free(outline->open_labels);
    free(outline->lines);
}
