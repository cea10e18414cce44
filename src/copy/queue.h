/*
 * Starts copies. A context has a queue with its own streams for each link and
 * direction, so that no copy waits for another link. The copier owns the queues
 * and the contexts. Calls need the engine's lock.
 */
#ifndef BRAID_QUEUE_H_
#define BRAID_QUEUE_H_

#include "copy/batch.h"
#include "copy/cpu.h"
#include "copy/dma.h"

typedef struct {
    ucs_list_link_t list;
    ucs_list_link_t active; /* among the queues that have copies */
    int is_active;
    braid_context_t *context;
    braid_pci_t far_gpu;
    int is_inbound;
    braid_batch_t batch;
    braid_dma_t dma;

    ucs_list_link_t waiting; /* copies that may share a launch */
    unsigned num_waiting;
    size_t waiting_bytes;
    double waiting_since_s;
    int is_growing; /* one has come since the last progress */
} braid_queue_t;

typedef struct {
    braid_contexts_t contexts;
    ucs_list_link_t queues;
    ucs_list_link_t active;
    braid_cpu_t cpu;
} braid_copier_t;

void braid_copier_init(braid_copier_t *copier, braid_pass_t *pass);

void braid_copier_cleanup(braid_copier_t *copier);

/* The context is prepared. A copy never ends at once, unless it fails. */
ucs_status_t braid_copier_start(braid_copier_t *copier,
                                braid_context_t *context, braid_copy_t *copy);

unsigned braid_copier_progress(braid_copier_t *copier);

int braid_copier_is_busy(braid_copier_t *copier);

/* If the context is lost, its copies fail. If not, it has none. */
void braid_copier_destroy_queues(braid_copier_t *copier,
                                 braid_context_t *context);

#endif
