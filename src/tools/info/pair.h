/*
 * What one message between two GPUs is expected to do, if the job has all the
 * node's GPUs. The caller owns all memory. Single-threaded.
 */
#ifndef BRAID_INFO_PAIR_H_
#define BRAID_INFO_PAIR_H_

#include "plan/paths.h"
#include "tools/info/report.h"

typedef struct {
    unsigned source; /* indexes of GPUs */
    unsigned target;
    size_t size; /* 0 for a stream that never ends */
    braid_plan_t plan;
    double shares[BRAID_PLAN_MAX_CANDIDATES]; /* of the message, from 0 to 1 */
    double bytes_per_s;
    /* One DMA copy; or, with no peer access, one to the host and one back */
    double stock_bytes_per_s;
    braid_origin_t origin; /* the least trusted of all the figures used */
} braid_info_pair_t;

/* Fills in the rest from source, target and size. */
void braid_info_plan_pair(const braid_topo_t *topo, braid_info_pair_t *pair);

void braid_info_show_pair(braid_report_t *report, const braid_topo_t *topo,
                          const braid_info_pair_t *pair);

#endif
