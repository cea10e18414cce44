#include "engine/discovery.h"

#include "base/thread.h"

#include <stdatomic.h>

static void *braid_discovery_run(void *arg)
{
    braid_discovery_t *discovery = arg;

    braid_topo_complete(discovery->host, discovery->profile, &discovery->topo);
    discovery->is_over = 1;
    return NULL;
}

/* hwloc reads the environment, which the application's thread may change at any
 * time. So that part, which takes milliseconds, stays with the caller. */
void braid_discovery_start(braid_discovery_t *discovery, const char *profile)
{
    if (atomic_exchange(&discovery->has_begun, 1)) {
        return;
    }

    discovery->profile = profile;
    if (braid_topo_read_host(&discovery->host) != UCS_OK) {
        discovery->is_over = 1;
    } else if (braid_thread_start(&discovery->thread, braid_discovery_run,
                                  discovery, "braid-links") == UCS_OK) {
        discovery->has_thread = 1;
    } else {
        braid_discovery_run(discovery);
    }
}

void braid_discovery_cleanup(braid_discovery_t *discovery)
{
    if (discovery->has_thread) {
        pthread_join(discovery->thread, NULL);
    }
    if (discovery->topo != NULL) {
        braid_topo_destroy(discovery->topo);
    }
}
