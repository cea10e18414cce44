/*
 * Loads the node's link graph on a thread of its own, since asking the driver
 * about links can take tenths of a second. It starts as zeros, and owns the
 * graph. Any thread may call, without the engine's lock.
 */
#ifndef BRAID_DISCOVERY_H_
#define BRAID_DISCOVERY_H_

#include "topo/topo.h"

#include <pthread.h>

typedef struct {
    _Atomic int has_begun;
    const char *profile;
    hwloc_topology_t host;
    int has_thread;
    pthread_t thread;
    _Atomic int is_over;
    braid_topo_t *topo; /* read it only then; NULL if that has failed */
} braid_discovery_t;

/* Begins, unless it has. The caller keeps the name of the profile. */
void braid_discovery_start(braid_discovery_t *discovery, const char *profile);

/* Waits for the thread. */
void braid_discovery_cleanup(braid_discovery_t *discovery);

#endif
