/*
 * Requests, replies and notices on a channel. The caller keeps a request until
 * it has completed or is cancelled. One thread at a time may call.
 */
#ifndef BRAID_REQUEST_H_
#define BRAID_REQUEST_H_

#include "base/completion.h"
#include "node/channel.h"

typedef struct {
    braid_completion_t comp;
    braid_channel_t *channel; /* NULL unless the reply is awaited */
    uint64_t id;
    const void *payload; /* these two are the reply's, while comp runs */
    braid_handle_t *handle;
} braid_request_t;

/* The request fails if the channel closes before the reply has come. */
ucs_status_t braid_request_send(braid_request_t *request,
                                braid_channel_t *channel,
                                braid_message_type_t type, const void *payload,
                                size_t length);

/* Ignores the reply, if one is awaited. */
void braid_request_cancel(braid_request_t *request);

/* Takes a message of type BRAID_MESSAGE_REPLY. */
void braid_request_handle_reply(braid_channel_t *channel,
                                const braid_message_t *message,
                                braid_handle_t *handle);

/* Fails the requests of a channel that has closed. */
void braid_request_fail_all(braid_channel_t *channel);

/* Sends a reply or a notice with a payload and a handle, which may be NULL. */
void braid_message_send(braid_channel_t *channel, braid_message_type_t type,
                        uint64_t id, const void *payload, size_t length,
                        const braid_handle_t *handle);

/* Sends a reply or a notice that has only a status, and an error's reason. */
void braid_message_send_status(braid_channel_t *channel,
                               braid_message_type_t type, uint64_t id,
                               ucs_status_t status);

/* Returns the status of a message. An error comes with its braid_reason(). */
ucs_status_t braid_message_status(const braid_message_t *message);

#endif
