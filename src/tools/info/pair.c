#include "tools/info/pair.h"
#include "tools/info/names.h"
#include "tools/info/simulate.h"

#include <ucs/sys/math.h>

#define BRAID_INFO_STEADY_BYTES (4 * UCS_GBYTE) /* more changes no share */

static double braid_info_startup_s(const braid_plan_candidate_t *candidate)
{
    return candidate->path.hops[0].latency_s +
           candidate->path.hops[1].latency_s;
}

static double braid_info_rate(size_t size, double startup_s, double bytes_per_s)
{
    return (size > 0) ? size / (startup_s + size / bytes_per_s) : bytes_per_s;
}

/* Returns the index of the candidate whose links a rail uses. */
static unsigned braid_info_candidate_of(const braid_plan_t *plan,
                                        const braid_rail_t *rail)
{
    for (unsigned i = 0; i < plan->num_candidates; i++) {
        if ((plan->candidates[i].path.kind == rail->path.kind) &&
            (plan->candidates[i].path.via == rail->path.via)) {
            return i;
        }
    }
    return 0;
}

static void braid_info_share(braid_info_pair_t *pair,
                             const braid_railset_t *set)
{
    size_t size = ucs_min(pair->size, BRAID_INFO_STEADY_BYTES);
    braid_simulation_t simulation;

    pair->bytes_per_s = 0;
    for (unsigned i = 0; i < pair->plan.num_candidates; i++) {
        pair->bytes_per_s += pair->plan.candidates[i].path.bytes_per_s;
    }
    for (unsigned i = 0; i < pair->plan.num_candidates; i++) {
        pair->shares[i] = size ? 0 :
                                 (pair->plan.candidates[i].path.bytes_per_s /
                                  pair->bytes_per_s);
    }
    if (size == 0) {
        return;
    }

    braid_simulate_init(&simulation, set);
    pair->bytes_per_s = size / braid_simulate_message(&simulation, 0, size);
    for (unsigned i = 0; i < set->count; i++) {
        pair->shares[braid_info_candidate_of(&pair->plan, &set->rails[i])] +=
                (double)simulation.carried[i] / size;
    }
}

/* The receiver gets the message, between two plain GPU buffers that last. */
void braid_info_plan_pair(const braid_topo_t *topo, braid_info_pair_t *pair)
{
    braid_pci_t gpus[BRAID_TOPO_MAX_GPUS];
    braid_railset_request_t request = {.topo   = topo,
                                       .local  = {topo->gpus[pair->target].pci,
                                                  BRAID_MEMORY_EXPORTABLE, 1},
                                       .remote = {topo->gpus[pair->source].pci,
                                                  BRAID_MEMORY_EXPORTABLE, 1},
                                       .kinds  = UCS_MASK(BRAID_RAIL_LAST),
                                       .gpus   = gpus,
                                       .num_gpus    = topo->num_gpus,
                                       .num_visible = topo->num_gpus};
    const braid_plan_candidate_t *candidate;
    braid_railset_t set;

    for (unsigned i = 0; i < topo->num_gpus; i++) {
        gpus[i] = topo->gpus[i].pci;
    }

    braid_railset_make(&request, &pair->plan, &set);
    braid_info_share(pair, &set);

    pair->origin = BRAID_ORIGIN_MEASURED;
    ucs_carray_for_each(candidate, pair->plan.candidates,
                        pair->plan.num_candidates) {
        for (unsigned i = 0; (candidate->verdict == BRAID_PLAN_CHOSEN) &&
                             (i < candidate->num_hops);
             i++) {
            pair->origin = ucs_min(pair->origin,
                                   candidate->routes[i].speed.origin);
        }
    }

    candidate = &pair->plan.candidates[0];
    if (candidate->verdict != BRAID_PLAN_CHOSEN) {
        candidate += pair->plan.num_candidates - 1;
    }

    pair->stock_bytes_per_s =
            braid_info_rate(pair->size, braid_info_startup_s(candidate),
                            ucs_min(candidate->routes[0].speed.dma_bytes_per_s,
                                    candidate->routes[candidate->num_hops - 1]
                                            .speed.dma_bytes_per_s));
}

static void braid_info_show_route(braid_report_t *report,
                                  const braid_topo_t *topo,
                                  const braid_info_pair_t *pair,
                                  const braid_plan_candidate_t *candidate)
{
    const braid_topo_route_t *route;
    ucs_string_buffer_t text;

    ucs_string_buffer_init(&text);
    ucs_string_buffer_appendf(
            &text, "%s",
            braid_info_vertex_name(topo, topo->gpus[pair->source].vertex).text);
    ucs_carray_for_each(route, candidate->routes, candidate->num_hops) {
        for (unsigned i = 0; i < route->num_links; i++) {
            ucs_string_buffer_appendf(
                    &text, " > %s",
                    braid_info_vertex_name(topo,
                                           topo->links[route->links[i]].to)
                            .text);
        }
    }

    braid_report_text(report, "route", "Route", "%s",
                      ucs_string_buffer_cstr(&text));
    ucs_string_buffer_cleanup(&text);
}

static void braid_info_show_candidates(braid_report_t *report,
                                       const braid_topo_t *topo,
                                       const braid_info_pair_t *pair, int used)
{
    for (unsigned i = 0; i < pair->plan.num_candidates; i++) {
        const braid_plan_candidate_t *candidate = &pair->plan.candidates[i];
        const braid_plan_path_t *rail           = &candidate->path;
        unsigned last                           = candidate->num_hops - 1;

        if ((pair->shares[i] > 0) != used) {
            continue;
        }

        braid_report_text(report, "kind", "Rail", "%s",
                          braid_rail_names[rail->kind]);
        braid_report_text(report, "ring", "Ring", "%s",
                          braid_info_ring_name(topo, rail).text);
        if (used) {
            braid_report_number(report, "share_percent", "Share %", 1,
                                100 * pair->shares[i]);
            braid_report_number(report, "gb_per_s", "GB/s", 1,
                                rail->bytes_per_s / BRAID_GB);
            braid_report_text(report, "origin", "Speed is", "%s",
                              braid_origin_names[ucs_min(
                                      candidate->routes[0].speed.origin,
                                      candidate->routes[last].speed.origin)]);
            braid_report_text(report, "engine", "Engine", "%s",
                              (rail->hops[0].use_kernel !=
                               rail->hops[last].use_kernel) ?
                                      "both" :
                              rail->hops[0].use_kernel ? "kernel" :
                                                         "dma");
            braid_info_show_route(report, topo, pair, candidate);
        } else {
            braid_report_text(
                    report, "reason", "Why", "%s",
                    (candidate->verdict == BRAID_PLAN_CHOSEN) ?
                            "the message is too small to gain from it" :
                            braid_plan_verdicts[candidate->verdict]);
        }

        braid_report_end_row(report);
    }
}

void braid_info_show_pair(braid_report_t *report, const braid_topo_t *topo,
                          const braid_info_pair_t *pair)
{
    braid_report_number(report, "source", "From GPU", 0, pair->source);
    braid_report_number(report, "target", "To GPU", 0, pair->target);
    braid_report_number(report, "size_bytes",
                        (pair->size > 0) ? "Message bytes" : NULL, 0,
                        (pair->size > 0) ? pair->size : NAN);
    braid_report_number(report, "stock_gb_per_s", "Stock GB/s", 1,
                        pair->stock_bytes_per_s / BRAID_GB);
    braid_report_number(report, "braid_gb_per_s", "braid GB/s", 1,
                        pair->bytes_per_s / BRAID_GB);
    braid_report_number(report, "best_gb_per_s", "Limit GB/s", 1,
                        pair->plan.best_bytes_per_s / BRAID_GB);
    braid_report_number(report, "gain", "Expected gain", 2,
                        pair->bytes_per_s / pair->stock_bytes_per_s);

    braid_report_begin_table(report, "rails", "Rails");
    braid_info_show_candidates(report, topo, pair, 1);
    braid_report_end_table(report);

    braid_report_begin_table(report, "left_out", "Left out");
    braid_info_show_candidates(report, topo, pair, 0);
    braid_report_end_table(report);
}
