#include "engine/timeslice.h"

#include "engine/core.h"

/*
 * A rank whose kernels hold the GPU has it, so that they are not interrupted.
 * Otherwise the rank that starts clearly more transfers does, which saves it an
 * order for each, or else the one with the lower name.
 */
int braid_timeslice_count_transfer(const braid_flow_t *flow)
{
    const braid_railset_t *set = &flow->sched.set;
    double now_s               = flow->engine->pass.now_s;
    uint64_t count, peer_count = 0;
    int yields, peer_yields    = 0;
    braid_mailbox_timeslice_t *side;

    if (!set->shares_timeslice || set->is_one_sided ||
        (braid_flow_status(flow) != UCS_OK)) {
        return 0;
    }

    side   = &flow->channel->out.segment->timeslice;
    count  = side->num_transfers + 1;
    yields = side->yields_until_s > now_s;
    atomic_store_explicit(&side->num_transfers, count, memory_order_relaxed);
    if (flow->channel->in.segment != NULL) {
        side        = &flow->channel->in.segment->timeslice;
        peer_count  = side->num_transfers;
        peer_yields = side->yields_until_s > now_s;
    }

    if (yields != peer_yields) {
        return yields;
    }
    return (flow->engine->process < flow->channel->process) ?
                   (peer_count > (2 * count) + BRAID_TIMESLICE_LEAD) :
                   (count <= (2 * peer_count) + BRAID_TIMESLICE_LEAD);
}

/* If a chunk that had the rail to itself is late, the peer's kernels run. */
void braid_timeslice_note_arrival(const braid_flow_t *flow, unsigned rail,
                                  double departed_s)
{
    const braid_meter_t *meter = &flow->sched.rails[rail].meter;
    double now_s               = flow->engine->pass.now_s;

    if (flow->sched.set.shares_timeslice &&
        (flow->sched.set.rails[rail].role == BRAID_ROLE_DIRECT) &&
        (departed_s >= meter->arrival_s) &&
        (now_s > meter->finish_s + BRAID_TIMESLICE_LONG_WAIT_S) &&
        (flow->channel->status == UCS_OK)) {
        flow->channel->out.segment->timeslice.yields_until_s =
                now_s + BRAID_TIMESLICE_YIELD_S;
    }
}
