/* Each plain figure of a snapshot, declared once for every format, and the names of the enums. */
#ifndef TALLY_STATS_MODEL_FIGURES_H
#define TALLY_STATS_MODEL_FIGURES_H

#include <tally/snapshot.h>

#define ALL_FLAGS ((unsigned)(TALLY_EXACT | TALLY_DETAILED | TALLY_ENDED))

enum figure_type { FIGURE_COUNT, FIGURE_REAL, FIGURE_FLAG, FIGURE_BITS, FIGURE_PAUSES };

/* How the figures of several tables combine. */
enum figure_rule {
    FIGURE_ALONE,   /* they do not */
    FIGURE_COUNTER, /* a sum, over freed tables too */
    FIGURE_SUM,     /* a sum over live tables */
    FIGURE_OWN_SUM, /* the same, but a sample counts for itself alone */
    FIGURE_MAX,     /* the greatest among live tables */
};

struct figure {
    const char *key; /* in JSON; NULL ends a list */
    size_t offset;
    enum figure_type type;
    enum figure_rule rule;
    const char *metric; /* in Prometheus, after "tally_"; NULL for none */
    const char *help;
};

/* Of tally_snapshot, and of tally_process_snapshot. */
extern const struct figure tally_table_figures[], tally_process_figures[];

static inline const void *figure_in(const struct figure *figure, const void *snapshot)
{
    return (const char *)snapshot + figure->offset;
}

extern const char *const tally_kind_names[];
extern const char *const tally_operation_names[];
extern const char *const tally_outcome_names[];
extern const char *const tally_cause_names[];
extern const char *const tally_phase_names[];
extern const char *const tally_fault_names[];
extern const char *const tally_reason_names[];

/* The faults that a table can have come first, and then those of the process. */
enum { TABLE_FAULTS = TALLY_STALLED_READER, ALL_FAULTS = TALLY_BLOCKED_RELEASE + 1 };

bool tally_outcome_is_possible(tally_operation operation, tally_outcome outcome);

#endif
