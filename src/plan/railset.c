#include "plan/railset.h"

#include "plan/tuning.h"

#include <ucs/arch/bitops.h>
#include <ucs/sys/math.h>

#include <assert.h>
#include <limits.h>

#define BRAID_RAILSET_MAX_MESH 8 /* GPUs that all have links to each other */

typedef struct {
    const braid_railset_request_t *request;
    braid_plan_request_t paths;
    braid_railset_t *set;
    int has_host_end;
} braid_railset_maker_t;

const braid_role_info_t braid_roles[] = {
        [BRAID_ROLE_SELF]        = {"self"},
        [BRAID_ROLE_DIRECT]      = {"direct"},
        [BRAID_ROLE_PEER_DIRECT] = {"peer's direct", .is_by_peer = 1},
        [BRAID_ROLE_BOUNCE]      = {"bounce", .has_ring = 1},
        [BRAID_ROLE_RELAY]       = {"relay", .has_ring = 1},
        [BRAID_ROLE_HOST]        = {"host", .has_ring = 1},
        [BRAID_ROLE_PEER_HOST] = {"peer's host", .has_ring = 1, .is_by_peer = 1,
                                  .is_optional = 1},
        [BRAID_ROLE_DELEGATED] = {"delegated", .is_by_peer = 1,
                                  .is_optional = 1}};

static const braid_plan_hop_t braid_railset_unknown_hop = {
        BRAID_UNKNOWN_BYTES_PER_S, .latency_s = BRAID_COPY_LATENCY_S};

/* Within a GPU the driver's copy is a kernel too, and cannot be taken back. */
static const braid_plan_hop_t braid_railset_local_hop = {
        BRAID_LOCAL_BYTES_PER_S, BRAID_COPY_LATENCY_S, .use_kernel = 1};

static braid_plan_path_t braid_railset_assume(braid_rail_kind_t kind,
                                              const braid_plan_hop_t *hop)
{
    return (braid_plan_path_t){.kind      = kind,
                               .via       = BRAID_PCI_NONE,
                               .numa_node = -1,
                               .hops      = {*hop, *hop}};
}

static braid_rail_t *braid_railset_add(braid_railset_t *set, braid_role_t role,
                                       braid_plan_path_t path, int is_extra)
{
    uint32_t bit = UCS_BIT(set->count);

    assert(set->count < BRAID_RAILSET_MAX);
    set->roles[role] |= bit;
    set->extra |= is_extra ? bit : 0;
    set->optional |= braid_roles[role].is_optional ? bit : 0;
    set->rails[set->count] = (braid_rail_t){.role      = role,
                                            .path      = path,
                                            .max_chunk = BRAID_MAX_CHUNK_BYTES};
    return &set->rails[set->count++];
}

static void braid_railset_plan(const braid_railset_maker_t *maker,
                               unsigned kinds, braid_plan_t *plan)
{
    braid_plan_request_t paths = maker->paths;

    paths.kinds          = kinds;
    plan->num_candidates = 0;
    if ((maker->request->topo != NULL) && (paths.source != BRAID_PCI_NONE)) {
        braid_plan_paths(maker->request->topo, &paths, plan);
    }
}

/* For a get, stock UCX has the peer write where a GPU has no link but PCIe.
 * Returns BRAID_ROLE_LAST if it maps neither buffer, or if that is not known.
 */
static braid_role_t braid_railset_stock_role(
        const braid_railset_request_t *request)
{
    const braid_topo_t *topo = request->topo;
    int gpu = topo ? braid_topo_find_gpu(topo, request->local.gpu) : -1;

    if (request->is_put || request->stock_pulls_over_pcie) {
        return BRAID_ROLE_DIRECT;
    } else if (gpu < 0) {
        return BRAID_ROLE_LAST;
    }
    return braid_topo_count_peer_links(topo, topo->gpus[gpu].vertex) ?
                   BRAID_ROLE_DIRECT :
                   BRAID_ROLE_PEER_DIRECT;
}

static void braid_railset_add_direct(const braid_railset_maker_t *maker,
                                     braid_plan_path_t path)
{
    const braid_railset_request_t *request = maker->request;
    braid_memory_kind_t local              = request->local.kind;
    braid_role_t stock                     = braid_railset_stock_role(request);
    braid_railset_t *set                   = maker->set;

    if (request->remote.kind == BRAID_MEMORY_EXPORTABLE) {
        braid_railset_add(set, BRAID_ROLE_DIRECT, path, 0);
    }
    if (local == BRAID_MEMORY_EXPORTABLE) {
        set->optional |= set->roles[BRAID_ROLE_DIRECT];
        braid_railset_add(set, BRAID_ROLE_PEER_DIRECT, path, 0);
    }
    set->shares_timeslice = (set->count == 2) && set->is_same_gpu &&
                            request->is_time_sliced;

    /* Stock UCX stages host and managed memory, and so maps nothing for it. */
    if (!braid_memory_is_host(local) && (local != BRAID_MEMORY_MANAGED)) {
        set->as_stock     = (stock == BRAID_ROLE_LAST) ? 0 : set->roles[stock];
        set->is_one_sided = set->roles[BRAID_ROLE_DIRECT] &&
                            request->remote.is_plain &&
                            (stock != BRAID_ROLE_PEER_DIRECT);
    }
}

static braid_rail_t *braid_railset_add_host(const braid_railset_maker_t *maker,
                                            int is_extra)
{
    braid_plan_path_t path = braid_railset_assume(BRAID_RAIL_HOST,
                                                  &braid_railset_unknown_hop);
    const braid_plan_candidate_t *candidate;
    braid_plan_t plan;

    braid_railset_plan(maker, UCS_BIT(BRAID_RAIL_HOST), &plan);
    ucs_carray_for_each(candidate, plan.candidates, plan.num_candidates) {
        if (candidate->verdict == BRAID_PLAN_CHOSEN) {
            path = candidate->path;
        }
    }
    return braid_railset_add(maker->set, BRAID_ROLE_HOST, path, is_extra);
}

/* A time-sliced GPU changes process for each hop of a bounce rail, so that each
 * slice has to move a whole ring. */
static void braid_railset_add_sliced(braid_railset_t *set, braid_role_t role,
                                     braid_plan_path_t path, int is_extra)
{
    braid_rail_t *rail = braid_railset_add(set, role, path, is_extra);

    rail->min_room  = BRAID_RING_BUDGET_BYTES;
    rail->max_chunk = BRAID_RING_SLICED_SLOTS *
                      (BRAID_RING_BUDGET_BYTES / BRAID_RING_SLOTS);
    for (unsigned i = 0; i < braid_rail_num_hops(rail); ++i) {
        braid_plan_hop_t *hop = &rail->path.hops[i];

        hop->latency_s   = 2 * BRAID_TIMESLICE_S / braid_rail_num_hops(rail);
        hop->bytes_per_s = BRAID_RING_BUDGET_BYTES / (2 * BRAID_TIMESLICE_S);
    }
}

/*
 * On a time-sliced GPU where neither buffer can be mapped, the peer's own ring
 * doubles what a slice moves. Copies to and from the host need no slice, so
 * they come first and take all small messages, unless managed memory slows
 * them.
 */
static void braid_railset_add_unmappable(const braid_railset_maker_t *maker,
                                         braid_plan_path_t bounce)
{
    int is_managed = (maker->request->local.kind == BRAID_MEMORY_MANAGED) ||
                     (maker->request->remote.kind == BRAID_MEMORY_MANAGED);
    braid_rail_t *host;

    if (is_managed) {
        braid_railset_add_sliced(maker->set, BRAID_ROLE_BOUNCE, bounce, 0);
        braid_railset_add_host(maker, 0);
    } else {
        host = braid_railset_add_host(maker, 1);
        host->path.hops[0].bytes_per_s *= BRAID_HOST_BOTH_WAYS;
        host->path.hops[1].bytes_per_s *= BRAID_HOST_BOTH_WAYS;
        braid_railset_add_sliced(maker->set, BRAID_ROLE_BOUNCE, bounce, 1);
    }
    braid_railset_add_sliced(maker->set, BRAID_ROLE_DELEGATED,
                             braid_railset_assume(BRAID_RAIL_DIRECT,
                                                  &braid_railset_local_hop),
                             1);
}

static void braid_railset_add_bounce(const braid_railset_maker_t *maker,
                                     const braid_plan_hop_t *link)
{
    const braid_railset_request_t *request = maker->request;
    braid_plan_path_t path = braid_railset_assume(BRAID_RAIL_BOUNCE, link);
    braid_railset_t *set   = maker->set;

    path.via                    = request->local.gpu;
    path.hops[!request->is_put] = braid_railset_local_hop;
    if (!set->is_same_gpu || !request->is_time_sliced) {
        braid_railset_add(set, BRAID_ROLE_BOUNCE, path, 0);
    } else if ((set->count > 0) || maker->has_host_end ||
               !(request->kinds & UCS_BIT(BRAID_RAIL_HOST))) {
        braid_railset_add_sliced(set, BRAID_ROLE_BOUNCE, path, 0);
    } else {
        braid_railset_add_unmappable(maker, path);
    }
}

/* Adds the rails that use the direct link, unless the GPUs have none. */
static void braid_railset_add_link(const braid_railset_maker_t *maker,
                                   const braid_plan_t *plan)
{
    braid_plan_path_t path = braid_railset_assume(BRAID_RAIL_DIRECT,
                                                  &braid_railset_unknown_hop);

    if (plan->num_candidates > 0) {
        if (plan->candidates[0].verdict != BRAID_PLAN_CHOSEN) {
            return;
        }
        path = plan->candidates[0].path;
    }
    if (maker->paths.source == maker->paths.target) {
        path = braid_railset_assume(BRAID_RAIL_DIRECT,
                                    &braid_railset_local_hop);
    }

    braid_railset_add_direct(maker, path);
    braid_railset_add_bounce(maker, &path.hops[0]);
}

/* A one-sided put is never striped, as the peer would write to its target. */
static void braid_railset_add_staged(const braid_railset_maker_t *maker,
                                     const braid_plan_t *plan)
{
    int is_extra = !maker->set->is_put || !maker->set->is_one_sided;

    for (unsigned i = 1; i < plan->num_candidates; ++i) {
        braid_plan_path_t path = plan->candidates[i].path;

        if (plan->candidates[i].verdict == BRAID_PLAN_CHOSEN) {
            path.hops[0].use_kernel |= path.via == maker->paths.source;
            path.hops[1].use_kernel |= path.via == maker->paths.target;
            braid_railset_add(maker->set,
                              (path.kind == BRAID_RAIL_RELAY) ?
                                      BRAID_ROLE_RELAY :
                                      BRAID_ROLE_HOST,
                              path, is_extra);
        }
    }
}

/* With no spare core here, the peer's stages a part of the pageable buffer. */
static void braid_railset_add_pageable(const braid_railset_maker_t *maker)
{
    unsigned num_cores = maker->request->num_cores;
    unsigned cpu_hop   = !maker->set->is_put;
    braid_rail_t *rail = braid_railset_add_host(maker, 0);

    rail->path.hops[cpu_hop].bytes_per_s = num_cores * BRAID_CPU_BYTES_PER_S;
    rail->max_chunk = BRAID_CPU_CHUNK_BYTES * ucs_min(num_cores, 2);
    rail->min_room  = BRAID_OWN_CORES_BYTES;
    if (num_cores == 1) {
        rail = braid_railset_add(maker->set, BRAID_ROLE_PEER_HOST, rail->path,
                                 1);
        rail->path.hops[cpu_hop].bytes_per_s /= 2;
        rail->max_chunk = BRAID_CPU_CHUNK_BYTES / 2;
        rail->min_room  = BRAID_PEER_CORE_BYTES;
    }
}

/* Returns a GPU's place among the job's, which is the same in every process. */
static unsigned braid_railset_place(const braid_railset_request_t *request,
                                    braid_pci_t gpu)
{
    unsigned place = 0;

    for (unsigned i = 0; i < request->num_gpus; ++i) {
        place += request->gpus[i] < gpu;
    }
    return place;
}

/*
 * When all GPUs send at once, each flow is best off with one relay whose links
 * it has to itself. Favouring the GPU opposite the source, or else the nearest
 * to that, gives rings and pairwise exchanges such relays.
 */
static void braid_railset_rank_relays(const braid_railset_maker_t *maker)
{
    const braid_railset_request_t *request = maker->request;
    unsigned opposite = braid_railset_place(request, maker->paths.source) ^
                        (request->num_gpus / 2);
    braid_railset_t *set = maker->set;
    unsigned least       = UINT_MAX, distance, i;

    set->borrowed = set->roles[BRAID_ROLE_RELAY];
    ucs_for_each_bit(i, set->roles[BRAID_ROLE_RELAY]) {
        braid_pci_t via = set->rails[i].path.via;

        distance = braid_railset_place(request, via) ^ opposite;
        if (distance < least) {
            least          = distance;
            set->favourite = UCS_BIT(i);
        }
        for (unsigned j = 0; j < request->num_visible; ++j) {
            set->borrowed &= (request->gpus[j] == via) ? ~UCS_BIT(i) : ~0ul;
        }
    }
}

/* The budget has to last for the rings of other flows, and of relays that the
 * link graph may yet show. */
static void braid_railset_size_rings(const braid_railset_request_t *request,
                                     braid_railset_t *set)
{
    unsigned count = request->awaits_topo ?
                             ucs_min(request->num_gpus,
                                     BRAID_RAILSET_MAX_MESH) :
                             (ucs_popcount(set->roles[BRAID_ROLE_RELAY]) + 2u);
    braid_rail_t *rail;

    count = (request->num_gpus == 1) ? 1 : ucs_max(count, 3);
    ucs_carray_for_each(rail, set->rails, set->count) {
        rail->ring_bytes = (rail->path.kind == BRAID_RAIL_HOST) ?
                                   BRAID_HOST_RING_BYTES :
                                   (BRAID_RING_BUDGET_BYTES / count);
    }
}

static void braid_railset_add_peer(const braid_railset_maker_t *maker,
                                   braid_plan_t *plan)
{
    const braid_railset_request_t *request = maker->request;
    int wants_link       = request->kinds & UCS_BIT(BRAID_RAIL_DIRECT);
    braid_railset_t *set = maker->set;

    if (request->local.kind == BRAID_MEMORY_PAGEABLE) {
        braid_railset_add_pageable(maker);
        return;
    }

    braid_railset_plan(maker, request->kinds, plan);
    if (wants_link && (request->remote.kind != BRAID_MEMORY_PAGEABLE)) {
        braid_railset_add_link(maker, plan);
    }

    /* With host memory at one end, all rails would share its one link. */
    if (!maker->has_host_end) {
        braid_railset_add_staged(maker, plan);
        braid_railset_rank_relays(maker);
    }
    if (set->roles[BRAID_ROLE_HOST] == 0) {
        braid_railset_add_host(maker, 0);
    }
    set->lacks_peer_access = wants_link && !maker->has_host_end &&
                             (set->count == 1);
}

void braid_railset_make(const braid_railset_request_t *request,
                        braid_plan_t *plan, braid_railset_t *set)
{
    /* Between contexts the driver finds its own way, and no copy is short. */
    static const braid_plan_hop_t driver_hop = {.bytes_per_s = 1};
    braid_pci_t local = request->local.gpu, remote = request->remote.gpu;
    braid_railset_maker_t maker = {
            .request = request,
            .paths = {.relays = request->gpus, .num_relays = request->num_gpus},
            .set   = set,
            .has_host_end = braid_memory_is_host(request->local.kind) ||
                            braid_memory_is_host(request->remote.kind)};

    *set = (braid_railset_t){.is_put      = request->is_put,
                             .is_same_gpu = local == remote};

    /* Pageable memory counts as lying beside the other end's GPU. */
    local                = (local == BRAID_PCI_NONE) ? remote : local;
    remote               = (remote == BRAID_PCI_NONE) ? local : remote;
    maker.paths.source   = request->is_put ? local : remote;
    maker.paths.target   = request->is_put ? remote : local;
    plan->num_candidates = 0;

    if (request->is_same_process) {
        braid_railset_add(
                set, BRAID_ROLE_SELF,
                braid_railset_assume(BRAID_RAIL_DIRECT,
                                     request->is_same_context ?
                                             &braid_railset_local_hop :
                                             &driver_hop),
                0);
        return;
    }

    braid_railset_add_peer(&maker, plan);
    braid_railset_size_rings(request, set);
    if (request->awaits_topo) {
        set->optional = UCS_MASK(set->count); /* they are only guesses */
    }
}
