#include "engine/schedule.h"

#include "copy/mover.h"
#include "engine/core.h"
#include "engine/rail.h"
#include "engine/recall.h"
#include "plan/share.h"

#include <ucs/arch/bitops.h>
#include <ucs/debug/log_def.h>
#include <ucs/sys/math.h>

/* Without the context's own streams, the copies of further rails would only
 * queue behind the main rail's. */
static uint32_t braid_schedule_extras(braid_flow_t *flow, double now_s)
{
    if (!braid_sched_may_stripe(&flow->sched) || !flow->context->has_rsc) {
        return 0;
    }
    return braid_sched_extras(&flow->sched, braid_rail_contended(flow, now_s),
                              now_s);
}

/* For a transfer that no rail is left to carry. Returns 0 if it has to wait. */
static int braid_schedule_retry(braid_flow_t *flow, braid_transfer_t *transfer)
{
    /* What is in flight may itself be waiting for this transfer: in the queue
     * of the peer that has delegated it, or behind a stuck peer's kernel. */
    if ((flow->sched.in_flight > 0) && !transfer->choice.is_delegated &&
        !(flow->sched.set.is_put && braid_recall_peer_is_stuck(flow))) {
        return 0;
    }

    if (braid_choice_retry(&transfer->choice)) {
        braid_sched_retry(&flow->sched);
        return 1;
    }

    if (transfer->last_error.status == UCS_OK) {
        transfer->last_error = flow->rails.last_error;
    }
    ucs_error("braid: no rail can carry %zu bytes: %s", transfer->length,
              transfer->last_error.reason);
    braid_transfer_stop(transfer, UCS_ERR_IO_ERROR);
    return 1;
}

/* Lets a rail claim the start of the chunk. Returns 0 if none can now. */
static int braid_schedule_claim(braid_flow_t *flow, braid_chunk_t *chunk,
                                uint32_t extras, uint32_t *full, double now_s)
{
    braid_transfer_t *transfer    = chunk->transfer;
    braid_share_request_t request = {.length = chunk->length,
                                     .full   = *full,
                                     .now_s  = now_s};
    uint32_t tiers[BRAID_CHOICE_TIERS];
    braid_choice_state_t state;
    unsigned rail;
    size_t length;
    int main_rail;

    state.down            = flow->sched.down;
    state.peer_is_stuck   = braid_recall_peer_is_stuck(flow);
    state.kernel_has_room = transfer->choice.short_lived &&
                            braid_mover_kernel_has_room(flow->context);
    braid_choice_tiers(&flow->sched.set, &transfer->choice, &state, tiers);

    main_rail = braid_sched_main_rail(&flow->sched, tiers, now_s);
    if (main_rail < 0) {
        return braid_schedule_retry(flow, transfer);
    }

    flow->main_rail = main_rail;
    if (!UCS_BIT_GET(flow->sched.ready & ~*full, main_rail)) {
        return 0;
    }

    request.main_rail = main_rail;
    request.extras = extras & flow->sched.ready & tiers[BRAID_CHOICE_TIERS - 1];
    request.address = chunk->offset + (transfer->is_put ?
                                               transfer->remote.address :
                                               transfer->local.address);
    length          = braid_share_claim(&flow->sched, &request, &rail);
    if ((length > 0) && !braid_chunk_depart(chunk, rail, length)) {
        *full |= UCS_BIT(rail);
    }
    return length > 0;
}

static void braid_schedule_flow(braid_flow_t *flow, double now_s)
{
    uint32_t extras = 0, full = 0;
    braid_chunk_t *chunk;
    unsigned i;

    if (braid_flow_status(flow) == UCS_OK) {
        braid_rail_check_rings(flow);
        extras = braid_schedule_extras(flow, now_s);
    }

    while (!ucs_list_is_empty(&flow->chunks.queue)) {
        chunk = ucs_list_head(&flow->chunks.queue, braid_chunk_t, list);
        braid_transfer_stop(chunk->transfer, braid_flow_status(flow));
        if (chunk->transfer->status != UCS_OK) {
            braid_chunk_drop(chunk);
        } else if (!braid_schedule_claim(flow, chunk, extras, &full, now_s)) {
            break;
        }
    }

    ucs_for_each_bit(i, flow->sched.opening) {
        if ((braid_flow_status(flow) == UCS_OK) && braid_rail_open(flow, i)) {
            braid_chunk_prove(flow, i);
        }
    }
}

unsigned braid_schedule_progress(braid_engine_t *engine)
{
    double now_s = engine->pass.now_s, since_s;
    braid_flow_t *flow, *next;
    unsigned count = 0;

    ucs_list_for_each_safe(flow, next, &engine->flows.active, active) {
        size_t queued = flow->sched.queued;

        if (queued > 0) {
            braid_sched_update_round(&flow->sched, now_s);
            braid_schedule_flow(flow, now_s);
            count += flow->sched.queued != queued;
        }
        braid_recall_check(flow);
        braid_chunk_warn_if_slow(flow);
        braid_rail_claim_links(flow);

        since_s = braid_sched_watched_since_s(&flow->sched, now_s);
        if (since_s > 0) {
            braid_sched_end_watch(&flow->sched,
                                  braid_rail_contended(flow, since_s));
        }

        if (braid_sched_update_round(&flow->sched, now_s)) {
            braid_pass_due(&engine->pass, 0);
        } else {
            braid_flow_deactivate(flow);
        }
    }
    return count;
}
