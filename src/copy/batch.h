/*
 * Makes copies with the copy kernel, several in a launch, and revokes a launch
 * for which the application's kernels leave no room. It is part of a queue, and
 * is called with the engine's lock and with the context entered.
 */
#ifndef BRAID_BATCH_H_
#define BRAID_BATCH_H_

#include "copy/context.h"
#include "copy/copy.h"

typedef struct {
    braid_context_t *context;
    unsigned index; /* of its gate, and of its word in the scratch memory */
    int is_local;   /* its copies stay within the GPU */
    braid_gpu_stream_h stream;
    int is_open;    /* the gate lets blocks through */
    int is_revoked; /* a launch that was revoked has yet to find room */

    ucs_list_link_t launched;
    size_t launched_bytes;
    uint32_t num_launches;
    uint32_t num_finished;
    uint32_t num_blocks; /* launched since the gate was opened */
    double found_room_s; /* when a launch last ended in time */
    double deadline_s;
} braid_batch_t;

void braid_batch_init(braid_batch_t *batch, braid_context_t *context,
                      unsigned index, int is_local);

/* Fails the copies that are left. */
void braid_batch_cleanup(braid_batch_t *batch, int is_context_alive);

/* Takes that many copies off the list. Returns their bytes, or 0 if it cannot
 * launch now. */
size_t braid_batch_launch(braid_batch_t *batch, ucs_list_link_t *copies,
                          unsigned count);

/* Moves the copies of a launch that is overdue to the list. */
unsigned braid_batch_progress(braid_batch_t *batch, ucs_list_link_t *revoked);

static inline int braid_batch_is_idle(const braid_batch_t *batch)
{
    return batch->launched_bytes == 0;
}

#endif
