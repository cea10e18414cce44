/*
 * The application's GPU contexts, and what braid keeps in each. The table owns
 * them until its cleanup. Calls need the engine's lock, unless noted.
 */
#ifndef BRAID_CONTEXT_H_
#define BRAID_CONTEXT_H_

#include "base/clock.h"
#include "gpu/gpu.h"

#include <ucs/datastruct/list.h>

#include <stdatomic.h>

#define BRAID_CONTEXT_MAX_QUEUES  (2 * BRAID_GPU_MAX + 4)
#define BRAID_CONTEXT_MAX_STREAMS 128 /* for each kind of work */
#define BRAID_PROOF_BYTES         64
#define BRAID_PROOF_SLOTS         1024

/* In host memory, which is pinned if the kernel is in use */
typedef struct {
    uint8_t detour[1 << 20];
    uint8_t proofs[BRAID_PROOF_SLOTS][BRAID_PROOF_BYTES];
    struct {
        _Alignas(64) _Atomic uint32_t launch_number;
    } done[BRAID_CONTEXT_MAX_QUEUES];
    braid_kernel_gate_t open_gate; /* all zeros */
    braid_kernel_gate_t seen_gate;
    uint32_t revoked; /* 1 */
} braid_context_scratch_t;

typedef enum {
    BRAID_CONTEXT_ALIVE,
    BRAID_CONTEXT_LOST, /* reset or destroyed, with all that braid had in it */
    BRAID_CONTEXT_CLOSED
} braid_context_state_t;

/* Queues take these in turn, and share them once all are taken. */
typedef struct {
    unsigned count;
    unsigned num_taken;
    braid_gpu_stream_h streams[BRAID_CONTEXT_MAX_STREAMS];
} braid_context_streams_t;

/* The resources whose making may stall */
typedef struct {
    braid_gpu_kernel_t kernel;
    ucs_status_t kernel_status;
    braid_gpu_stream_h control_stream; /* revokes launches */
    braid_context_streams_t pools[BRAID_GPU_WORK_LAST];
} braid_context_rsc_t;

typedef struct {
    ucs_list_link_t list;
    braid_pass_t *pass;
    _Atomic unsigned num_without_rsc; /* it may be read without the lock */
} braid_contexts_t;

typedef struct {
    ucs_list_link_t list;
    braid_contexts_t *table;
    uint32_t id;
    _Atomic braid_context_state_t state;
    braid_gpu_context_h handle; /* NULL in the one that stands for the CPU */
    uint64_t driver_id;
    braid_gpu_context_attr_t attr;

    int needs_rsc; /* and no thread is making them yet */
    int has_rsc;
    braid_context_rsc_t rsc;
    braid_gpu_stream_h lone_stream; /* makes all copies until then */

    /* From the first copy on */
    braid_context_scratch_t *scratch;
    braid_gpu_block_t scratch_block;
    braid_gpu_block_t gates; /* one for each queue, in the GPU's memory */
    unsigned next_proof;

    double crowded_until_s; /* the application's kernels fill the GPU */
    double crowded_for_s;
} braid_context_t;

void braid_contexts_init(braid_contexts_t *table, braid_pass_t *pass);

void braid_contexts_cleanup(braid_contexts_t *table);

/* Touches no GPU memory. The handle may be NULL. */
ucs_status_t braid_context_get(braid_contexts_t *table,
                               braid_gpu_context_h handle,
                               braid_context_t **context_p);

/* These two return NULL unless there is such a context, and it is alive. */
braid_context_t *braid_context_find(braid_contexts_t *table, uint32_t id);
braid_context_t *braid_context_of(braid_contexts_t *table,
                                  braid_gpu_context_h handle);

/* These two notice a reset. Whoever has entered has to leave. */
int braid_context_is_alive(braid_context_t *context);
ucs_status_t braid_context_enter(braid_context_t *context);

void braid_context_leave(braid_context_t *context);

/* Makes what copies need and what cannot stall, unless that is done. */
ucs_status_t braid_context_prepare(braid_context_t *context);

/* Whoever claims the resources makes them, without the lock, and sets them. */
int braid_context_claim_rsc(braid_context_t *context);
void braid_context_make_rsc(const braid_context_t *context,
                            braid_context_rsc_t *rsc);
void braid_context_set_rsc(braid_context_t *context,
                           const braid_context_rsc_t *rsc);

/* For a prepared context. UCS_ERR_BUSY means that it has no resources yet. */
ucs_status_t braid_context_kernel_status(const braid_context_t *context);

/* Notes whether a launch has found room on the GPU in time. */
void braid_context_note_launch(braid_context_t *context, int has_found_room);

int braid_context_is_crowded(const braid_context_t *context);

/* Returns BRAID_PROOF_BYTES of a prepared context's scratch memory. */
void *braid_context_proof_slot(braid_context_t *context);

/* The context is entered, and owns the stream. */
ucs_status_t braid_context_stream(braid_context_t *context,
                                  braid_gpu_work_t work,
                                  braid_gpu_stream_h *stream_p);

/* Makes a block of a segment. Copies work even if it cannot be pinned, though
 * slowly. The context is entered, and no lock is needed. */
void braid_context_pin(const braid_context_t *context, void *segment,
                       size_t size, braid_gpu_block_t *block);

/* Needs no lock, and may stall. It unmaps the block's host memory too. */
void braid_context_release(const braid_context_t *context,
                           const braid_gpu_block_t *block);

/* Releases everything, even if that stalls. Its queues and blocks are gone. */
void braid_context_close(braid_context_t *context);

#endif
