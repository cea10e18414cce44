/*
 * The interface: one UCX worker's access to the engine. UCX owns it, and calls
 * it from one thread at a time; the engine hands it finished operations from
 * any.
 */
#ifndef BRAID_IFACE_H_
#define BRAID_IFACE_H_

#include "engine/engine.h"
#include "uct/abi.h"
#include "uct/cuda/stock.h"

#include <ucs/datastruct/mpool.h>

#include <stdatomic.h>

typedef struct {
    uint64_t process;
    braid_stock_addr_t stock;
    uint64_t hash; /* of the rest, and of the compatibility id */
} UCS_S_PACKED braid_iface_addr_t;

typedef struct {
    braid_engine_t *engine;
    braid_engine_attr_t engine_attr;
    ucs_mpool_t ops;
    ucs_list_link_t busy_eps; /* those that have operations */
    int event_fd;

    /* Under the engine's lock */
    ucs_list_link_t finished;
    _Atomic int has_finished;
    int is_armed;

    /* Last, since UCX's base interface goes on past it */
    uct_iface_t super;
} braid_iface_t;

static inline braid_iface_t *braid_iface(uct_iface_h iface)
{
    return ucs_container_of(iface, braid_iface_t, super);
}

ucs_status_t braid_iface_open(uct_md_h md, uct_worker_h worker,
                              const uct_iface_params_t *params,
                              const uct_iface_config_t *config,
                              uct_iface_h *iface_p);

#endif
