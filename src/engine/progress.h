/*
 * One pass of progress over all parts of the engine, and where each message
 * from a peer goes. Calls need the engine's lock.
 */
#ifndef BRAID_PROGRESS_H_
#define BRAID_PROGRESS_H_

#include "engine/core.h"

/* Returns the number of events. */
unsigned braid_progress_pass(braid_engine_t *engine, braid_caller_t caller);

/* These two are the channels' handlers. */
void braid_progress_receive(void *engine, braid_channel_t *channel,
                            const braid_message_t *message,
                            braid_handle_t *handle);
void braid_progress_lose_peer(void *engine, braid_channel_t *channel);

/* Fails the context's copies and releases what it has, even if that stalls. */
void braid_progress_close_context(braid_engine_t *engine,
                                  braid_context_t *context);

#endif
