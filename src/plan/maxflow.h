/*
 * Shares the links among rails so that together they carry the most. Pure: any
 * thread may call it, and the caller owns all memory.
 */
#ifndef BRAID_PLAN_MAXFLOW_H_
#define BRAID_PLAN_MAXFLOW_H_

#include "plan/paths.h"

/*
 * Sets path.bytes_per_s in every candidate, to 0 unless it is chosen, and
 * returns the sum. With direct_first, the others get what the direct rail
 * leaves.
 */
double braid_plan_maxflow(const braid_topo_t *topo,
                          braid_plan_candidate_t *candidates, unsigned count,
                          int direct_first);

#endif
