#include "engine/rail.h"

#include "engine/core.h"
#include "node/ledger.h"

#include <ucs/arch/bitops.h>
#include <ucs/debug/log_def.h>
#include <ucs/sys/math.h>

/* Running short of a resource that braid rations is no cause for a warning. */
void braid_rail_fail(braid_flow_t *flow, unsigned rail, ucs_status_t status)
{
    const braid_railset_t *set = &flow->sched.set;

    if (!braid_sched_fail(&flow->sched, rail, flow->engine->pass.now_s)) {
        return;
    }

    flow->rails.rings[rail] = NULL;
    braid_error_save(&flow->rails.last_error, status);
    ucs_debug("braid: flow %u: rail %u is down: %s", flow->number, rail,
              braid_reason(status));
    braid_report_fallback(&flow->engine->report, set->rails[rail].path.kind,
                          status,
                          !UCS_BIT_GET(set->optional, rail) &&
                                  (status != UCS_ERR_NO_RESOURCE));
}

static void braid_rail_check_ring(braid_flow_t *flow, unsigned rail)
{
    braid_ring_t *ring = flow->rails.rings[rail];

    if (UCS_STATUS_IS_ERR(ring->state.status)) {
        braid_rail_fail(flow, rail, braid_ring_take_error(ring));
    } else if (ring->num_opens != flow->rails.num_opens[rail]) {
        flow->rails.num_opens[rail] = ring->num_opens;
        braid_sched_reopen(&flow->sched, UCS_BIT(rail));
    }
}

void braid_rail_check_rings(braid_flow_t *flow)
{
    for (unsigned i = 0; i < flow->sched.set.count; ++i) {
        if (flow->rails.rings[i] != NULL) {
            braid_rail_check_ring(flow, i);
        }
    }
}

int braid_rail_open(braid_flow_t *flow, unsigned index)
{
    const braid_railset_t *set = &flow->sched.set;
    const braid_rail_t *rail   = &set->rails[index];
    braid_ring_t *ring         = flow->rails.rings[index];

    if (ring == NULL) {
        braid_ring_params_t params = {rail->path.via, rail->ring_bytes,
                                      rail->path.numa_node,
                                      braid_railset_opens_late(set, index)};

        ring = braid_ring_get(&flow->engine->mem, flow->context, &params);
        if (ring == NULL) {
            braid_rail_fail(flow, index, braid_fail_no_memory());
            return 0;
        }
        flow->rails.rings[index] = ring;
        braid_rail_check_ring(flow, index);
    }
    return (ring->state.status == UCS_OK) &&
           (flow->sched.rails[index].meter.backlog == 0);
}

/* All extra rails yield to main rails. Those that add links yield to the claims
 * of other flows' extra rails too, but for the favourite. */
uint32_t braid_rail_contended(const braid_flow_t *flow, double since_s)
{
    const braid_railset_t *set = &flow->sched.set;
    uint32_t contended         = 0;
    unsigned i;

    ucs_for_each_bit(i, set->extra) {
        const braid_rail_t *rail = &set->rails[i];
        const braid_plan_hop_t *hop;

        ucs_carray_for_each(hop, rail->path.hops, braid_rail_num_hops(rail)) {
            if (braid_ledger_is_busy(hop->links, hop->num_links,
                                     BRAID_LEDGER_MAIN, flow->key, since_s) ||
                (!UCS_BIT_GET(set->favourite | set->roles[BRAID_ROLE_PEER_HOST],
                              i) &&
                 braid_ledger_is_busy(hop->links, hop->num_links,
                                      BRAID_LEDGER_EXTRA, flow->key,
                                      since_s))) {
                contended |= UCS_BIT(i);
            }
        }
    }
    return contended;
}

/* The favourite relay and the host rail claim their links, in use or not, so
 * that the host helps only a lone flow. Small traffic stays out of the ledger.
 */
void braid_rail_claim_links(braid_flow_t *flow)
{
    const braid_meter_t *meter = &flow->sched.rails[flow->main_rail].meter;
    const braid_railset_t *set = &flow->sched.set;
    uint32_t extra             = set->extra &
                     (set->favourite | set->roles[BRAID_ROLE_HOST]);
    unsigned i;

    if ((flow->rails.claimed_s == meter->finish_s) ||
        ((meter->backlog < BRAID_MIN_CHUNK_BYTES) &&
         (flow->rails.claimed_s <= flow->engine->pass.now_s))) {
        return;
    }

    flow->rails.claimed_s = meter->finish_s;
    ucs_for_each_bit(i, extra | UCS_BIT(flow->main_rail)) {
        const braid_rail_t *rail = &set->rails[i];
        const braid_plan_hop_t *hop;

        ucs_carray_for_each(hop, rail->path.hops, braid_rail_num_hops(rail)) {
            braid_ledger_claim(hop->links, hop->num_links,
                               (i == flow->main_rail) ? BRAID_LEDGER_MAIN :
                                                        BRAID_LEDGER_EXTRA,
                               flow->key, meter->finish_s);
        }
    }
}
