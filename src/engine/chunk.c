#include "engine/core.h"

#include "base/trace.h"
#include "engine/mapping.h"
#include "engine/rail.h"
#include "engine/recall.h"
#include "engine/timeslice.h"

#include <unistd.h>

static braid_chunk_t *braid_chunk_create(braid_flow_t *flow,
                                         braid_transfer_t *transfer,
                                         size_t offset, size_t length)
{
    braid_chunk_t *chunk = ucs_mpool_get(&flow->engine->chunks.pool);

    if (chunk != NULL) {
        chunk->flow     = flow;
        chunk->transfer = transfer;
        chunk->offset   = offset;
        chunk->length   = length;
    }
    return chunk;
}

static void braid_chunk_count(braid_chunks_t *chunks, int64_t num_bytes)
{
    atomic_store_explicit(&chunks->bytes_left, chunks->bytes_left + num_bytes,
                          memory_order_relaxed);
}

ucs_status_t braid_chunk_queue(braid_flow_t *flow, braid_transfer_t *transfer)
{
    braid_chunk_t *chunk = braid_chunk_create(flow, transfer, 0,
                                              transfer->length);

    if (chunk == NULL) {
        return braid_fail_no_memory();
    }

    ucs_list_add_tail(&flow->chunks.queue, &chunk->list);
    braid_sched_queue(&flow->sched, chunk->length);
    braid_chunk_count(&flow->engine->chunks, chunk->length);
    return UCS_OK;
}

static void braid_chunk_requeue(braid_chunk_t *chunk)
{
    ucs_list_add_head(&chunk->flow->chunks.queue, &chunk->list);
    braid_sched_queue(&chunk->flow->sched, chunk->length);
}

static void braid_chunk_retire(braid_chunk_t *chunk)
{
    braid_transfer_t *transfer = chunk->transfer;
    braid_engine_t *engine     = chunk->flow->engine;
    ucs_status_t status        = transfer->status;

    assert(chunk->length <= transfer->left);
    transfer->left -= chunk->length;
    braid_chunk_count(&engine->chunks, -chunk->length);
    ucs_mpool_put(chunk);
    if (transfer->left > 0) {
        return;
    }

    braid_region_remove(&engine->mem, &transfer->region);
    if (status != UCS_OK) {
        braid_fail(status, "%s",
                   transfer->last_error.status ? transfer->last_error.reason :
                                                 ucs_status_string(status));
    }
    if (!transfer->choice.is_delegated) {
        status = braid_failure_hold(engine, transfer, status);
    }
    braid_complete_if_over(&transfer->comp, status);
}

void braid_chunk_drop(braid_chunk_t *chunk)
{
    ucs_list_del(&chunk->list);
    braid_sched_queue(&chunk->flow->sched, -chunk->length);
    braid_chunk_retire(chunk);
}

static braid_address_t braid_chunk_address(const braid_chunk_t *chunk,
                                           int is_remote)
{
    braid_address_t address = {};

    if (chunk->transfer != NULL) {
        address = is_remote ? chunk->transfer->remote : chunk->transfer->local;
    }
    address.address += chunk->offset;
    return address;
}

static braid_copy_hints_t braid_chunk_hints(const braid_chunk_t *chunk)
{
    const braid_railset_t *set    = &chunk->flow->sched.set;
    const braid_plan_path_t *path = &set->rails[chunk->rail].path;
    const braid_plan_hop_t *hop   = &path->hops[chunk->hop_index];
    braid_copy_hints_t hints      = {.flags = BRAID_COPY_FLAG_PART};

    if (chunk->transfer == NULL) {
        return hints;
    }

    hints.flags = (chunk->length < chunk->transfer->length) ? hints.flags : 0;
    hints.flags |= hop->use_kernel ? BRAID_COPY_FLAG_KERNEL_LINK : 0;
    hints.flags |= chunk->ring ? BRAID_COPY_FLAG_RING : 0;
    hints.flags |= set->extra ? BRAID_COPY_FLAG_STRIPED : 0;
    hints.link_s = chunk->length / hop->bytes_per_s;
    hints.rail_s = chunk->length / braid_plan_alone(path);
    return hints;
}

/* The end that a hop touches is its near end. */
static void braid_chunk_make_order(const braid_chunk_t *chunk,
                                   braid_order_t *order)
{
    const braid_railset_t *set = &chunk->flow->sched.set;
    int is_remote              = braid_choice_hop_is_remote(set, chunk->rail,
                                                            chunk->hop_index);

    order->type = BRAID_ORDER_COPY;
    if (chunk->transfer == NULL) {
        order->type = BRAID_ORDER_PROVE;
    } else if (set->rails[chunk->rail].role == BRAID_ROLE_DELEGATED) {
        order->type = BRAID_ORDER_DELEGATE;
    }

    order->length       = chunk->length;
    order->is_pull      = is_remote == set->is_put;
    order->import_flags = braid_mapping_flags(chunk->flow, chunk->transfer,
                                              chunk->rail);
    order->hints        = braid_chunk_hints(chunk);
    order->near         = braid_chunk_address(chunk, is_remote);
    order->far = chunk->ring ? braid_ring_address(chunk->ring, chunk->slots) :
                               braid_chunk_address(chunk, !is_remote);
}

static ucs_status_t braid_chunk_start_hop(braid_chunk_t *chunk)
{
    braid_flow_t *flow = chunk->flow;
    braid_hop_t *hop   = &chunk->hop;
    int is_by_peer     = braid_choice_peer_drives(&flow->sched.set, chunk->rail,
                                                  chunk->hop_index);

    braid_trace("braid: flow %u: %zu bytes at %zu, rail %u, hop %u, by %s",
                flow->number, chunk->length,
                chunk->transfer ? chunk->offset : 0, chunk->rail,
                chunk->hop_index, is_by_peer ? "the peer" : "itself");
    braid_chunk_make_order(chunk, &hop->order);
    if (!is_by_peer) {
        return braid_hop_start(flow->engine, hop);
    }

    hop->order.near.buffer.context = flow->peer_context;
    return braid_request_send(&chunk->request, flow->channel,
                              BRAID_MESSAGE_ORDER, &hop->order,
                              sizeof(hop->order));
}

/* Such a failure says nothing about the rail, which other buffers can use. */
static int braid_chunk_is_buffers_fault(ucs_status_t status)
{
    return (status == UCS_ERR_NO_ELEM) || (status == UCS_ERR_UNSUPPORTED) ||
           (status == UCS_ERR_NO_RESOURCE);
}

static void braid_chunk_failed(braid_chunk_t *chunk, ucs_status_t status)
{
    int went_alone = chunk->hop.order.import_flags & BRAID_IMPORT_FLAG_ALONE;
    braid_transfer_t *transfer = chunk->transfer;
    braid_flow_t *flow         = chunk->flow;

    braid_error_save(&transfer->last_error, status);
    if (status == UCS_ERR_INVALID_ADDR) {
        braid_transfer_stop(transfer, status); /* the caller's fault */
    } else if (!braid_chunk_is_buffers_fault(status) &&
               (braid_flow_status(flow) == UCS_OK)) {
        braid_rail_fail(flow, chunk->rail, status);
    }

    braid_choice_refuse(&flow->sched.set, &transfer->choice, chunk->rail,
                        (status == UCS_ERR_NO_RESOURCE) && !went_alone);
    if (went_alone && transfer->is_put) {
        braid_recall_doubt_rings(flow);
    }
    braid_chunk_requeue(chunk);
}

static void braid_chunk_proved(braid_chunk_t *chunk, ucs_status_t status)
{
    braid_flow_t *flow = chunk->flow;

    if ((status == UCS_OK) && UCS_BIT_GET(flow->sched.opening, chunk->rail)) {
        ucs_debug("braid: flow %u: rail %u is ready", flow->number,
                  chunk->rail);
        braid_sched_opened(&flow->sched, chunk->rail, chunk->ring->buffer.size);
    } else if ((status != UCS_OK) && (braid_flow_status(flow) == UCS_OK)) {
        braid_rail_fail(flow, chunk->rail, status);
    }
}

static void braid_chunk_leave_rail(braid_chunk_t *chunk, ucs_status_t status)
{
    braid_flow_t *flow       = chunk->flow;
    const braid_pass_t *pass = &flow->engine->pass;
    int is_timed = (status == UCS_OK) && (chunk->departed_s > pass->set_up_s);

    braid_trace("braid: flow %u: %zu bytes on rail %u after %.1f us: %s",
                flow->number, chunk->length, chunk->rail,
                1e6 * (pass->now_s - chunk->departed_s),
                ucs_status_string(status));
    if (chunk->ring != NULL) {
        braid_ring_give(chunk->ring, chunk->slots,
                        (status != UCS_OK) &&
                                (braid_flow_status(flow) != UCS_OK));
    }
    if (is_timed) {
        braid_timeslice_note_arrival(flow, chunk->rail, chunk->departed_s);
    }
    braid_sched_arrive(&flow->sched, chunk->rail, chunk->length, is_timed,
                       chunk->departed_s, pass->now_s);
    ucs_list_del(&chunk->list);
}

static void braid_chunk_hopped(braid_chunk_t *chunk, ucs_status_t status)
{
    braid_flow_t *flow       = chunk->flow;
    const braid_rail_t *rail = &flow->sched.set.rails[chunk->rail];

    if ((status == UCS_OK) && !chunk->is_recalled &&
        (++chunk->hop_index < braid_rail_num_hops(rail))) {
        status = braid_chunk_start_hop(chunk);
    }
    if (status == UCS_INPROGRESS) {
        return;
    }

    /* What a recalled chunk has waited tells nothing of its rail. */
    braid_chunk_leave_rail(chunk, (chunk->is_recalled && (status == UCS_OK)) ?
                                          UCS_ERR_CANCELED :
                                          status);
    if (chunk->is_recalled) {
        --flow->chunks.num_recalled;
        ucs_mpool_put(chunk);
    } else if (chunk->transfer == NULL) {
        braid_chunk_proved(chunk, status);
        ucs_mpool_put(chunk);
    } else if (status != UCS_OK) {
        braid_chunk_failed(chunk, status);
    } else {
        /* The peer reports what it has carried as a transfer of its own. */
        if (rail->role != BRAID_ROLE_DELEGATED) {
            braid_report_bytes(&flow->engine->report, rail->path.kind,
                               chunk->length);
        }
        braid_chunk_retire(chunk);
    }
}

static void braid_chunk_copied(braid_completion_t *comp, ucs_status_t status)
{
    braid_chunk_hopped(ucs_container_of(comp, braid_chunk_t, hop.comp), status);
}

static void braid_chunk_replied(braid_completion_t *comp, ucs_status_t status)
{
    braid_chunk_hopped(ucs_container_of(comp, braid_chunk_t, request.comp),
                       status);
}

/* Returns 0 if the rail's ring has no room. */
static int braid_chunk_reserve(braid_chunk_t *chunk, unsigned rail)
{
    chunk->rail = rail;
    chunk->ring = chunk->flow->rails.rings[rail];
    if (chunk->ring != NULL) {
        chunk->slots = braid_ring_take(chunk->ring, chunk->length,
                                       braid_recall_slots(chunk->flow));
    }
    return (chunk->ring == NULL) || (chunk->slots != 0);
}

/* Makes a chunk that has its place on a rail, or returns NULL. */
static braid_chunk_t *braid_chunk_cut(braid_flow_t *flow,
                                      braid_transfer_t *transfer, size_t offset,
                                      size_t length, unsigned rail)
{
    braid_chunk_t *chunk = braid_chunk_create(flow, transfer, offset, length);

    if ((chunk != NULL) && !braid_chunk_reserve(chunk, rail)) {
        ucs_mpool_put(chunk);
        return NULL;
    }
    return chunk;
}

static void braid_chunk_launch(braid_chunk_t *chunk)
{
    braid_flow_t *flow = chunk->flow;

    chunk->hop_index         = 0;
    chunk->departed_s        = flow->engine->pass.now_s;
    chunk->is_recalled       = 0;
    chunk->hop.comp.func     = braid_chunk_copied;
    chunk->hop.context       = flow->context;
    chunk->hop.near_pid      = 0;
    chunk->hop.import        = NULL;
    chunk->request.comp.func = braid_chunk_replied;
    chunk->request.channel   = NULL;
    memset(&chunk->recall, 0, sizeof(chunk->recall));

    ucs_list_add_tail(&flow->chunks.departed, &chunk->list);
    braid_sched_depart(&flow->sched, chunk->rail, chunk->length,
                       chunk->departed_s);
    braid_complete_if_over(&chunk->hop.comp, braid_chunk_start_hop(chunk));
}

int braid_chunk_depart(braid_chunk_t *chunk, unsigned rail, size_t length)
{
    braid_transfer_t *transfer = chunk->transfer;
    braid_flow_t *flow         = chunk->flow;
    braid_chunk_t *part        = chunk;

    assert((length > 0) && (length <= chunk->length));
    if (braid_mapping_open_local(flow, transfer, rail) != UCS_OK) {
        return 0;
    }

    if (length == chunk->length) {
        if (!braid_chunk_reserve(chunk, rail)) {
            return 0;
        }
        ucs_list_del(&chunk->list);
    } else {
        part = braid_chunk_cut(flow, transfer, chunk->offset, length, rail);
        if (part == NULL) {
            return 0;
        }
        chunk->offset += length;
        chunk->length -= length;
    }

    braid_recall_note_departure(flow);
    braid_chunk_launch(part);
    return 1;
}

void braid_chunk_prove(braid_flow_t *flow, unsigned rail)
{
    braid_engine_t *engine = flow->engine;
    uint64_t seed = braid_hash(engine->process, ++engine->chunks.num_proofs);
    braid_chunk_t *chunk = braid_chunk_cut(flow, NULL, seed, BRAID_PROOF_BYTES,
                                           rail);

    if (chunk != NULL) {
        braid_sched_queue(&flow->sched, chunk->length);
        braid_chunk_launch(chunk);
    }
}

void braid_chunk_recall(braid_chunk_t *chunk)
{
    braid_chunk_t *again = braid_chunk_create(chunk->flow, chunk->transfer,
                                              chunk->offset, chunk->length);

    if (again != NULL) {
        braid_chunk_requeue(again);
        ucs_list_del(&chunk->list);
        ucs_list_head_init(&chunk->list);
        chunk->transfer    = NULL;
        chunk->is_recalled = 1;
        ++chunk->flow->chunks.num_recalled;
    }
}

static const char *braid_chunk_awaited(const braid_chunk_t *chunk)
{
    if (chunk->request.channel != NULL) {
        return "that process to copy them; is it stopped, or its GPU busy?";
    } else if (braid_hop_awaits_import(&chunk->hop)) {
        return "the handle of another process's memory; is it stopped?";
    }
    return "this process's GPU to copy them";
}

void braid_chunk_warn_if_slow(braid_flow_t *flow)
{
    const braid_railset_t *set  = &flow->sched.set;
    const braid_chunk_t *oldest = ucs_list_head(&flow->chunks.departed,
                                                braid_chunk_t, list);

    if (flow->chunks.has_warned || ucs_list_is_empty(&flow->chunks.departed) ||
        (flow->engine->pass.now_s < oldest->departed_s + BRAID_SLOW_CHUNK_S)) {
        return;
    }

    flow->chunks.has_warned = 1;
    ucs_warn("braid: %zu bytes on the %s rail %s pid %d have waited %.0f s for "
             "%s",
             oldest->length,
             braid_rail_names[set->rails[oldest->rail].path.kind],
             set->is_put ? "to" : "from",
             flow->channel ? flow->channel->pid : getpid(), BRAID_SLOW_CHUNK_S,
             braid_chunk_awaited(oldest));
}
