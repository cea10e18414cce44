#include "uct/ep.h"

#include "uct/md.h"

#include <ucs/debug/log_def.h>

#include <stdlib.h>
#include <sys/eventfd.h>

static braid_ep_t *braid_ep(uct_ep_h ep)
{
    return ucs_container_of(ep, braid_ep_t, super);
}

/* This and the next two run with the engine's lock, on any thread. */
static void braid_op_hand_over(braid_op_t *op, ucs_status_t status)
{
    braid_iface_t *iface = braid_iface(op->ep->super.iface);

    op->status = status;
    ucs_list_add_tail(&iface->finished, &op->finished);
    atomic_store_explicit(&iface->has_finished, 1, memory_order_relaxed);
    if (iface->is_armed) {
        iface->is_armed = 0;
        eventfd_write(iface->event_fd, 1);
    }
}

static void braid_op_transferred(braid_completion_t *comp, ucs_status_t status)
{
    braid_op_hand_over(ucs_container_of(comp, braid_op_t, transfer.comp),
                       status);
}

static void braid_ep_peer_failed(braid_completion_t *comp, ucs_status_t status)
{
    braid_ep_t *ep = ucs_container_of(comp, braid_ep_t, peer.comp);

    braid_op_hand_over(&ep->notice, status);
}

static void braid_op_start(braid_op_t *op)
{
    braid_ep_t *ep = op->ep;
    ucs_status_t status;

    op->type = BRAID_OP_STARTED;

    braid_engine_lock(ep->engine);
    status = op->status ?: ep->status ?: ep->notice.status;
    if (status == UCS_OK) {
        status = braid_engine_submit(ep->engine, &op->transfer);
    }
    if (status != UCS_INPROGRESS) {
        braid_op_hand_over(op, status);
    } else if (op->list.prev == &ep->ops) {
        braid_engine_start_soon(ep->engine, op->transfer.length);
    }
    braid_engine_unlock(ep->engine);
}

static braid_op_t *braid_op_create(braid_ep_t *ep, braid_op_type_t type,
                                   uct_completion_t *comp)
{
    braid_iface_t *iface = braid_iface(ep->super.iface);
    braid_op_t *op       = ucs_mpool_get(&iface->ops);

    if (op != NULL) {
        if (ucs_list_is_empty(&ep->ops)) {
            ucs_list_add_tail(&iface->busy_eps, &ep->busy);
        }
        ucs_list_add_tail(&ep->ops, &op->list);
        op->type   = type;
        op->ep     = ep;
        op->comp   = comp;
        op->status = UCS_OK;
    }
    return op;
}

static void braid_op_destroy(braid_op_t *op)
{
    ucs_list_del(&op->list);
    if (ucs_list_is_empty(&op->ep->ops)) {
        ucs_list_del(&op->ep->busy);
    }
    ucs_mpool_put(op);
}

/* Starts what the fence at the head held back, up to the next fence. */
static void braid_ep_lift_fence(braid_ep_t *ep, braid_op_t *fence)
{
    braid_op_t *op;

    --ep->num_fences;
    ucs_list_for_each(op, &ep->ops, list) {
        if (op->type == BRAID_OP_HELD) {
            braid_op_start(op);
        } else if ((op->type == BRAID_OP_FENCE) && (op != fence)) {
            break;
        }
    }
}

static braid_op_t *braid_ep_first_marker(braid_ep_t *ep)
{
    braid_op_t *op = ucs_list_head(&ep->ops, braid_op_t, list);

    return (!ucs_list_is_empty(&ep->ops) && (op->type >= BRAID_OP_FLUSH)) ?
                   op :
                   NULL;
}

/* The user's callbacks may add operations, or destroy the endpoint. */
void braid_op_complete(braid_op_t *op)
{
    ucs_status_t status = op->status;
    braid_ep_t *ep      = op->ep;
    int has_failed      = (status != UCS_OK) && (status != UCS_ERR_CANCELED) &&
                     (ep->status == UCS_OK);
    uct_completion_t *comp;

    if (has_failed) {
        ep->status = status;
    }

    ++ep->num_callers;
    if (op->type == BRAID_OP_NOTICE) {
        ucs_list_head_init(&op->finished);
        op = NULL;
    }
    for (; op != NULL; op = braid_ep_first_marker(ep)) {
        if (op->type == BRAID_OP_FENCE) {
            braid_ep_lift_fence(ep, op);
        }
        if (op->type == BRAID_OP_FLUSH) {
            status = ep->status ?: op->status;
        }
        comp = op->comp;
        braid_op_destroy(op);
        braid_uct_complete(comp, status);
    }

    if (has_failed && !ep->is_destroyed) {
        uct_iface_handle_ep_err(ep->super.iface, &ep->super, ep->status);
    }

    if ((--ep->num_callers == 0) && ep->is_destroyed &&
        ucs_list_is_empty(&ep->ops)) {
        free(ep);
    }
}

static ucs_status_t braid_ep_transfer(braid_ep_t *ep, int is_put,
                                      const uct_iov_t *iov, size_t iovcnt,
                                      uint64_t remote_addr,
                                      const braid_rkey_t *rkey,
                                      uct_completion_t *comp)
{
    braid_op_t *op;

    if ((iovcnt == 0) || ((iovcnt == 1) && (iov->length * iov->count == 0))) {
        return UCS_OK;
    }

    if ((iovcnt > 1) || (iov->count > 1) ||
        ((uct_rkey_t)rkey == UCT_INVALID_RKEY) || (rkey == NULL) ||
        (rkey->buffer.owner != ep->peer.process)) {
        ucs_error("braid: a transfer takes one buffer, and a key of its peer");
        return UCS_ERR_INVALID_PARAM;
    }

    op = braid_op_create(ep, BRAID_OP_HELD, comp);
    if (op == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    op->transfer.local.address = (uintptr_t)iov->buffer;
    op->transfer.remote        = (braid_address_t){rkey->buffer, remote_addr};
    op->transfer.status        = UCS_OK;
    op->transfer.handle        = rkey->handle;
    op->transfer.length        = iov->length;
    op->transfer.is_put        = is_put;
    op->transfer.is_late       = ep->num_fences > 0;
    op->transfer.comp.func     = braid_op_transferred;
    if (ep->num_fences == 0) {
        braid_op_start(op);
    }
    return UCS_INPROGRESS;
}

ucs_status_t braid_ep_put_zcopy(uct_ep_h ep, const uct_iov_t *iov,
                                size_t iovcnt, uint64_t remote_addr,
                                uct_rkey_t rkey, uct_completion_t *comp)
{
    return braid_ep_transfer(braid_ep(ep), 1, iov, iovcnt, remote_addr,
                             (const braid_rkey_t *)rkey, comp);
}

ucs_status_t braid_ep_get_zcopy(uct_ep_h ep, const uct_iov_t *iov,
                                size_t iovcnt, uint64_t remote_addr,
                                uct_rkey_t rkey, uct_completion_t *comp)
{
    return braid_ep_transfer(braid_ep(ep), 0, iov, iovcnt, remote_addr,
                             (const braid_rkey_t *)rkey, comp);
}

/* Chunks that have left still arrive before their operation ends. */
static void braid_ep_cancel(braid_ep_t *ep)
{
    braid_op_t *op;

    braid_engine_lock(ep->engine);
    ucs_list_for_each(op, &ep->ops, list) {
        if (op->type == BRAID_OP_STARTED) {
            braid_transfer_stop(&op->transfer, UCS_ERR_CANCELED);
        }
        op->status = op->status ?: UCS_ERR_CANCELED;
        op->comp   = ep->is_destroyed ? NULL : op->comp;
    }
    braid_engine_unlock(ep->engine);
}

ucs_status_t braid_ep_flush(uct_ep_h tl_ep, unsigned flags,
                            uct_completion_t *comp)
{
    braid_ep_t *ep = braid_ep(tl_ep);

    if (ucs_list_is_empty(&ep->ops)) {
        return (flags & UCT_FLUSH_FLAG_CANCEL) ? UCS_OK : ep->status;
    }

    if (flags & UCT_FLUSH_FLAG_CANCEL) {
        braid_ep_cancel(ep);
    }
    return (!comp || braid_op_create(ep, BRAID_OP_FLUSH, comp)) ?
                   UCS_INPROGRESS :
                   UCS_ERR_NO_MEMORY;
}

ucs_status_t braid_ep_fence(uct_ep_h tl_ep, unsigned flags)
{
    braid_ep_t *ep = braid_ep(tl_ep);

    if (ucs_list_is_empty(&ep->ops) ||
        (ucs_list_tail(&ep->ops, braid_op_t, list)->type == BRAID_OP_FENCE)) {
        return UCS_OK;
    }

    if (braid_op_create(ep, BRAID_OP_FENCE, NULL) == NULL) {
        return UCS_ERR_NO_MEMORY;
    }
    ++ep->num_fences;
    return UCS_OK;
}

int braid_ep_is_connected(uct_ep_h ep,
                          const uct_ep_is_connected_params_t *params)
{
    return uct_base_ep_is_connected(ep, params) &&
           (((const braid_iface_addr_t *)params->iface_addr)->process ==
            braid_ep(ep)->peer.process);
}

/* The processes meet only at the first transfer. */
ucs_status_t braid_ep_create(const uct_ep_params_t *params, uct_ep_h *ep_p)
{
    braid_ep_t *ep;

    if (!(params->field_mask & UCT_EP_PARAM_FIELD_IFACE_ADDR) ||
        (params->iface_addr == NULL)) {
        ucs_error("braid: an endpoint needs an interface address");
        return UCS_ERR_INVALID_PARAM;
    }

    ep = calloc(1, sizeof(*ep));
    if (ep == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    ep->super.iface    = params->iface;
    ep->engine         = braid_iface(params->iface)->engine;
    ep->address        = *(const braid_iface_addr_t *)params->iface_addr;
    ep->peer.process   = ep->address.process;
    ep->peer.comp.func = braid_ep_peer_failed;
    ep->notice.type    = BRAID_OP_NOTICE;
    ep->notice.ep      = ep;
    ucs_list_head_init(&ep->notice.finished);
    ucs_list_head_init(&ep->ops);

    braid_engine_connect(ep->engine, &ep->peer);
    *ep_p = &ep->super;
    return UCS_OK;
}

void braid_ep_destroy(uct_ep_h tl_ep)
{
    braid_ep_t *ep = braid_ep(tl_ep);

    braid_engine_lock(ep->engine);
    braid_engine_disconnect(ep->engine, &ep->peer);
    ucs_list_del(&ep->notice.finished);
    braid_engine_unlock(ep->engine);

    braid_stock_forget(&ep->address.stock);
    ep->is_destroyed = 1;
    if (!ucs_list_is_empty(&ep->ops)) {
        braid_ep_cancel(ep);
    } else if (ep->num_callers == 0) {
        free(ep);
    }
}
