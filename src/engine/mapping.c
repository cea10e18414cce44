#include "engine/mapping.h"

#include "engine/core.h"
#include "engine/recall.h"
#include "engine/timeslice.h"

static int braid_mapping_goes_alone(const braid_flow_t *flow)
{
    return braid_choice_goes_alone(&flow->sched.set,
                                   braid_recall_peer_is_stuck(flow));
}

unsigned braid_mapping_flags(const braid_flow_t *flow,
                             const braid_transfer_t *transfer, unsigned rail)
{
    const braid_railset_t *set = &flow->sched.set;
    braid_role_t role          = set->rails[rail].role;
    unsigned flags             = 0;

    if (transfer == NULL) {
        return BRAID_IMPORT_FLAG_REQUIRED |
               (braid_railset_opens_late(set, rail) ?
                        BRAID_IMPORT_FLAG_BACKGROUND :
                        0);
    } else if (braid_roles[role].has_ring ||
               (transfer->choice.num_retries > 0)) {
        flags = BRAID_IMPORT_FLAG_REQUIRED;
    } else if (UCS_BIT_GET(set->as_stock, rail)) {
        flags = BRAID_IMPORT_FLAG_AS_STOCK;
    }

    /* A get goes alone only if the peer is stuck. A put can try a ring first.
     */
    if ((role == BRAID_ROLE_DIRECT) && braid_mapping_goes_alone(flow)) {
        flags |= BRAID_IMPORT_FLAG_ALONE;
        if (!set->is_put || (flags & BRAID_IMPORT_FLAG_REQUIRED)) {
            flags |= BRAID_IMPORT_FLAG_FORCED;
        }
    }
    return flags;
}

ucs_status_t braid_mapping_open_local(braid_flow_t *flow,
                                      braid_transfer_t *transfer, unsigned rail)
{
    const braid_role_info_t *role =
            &braid_roles[flow->sched.set.rails[rail].role];
    ucs_status_t status;

    if (!role->is_by_peer || role->has_ring || (transfer->region.id != 0)) {
        return UCS_OK;
    }

    status = braid_region_add(&flow->engine->mem, &transfer->region,
                              transfer->local.address, transfer->length, -1);
    braid_region_bind(&transfer->region, &transfer->local.buffer);
    return status;
}

/* This is no safe moment: the peer's get may be one-sided, for which stock UCX
 * maps nothing here, or the send may have ended by now. */
void braid_mapping_handle_new(braid_engine_t *engine,
                              const braid_channel_t *channel,
                              const braid_message_t *message)
{
    const braid_buffer_t *buffer = (const void *)message->payload;

    if (buffer->owner == channel->process) {
        braid_stock_replace(&engine->mem, NULL, buffer);
    }
}

static int braid_mapping_stock_is_sure_to_map(const braid_railset_t *set,
                                              const braid_transfer_t *transfer)
{
    if (transfer->choice.is_delegated ||
        !transfer->remote.buffer.close_stalls) {
        return 0;
    }
    return (set->is_one_sided && set->is_put) ||
           ((set->as_stock & set->roles[BRAID_ROLE_DIRECT]) &&
            (transfer->length > BRAID_STOCK_STAGED_BYTES));
}

/* Where stock UCX is sure to stall for the remote buffer, braid closes the
 * stale mappings that would keep it from mapping that buffer too. */
static void braid_mapping_follow_stock(const braid_flow_t *flow,
                                       const braid_transfer_t *transfer)
{
    const braid_buffer_t *buffer = &transfer->remote.buffer;
    braid_mem_t *mem             = &flow->engine->mem;
    braid_stock_action_t action  = braid_stock_replace(mem, flow->context,
                                                       buffer);

    if ((action == BRAID_STOCK_HAS_IT) ||
        !braid_mapping_stock_is_sure_to_map(&flow->sched.set, transfer)) {
        return;
    }

    braid_stock_add(mem, flow->context, buffer);
    if ((action == BRAID_STOCK_CLOSES) && !transfer->is_late) {
        if (braid_mapping_goes_alone(flow)) {
            braid_block_clear_way(mem, flow->context, buffer);
        }
        braid_block_make_room(mem, flow->context, buffer->owner);
    }
}

static int braid_mapping_lasts(const braid_flow_t *flow,
                               const braid_buffer_t *buffer)
{
    return braid_lifetime_note(&flow->engine->mem.lifetimes, buffer, flow->key,
                               flow->idle_since_s, flow->engine->pass.now_s);
}

static void braid_mapping_prepare_remote(const braid_flow_t *flow,
                                         braid_transfer_t *transfer,
                                         uint32_t direct)
{
    const braid_buffer_t *buffer = &transfer->remote.buffer;
    const braid_railset_t *set   = &flow->sched.set;
    unsigned flags = (set->as_stock & direct) ? BRAID_IMPORT_FLAG_AS_STOCK : 0;
    braid_mem_t *mem = &flow->engine->mem;
    braid_import_t *import;

    if (braid_import_exists(mem, flow->context, buffer)) {
        return;
    }

    transfer->choice.is_over_quota = !braid_import_is_allowed(mem, buffer,
                                                              flags);
    if (!braid_mapping_lasts(flow, buffer)) {
        transfer->choice.short_lived |= direct;
    } else if (!transfer->choice.is_over_quota && (set->extra != 0)) {
        /* Map it now, so that a later transfer does not wait for that. */
        braid_import_get(mem, flow->context, buffer, flags, &import);
    }
}

void braid_mapping_prepare(braid_flow_t *flow, braid_transfer_t *transfer)
{
    const braid_buffer_t *local = &transfer->local.buffer;
    const braid_railset_t *set  = &flow->sched.set;
    uint32_t by_peer            = set->roles[BRAID_ROLE_PEER_DIRECT];

    if ((flow->channel != NULL) &&
        (transfer->remote.buffer.kind == BRAID_MEMORY_EXPORTABLE)) {
        braid_mapping_follow_stock(flow, transfer);
    }
    if (set->roles[BRAID_ROLE_DIRECT] != 0) {
        braid_mapping_prepare_remote(flow, transfer,
                                     set->roles[BRAID_ROLE_DIRECT]);
    }

    if ((by_peer != 0) && !braid_mapping_lasts(flow, local)) {
        transfer->choice.short_lived |= by_peer;

        /* Stock UCX may answer such a get with the peer's put. */
        if (!set->is_put && !set->is_one_sided) {
            braid_message_send(flow->channel, BRAID_MESSAGE_NEW, 0, local,
                               sizeof(*local), NULL);
        }
    }
    transfer->choice.peer_has_timeslice = braid_timeslice_count_transfer(flow);
}
