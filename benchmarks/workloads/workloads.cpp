#include "workloads.hpp"

const std::vector<Workload> &all_workloads()
{
    /* Those that share tables are together, in an order in which none spoils the next one's checks:
     * the one that changes values, and then the two that change keys. */
    static const std::vector<Workload> workloads = {
        {"batch", run_batch},       {"iteration", run_iteration},
        {"grown", run_grown},       {"dependent", run_dependent},
        {"hot", run_hot},           {"small", run_small},
        {"short", run_short},       {"flows", run_flows},
        {"bulk", run_bulk},         {"counting", run_counting, true},
        {"mixes", run_mixes, true}, {"crowded", run_crowded, true},
        {"strings", run_strings},   {"objects", run_objects},
        {"cost", run_cost},         {"fill", run_fill},
        {"sets", run_sets},         {"latency", run_latency},
        {"memory", run_memory},     {"machine", run_machine},
        {"own", run_own},
    };
    return workloads;
}
