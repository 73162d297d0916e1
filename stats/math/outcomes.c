#include <tally/snapshot.h>

void tally_outcomes_merge(tally_outcomes *outcomes, const tally_outcomes *other)
{
    for (unsigned operation = 0; operation < TALLY_OPERATIONS; operation++) {
        for (unsigned outcome = 0; outcome < TALLY_OUTCOMES; outcome++)
            outcomes->counts[operation][outcome] += other->counts[operation][outcome];
    }
}

uint64_t tally_outcomes_calls(const tally_outcomes *outcomes, tally_operation operation)
{
    uint64_t calls = 0;
    for (unsigned outcome = 0; outcome < TALLY_OUTCOMES; outcome++)
        calls += outcomes->counts[operation][outcome];
    return calls;
}

double tally_outcomes_percent(const tally_outcomes *outcomes, tally_operation operation,
                              tally_outcome outcome)
{
    const uint64_t calls = tally_outcomes_calls(outcomes, operation);
    return calls > 0 ? 100 * (double)outcomes->counts[operation][outcome] / (double)calls : 0;
}
