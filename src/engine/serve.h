/*
 * Checks the orders that peers send, carries them out, and replies. It keeps no
 * other state of their transfers. Calls need the engine's lock.
 */
#ifndef BRAID_SERVE_H_
#define BRAID_SERVE_H_

#include "engine/transfer.h"
#include "node/request.h"

#include <ucs/datastruct/mpool.h>

typedef struct {
    ucs_mpool_t pool;
    ucs_list_link_t hops; /* those under way */
} braid_server_t;

ucs_status_t braid_server_init(braid_server_t *server);

/* Takes a request of type BRAID_MESSAGE_ORDER. */
void braid_serve_order(braid_engine_t *engine, braid_channel_t *channel,
                       const braid_message_t *message);

/* Tells whether an order for the plain buffer at this address is under way. */
int braid_serve_uses_buffer(const braid_server_t *server, uint64_t address);

#endif
