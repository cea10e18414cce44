/*
 * Chooses the paths between two GPUs from the link graph, and says why others
 * are left out. Pure: any thread may call, and the caller owns all memory.
 */
#ifndef BRAID_PLAN_PATHS_H_
#define BRAID_PLAN_PATHS_H_

#include "topo/route.h"

#include <math.h>

/* The direct path, a relay on every GPU, and the host */
#define BRAID_PLAN_MAX_CANDIDATES (BRAID_TOPO_MAX_GPUS + 2)
#define BRAID_PLAN_MAX_RAILS      12

typedef enum {
    BRAID_RAIL_DIRECT,
    BRAID_RAIL_RELAY,
    BRAID_RAIL_HOST,
    BRAID_RAIL_BOUNCE,
    BRAID_RAIL_LAST
} braid_rail_kind_t;

typedef struct {
    double bytes_per_s; /* alone on its links, with the engine below */
    double latency_s;   /* from queueing a tiny copy to seeing it complete */
    int use_kernel;     /* copy engines cannot fill these links */
    unsigned num_links;
    /* Directed links, named alike in every process of the node; never 0 */
    uint64_t links[BRAID_TOPO_ROUTE_MAX];
} braid_plan_hop_t;

typedef struct {
    braid_rail_kind_t kind;
    braid_pci_t via;    /* the GPU that holds a relay's ring */
    int numa_node;      /* OS index of the node for a host ring, or -1 */
    double bytes_per_s; /* its part of the flow when all rails run */
    /* Driven from the source's GPU, then from the target's. Direct has one. */
    braid_plan_hop_t hops[2];
} braid_plan_path_t;

typedef struct {
    braid_pci_t source;
    braid_pci_t target;
    unsigned kinds; /* bit mask of the braid_rail_kind_t to consider */
    const braid_pci_t *relays; /* the GPUs that the job was given */
    unsigned num_relays;
} braid_plan_request_t;

typedef enum {
    BRAID_PLAN_CHOSEN,
    BRAID_PLAN_NOT_ASKED,
    BRAID_PLAN_NO_ACCESS,
    BRAID_PLAN_NO_LINK,
    BRAID_PLAN_SAME_PACKAGE,
    BRAID_PLAN_SIBLING,
    BRAID_PLAN_PACKAGE_TAKEN,
    BRAID_PLAN_SHARED_MEMORY,
    BRAID_PLAN_LINKS_FULL,
    BRAID_PLAN_TOO_SLOW,
    BRAID_PLAN_TOO_MANY
} braid_plan_verdict_t;

typedef struct {
    braid_plan_path_t path;
    braid_plan_verdict_t verdict;
    unsigned num_hops;
    braid_topo_route_t routes[2];
} braid_plan_candidate_t;

typedef struct {
    /* The most that the one- and two-hop routes asked for can carry together */
    double best_bytes_per_s;
    unsigned num_candidates;
    braid_plan_candidate_t candidates[BRAID_PLAN_MAX_CANDIDATES];
} braid_plan_t;

/* Returns what a path carries alone, if its hops share no link. */
static inline double braid_plan_alone(const braid_plan_path_t *path)
{
    return fmin(path->hops[0].bytes_per_s,
                path->hops[path->kind != BRAID_RAIL_DIRECT].bytes_per_s);
}

extern const char *braid_rail_names[];

/* By braid_plan_verdict_t, in words */
extern const char *braid_plan_verdicts[];

/* The direct candidate is the first, and the host's the last. An unknown GPU
 * gives none. */
void braid_plan_paths(const braid_topo_t *topo,
                      const braid_plan_request_t *request, braid_plan_t *plan);

#endif
