/*
 * A peer can be stuck in the driver for as long as its kernels run, and those
 * may be waiting for this very transfer. So in a one-sided flow the peer gets
 * only work that can be recalled: filling a ring. If that is overdue, the peer
 * counts as stuck, and the flow does without it. Calls need the engine's lock.
 */
#ifndef BRAID_RECALL_H_
#define BRAID_RECALL_H_

#include "engine/flow.h"

int braid_recall_peer_is_stuck(const braid_flow_t *flow);

/* Returns the slots of a ring that the flow may take now, as a bit mask. */
uint64_t braid_recall_slots(const braid_flow_t *flow);

/* For a put that its direct rail has refused. A ring's second hop cannot be
 * recalled, so the peer has to show first that it is not stuck. */
void braid_recall_doubt_rings(braid_flow_t *flow);

/* A chunk with data has left. */
static inline void braid_recall_note_departure(braid_flow_t *flow)
{
    flow->recall.num_starved = 0;
}

/* For each active flow, in each pass, after its chunks have left */
void braid_recall_check(braid_flow_t *flow);

#endif
