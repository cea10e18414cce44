/*
 * The peers' buffers that stock UCX would have mapped by now. It keeps each
 * until it maps another that overlaps it, and stalls then; so braid may too. In
 * doubt a buffer is left out, which only forgoes such a moment. Calls need the
 * engine's lock.
 */
#ifndef BRAID_STOCK_CACHE_H_
#define BRAID_STOCK_CACHE_H_

#include "copy/context.h"
#include "mem/buffer.h"

typedef enum {
    BRAID_STOCK_HAS_IT,
    BRAID_STOCK_MAPS,  /* without closing anything in this context */
    BRAID_STOCK_CLOSES /* a mapping whose place the buffer has taken */
} braid_stock_action_t;

/* Tells what stock UCX would do to map the buffer now, and drops those that it
 * replaces. The context may be NULL. */
braid_stock_action_t braid_stock_replace(braid_mem_t *mem,
                                         const braid_context_t *context,
                                         const braid_buffer_t *buffer);

/* Stock UCX is sure to map that buffer. */
void braid_stock_add(braid_mem_t *mem, const braid_context_t *context,
                     const braid_buffer_t *buffer);

void braid_stock_drop(braid_mem_t *mem, uint64_t owner);

#endif
