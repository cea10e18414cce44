#include "engine/recall.h"

#include "engine/core.h"

#include <ucs/debug/log_def.h>

int braid_recall_peer_is_stuck(const braid_flow_t *flow)
{
    return flow->engine->pass.now_s < flow->recall.stuck_until_s;
}

/* An order that may be recalled has to be in the peer's mailbox by then, where
 * the peer's next free will find it. And stuck peers have to leave room in the
 * ring for the largest chunk of any other flow. */
uint64_t braid_recall_slots(const braid_flow_t *flow)
{
    if (!flow->sched.set.is_one_sided) {
        return UINT64_MAX;
    }
    return braid_channel_has_room(flow->channel) ?
                   UCS_MASK(BRAID_RING_SLOTS - BRAID_RING_KERNEL_SLOTS) :
                   0;
}

void braid_recall_doubt_rings(braid_flow_t *flow)
{
    for (unsigned i = 0; i < flow->sched.set.count; ++i) {
        if (flow->rails.rings[i] && (flow->sched.rails[i].meter.backlog == 0)) {
            braid_sched_reopen(&flow->sched, UCS_BIT(i));
        }
    }
}

/* A chunk that the direct rail has refused would only go to the peer again. */
static int braid_recall_awaits_ring(const braid_chunk_t *chunk)
{
    const braid_railset_t *set = &chunk->flow->sched.set;

    return (chunk->ring != NULL) && (chunk->hop_index == 0) && !set->is_put &&
           !(chunk->transfer->choice.refused & set->roles[BRAID_ROLE_DIRECT]);
}

static int braid_recall_awaits_handle(const braid_chunk_t *chunk)
{
    return (chunk->flow->sched.set.rails[chunk->rail].role ==
            BRAID_ROLE_DIRECT) &&
           braid_hop_awaits_import(&chunk->hop);
}

/* Time is counted in checks, so that this process's own pauses do not count. */
static braid_chunk_t *braid_recall_find_overdue(braid_flow_t *flow)
{
    unsigned limit = braid_recall_peer_is_stuck(flow) ? 0 : BRAID_RECALL_CHECKS;
    braid_chunk_t *chunk;

    ucs_list_for_each(chunk, &flow->chunks.departed, list) {
        if ((chunk->transfer != NULL) && (chunk->recall.num_checks > limit) &&
            (chunk->recall.tried_s != flow->engine->pass.now_s) &&
            (braid_recall_awaits_ring(chunk) ||
             braid_recall_awaits_handle(chunk))) {
            return chunk;
        }
    }
    return NULL;
}

static void braid_recall_note_stuck(braid_flow_t *flow)
{
    if (!braid_recall_peer_is_stuck(flow)) {
        ucs_debug("braid: flow %u: doing without the peer, which is overdue",
                  flow->number);
    }
    flow->recall.stuck_until_s = flow->engine->pass.now_s +
                                 BRAID_RECALL_STUCK_S;
}

static void braid_recall_count(braid_flow_t *flow)
{
    int is_starved = flow->sched.queued > 0;
    braid_chunk_t *chunk;

    ucs_list_for_each(chunk, &flow->chunks.departed, list) {
        ++chunk->recall.num_checks;
        is_starved &= chunk->transfer == NULL;
    }

    /* The queue waits for a proof, or for slots that a stuck peer has. */
    flow->recall.num_starved = is_starved ? (flow->recall.num_starved + 1) : 0;
    if ((flow->recall.num_starved > BRAID_RECALL_CHECKS) ||
        (flow->chunks.num_recalled > 0)) {
        braid_recall_note_stuck(flow);
    }
}

/* Either step may take other chunks off the list too. */
static void braid_recall_rescue(braid_flow_t *flow)
{
    const braid_pass_t *pass = &flow->engine->pass;
    braid_chunk_t *chunk;

    while ((chunk = braid_recall_find_overdue(flow)) != NULL) {
        braid_recall_note_stuck(flow);
        chunk->recall.tried_s = pass->now_s;
        if (braid_recall_awaits_handle(chunk)) {
            flow->recall.awaits_ucx = pass->caller != BRAID_CALLER_UCX;
            braid_import_use_spare(chunk->hop.import, &chunk->transfer->handle);
        } else {
            braid_chunk_recall(chunk);
        }
    }
}

void braid_recall_check(braid_flow_t *flow)
{
    const braid_railset_t *set = &flow->sched.set;
    const braid_pass_t *pass   = &flow->engine->pass;

    if (!set->is_one_sided ||
        (flow->sched.down & set->roles[BRAID_ROLE_DIRECT])) {
        return;
    }

    if (pass->now_s >= flow->recall.check_s) {
        flow->recall.check_s = pass->now_s + BRAID_RECALL_CHECK_S;
        braid_recall_count(flow);
        braid_recall_rescue(flow);
    } else if (flow->recall.awaits_ucx && (pass->caller == BRAID_CALLER_UCX)) {
        flow->recall.awaits_ucx = 0;
        braid_recall_rescue(flow);
    }
}
