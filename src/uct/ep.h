/*
 * The endpoint: puts and gets to one process, and the flushes and fences among
 * them. UCX owns it, but its memory stays until its last operation has ended.
 * Called like its interface, from one thread at a time.
 */
#ifndef BRAID_EP_H_
#define BRAID_EP_H_

#include "uct/iface.h"

typedef struct braid_ep braid_ep_t;

typedef enum {
    BRAID_OP_STARTED,
    BRAID_OP_HELD,
    BRAID_OP_NOTICE, /* of a failure that was not the endpoint's own */
    BRAID_OP_FLUSH,
    BRAID_OP_FENCE
} braid_op_type_t;

typedef struct {
    ucs_list_link_t list;
    ucs_list_link_t finished;
    braid_op_type_t type;
    braid_ep_t *ep;
    uct_completion_t *comp;
    ucs_status_t status; /* under the engine's lock, until it is finished */
    braid_transfer_t transfer;
} braid_op_t;

struct braid_ep {
    uct_ep_t super;
    braid_engine_t *engine;
    braid_iface_addr_t address;
    ucs_list_link_t ops;  /* in the order given */
    ucs_list_link_t busy; /* in its interface, while it has operations */
    unsigned num_fences;  /* among them; what follows one is held back */
    ucs_status_t status;  /* of the first that failed */
    unsigned num_callers; /* calls to the user that are under way */
    int is_destroyed;

    /* Under the engine's lock */
    braid_peer_t peer;
    braid_op_t notice; /* its status is an error once it has been given */
};

/* Tells the user of an operation that the engine has finished. */
void braid_op_complete(braid_op_t *op);

ucs_status_t braid_ep_create(const uct_ep_params_t *params, uct_ep_h *ep_p);

void braid_ep_destroy(uct_ep_h ep);

int braid_ep_is_connected(uct_ep_h ep,
                          const uct_ep_is_connected_params_t *params);

ucs_status_t braid_ep_put_zcopy(uct_ep_h ep, const uct_iov_t *iov,
                                size_t iovcnt, uint64_t remote_addr,
                                uct_rkey_t rkey, uct_completion_t *comp);

ucs_status_t braid_ep_get_zcopy(uct_ep_h ep, const uct_iov_t *iov,
                                size_t iovcnt, uint64_t remote_addr,
                                uct_rkey_t rkey, uct_completion_t *comp);

ucs_status_t braid_ep_flush(uct_ep_h ep, unsigned flags,
                            uct_completion_t *comp);

ucs_status_t braid_ep_fence(uct_ep_h ep, unsigned flags);

#endif
