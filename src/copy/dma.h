/*
 * Makes copies with the GPU's copy engines. Several streams let a copy start up
 * while another has the link. It is part of a queue, and is called with the
 * engine's lock and with the context entered.
 */
#ifndef BRAID_DMA_H_
#define BRAID_DMA_H_

#include "copy/context.h"
#include "copy/copy.h"

#define BRAID_DMA_STREAMS      4
#define BRAID_DMA_SPARE_EVENTS 128

typedef struct {
    braid_gpu_stream_h stream; /* from its first copy on */
    ucs_list_link_t copies;    /* in flight, oldest first */
    double record_s; /* when the last of them gets its event; 0 once it has */
    int lacks_event; /* one of them could not be given its event */
} braid_dma_stream_t;

typedef struct {
    braid_context_t *context;
    braid_dma_stream_t streams[BRAID_DMA_STREAMS];
    unsigned last_stream;
    unsigned num_started;
    unsigned num_spare;
    braid_gpu_event_h spare[BRAID_DMA_SPARE_EVENTS];

    /* For pacing */
    ucs_list_link_t held; /* until the link is about to be free */
    double free_s;        /* when it should be */
    double started_s;     /* the sum of the started copies' paced times */
    double start_up_s;    /* how long a copy takes to reach the link */
    double stretch;       /* how many times longer than planned copies take */
} braid_dma_t;

void braid_dma_init(braid_dma_t *dma, braid_context_t *context);

/* Fails the copies that are left. */
void braid_dma_cleanup(braid_dma_t *dma, int is_context_alive);

/* paced_s is the copy's time on the link, or 0 if it need not be paced. After
 * an error from this or the next, nothing of the copy is still running. */
ucs_status_t braid_dma_start(braid_dma_t *dma, braid_copy_t *copy,
                             double paced_s);

/* The bytes pass through the context's scratch memory, piece by piece. */
ucs_status_t braid_dma_detour(braid_dma_t *dma, braid_copy_t *copy);

unsigned braid_dma_progress(braid_dma_t *dma);

static inline int braid_dma_is_idle(const braid_dma_t *dma)
{
    return (dma->num_started == 0) && ucs_list_is_empty(&dma->held);
}

#endif
