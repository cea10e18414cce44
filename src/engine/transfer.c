#include "engine/core.h"

#include "base/trace.h"
#include "engine/mapping.h"

/* Little pinned memory goes as if it were pageable. The CPU copies it in no
 * time, and a time-sliced GPU is left to the peer. */
static ucs_status_t braid_transfer_describe(braid_engine_t *engine,
                                            braid_transfer_t *transfer,
                                            braid_context_t **context_p)
{
    braid_buffer_t *buffer = &transfer->local.buffer;
    ucs_status_t status;

    status = braid_buffer_describe(&engine->mem, transfer->local.address,
                                   transfer->length, buffer, context_p);
    if ((status != UCS_OK) || (buffer->kind != BRAID_MEMORY_PINNED) ||
        (transfer->length >= BRAID_MIN_PINNED_BYTES)) {
        return status;
    }

    *buffer = (braid_buffer_t){.owner = buffer->owner, .gpu = BRAID_PCI_NONE};
    return braid_context_get(&engine->copier.contexts, NULL, context_p);
}

ucs_status_t braid_transfer_start(braid_engine_t *engine,
                                  braid_transfer_t *transfer, int is_delegated)
{
    braid_context_t *context;
    ucs_status_t status;
    braid_flow_t *flow;

    assert(transfer->length > 0);
    transfer->last_error.status = UCS_OK;
    transfer->left              = transfer->length;
    transfer->region.id         = 0;
    transfer->choice            = (braid_choice_t){transfer->length,
                                                   .is_delegated = is_delegated};

    if (transfer->remote.buffer.owner == engine->process) {
        status = braid_region_check(&engine->mem, &transfer->remote,
                                    transfer->length);
        if (status != UCS_OK) {
            return status;
        }
    }

    status = braid_transfer_describe(engine, transfer, &context);
    if (status != UCS_OK) {
        return status;
    }

    status = braid_flow_get(engine, context, transfer, &flow);
    if (status != UCS_OK) {
        return status;
    }

    status = braid_chunk_queue(flow, transfer);
    if (status != UCS_OK) {
        return status;
    }

    braid_trace("braid: flow %u: a transfer of %zu bytes", flow->number,
                transfer->length);
    braid_mapping_prepare(flow, transfer);
    braid_flow_activate(flow);
    return UCS_INPROGRESS;
}
