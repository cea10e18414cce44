#include "engine/transfer.h"

#include "engine/batch.h"
#include "engine/choice.h"
#include "engine/chunk.h"
#include "engine/recall.h"
#include "engine/state.h"

#include <ucs/arch/bitops.h>
#include <ucs/debug/log_def.h>

/* Less traffic than this is over before a second rail has started. */
#define BRAID_TRANSFER_MIN_STRIPED (768ul << 10)

/* Less pinned memory goes as if it were pageable. The CPU copies it in no time,
 * and the GPU is left to the peer, with which it may be taking turns. */
#define BRAID_TRANSFER_MIN_PINNED (16ul << 10)

/* How often all rails get another chance before a transfer fails */
#define BRAID_TRANSFER_ROUNDS 2

static braid_rail_state_t braid_transfer_open_rail(braid_route_t *route,
                                                   braid_rail_t *rail)
{
    if ((braid_rail_open(rail, route->device) == BRAID_RAIL_OPENING) &&
        (rail->ring->status == UCS_OK)) {
        braid_chunk_prove(route, rail);
    }
    return rail->state;
}

/* The rails that the transfer may not take now, as a bit mask */
static uint32_t braid_transfer_closed(const braid_route_t *route,
                                      const braid_transfer_t *transfer)
{
    uint32_t closed = transfer->refused;

    if (transfer->num_rounds > 0) {
        return closed;
    }
    if (!braid_recall_goes_alone(route)) {
        closed |= transfer->put_off;
    }
    return closed | braid_recall_barred(route, transfer);
}

/* It may not be ready yet, but nobody waits for a third process. */
static braid_rail_t *braid_transfer_first_rail(braid_route_t *route,
                                               const braid_transfer_t *transfer,
                                               uint32_t skipped)
{
    for (unsigned rank = 0; rank < route->num_rails; ++rank) {
        unsigned i         = (rank < 2) ? (rank ^ transfer->yields) : rank;
        braid_rail_t *rail = &route->rails[i];

        if (!(skipped & UCS_BIT(i)) &&
            (braid_transfer_open_rail(route, rail) != BRAID_RAIL_DOWN) &&
            ((rail->state == BRAID_RAIL_READY) ||
             !braid_rail_is_borrowed(rail))) {
            return rail;
        }
    }
    return NULL;
}

/*
 * Only the bounce rail keeps up with a direct one, and only while the GPU has
 * room for its kernel. Otherwise a new buffer is mapped after all.
 */
static braid_rail_t *braid_transfer_main_rail(braid_route_t *route,
                                              const braid_transfer_t *transfer)
{
    uint32_t closed  = braid_transfer_closed(route, transfer);
    uint32_t skipped = closed | transfer->shunned;
    braid_rail_t *rail;

    if (transfer->shunned && braid_batch_is_welcome(route->device)) {
        for (unsigned i = 0; i < route->num_rails; ++i) {
            if ((route->rails[i].plan.kind == BRAID_RAIL_RELAY) ||
                (route->rails[i].plan.kind == BRAID_RAIL_HOST)) {
                skipped |= UCS_BIT(i);
            }
        }
        rail = braid_transfer_first_rail(route, transfer, skipped);
        if (rail != NULL) {
            return rail;
        }
    }
    return braid_transfer_first_rail(route, transfer, closed);
}

/* Finds the rails that can help now. No traffic waits for one to be set up.
 * Without the kit's streams, their copies would only queue behind the others.
 */
static uint32_t braid_transfer_extra_rails(braid_route_t *route)
{
    uint32_t extras = 0;

    if (!route->has_extras || (braid_route_status(route) != UCS_OK) ||
        (route->device->kit_state != BRAID_KIT_THERE) ||
        (route->queued + route->in_flight < BRAID_TRANSFER_MIN_STRIPED)) {
        return 0;
    }

    for (unsigned i = 0; i < route->num_rails; ++i) {
        braid_rail_t *rail = &route->rails[i];

        if (rail->is_extra &&
            (!braid_rail_is_contended(rail, route->id,
                                      braid_route_age_s(route)) ||
             (rail->state == BRAID_RAIL_NEW)) &&
            (braid_transfer_open_rail(route, rail) == BRAID_RAIL_READY)) {
            extras |= UCS_BIT(i);
        }
    }
    return extras;
}

/* What was delegated is not handed back, and is meant for the bounce rail. */
static uint32_t braid_transfer_barred(const braid_route_t *route,
                                      const braid_transfer_t *transfer)
{
    uint32_t barred = 0;

    for (unsigned i = 0; transfer->is_delegated && (i < route->num_rails);
         ++i) {
        const braid_rail_t *rail = &route->rails[i];

        if (rail->delegates || ((rail->plan.kind != BRAID_RAIL_BOUNCE) &&
                                (transfer->num_rounds == 0))) {
            barred |= UCS_BIT(i);
        }
    }
    return barred;
}

static void braid_transfer_run_out(braid_route_t *route,
                                   braid_transfer_t *transfer)
{
    if (transfer->reason[0] == '\0') {
        /* No chunk could leave, so the last rail opened has the reason. */
        braid_chunk_blame(transfer);
    }
    if (++transfer->num_rounds > BRAID_TRANSFER_ROUNDS) {
        ucs_error("braid: no rail can carry %zu bytes: %s", transfer->length,
                  transfer->reason);
        transfer->status = UCS_ERR_IO_ERROR;
        return;
    }

    transfer->refused = braid_transfer_barred(route, transfer);
    transfer->shunned = 0;
    for (unsigned i = 0; i < route->num_rails; ++i) {
        route->rails[i].retry_s = 0;
    }
}

/* Lets one rail claim the start of the chunk. Returns 0 if none can now. */
static int braid_transfer_claim(braid_chunk_t *chunk, braid_rail_t *main_rail,
                                uint32_t extras, uint32_t *full)
{
    braid_transfer_t *transfer                 = chunk->transfer;
    braid_route_t *route                       = chunk->route;
    braid_plan_queue_t queue                   = {.queued  = route->queued,
                                                  .length  = chunk->length,
                                                  .address = (route->is_put ?
                                                                      transfer->remote.address :
                                                                      transfer->local.address) +
                                                             chunk->offset};
    braid_rail_t *rails[BRAID_ROUTE_MAX_RAILS] = {main_rail};
    braid_plan_load_t loads[BRAID_ROUTE_MAX_RAILS];
    unsigned count = 1, i;
    size_t length;

    braid_rail_load(main_rail, &loads[0]);
    if (chunk->length >= BRAID_PLAN_MIN_CHUNK) {
        extras &= ~braid_transfer_closed(route, transfer);
        ucs_for_each_bit(i, extras) {
            if ((&route->rails[i] != main_rail) &&
                (route->rails[i].state == BRAID_RAIL_READY)) {
                rails[count] = &route->rails[i];
                braid_rail_load(rails[count], &loads[count]);
                loads[count++].is_full = UCS_BIT_GET(*full, i);
            }
        }
    }

    queue.age_s     = braid_route_age_s(route);
    queue.is_shared = route->has_extras &&
                      (chunk->length >= BRAID_PLAN_MIN_CHUNK);

    length = braid_plan_claim(loads, count, &queue, &i);
    if ((length == 0) || braid_chunk_depart(chunk, rails[i], length)) {
        return length != 0;
    }

    *full |= UCS_BIT(rails[i] - route->rails);
    return i != 0;
}

static unsigned braid_transfer_schedule(braid_route_t *route)
{
    braid_rail_t *main_rail = NULL;
    uint32_t extras = braid_transfer_extra_rails(route), full = 0;
    size_t queued = route->queued;

    if (route->active_since_s == 0) {
        route->active_since_s = braid_state.now_s;
    }

    while (!ucs_list_is_empty(&route->queue)) {
        braid_chunk_t *chunk       = ucs_list_head(&route->queue, braid_chunk_t,
                                                   list);
        braid_transfer_t *transfer = chunk->transfer;

        transfer->status = transfer->status ?: braid_route_status(route);
        if (transfer->status != UCS_OK) {
            braid_chunk_drop(chunk);
        } else if ((main_rail = braid_transfer_main_rail(route, transfer))) {
            if ((main_rail->state != BRAID_RAIL_READY) ||
                !braid_transfer_claim(chunk, main_rail, extras, &full)) {
                break;
            }
        } else if ((route->in_flight == 0) || transfer->is_delegated ||
                   braid_recall_shuns_rings(route)) {
            /* What is in flight may be waiting in the peer's queue for this. */
            braid_transfer_run_out(route, transfer);
        } else {
            break;
        }
    }

    if (main_rail != NULL) {
        route->main_rail = main_rail - route->rails;
    }
    return route->queued != queued;
}

/* Small traffic stays out of the ledger. */
static void braid_transfer_keep_ledger(braid_route_t *route)
{
    const braid_rail_t *main_rail = &route->rails[route->main_rail];

    for (unsigned i = 0; route->has_extras && (i < route->num_rails); ++i) {
        braid_rail_watch(&route->rails[i], route->id, braid_route_age_s(route),
                         route->queued + route->in_flight == 0);
    }

    if ((route->claimed_s != main_rail->finish_s) &&
        ((main_rail->backlog >= BRAID_PLAN_MIN_CHUNK) ||
         (route->claimed_s > braid_state.now_s))) {
        route->claimed_s = main_rail->finish_s;
        for (unsigned i = 0; i < route->num_rails; ++i) {
            braid_rail_claim_links(&route->rails[i], route->id, main_rail);
        }
    }
}

unsigned braid_transfer_progress(void)
{
    braid_route_t *route, *next;
    unsigned count = 0;

    ucs_list_for_each_safe(route, next, &braid_active_routes, active) {
        if (route->queued > 0) {
            count += braid_transfer_schedule(route);
        }
        braid_recall_check(route);
        braid_transfer_keep_ledger(route);
        braid_chunk_watch(route);
        if ((route->queued == 0) && (route->in_flight == 0)) {
            braid_route_deactivate(route);
        } else {
            braid_state_due(0);
        }
    }
    return count;
}

static ucs_status_t braid_transfer_describe(braid_transfer_t *transfer,
                                            braid_device_t **device_p)
{
    braid_key_t *key    = &transfer->local.key;
    ucs_status_t status = braid_key_describe(transfer->local.address,
                                             transfer->length, key, device_p);

    if ((status == UCS_OK) && (key->kind == BRAID_MEMORY_PINNED) &&
        (transfer->length < BRAID_TRANSFER_MIN_PINNED)) {
        *key   = (braid_key_t){.owner = key->owner, .gpu = BRAID_PCI_NONE};
        status = braid_device_get(NULL, device_p);
    }
    return status;
}

ucs_status_t braid_transfer_start(braid_transfer_t *transfer)
{
    braid_device_t *device;
    braid_route_t *route;
    ucs_status_t status;

    transfer->status     = UCS_OK;
    transfer->left       = transfer->length;
    transfer->num_rounds = 0;
    transfer->range.id   = 0;
    transfer->reason[0]  = '\0';

    if (((transfer->remote.key.owner == braid_state.process) &&
         (status = braid_range_check(&transfer->remote, transfer->length))) ||
        (status = braid_transfer_describe(transfer, &device)) ||
        (status = braid_route_get(device, &transfer->local.key,
                                  &transfer->remote.key, transfer->is_put,
                                  &route)) ||
        (status = braid_chunk_queue(route, transfer))) {
        return status;
    }

    transfer->refused = braid_transfer_barred(route, transfer);
    braid_choice_make(route, transfer);
    braid_route_activate(route);
    return UCS_OK;
}

ucs_status_t braid_transfer_init(void)
{
    return braid_pool_init(&braid_chunks, sizeof(braid_chunk_t),
                           "braid chunks");
}

void braid_transfer_cleanup(void)
{
    braid_route_cleanup();
    ucs_mpool_cleanup(&braid_chunks, 1);
}
