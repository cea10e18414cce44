/*
 * Chooses between the copy kernel and the copy engines for a queue's copies. It
 * only reads the queue. Calls need the engine's lock.
 */
#ifndef BRAID_MOVER_H_
#define BRAID_MOVER_H_

#include "copy/queue.h"

typedef enum {
    BRAID_MOVER_WAIT, /* among the queue's waiting copies */
    BRAID_MOVER_KERNEL,
    BRAID_MOVER_DMA
} braid_mover_t;

/* For a new copy. A launch is never made at once, so that others can join. */
braid_mover_t braid_mover_for_copy(const braid_queue_t *queue,
                                   const braid_copy_t *copy);

/* For the waiting copies: at each progress, and if no launch could be made */
braid_mover_t braid_mover_for_waiting(const braid_queue_t *queue);
braid_mover_t braid_mover_without_kernel(const braid_queue_t *queue);

/* Returns how many of the waiting copies go into the next launch. */
unsigned braid_mover_launch_size(const braid_queue_t *queue);

/* These two are for a copy engine's copy, as in dma.h. */
int braid_mover_takes_detour(const braid_queue_t *queue,
                             const braid_copy_t *copy);
double braid_mover_paced_s(const braid_copy_t *copy);

/* Tells whether a launch in this context can be expected to start at once. */
int braid_mover_kernel_has_room(braid_context_t *context);

#endif
