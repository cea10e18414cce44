/*
 * A peer can be stuck in the driver for as long as its kernels run, and those
 * may be waiting for this very transfer. So where stock UCX needs no help from
 * the peer, braid gives it only work that can be recalled: filling a ring. If
 * that is overdue, this end's direct rail carries everything.
 */
#ifndef BRAID_RECALL_H_
#define BRAID_RECALL_H_

#include "engine/route.h"
#include "engine/transfer.h"

/* Whether the route does without its peer now, whatever that has to map */
int braid_recall_goes_alone(const braid_route_t *route);

/* The rails on which the transfer could be left waiting, as a bit mask */
uint32_t braid_recall_barred(const braid_route_t *route,
                             const braid_transfer_t *transfer);

/* For a put that its direct rail has refused. A ring's second hop cannot be
 * recalled, so the peer has to show first that it is not stuck. */
void braid_recall_doubt_rings(braid_route_t *route);

/* Whether that proof is overdue, so that such puts have to go alone after all
 */
int braid_recall_shuns_rings(const braid_route_t *route);

/* The slots of a ring that the route may take now, as a bit mask */
uint64_t braid_recall_slots(const braid_route_t *route);

/* For each active route, in each pass, after its chunks have left */
void braid_recall_check(braid_route_t *route);

#endif
