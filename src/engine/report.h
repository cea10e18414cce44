/*
 * What braid tells the user: one warning when it first falls back to a slower
 * path, a summary at the end, and each flow's rails in the debug log. The
 * counts start as zeros. Calls need the engine's lock.
 */
#ifndef BRAID_REPORT_H_
#define BRAID_REPORT_H_

#include "engine/flow.h"

typedef struct {
    size_t bytes[BRAID_RAIL_LAST];
    unsigned num_fallbacks[BRAID_RAIL_LAST];
    braid_error_t first_errors[BRAID_RAIL_LAST];
    int has_warned;
} braid_report_t;

static inline void braid_report_bytes(braid_report_t *report,
                                      braid_rail_kind_t kind, size_t bytes)
{
    report->bytes[kind] += bytes;
}

/* A rail has failed, for braid_reason(). */
void braid_report_fallback(braid_report_t *report, braid_rail_kind_t kind,
                           ucs_status_t status, int is_slower);

void braid_report_print(const braid_report_t *report);

/* Logs a new flow's rails, and why other paths are left out. */
void braid_report_flow(const braid_flow_t *flow,
                       const braid_railset_request_t *request,
                       const braid_plan_t *plan);

/* Logs what the flow's rails have carried, and how fast they are. */
void braid_report_speeds(const braid_flow_t *flow);

#endif
