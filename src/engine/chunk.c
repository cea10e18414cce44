#include "engine/chunk.h"

#include "engine/choice.h"
#include "engine/recall.h"
#include "engine/report.h"
#include "engine/turn.h"

#include <ucs/debug/log_def.h>
#include <ucs/sys/string.h>

#include <unistd.h>

#define BRAID_CHUNK_PATIENCE_S 5.0

ucs_mpool_t braid_chunks;

_Atomic size_t braid_chunk_bytes_left;

static braid_chunk_t *braid_chunk_create(braid_route_t *route,
                                         braid_transfer_t *transfer,
                                         size_t offset, size_t length)
{
    braid_chunk_t *chunk = ucs_mpool_get(&braid_chunks);

    if (chunk != NULL) {
        chunk->route    = route;
        chunk->transfer = transfer;
        chunk->offset   = offset;
        chunk->length   = length;
    }
    return chunk;
}

ucs_status_t braid_chunk_queue(braid_route_t *route, braid_transfer_t *transfer)
{
    braid_chunk_t *chunk = braid_chunk_create(route, transfer, 0,
                                              transfer->length);

    if (chunk == NULL) {
        return braid_fail(UCS_ERR_NO_MEMORY, "out of host memory");
    }
    ucs_list_add_tail(&route->queue, &chunk->list);
    atomic_store_explicit(&braid_chunk_bytes_left,
                          braid_chunk_bytes_left + chunk->length,
                          memory_order_relaxed);
    route->queued += chunk->length;
    return UCS_OK;
}

static void braid_chunk_retire(braid_chunk_t *chunk)
{
    braid_transfer_t *transfer = chunk->transfer;

    transfer->left -= chunk->length;
    atomic_store_explicit(&braid_chunk_bytes_left,
                          braid_chunk_bytes_left - chunk->length,
                          memory_order_relaxed);
    ucs_mpool_put(chunk);
    if (transfer->left == 0) {
        braid_range_remove(&transfer->range);
        if (transfer->status != UCS_OK) {
            braid_fail(transfer->status, "%s",
                       transfer->reason[0] ?
                               transfer->reason :
                               ucs_status_string(transfer->status));
        }
        transfer->done(transfer, transfer->status);
    }
}

void braid_chunk_drop(braid_chunk_t *chunk)
{
    ucs_list_del(&chunk->list);
    chunk->route->queued -= chunk->length;
    braid_chunk_retire(chunk);
}

/* Where the chunk lies at this end of its route, or at the peer's */
static braid_place_t braid_chunk_place(const braid_chunk_t *chunk, int at_peer)
{
    braid_place_t place = {.key.device = chunk->route->peer_device};

    if (chunk->transfer != NULL) {
        place = at_peer ? chunk->transfer->remote : chunk->transfer->local;
    }
    place.address += chunk->offset;
    return place;
}

/* Of two hops, the source's process pushes the first and the target's pulls. */
static void braid_chunk_start_hop(braid_chunk_t *chunk)
{
    braid_route_t *route = chunk->route;
    braid_order_t *order = &chunk->hop.order;
    braid_rail_t *rail   = chunk->rail;
    int at_peer = rail->ring ? (chunk->step == (unsigned)route->is_put) :
                               rail->by_peer;

    order->length       = chunk->length;
    order->flags        = (at_peer == route->is_put) ? BRAID_ORDER_PULL : 0;
    order->duration_dus = 0;
    if (chunk->transfer == NULL) {
        order->flags |= BRAID_ORDER_PROVE | BRAID_ORDER_NEEDED;
        order->flags |= rail->opens_late ? BRAID_ORDER_EXTRA : 0;
    } else if (rail->delegates) {
        order->flags |= BRAID_ORDER_DELEGATE;
    } else {
        order->flags |= braid_choice_flags(rail, chunk->transfer);
        order->flags |= (rail->stands_alone && braid_recall_goes_alone(route)) ?
                                BRAID_ORDER_ALONE :
                                0;
        braid_rail_tune_order(rail, chunk->step,
                              chunk->length < chunk->transfer->length,
                              route->has_extras, order);
    }
    order->near = braid_chunk_place(chunk, at_peer);
    order->far  = rail->ring ? braid_ring_place(rail->ring, chunk->slots) :
                               braid_chunk_place(chunk, !at_peer);

    if (at_peer || rail->by_peer) {
        order->near.key.device = route->peer_device;
        braid_hop_send(&chunk->hop, route->channel);
    } else {
        braid_hop_run(&chunk->hop, route->device);
    }
}

void braid_chunk_blame(braid_transfer_t *transfer)
{
    ucs_strncpy_zero(transfer->reason, braid_reason(),
                     sizeof(transfer->reason));
}

/* Such a failure says nothing about the rail, which other buffers can use. */
static int braid_chunk_is_buffers_fault(ucs_status_t status)
{
    return (status == UCS_ERR_NO_ELEM) || (status == UCS_ERR_UNSUPPORTED) ||
           (status == UCS_ERR_NO_RESOURCE);
}

static void braid_chunk_failed(braid_chunk_t *chunk, ucs_status_t status)
{
    braid_transfer_t *transfer = chunk->transfer;
    braid_route_t *route       = chunk->route;

    braid_chunk_blame(transfer);
    if (status == UCS_ERR_INVALID_ADDR) {
        transfer->status = status; /* the caller's fault */
    } else if (!braid_chunk_is_buffers_fault(status) &&
               (braid_route_status(route) == UCS_OK)) {
        braid_rail_fail(chunk->rail, status);
    }

    if ((status == UCS_ERR_NO_RESOURCE) && chunk->rail->stands_alone &&
        (transfer->num_rounds == 0) &&
        !(chunk->hop.order.flags & BRAID_ORDER_ALONE)) {
        transfer->put_off |= UCS_BIT(0);
    } else {
        transfer->refused |= UCS_BIT(chunk->rail - route->rails);
    }
    if (route->is_put && chunk->rail->stands_alone) {
        braid_recall_doubt_rings(route);
    }
    ucs_list_add_head(&route->queue, &chunk->list);
    route->queued += chunk->length;
}

static void braid_chunk_hopped(braid_hop_t *hop, ucs_status_t status)
{
    braid_chunk_t *chunk = ucs_container_of(hop, braid_chunk_t, hop);
    braid_route_t *route = chunk->route;
    braid_rail_t *rail   = chunk->rail;
    int is_lost = (status != UCS_OK) && (braid_route_status(route) != UCS_OK);

    if (chunk->is_recalled) {
        status = UCS_ERR_CANCELED;
    }

    if (rail->ring != NULL) {
        if ((status == UCS_OK) && (chunk->step++ == 0)) {
            braid_chunk_start_hop(chunk);
            return;
        }
        braid_ring_give(rail->ring, chunk->slots, is_lost);
    }

    if (rail->takes_turns && (chunk->departed_s >= rail->arrival_s) &&
        (chunk->departed_s > braid_state.set_up_s)) {
        braid_turn_waited(route->channel, braid_state.now_s - rail->finish_s);
    }

    ucs_list_del(&chunk->list);
    route->in_flight -= chunk->length;
    braid_rail_arrive(rail, chunk->length, chunk->departed_s, status);

    if (chunk->is_recalled) {
        --route->num_recalled;
        ucs_mpool_put(chunk);
    } else if (chunk->transfer == NULL) {
        if ((status != UCS_OK) && !is_lost) {
            braid_rail_fail(rail, status);
        } else if ((status == UCS_OK) && (rail->state == BRAID_RAIL_PROVING)) {
            rail->state = BRAID_RAIL_READY;
        }
        ucs_mpool_put(chunk);
    } else if (status == UCS_OK) {
        braid_report_bytes(rail->plan.kind,
                           rail->delegates ? 0 : chunk->length);
        braid_chunk_retire(chunk);
    } else {
        braid_chunk_failed(chunk, status);
    }
}

static void braid_chunk_launch(braid_chunk_t *chunk, braid_rail_t *rail,
                               uint64_t slots)
{
    chunk->rail        = rail;
    chunk->slots       = slots;
    chunk->step        = 0;
    chunk->num_checks  = 0;
    chunk->tried_s     = 0;
    chunk->is_recalled = 0;
    chunk->departed_s  = braid_state.now_s;
    chunk->hop.done    = braid_chunk_hopped;
    ucs_list_add_tail(&chunk->route->departed, &chunk->list);
    chunk->route->in_flight += chunk->length;
    braid_rail_depart(rail, chunk->length);
    braid_chunk_start_hop(chunk);
}

int braid_chunk_depart(braid_chunk_t *chunk, braid_rail_t *rail, size_t length)
{
    braid_transfer_t *transfer = chunk->transfer;
    braid_chunk_t *part        = chunk;
    uint64_t slots             = 0;

    if (rail->by_peer && !rail->ring && (transfer->range.id == 0)) {
        if (braid_range_add(&transfer->range, transfer->local.address,
                            transfer->length) != UCS_OK) {
            return 0;
        }
        braid_key_bind(&transfer->local.key, &transfer->range);
    }

    if (rail->ring &&
        !(slots = braid_ring_take(rail->ring, length,
                                  braid_recall_slots(chunk->route)))) {
        return 0;
    }

    if (length == chunk->length) {
        ucs_list_del(&chunk->list);
    } else if ((part = braid_chunk_create(chunk->route, transfer, chunk->offset,
                                          length))) {
        chunk->offset += length;
        chunk->length -= length;
    } else {
        if (rail->ring != NULL) {
            braid_ring_give(rail->ring, slots, 0);
        }
        return 0;
    }

    part->route->queued -= length;
    part->route->num_starved = 0;
    braid_chunk_launch(part, rail, slots);
    return 1;
}

void braid_chunk_recall(braid_chunk_t *chunk)
{
    braid_route_t *route = chunk->route;
    braid_chunk_t *again = braid_chunk_create(route, chunk->transfer,
                                              chunk->offset, chunk->length);

    if (again == NULL) {
        return;
    }

    ucs_list_add_head(&route->queue, &again->list);
    route->queued += again->length;

    ucs_list_del(&chunk->list);
    ucs_list_head_init(&chunk->list);
    chunk->transfer    = NULL;
    chunk->is_recalled = 1;
    ++route->num_recalled;
}

void braid_chunk_prove(braid_route_t *route, braid_rail_t *rail)
{
    static uint64_t count;
    uint64_t seed  = braid_mix(braid_state.process, ++count);
    uint64_t slots = braid_ring_take(rail->ring, BRAID_PROOF_BYTES,
                                     braid_recall_slots(route));
    braid_chunk_t *chunk;

    if (slots &&
        (chunk = braid_chunk_create(route, NULL, seed, BRAID_PROOF_BYTES))) {
        rail->state = BRAID_RAIL_PROVING;
        braid_chunk_launch(chunk, rail, slots);
    } else {
        braid_ring_give(rail->ring, slots, 0);
    }
}

void braid_chunk_watch(braid_route_t *route)
{
    const braid_chunk_t *oldest = ucs_list_head(&route->departed, braid_chunk_t,
                                                list);

    if (route->has_complained || ucs_list_is_empty(&route->departed) ||
        (braid_state.now_s < oldest->departed_s + BRAID_CHUNK_PATIENCE_S)) {
        return;
    }

    route->has_complained = 1;
    ucs_warn("braid: %zu bytes on the %s rail %s pid %d have waited %.0f s for "
             "%s",
             oldest->length, braid_rail_names[oldest->rail->plan.kind],
             route->is_put ? "to" : "from",
             route->channel ? route->channel->pid : getpid(),
             BRAID_CHUNK_PATIENCE_S, braid_hop_awaited(&oldest->hop));
}
