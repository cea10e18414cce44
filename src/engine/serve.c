#include "engine/core.h"

#include "base/pool.h"

_Static_assert(sizeof(braid_order_t) <= BRAID_MESSAGE_MAX_PAYLOAD,
               "an order fits a message");

typedef struct {
    union { /* both begin with their completion */
        braid_completion_t comp;
        braid_hop_t hop;
        braid_transfer_t transfer;
    };
    ucs_list_link_t list;
    braid_channel_t *channel;
    uint64_t id;
} braid_served_t;

ucs_status_t braid_server_init(braid_server_t *server)
{
    ucs_list_head_init(&server->hops);
    return braid_pool_init(&server->pool, sizeof(braid_served_t),
                           "braid orders");
}

static void braid_serve_reply(braid_completion_t *comp, ucs_status_t status)
{
    braid_served_t *served = ucs_container_of(comp, braid_served_t, comp);

    braid_message_send_status(served->channel, BRAID_MESSAGE_REPLY, served->id,
                              status);
    braid_channel_release(served->channel);
    ucs_list_del(&served->list);
    ucs_mpool_put(served);
}

static int braid_serve_is_well_formed(const braid_engine_t *engine,
                                      const braid_channel_t *channel,
                                      const braid_order_t *order)
{
    const braid_buffer_t *far = &order->far.buffer;

    if (!braid_buffer_is_valid(far) || (far->owner == engine->process) ||
        (order->length == 0) || (order->length > BRAID_MAX_CHUNK_BYTES)) {
        return 0;
    } else if (order->type == BRAID_ORDER_PROVE) {
        return order->length == BRAID_PROOF_BYTES;
    } else if (order->type == BRAID_ORDER_DELEGATE) {
        return far->owner == channel->process;
    }
    return order->type == BRAID_ORDER_COPY;
}

/* The sender's own pageable memory needs no region here, if it goes to or from
 * a host ring. The kernel checks that access. */
static ucs_status_t braid_serve_check_near(braid_engine_t *engine,
                                           const braid_channel_t *channel,
                                           braid_hop_t *hop)
{
    const braid_order_t *order = &hop->order;

    hop->near_pid = 0;
    if (order->type == BRAID_ORDER_PROVE) {
        return UCS_OK;
    } else if ((order->near.buffer.owner != channel->process) ||
               (order->near.buffer.kind != BRAID_MEMORY_PAGEABLE) ||
               (order->far.buffer.kind != BRAID_MEMORY_SHARED)) {
        return braid_region_check(&engine->mem, &order->near, order->length);
    } else if (channel->pid == 0) {
        return braid_fail(UCS_ERR_UNREACHABLE,
                          "the ranks are in separate PID namespaces");
    }

    hop->near_pid = channel->pid;
    return UCS_OK;
}

static ucs_status_t braid_serve_hop(braid_engine_t *engine,
                                    braid_served_t *served,
                                    const braid_order_t *order)
{
    braid_hop_t *hop = &served->hop;
    ucs_status_t status;

    hop->order   = *order;
    hop->context = braid_context_find(&engine->copier.contexts,
                                      order->near.buffer.context);
    if ((hop->context == NULL) ||
        (!hop->context->handle &&
         !braid_memory_is_host(order->far.buffer.kind))) {
        return braid_fail(UCS_ERR_INVALID_PARAM, "the peer refused an order");
    }

    status = braid_serve_check_near(engine, served->channel, hop);
    if (status != UCS_OK) {
        return status;
    }

    /* No peer may make this process stall. */
    hop->order.import_flags &= ~(BRAID_IMPORT_FLAG_ALONE |
                                 BRAID_IMPORT_FLAG_FORCED);
    ucs_list_add_tail(&engine->server.hops, &served->list);
    return braid_hop_start(engine, hop);
}

/* As a transfer of this process, the bytes pass through its own bounce ring. */
static ucs_status_t braid_serve_transfer(braid_engine_t *engine,
                                         braid_transfer_t *transfer,
                                         const braid_order_t *order)
{
    ucs_status_t status = braid_region_check(&engine->mem, &order->near,
                                             order->length);

    if (status != UCS_OK) {
        return status;
    }

    *transfer = (braid_transfer_t){.comp          = transfer->comp,
                                   .local.address = order->near.address,
                                   .remote        = order->far,
                                   .length        = order->length,
                                   .is_put        = !order->is_pull};
    return braid_transfer_start(engine, transfer, 1);
}

void braid_serve_order(braid_engine_t *engine, braid_channel_t *channel,
                       const braid_message_t *message)
{
    const braid_order_t *order = (const void *)message->payload;
    braid_served_t *served     = ucs_mpool_get(&engine->server.pool);
    ucs_status_t status;

    if (served == NULL) {
        braid_message_send_status(channel, BRAID_MESSAGE_REPLY, message->id,
                                  braid_fail_no_memory());
        return;
    }

    served->comp.func = braid_serve_reply;
    served->channel   = braid_channel_hold(channel);
    served->id        = message->id;
    ucs_list_head_init(&served->list);
    if ((channel->status != UCS_OK) ||
        !braid_serve_is_well_formed(engine, channel, order)) {
        status = braid_fail(UCS_ERR_INVALID_PARAM, "the peer refused an order");
    } else if (order->type == BRAID_ORDER_DELEGATE) {
        status = braid_serve_transfer(engine, &served->transfer, order);
    } else {
        status = braid_serve_hop(engine, served, order);
    }
    braid_complete_if_over(&served->comp, status);
}

int braid_serve_uses_buffer(const braid_server_t *server, uint64_t address)
{
    const braid_served_t *served;

    ucs_list_for_each(served, &server->hops, list) {
        const braid_buffer_t *near = &served->hop.order.near.buffer;

        if (near->is_plain && (near->base == address)) {
            return 1;
        }
    }
    return 0;
}
