#include "resize/forecast.h"

#include "base/lock.h"
#include "rcu/lanes.h"

static struct forecast forecasts[LANES];

struct forecast *tally_forecast_open(const tally_table *table)
{
    struct forecast *forecast = &forecasts[own_lane()];
    const tally_table *none = NULL;
    return atomic_compare_exchange_strong(&forecast->table, &none, table) ? forecast : NULL;
}

void tally_forecast_close(struct forecast *forecast)
{
    atomic_store(&forecast->keys, 0);
    atomic_store(&forecast->table, NULL);
}

bool tally_forecast_sum(const tally_table *table, uint64_t *keys)
{
    bool any = false;
    *keys = 0;
    for (uint32_t lane = 0; lane < lanes_used(); lane++) {
        if (atomic_load(&forecasts[lane].table) == table) {
            any = true;
            *keys += atomic_load(&forecasts[lane].keys);
        }
    }
    return any;
}

static void close_all(void)
{
    for (uint32_t lane = 0; lane < lanes_used(); lane++)
        tally_forecast_close(&forecasts[lane]);
}

FORK_GUARD(guard, .in_child = close_all);
