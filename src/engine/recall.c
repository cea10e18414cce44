#include "engine/recall.h"

#include "engine/chunk.h"

#include <ucs/debug/log_def.h>

/* Patience is counted in checks, so that this process's own pauses do not use
 * it up. It is four times what a healthy peer has taken to set its rings up. */
#define BRAID_RECALL_CHECK_S  1e-3
#define BRAID_RECALL_PATIENCE 25

/* For how long a peer counts as stuck after the last sign of that */
#define BRAID_RECALL_STUCK_S 20e-3

/* Stuck peers hold at most this many slots of a ring. The rest has room for the
 * largest chunk of any other route. */
#define BRAID_RECALL_SLOTS 50

static int braid_recall_is_on(const braid_route_t *route)
{
    return braid_state.now_s < route->stuck_until_s;
}

/* The peer's part in a put would be to write to the user's buffer. Nothing
 * could stop it from doing so later. */
int braid_recall_goes_alone(const braid_route_t *route)
{
    return route->rails[0].stands_alone &&
           (route->is_put || braid_recall_is_on(route));
}

void braid_recall_doubt_rings(braid_route_t *route)
{
    for (unsigned i = 0; i < route->num_rails; ++i) {
        braid_rail_t *rail = &route->rails[i];

        if ((rail->ring != NULL) && (rail->state == BRAID_RAIL_READY) &&
            (rail->backlog == 0)) {
            rail->state = BRAID_RAIL_OPENING;
        }
    }
}

int braid_recall_shuns_rings(const braid_route_t *route)
{
    return route->is_put && braid_recall_is_on(route);
}

/* The same goes for a direct rail that the peer drives. */
uint32_t braid_recall_barred(const braid_route_t *route,
                             const braid_transfer_t *transfer)
{
    uint32_t by_peer = route->rails[1].by_peer ? UCS_BIT(1) : 0;

    if (!route->rails[0].stands_alone ||
        (route->rails[0].state == BRAID_RAIL_DOWN)) {
        return 0;
    }
    if (!(transfer->refused & UCS_BIT(0))) {
        return braid_recall_goes_alone(route) ? ~(uint32_t)UCS_BIT(0) : by_peer;
    }
    if (braid_recall_shuns_rings(route)) {
        return UINT32_MAX;
    }
    return route->is_put ? by_peer : 0;
}

/* An order that may be recalled has to be in the peer's mailbox by then, where
 * the peer's next free will find it. */
uint64_t braid_recall_slots(const braid_route_t *route)
{
    if (!route->rails[0].stands_alone) {
        return UINT64_MAX;
    }
    return braid_channel_has_room(route->channel) ?
                   UCS_MASK(BRAID_RECALL_SLOTS) :
                   0;
}

/* A chunk that the direct rail has refused would only go to the peer again. */
static int braid_recall_awaits_ring(const braid_chunk_t *chunk)
{
    return (chunk->rail->ring != NULL) && (chunk->step == 0) &&
           !chunk->route->is_put && !(chunk->transfer->refused & UCS_BIT(0));
}

static int braid_recall_awaits_handle(const braid_chunk_t *chunk)
{
    return (chunk->rail == chunk->route->rails) &&
           braid_mapping_is_awaited(&chunk->hop.far);
}

static braid_chunk_t *braid_recall_find_overdue(braid_route_t *route)
{
    unsigned patience = braid_recall_is_on(route) ? 0 : BRAID_RECALL_PATIENCE;
    braid_chunk_t *chunk;

    ucs_list_for_each(chunk, &route->departed, list) {
        if ((chunk->transfer != NULL) && (chunk->num_checks > patience) &&
            (chunk->tried_s != braid_state.now_s) &&
            (braid_recall_awaits_ring(chunk) ||
             braid_recall_awaits_handle(chunk))) {
            return chunk;
        }
    }
    return NULL;
}

static void braid_recall_note_stuck(braid_route_t *route)
{
    if (!braid_recall_is_on(route)) {
        ucs_debug("braid: doing without pid %d, which is overdue",
                  route->channel->pid);
    }
    route->stuck_until_s = braid_state.now_s + BRAID_RECALL_STUCK_S;
}

static void braid_recall_count(braid_route_t *route)
{
    int is_starved = route->queued > 0;
    braid_chunk_t *chunk;

    ucs_list_for_each(chunk, &route->departed, list) {
        ++chunk->num_checks;
        is_starved &= chunk->transfer == NULL;
    }

    /* The queue waits for a proof, or for slots that a stuck peer has. */
    route->num_starved = is_starved ? (route->num_starved + 1) : 0;
    if ((route->num_starved > BRAID_RECALL_PATIENCE) ||
        (route->num_recalled > 0)) {
        braid_recall_note_stuck(route);
    }
}

/* Either step may take other chunks off the list too. */
static void braid_recall_rescue(braid_route_t *route)
{
    braid_chunk_t *chunk;

    while ((chunk = braid_recall_find_overdue(route))) {
        braid_recall_note_stuck(route);
        chunk->tried_s = braid_state.now_s;
        if (braid_recall_awaits_handle(chunk)) {
            route->awaits_ucx = !braid_state.in_ucx;
            braid_mapping_use_spare(&chunk->hop.far, &chunk->transfer->handle);
        } else {
            braid_chunk_recall(chunk);
        }
    }
}

void braid_recall_check(braid_route_t *route)
{
    if (!route->rails[0].stands_alone ||
        (route->rails[0].state == BRAID_RAIL_DOWN)) {
        return;
    }

    if (braid_state.now_s >= route->check_s) {
        route->check_s = braid_state.now_s + BRAID_RECALL_CHECK_S;
        braid_recall_count(route);
        braid_recall_rescue(route);
    } else if (route->awaits_ucx && braid_state.in_ucx) {
        route->awaits_ucx = 0;
        braid_recall_rescue(route);
    }
}
