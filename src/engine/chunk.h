/*
 * A span of a transfer: first in its flow's queue, then on a rail for one hop
 * or two. A chunk that fails goes back to the queue. Chunks free themselves,
 * and the last completes its transfer. Calls need the engine's lock.
 */
#ifndef BRAID_CHUNK_H_
#define BRAID_CHUNK_H_

#include "engine/flow.h"
#include "engine/hop.h"

#include <ucs/datastruct/mpool.h>

typedef struct {
    ucs_list_link_t list;
    braid_flow_t *flow;
    braid_transfer_t *transfer; /* NULL in a proof, and once it is recalled */
    size_t offset;              /* a proof's seed */
    size_t length;

    unsigned rail;
    braid_ring_t *ring; /* NULL on a rail of one hop */
    uint64_t slots;
    unsigned hop_index;
    double departed_s;
    int is_recalled;
    braid_hop_t hop;         /* it has the order, whichever end drives */
    braid_request_t request; /* if the peer does */

    struct { /* recall.c's */
        unsigned num_checks;
        double tried_s;
    } recall;
} braid_chunk_t;

typedef struct {
    ucs_mpool_t pool;
    _Atomic size_t bytes_left; /* of all transfers; read without the lock too */
    uint64_t num_proofs;
} braid_chunks_t;

/* Queues the whole transfer. */
ucs_status_t braid_chunk_queue(braid_flow_t *flow, braid_transfer_t *transfer);

/* Sends the start of a queued chunk off. Returns 0 if the rail has no room. */
int braid_chunk_depart(braid_chunk_t *chunk, unsigned rail, size_t length);

/* Takes a chunk of a stopped transfer off the queue. */
void braid_chunk_drop(braid_chunk_t *chunk);

/* Queues the span of a chunk again, while the peer has yet to put it in a ring.
 * Does nothing if out of memory. */
void braid_chunk_recall(braid_chunk_t *chunk);

/* Sends a pattern over a rail that is opening. It then is ready, or down. */
void braid_chunk_prove(braid_flow_t *flow, unsigned rail);

/* Says, once, what the flow is waiting for if that has lasted for seconds. */
void braid_chunk_warn_if_slow(braid_flow_t *flow);

#endif
