/*
 * Finds out what plan/choice.h has to know of a transfer's buffers, says on
 * what terms they are mapped, and closes stale mappings where stock UCX would
 * close one too. Calls need the engine's lock.
 */
#ifndef BRAID_MAPPING_H_
#define BRAID_MAPPING_H_

#include "engine/flow.h"

/* For a transfer that is starting. It fills in the transfer's choice. */
void braid_mapping_prepare(braid_flow_t *flow, braid_transfer_t *transfer);

/* Returns the BRAID_IMPORT_FLAG_* for a chunk. A proof has no transfer. */
unsigned braid_mapping_flags(const braid_flow_t *flow,
                             const braid_transfer_t *transfer, unsigned rail);

/* Opens the local buffer to the peer, if the rail needs that. */
ucs_status_t braid_mapping_open_local(braid_flow_t *flow,
                                      braid_transfer_t *transfer,
                                      unsigned rail);

/* Takes a message of type BRAID_MESSAGE_NEW. */
void braid_mapping_handle_new(braid_engine_t *engine,
                              const braid_channel_t *channel,
                              const braid_message_t *message);

#endif
