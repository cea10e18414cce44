/*
 * An order is one hop of one chunk, as it goes over the wire. This module
 * carries one out in this process: it maps the far buffer, and copies. The
 * caller keeps the hop until it has completed. Calls need the engine's lock.
 */
#ifndef BRAID_HOP_H_
#define BRAID_HOP_H_

#include "copy/copy.h"
#include "engine/transfer.h"
#include "mem/import.h"

typedef enum {
    BRAID_ORDER_COPY,
    BRAID_ORDER_PROVE,   /* near is a pattern, and its address the seed */
    BRAID_ORDER_DELEGATE /* the receiver makes a transfer of it */
} braid_order_type_t;

typedef struct {
    uint32_t length;
    uint8_t type;
    uint8_t is_pull;       /* from far to near, and not from near to far */
    uint16_t import_flags; /* for far */
    braid_copy_hints_t hints;
    braid_address_t
            near; /* the copier's own, or the sender's pageable memory */
    braid_address_t far;
} braid_order_t;

/* The caller fills in the first four. */
typedef struct {
    braid_completion_t comp;
    braid_order_t order;
    braid_context_t *context;
    pid_t near_pid; /* if near is another process's; or 0 */

    braid_engine_t *engine;
    braid_import_t *import; /* of far, unless that is this process's */
    braid_copy_t copy;
} braid_hop_t;

ucs_status_t braid_hop_start(braid_engine_t *engine, braid_hop_t *hop);

static inline int braid_hop_awaits_import(const braid_hop_t *hop)
{
    return (hop->import != NULL) && braid_import_is_awaited(hop->import);
}

#endif
