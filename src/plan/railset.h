/*
 * The rails that can carry transfers between two kinds of buffer, and what each
 * is for. Pure: any thread may call, and the caller owns all memory. A set of
 * rails is a bit mask of their indexes.
 */
#ifndef BRAID_RAILSET_H_
#define BRAID_RAILSET_H_

#include "base/memory.h"
#include "plan/paths.h"

#define BRAID_RAILSET_MAX     (BRAID_PLAN_MAX_RAILS + 3)
#define BRAID_MAX_CHUNK_BYTES (256ul << 20)

/* "Local" is the end that starts the transfers, and "peer" the other. */
typedef enum {
    BRAID_ROLE_SELF,        /* both buffers are in one process */
    BRAID_ROLE_DIRECT,      /* the local end maps the peer's buffer */
    BRAID_ROLE_PEER_DIRECT, /* the peer maps the local buffer */
    BRAID_ROLE_BOUNCE,      /* through a ring on the local buffer's GPU */
    BRAID_ROLE_RELAY,       /* through a ring on a third GPU */
    BRAID_ROLE_HOST,        /* through a ring in host memory */
    BRAID_ROLE_PEER_HOST,   /* the same, but the peer's core stages */
    BRAID_ROLE_DELEGATED,   /* the peer makes a transfer of its own */
    BRAID_ROLE_LAST
} braid_role_t;

typedef struct {
    const char *name;
    int has_ring;    /* and so two hops */
    int is_by_peer;  /* the peer drives all hops; else each end its buffer's */
    int is_optional; /* losing it is not worth a warning */
} braid_role_info_t;

typedef struct {
    braid_role_t role;
    braid_plan_path_t path;
    size_t ring_bytes;
    size_t max_chunk;
    size_t min_room; /* it takes chunks while its backlog is below this */
} braid_rail_t;

typedef struct {
    braid_pci_t gpu;
    braid_memory_kind_t kind;
    int is_plain; /* as in braid_gpu_memory_t */
} braid_railset_end_t;

typedef struct {
    const braid_topo_t *topo; /* without it, a direct link is assumed */
    int awaits_topo;
    braid_railset_end_t local, remote;
    int is_put;
    int is_same_process, is_same_context;
    int is_time_sliced;        /* the local GPU is */
    int stock_pulls_over_pcie; /* as in braid_gpu_ops_t */
    unsigned kinds;            /* bit mask of the braid_rail_kind_t to use */
    unsigned num_cores;        /* that can stage a pageable local buffer */
    const braid_pci_t *gpus;   /* those of the job; the visible ones first */
    unsigned num_gpus, num_visible;
} braid_railset_request_t;

typedef struct {
    unsigned count;
    braid_rail_t rails[BRAID_RAILSET_MAX]; /* in order of preference */
    uint32_t roles[BRAID_ROLE_LAST];       /* the rails with each role */
    uint32_t extra;     /* they help the main rail; others only stand in */
    uint32_t favourite; /* the relay that yields to no other flow's extras */
    uint32_t borrowed;  /* relays whose ring a third process has to lend */
    uint32_t optional;  /* losing these is not worth a warning */
    uint32_t as_stock;  /* the direct rail that maps what stock UCX would */
    int is_put;
    int is_same_gpu;
    int is_one_sided;     /* stock UCX would need no help from the peer */
    int shares_timeslice; /* and either end can drive a direct rail */
    int lacks_peer_access;
} braid_railset_t;

extern const braid_role_info_t braid_roles[];

/* Also fills in the plan, which says why paths are left out. */
void braid_railset_make(const braid_railset_request_t *request,
                        braid_plan_t *plan, braid_railset_t *set);

static inline unsigned braid_rail_num_hops(const braid_rail_t *rail)
{
    return 1 + braid_roles[rail->role].has_ring;
}

/* No transfer waits for an extra rail to be set up, unless it is the first. */
static inline int braid_railset_opens_late(const braid_railset_t *set,
                                           unsigned rail)
{
    return (rail > 0) && ((set->extra >> rail) & 1);
}

#endif
