#include "plan/maxflow.h"
#include "plan/tuning.h"

#include <ucs/sys/math.h>

#include <limits.h>

#define BRAID_PLAN_KINDS \
    (UCS_BIT(BRAID_RAIL_DIRECT) | UCS_BIT(BRAID_RAIL_RELAY) | \
     UCS_BIT(BRAID_RAIL_HOST))

typedef struct {
    const braid_topo_t *topo;
    const braid_plan_request_t *request;
    braid_topo_place_t source;
    braid_topo_place_t target;
    braid_plan_candidate_t *candidates; /* the direct rail is the first */
    unsigned count;
} braid_planner_t;

const char *braid_rail_names[] = {
        [BRAID_RAIL_DIRECT] = "direct", [BRAID_RAIL_RELAY] = "relay",
        [BRAID_RAIL_HOST] = "host",     [BRAID_RAIL_BOUNCE] = "bounce",
        [BRAID_RAIL_LAST] = NULL,
};

const char *braid_plan_verdicts[] = {
        [BRAID_PLAN_CHOSEN]    = "it adds to the flow",
        [BRAID_PLAN_NOT_ASKED] = "this kind of rail was not asked for",
        [BRAID_PLAN_NO_ACCESS] = "the GPUs of a hop have no peer access",
        [BRAID_PLAN_NO_LINK] =
                "a hop has no GPU link and would cross the host's",
        [BRAID_PLAN_SAME_PACKAGE] = "the copy never leaves the package",
        [BRAID_PLAN_SIBLING]      = "a sibling partition has the same links",
        [BRAID_PLAN_PACKAGE_TAKEN] =
                "another partition stands for that package",
        [BRAID_PLAN_SHARED_MEMORY] =
                "host memory is the GPU's own, on the same links",
        [BRAID_PLAN_LINKS_FULL] = "other rails fill a link that it needs",
        [BRAID_PLAN_TOO_SLOW]   = "it would add too little",
        [BRAID_PLAN_TOO_MANY]   = "there are enough faster rails",
};

static int braid_plan_is_forced(const braid_planner_t *planner,
                                braid_rail_kind_t kind)
{
    return (planner->request->kinds & BRAID_PLAN_KINDS) == UCS_BIT(kind);
}

static int braid_plan_add_hop(const braid_topo_t *topo,
                              braid_plan_candidate_t *candidate,
                              braid_topo_place_t from, braid_topo_place_t to)
{
    braid_topo_route_t *route = &candidate->routes[candidate->num_hops];
    braid_plan_hop_t *hop     = &candidate->path.hops[candidate->num_hops++];

    if (!braid_topo_route(topo, from, to, route)) {
        return 0;
    }

    hop->use_kernel = route->speed.kernel_bytes_per_s >
                      BRAID_PATH_KERNEL_GAIN * route->speed.dma_bytes_per_s;
    hop->bytes_per_s = hop->use_kernel ? route->speed.kernel_bytes_per_s :
                                         route->speed.dma_bytes_per_s;
    hop->latency_s   = route->latency_s;
    hop->num_links   = route->num_links;
    for (unsigned i = 0; i < route->num_links; i++) {
        hop->links[i] = braid_topo_link_key(topo, route->links[i]);
    }

    return 1;
}

/* ring is where a two-hop rail stages its data, or NULL. */
static braid_plan_candidate_t braid_plan_candidate(
        const braid_planner_t *planner, braid_rail_kind_t kind,
        const braid_topo_place_t *ring)
{
    braid_plan_candidate_t candidate = {
            .path = {.kind      = kind,
                     .via       = BRAID_PCI_NONE,
                     .numa_node = (ring != NULL) ? ring->numa_node : -1}};

    if (!(planner->request->kinds & UCS_BIT(kind))) {
        candidate.verdict = BRAID_PLAN_NOT_ASKED;
    } else if (((ring != NULL) &&
                !braid_plan_add_hop(planner->topo, &candidate, planner->source,
                                    *ring)) ||
               !braid_plan_add_hop(planner->topo, &candidate,
                                   (ring != NULL) ? *ring : planner->source,
                                   planner->target)) {
        candidate.verdict = BRAID_PLAN_NO_ACCESS;
    }

    return candidate;
}

static int braid_plan_has_relay_on(const braid_planner_t *planner,
                                   unsigned vertex)
{
    const braid_plan_candidate_t *other;

    ucs_carray_for_each(other, planner->candidates, planner->count) {
        if ((other->path.kind == BRAID_RAIL_RELAY) &&
            (other->verdict == BRAID_PLAN_CHOSEN) &&
            (planner->topo
                     ->gpus[braid_topo_find_gpu(planner->topo, other->path.via)]
                     .vertex == vertex)) {
            return 1;
        }
    }

    return 0;
}

static braid_plan_verdict_t braid_plan_judge_relay(
        const braid_planner_t *planner, const braid_plan_candidate_t *relay,
        unsigned vertex)
{
    int forced = braid_plan_is_forced(planner, BRAID_RAIL_RELAY);

    if (braid_plan_has_relay_on(planner, vertex)) {
        return BRAID_PLAN_PACKAGE_TAKEN;
    } else if (planner->source.vertex == planner->target.vertex) {
        return (forced && (vertex == planner->source.vertex)) ?
                       BRAID_PLAN_CHOSEN :
                       BRAID_PLAN_SAME_PACKAGE;
    } else if ((vertex == planner->source.vertex) ||
               (vertex == planner->target.vertex)) {
        return BRAID_PLAN_SIBLING;
    } else if ((relay->routes[0].via_host || relay->routes[1].via_host) &&
               !forced) {
        /* The host rail uses those links as well, and troubles no third GPU. */
        return BRAID_PLAN_NO_LINK;
    }

    return BRAID_PLAN_CHOSEN;
}

static void braid_plan_add_relay(braid_planner_t *planner, unsigned gpu)
{
    braid_topo_place_t ring      = braid_topo_gpu_place(planner->topo, gpu);
    braid_plan_candidate_t relay = braid_plan_candidate(planner,
                                                        BRAID_RAIL_RELAY,
                                                        &ring);

    relay.path.via = planner->topo->gpus[gpu].pci;
    if (relay.verdict == BRAID_PLAN_CHOSEN) {
        relay.verdict = braid_plan_judge_relay(planner, &relay, ring.vertex);
    }

    planner->candidates[planner->count++] = relay;
}

static int braid_plan_may_relay(const braid_planner_t *planner, braid_pci_t pci)
{
    const braid_plan_request_t *request = planner->request;

    if ((pci == request->source) || (pci == request->target)) {
        return (planner->source.vertex == planner->target.vertex) &&
               braid_plan_is_forced(planner, BRAID_RAIL_RELAY);
    }

    for (unsigned i = 0; i < request->num_relays; i++) {
        if (request->relays[i] == pci) {
            return 1;
        }
    }

    return 0;
}

/* Partitions numbered like the source come first, which spreads the rings. */
static void braid_plan_add_relays(braid_planner_t *planner, unsigned source)
{
    const braid_topo_t *topo = planner->topo;
    braid_pci_t partition    = topo->gpus[source].pci -
                            topo->vertices[planner->source.vertex].id;

    for (int alike = 1; alike >= 0; alike--) {
        for (unsigned i = 0; i < topo->num_gpus; i++) {
            const braid_topo_gpu_t *gpu = &topo->gpus[i];

            if (((gpu->pci - topo->vertices[gpu->vertex].id == partition) ==
                 alike) &&
                braid_plan_may_relay(planner, gpu->pci)) {
                braid_plan_add_relay(planner, i);
            }
        }
    }
}

static braid_plan_candidate_t braid_plan_host_near(
        const braid_planner_t *planner, braid_topo_place_t gpu)
{
    const braid_topo_t *topo = planner->topo;
    braid_topo_place_t ring  = braid_topo_numa_place(
            braid_topo_find_numa(topo, topo->vertices[gpu.vertex].numa_node));

    return braid_plan_candidate(planner, BRAID_RAIL_HOST, &ring);
}

static void braid_plan_add_host(braid_planner_t *planner)
{
    braid_plan_candidate_t host  = braid_plan_host_near(planner,
                                                        planner->source);
    braid_plan_candidate_t other = braid_plan_host_near(planner,
                                                        planner->target);

    if ((host.verdict == BRAID_PLAN_CHOSEN) &&
        (other.verdict == BRAID_PLAN_CHOSEN) &&
        (braid_plan_alone(&other.path) > braid_plan_alone(&host.path))) {
        host = other;
    }

    if ((host.verdict == BRAID_PLAN_CHOSEN) &&
        (planner->candidates[0].verdict == BRAID_PLAN_CHOSEN)) {
        if (planner->source.vertex == planner->target.vertex) {
            host.verdict = BRAID_PLAN_SAME_PACKAGE;
        } else if (planner->topo->vertices[planner->source.vertex]
                           .shares_memory) {
            host.verdict = BRAID_PLAN_SHARED_MEMORY;
        }
    }

    planner->candidates[planner->count++] = host;
}

static braid_plan_verdict_t braid_plan_judge_share(
        const braid_plan_candidate_t *candidate, double total, unsigned chosen)
{
    double share = candidate->path.bytes_per_s;

    if (share < BRAID_PATH_MIN_ROOM * braid_plan_alone(&candidate->path)) {
        return BRAID_PLAN_LINKS_FULL;
    } else if (share < BRAID_PATH_MIN_SHARE * total) {
        return BRAID_PLAN_TOO_SLOW;
    }

    return (chosen > BRAID_PLAN_MAX_RAILS) ? BRAID_PLAN_TOO_MANY :
                                             BRAID_PLAN_CHOSEN;
}

/* Drops the weakest rail that is not worth a ring; 0 if there is none. */
static int braid_plan_drop_one(braid_planner_t *planner, double total)
{
    braid_plan_candidate_t *candidate, *weakest = NULL;
    unsigned chosen = 0;

    ucs_carray_for_each(candidate, planner->candidates, planner->count) {
        chosen += candidate->verdict == BRAID_PLAN_CHOSEN;
    }

    ucs_carray_for_each(candidate, planner->candidates + 1,
                        planner->count - 1) {
        if ((candidate->verdict == BRAID_PLAN_CHOSEN) && (chosen > 1) &&
            (braid_plan_judge_share(candidate, total, chosen) !=
             BRAID_PLAN_CHOSEN) &&
            ((weakest == NULL) ||
             (candidate->path.bytes_per_s <= weakest->path.bytes_per_s))) {
            weakest = candidate;
        }
    }

    if (weakest != NULL) {
        weakest->verdict = braid_plan_judge_share(weakest, total, chosen);
    }

    return weakest != NULL;
}

/* Whether a copy engine would keep up with the rest of a relay's rail */
static int braid_plan_engine_will_do(const braid_plan_candidate_t *relay,
                                     unsigned side)
{
    return (relay->verdict == BRAID_PLAN_CHOSEN) &&
           (relay->path.kind == BRAID_RAIL_RELAY) &&
           (!relay->path.hops[side].use_kernel ||
            (relay->path.bytes_per_s <=
             relay->routes[side].speed.dma_bytes_per_s));
}

/*
 * Hands out the copy engines of the GPU that drives each hop 0, or each hop 1.
 * The narrowest hops come first, since a wide one has time for kernels to
 * start. The direct rail is the target's to drive, as it is in a rendezvous.
 */
static void braid_plan_assign_engines(braid_planner_t *planner, unsigned side)
{
    const braid_plan_candidate_t *direct = planner->candidates;
    unsigned vertex = side ? planner->target.vertex : planner->source.vertex;
    unsigned left   = planner->topo->vertices[vertex].peer_engines ?: UINT_MAX;
    braid_plan_candidate_t *relay, *queue[BRAID_PLAN_MAX_RAILS];
    unsigned count = 0, i;

    ucs_carray_for_each(relay, planner->candidates, planner->count) {
        if (braid_plan_engine_will_do(relay, side)) {
            for (i = count++;
                 (i > 0) && (queue[i - 1]->path.hops[side].bytes_per_s >
                             relay->path.hops[side].bytes_per_s);
                 i--) {
                queue[i] = queue[i - 1];
            }
            queue[i] = relay;
        }
    }

    left -= side && (direct->verdict == BRAID_PLAN_CHOSEN) &&
            !direct->path.hops[0].use_kernel;
    for (i = 0; i < count; i++) {
        const braid_topo_speed_t *speed = &queue[i]->routes[side].speed;
        braid_plan_hop_t *hop           = &queue[i]->path.hops[side];

        hop->use_kernel  = i >= left;
        hop->bytes_per_s = hop->use_kernel ? speed->kernel_bytes_per_s :
                                             speed->dma_bytes_per_s;
    }
}

/* Of a package that this process is denied, the graph has only function 0. */
static int braid_plan_find_end(const braid_topo_t *topo, braid_pci_t pci)
{
    int gpu = braid_topo_find_gpu(topo, pci);

    return (gpu >= 0) ?
                   gpu :
                   braid_topo_find_gpu(topo, pci & ~BRAID_PCI_FUNCTION_MASK);
}

void braid_plan_paths(const braid_topo_t *topo,
                      const braid_plan_request_t *request, braid_plan_t *plan)
{
    int source              = braid_plan_find_end(topo, request->source);
    int target              = braid_plan_find_end(topo, request->target);
    braid_planner_t planner = {.topo       = topo,
                               .request    = request,
                               .candidates = plan->candidates};
    double total;

    plan->best_bytes_per_s = 0;
    plan->num_candidates   = 0;
    if ((source < 0) || (target < 0)) {
        return;
    }

    planner.source = braid_topo_gpu_place(topo, source);
    planner.target = braid_topo_gpu_place(topo, target);
    planner.candidates[planner.count++] =
            braid_plan_candidate(&planner, BRAID_RAIL_DIRECT, NULL);
    braid_plan_add_relays(&planner, source);
    braid_plan_add_host(&planner);

    plan->num_candidates   = planner.count;
    plan->best_bytes_per_s = braid_plan_maxflow(topo, planner.candidates,
                                                planner.count, 0);
    do {
        total = braid_plan_maxflow(topo, planner.candidates, planner.count, 1);
    } while (braid_plan_drop_one(&planner, total));

    braid_plan_assign_engines(&planner, 0);
    braid_plan_assign_engines(&planner, 1);
}
