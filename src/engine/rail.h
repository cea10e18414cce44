/*
 * Does for a flow's rails what its scheduler cannot: gets their rings, reports
 * their failures, and keeps the ledger of their links. Calls need the engine's
 * lock.
 */
#ifndef BRAID_RAIL_H_
#define BRAID_RAIL_H_

#include "engine/flow.h"

/* Takes rails out of use whose ring has failed, or has been made anew. */
void braid_rail_check_rings(braid_flow_t *flow);

/* Gets the ring of an opening rail. Tells whether its proof can leave now. */
int braid_rail_open(braid_flow_t *flow, unsigned rail);

/* The rail is tried again later, at growing intervals. */
void braid_rail_fail(braid_flow_t *flow, unsigned rail, ucs_status_t status);

/* Returns the extra rails whose links other flows have wanted since then. */
uint32_t braid_rail_contended(const braid_flow_t *flow, double since_s);

/* Claims the flow's links for as long as its main rail's backlog lasts. */
void braid_rail_claim_links(braid_flow_t *flow);

#endif
