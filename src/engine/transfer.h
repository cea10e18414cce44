/*
 * A put or a get, from its start to its end. The caller fills in the first
 * part, and keeps the transfer until it has completed, on whichever thread
 * makes progress. Calls need the engine's lock.
 */
#ifndef BRAID_TRANSFER_H_
#define BRAID_TRANSFER_H_

#include "base/completion.h"
#include "mem/region.h"
#include "plan/choice.h"

typedef struct braid_engine braid_engine_t;

typedef struct {
    braid_completion_t comp;
    braid_address_t local; /* the caller gives only the address */
    braid_address_t remote;
    braid_spare_handle_t handle; /* of the remote buffer, if that is plain */
    size_t length;               /* at least 1 */
    int is_put;
    int is_late; /* it starts after the call that posted it has returned */
    ucs_status_t status; /* UCS_OK; an error later stops what has not left */

    braid_error_t last_error; /* of any of its chunks */
    size_t left;
    braid_choice_t choice;
    braid_region_t region; /* while the peer may map the local buffer */
} braid_transfer_t;

ucs_status_t braid_transfer_start(braid_engine_t *engine,
                                  braid_transfer_t *transfer, int is_delegated);

/* Chunks that have left still arrive before it completes. */
static inline void braid_transfer_stop(braid_transfer_t *transfer,
                                       ucs_status_t status)
{
    transfer->status = (transfer->status == UCS_OK) ? status : transfer->status;
}

#endif
