/*
 * Brings the failure of a transfer to its other end, which would otherwise wait
 * for ever. That end keeps no state of transfers, and so cannot tell which one
 * it was: all traffic between the two processes fails, as if a link had gone
 * down. Each tells the other once its own transfers have ended, and its user
 * hears only after that, when the buffers are safe to use again. Calls need the
 * engine's lock.
 */
#ifndef BRAID_FAILURE_H_
#define BRAID_FAILURE_H_

#include "engine/transfer.h"
#include "node/request.h"

typedef struct {
    ucs_list_link_t list;
    ucs_list_link_t peers; /* of braid_peer_t, until each has been told */
} braid_failures_t;

/* Returns an error if the traffic with the transfer's peer is failing. */
ucs_status_t braid_failure_check(braid_engine_t *engine,
                                 const braid_transfer_t *transfer);

/* For a transfer that has ended. Returns its status if its user may hear of
 * that now. Otherwise it tells the peer, and completes the transfer later. */
ucs_status_t braid_failure_hold(braid_engine_t *engine,
                                braid_transfer_t *transfer,
                                ucs_status_t status);

/* Takes a message of type BRAID_MESSAGE_FAILED. */
void braid_failure_handle(braid_engine_t *engine, braid_channel_t *channel,
                          const braid_message_t *message);

void braid_failure_progress(braid_engine_t *engine);

#endif
