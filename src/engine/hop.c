#include "engine/core.h"

#include "copy/mover.h"

static void braid_hop_make_pattern(uint64_t seed, void *pattern)
{
    for (unsigned i = 0; i < BRAID_PROOF_BYTES; i += sizeof(seed)) {
        seed = braid_hash(seed, i + 1);
        memcpy((uint8_t *)pattern + i, &seed, sizeof(seed));
    }
}

static ucs_status_t braid_hop_end(braid_hop_t *hop, ucs_status_t status)
{
    if ((status != UCS_INPROGRESS) && (hop->import != NULL)) {
        braid_import_release(hop->import);
        hop->import = NULL;
    }
    return status;
}

static void braid_hop_copied(braid_completion_t *comp, ucs_status_t status)
{
    braid_hop_t *hop = ucs_container_of(comp, braid_hop_t, copy.comp);
    int is_paced     = braid_mover_paced_s(&hop->copy) > 0;
    uint8_t pattern[BRAID_PROOF_BYTES];

    if ((status == UCS_OK) && (hop->order.type == BRAID_ORDER_PROVE) &&
        hop->order.is_pull) {
        braid_hop_make_pattern(hop->order.near.address, pattern);
        if (memcmp(pattern, (void *)hop->copy.target, sizeof(pattern)) != 0) {
            status = braid_fail(UCS_ERR_IO_ERROR, "a test copy came out wrong");
        }
    }
    hop->comp.func(&hop->comp, braid_hop_end(hop, status));

    /* The peer need not wait while the queue starts the chunks that it holds.
     */
    if (is_paced) {
        braid_channel_signal_all();
    }
}

static void braid_hop_describe_copy(braid_hop_t *hop, braid_copy_t *copy)
{
    const braid_order_t *order = &hop->order;
    int is_near_host           = braid_memory_is_host(order->near.buffer.kind);
    int is_far_host            = braid_memory_is_host(order->far.buffer.kind);
    uint64_t near = order->near.address, far = order->far.address;
    int is_pull = order->is_pull != 0;

    /* Where a proof is to arrive, another pattern stands before. */
    if (order->type == BRAID_ORDER_PROVE) {
        near         = (uintptr_t)braid_context_proof_slot(hop->context);
        is_near_host = hop->context->handle == NULL;
        braid_hop_make_pattern(order->near.address + is_pull, (void *)near);
    }
    if (hop->import != NULL) {
        far = braid_import_address(hop->import, far);
    }

    copy->source       = is_pull ? far : near;
    copy->target       = is_pull ? near : far;
    copy->length       = order->length;
    copy->hints        = order->hints;
    copy->is_host_only = is_near_host && is_far_host;
    copy->source_pid   = is_pull ? 0 : hop->near_pid;
    copy->target_pid   = is_pull ? hop->near_pid : 0;
    copy->far_gpu      = (is_near_host || is_far_host) ? BRAID_PCI_NONE :
                                                         order->far.buffer.gpu;
    copy->is_inbound   = is_near_host ? !is_pull : is_pull;
}

static ucs_status_t braid_hop_copy(braid_hop_t *hop)
{
    ucs_status_t status;

    if (hop->engine->pass.is_closing) {
        return braid_fail(UCS_ERR_CONNECTION_RESET, "the process is ending");
    }

    status = braid_context_prepare(hop->context);
    if (status != UCS_OK) {
        return status;
    }

    braid_hop_describe_copy(hop, &hop->copy);

    /* The peer's hops need not wait for this one's calls to the driver. */
    if (braid_mover_paced_s(&hop->copy) > 0) {
        braid_channel_signal_all();
    }

    hop->copy.comp.func = braid_hop_copied;
    return braid_copier_start(&hop->engine->copier, hop->context, &hop->copy);
}

static void braid_hop_mapped(braid_completion_t *comp, ucs_status_t status)
{
    braid_hop_t *hop = ucs_container_of(comp, braid_hop_t, copy.comp);

    if (status == UCS_OK) {
        status = braid_hop_copy(hop);
    }
    braid_complete_if_over(&hop->comp, braid_hop_end(hop, status));
}

static ucs_status_t braid_hop_map(braid_hop_t *hop)
{
    const braid_order_t *order = &hop->order;
    const braid_buffer_t *far  = &order->far.buffer;
    ucs_status_t status;

    if (!braid_buffer_is_mappable(far) ||
        !braid_span_holds(far->base, far->size, order->far.address,
                          order->length)) {
        return braid_fail(UCS_ERR_INVALID_ADDR,
                          "the key is for another buffer");
    }

    status = braid_import_get(&hop->engine->mem, hop->context, far,
                              order->import_flags, &hop->import);
    if (status != UCS_OK) {
        return status;
    }

    if (!(order->import_flags & BRAID_IMPORT_FLAG_REQUIRED) &&
        !braid_memory_is_host(order->near.buffer.kind)) {
        braid_import_meet(hop->import, &order->near.buffer);
    }
    hop->copy.comp.func = braid_hop_mapped;
    return braid_import_hold(hop->import, &hop->copy.comp);
}

ucs_status_t braid_hop_start(braid_engine_t *engine, braid_hop_t *hop)
{
    ucs_status_t status = UCS_OK;

    hop->engine = engine;
    hop->import = NULL;
    if (hop->order.far.buffer.owner != engine->process) {
        status = braid_hop_map(hop);
    }
    if (status == UCS_OK) {
        status = braid_hop_copy(hop);
    }
    return braid_hop_end(hop, status);
}
