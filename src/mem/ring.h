/*
 * Staging memory between the two hops of a rail: in host memory, on a GPU that
 * this process sees, or lent by a rank that sees one that it does not. All
 * flows of a context share its rings, which last as long as the engine. Calls
 * need the engine's lock.
 */
#ifndef BRAID_RING_H_
#define BRAID_RING_H_

#include "mem/block.h"
#include "mem/region.h"
#include "mem/slots.h"
#include "mem/task.h"
#include "node/request.h"

typedef struct {
    braid_pci_t gpu; /* BRAID_PCI_NONE for host memory */
    size_t size;     /* it may get less */
    int numa_node;
    int in_background;
} braid_ring_params_t;

typedef struct {
    ucs_list_link_t list;
    braid_mem_t *mem;
    braid_context_t *context;
    braid_ring_params_t params;
    uint64_t borrower; /* if it is lent to another process */

    braid_error_t state; /* UCS_INPROGRESS while it is made or borrowed */
    int is_error_unseen; /* it has failed in the background, and no rail knows
                          */
    unsigned num_opens;  /* each may give it other memory */
    size_t charge;       /* against the budget */
    braid_buffer_t buffer;
    braid_slots_t slots;

    braid_task_t task; /* if this process makes it */
    braid_block_t *block;
    braid_region_t region;
    int fd;

    braid_request_t request; /* if it borrows it */
    unsigned next_lender;    /* among the ledger's members */
} braid_ring_t;

typedef struct {
    ucs_list_link_t list;
    size_t charge;
} braid_rings_t;

/* Makes the ring, or tries again if it has failed. Its state tells how that
 * goes. Returns NULL if out of memory. */
braid_ring_t *braid_ring_get(braid_mem_t *mem, braid_context_t *context,
                             const braid_ring_params_t *params);

/* Returns the error of a ring that has failed. It is tried again only then. */
ucs_status_t braid_ring_take_error(braid_ring_t *ring);

/* These two are as in slots.h. */
uint64_t braid_ring_take(braid_ring_t *ring, size_t length, uint64_t allowed);
void braid_ring_give(braid_ring_t *ring, uint64_t slots, int is_tainted);

braid_address_t braid_ring_address(const braid_ring_t *ring, uint64_t slots);

/* Takes a request of type BRAID_MESSAGE_BORROW. */
void braid_ring_lend(braid_mem_t *mem, braid_channel_t *channel,
                     const braid_message_t *message);

/* Closes a borrowed ring that its lender has lost. The next use asks again. */
void braid_ring_freed(braid_mem_t *mem, uint64_t owner, uint64_t id);

/* Closes the rings lent to or borrowed from a process, or of a context. */
void braid_ring_drop(braid_mem_t *mem, uint64_t process,
                     const braid_context_t *context);

void braid_rings_cleanup(braid_rings_t *rings);

#endif
