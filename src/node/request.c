#include "node/request.h"

#include <assert.h>
#include <ctype.h>

#define BRAID_MESSAGE_HEADER offsetof(braid_message_t, payload)

static void braid_message_post(braid_channel_t *channel,
                               braid_message_type_t type, uint64_t id,
                               ucs_status_t status, const void *payload,
                               size_t length, const braid_handle_t *handle)
{
    braid_message_t message;

    assert(length <= sizeof(message.payload));
    message.type       = type;
    message.has_handle = handle != NULL;
    message.status     = status;
    message.id         = id;
    memcpy(message.payload, payload, length);
    braid_channel_send(channel, &message, BRAID_MESSAGE_HEADER + length,
                       handle);
}

void braid_message_send(braid_channel_t *channel, braid_message_type_t type,
                        uint64_t id, const void *payload, size_t length,
                        const braid_handle_t *handle)
{
    braid_message_post(channel, type, id, UCS_OK, payload, length, handle);
}

void braid_message_send_status(braid_channel_t *channel,
                               braid_message_type_t type, uint64_t id,
                               ucs_status_t status)
{
    const char *reason = (status == UCS_OK) ? "" : braid_reason(status);

    braid_message_post(channel, type, id, status, reason, strlen(reason), NULL);
}

ucs_status_t braid_message_status(const braid_message_t *message)
{
    int is_known = (message->status < 0) && (message->status > UCS_ERR_LAST);
    int length   = 0;

    if (message->status == UCS_OK) {
        return UCS_OK;
    }

    /* The reason has to stay on its line of the log. */
    while ((length < BRAID_REASON_MAX) && !iscntrl(message->payload[length])) {
        ++length;
    }
    return braid_fail(is_known ? message->status : UCS_ERR_IO_ERROR, "%.*s",
                      length, (const char *)message->payload);
}

ucs_status_t braid_request_send(braid_request_t *request,
                                braid_channel_t *channel,
                                braid_message_type_t type, const void *payload,
                                size_t length)
{
    static uint64_t last_id;
    ucs_status_t status;

    if (channel->status != UCS_OK) {
        return braid_fail(channel->status, "the peer is gone");
    }

    request->id = ++last_id;
    status      = braid_map_put(&channel->requests, request->id, request);
    if (status != UCS_OK) {
        return status;
    }

    request->channel = channel;
    braid_message_send(channel, type, request->id, payload, length, NULL);
    return UCS_INPROGRESS;
}

void braid_request_cancel(braid_request_t *request)
{
    if (request->channel != NULL) {
        braid_map_remove(&request->channel->requests, request->id);
        request->channel = NULL;
    }
}

void braid_request_handle_reply(braid_channel_t *channel,
                                const braid_message_t *message,
                                braid_handle_t *handle)
{
    braid_request_t *request = braid_map_get(&channel->requests, message->id);

    if (request != NULL) {
        braid_request_cancel(request);
        request->payload = message->payload;
        request->handle  = handle;
        request->comp.func(&request->comp, braid_message_status(message));
    }
}

void braid_request_fail_all(braid_channel_t *channel)
{
    braid_request_t *request;

    assert(channel->status != UCS_OK);
    braid_map_for_each(request, &channel->requests, {
        braid_request_cancel(request);
        request->comp.func(&request->comp,
                           braid_fail(channel->status, "the peer is gone"));
    });
    braid_map_cleanup(&channel->requests);
}
