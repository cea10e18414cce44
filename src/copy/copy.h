/*
 * One copy with its addresses resolved. Its owner fills in the first part, and
 * keeps it until it has completed.
 */
#ifndef BRAID_COPY_H_
#define BRAID_COPY_H_

#include "base/completion.h"
#include "gpu/gpu.h"

#include <sys/types.h>

enum {
    BRAID_COPY_FLAG_KERNEL_LINK = 1, /* no copy engine can fill its link */
    BRAID_COPY_FLAG_RING        = 2, /* it is one of two hops */
    BRAID_COPY_FLAG_PART        = 4, /* it is no whole message */
    BRAID_COPY_FLAG_STRIPED     = 8  /* other rails may be at work beside it */
};

/* What mover.c goes by. They may come from a peer, and no result depends on
 * them. */
typedef struct {
    uint32_t flags;
    float link_s; /* its planned time on its own link */
    float rail_s; /* and on the slowest link of its rail */
} braid_copy_hints_t;

typedef struct {
    braid_completion_t comp;
    uint64_t source;
    uint64_t target;
    size_t length;
    braid_copy_hints_t hints;
    int is_host_only; /* then these two name other processes, or are 0 */
    pid_t source_pid, target_pid;
    braid_pci_t far_gpu; /* else its link's other end; none for the host */
    int is_inbound;      /* from there to the context's GPU */

    union {
        struct {
            braid_gpu_event_h event;
            double paced_s; /* its time on the link, or 0 if it is not paced */
            double queued_s;
            int is_first; /* it found the link idle */
        } dma;
        uint32_t launch_number;
        ucs_status_t cpu_status;
    };
} braid_copy_t;

static inline braid_copy_t *braid_copy_first(const ucs_list_link_t *list)
{
    return ucs_list_is_empty(list) ?
                   NULL :
                   ucs_list_head(list, braid_copy_t, comp.list);
}

#endif
