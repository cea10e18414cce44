/*
 * Tells the buffers that last from those that are used once and freed. A
 * mapping pays only for the first kind, and would keep the second's memory
 * taken. Calls need the engine's lock.
 */
#ifndef BRAID_LIFETIME_H_
#define BRAID_LIFETIME_H_

#include "base/hash.h"
#include "mem/buffer.h"

KHASH_MAP_INIT_INT64(braid_first_uses, double)

/* When each buffer was first used. It starts as zeros. A buffer that has been
 * forgotten counts as new, but keeps any mapping that it has. */
typedef struct {
    khash_t(braid_first_uses) young, old;
} braid_lifetimes_t;

void braid_lifetimes_cleanup(braid_lifetimes_t *lifetimes);

/* Notes a use of the buffer in a flow, and returns whether it has shown there
 * that it lasts. round_s is when the traffic of this use began. */
int braid_lifetime_note(braid_lifetimes_t *lifetimes,
                        const braid_buffer_t *buffer, uint64_t flow,
                        double round_s, double now_s);

#endif
