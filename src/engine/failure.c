#include "engine/core.h"

#include <ucs/debug/log_def.h>

typedef struct {
    ucs_list_link_t list;
    braid_channel_t *channel;
    braid_error_t error;
    ucs_list_link_t held; /* transfers */
    int is_told;  /* this process has said that its transfers are over */
    int is_heard; /* and so has the other */
} braid_failure_t;

static braid_failure_t *braid_failure_find(braid_engine_t *engine,
                                           uint64_t process)
{
    braid_failure_t *failure;

    ucs_list_for_each(failure, &engine->failures.list, list) {
        if (failure->channel->process == process) {
            return failure;
        }
    }
    return NULL;
}

static void braid_failure_tell_users(braid_engine_t *engine, uint64_t process,
                                     ucs_status_t status)
{
    braid_peer_t *peer, *next;

    ucs_list_for_each_safe(peer, next, &engine->failures.peers, comp.list) {
        if (peer->process == process) {
            braid_complete(&peer->comp, status);
            ucs_list_head_init(&peer->comp.list);
        }
    }
}

/* Returns NULL if the process cannot be told, and so has told the users. */
static braid_failure_t *braid_failure_get(braid_engine_t *engine,
                                          uint64_t process, ucs_status_t status)
{
    braid_failure_t *failure = braid_failure_find(engine, process);
    braid_channel_t *channel;

    if (failure != NULL) {
        return failure;
    }

    channel = braid_channel_get(process);
    failure = channel ? calloc(1, sizeof(*failure)) : NULL;
    if (failure == NULL) {
        braid_failure_tell_users(engine, process, status);
        return NULL;
    }

    failure->channel = braid_channel_hold(channel);
    braid_error_save(&failure->error, status);
    ucs_list_head_init(&failure->held);
    ucs_list_add_tail(&engine->failures.list, &failure->list);
    braid_pass_due(&engine->pass, 0);
    return failure;
}

ucs_status_t braid_failure_check(braid_engine_t *engine,
                                 const braid_transfer_t *transfer)
{
    braid_failure_t *failure =
            braid_failure_find(engine, transfer->remote.buffer.owner);

    return failure ? braid_error_restore(&failure->error) : UCS_OK;
}

ucs_status_t braid_failure_hold(braid_engine_t *engine,
                                braid_transfer_t *transfer, ucs_status_t status)
{
    uint64_t process = transfer->remote.buffer.owner;
    braid_failure_t *failure;

    if ((status == UCS_OK) || (status == UCS_ERR_CANCELED)) {
        return status;
    }

    /* A bad address is the caller's matter, and a dead peer cannot hear. */
    ucs_diag("braid: a transfer failed: %s", braid_reason(status));
    if ((status == UCS_ERR_INVALID_ADDR) ||
        (status == UCS_ERR_CONNECTION_RESET) || (process == engine->process)) {
        return status;
    }

    failure = braid_failure_get(engine, process, status);
    if (failure == NULL) {
        return status;
    }

    ucs_list_add_tail(&failure->held, &transfer->comp.list);
    return UCS_INPROGRESS;
}

static int braid_failure_has_traffic(braid_engine_t *engine,
                                     const braid_channel_t *channel)
{
    const braid_flow_t *flow;

    ucs_list_for_each(flow, &engine->flows.active, active) {
        if (flow->channel == channel) {
            return 1;
        }
    }
    return 0;
}

static void braid_failure_end_if_over(braid_engine_t *engine,
                                      braid_failure_t *failure)
{
    braid_channel_t *channel = failure->channel;

    if (failure->is_told &&
        (failure->is_heard || (channel->status != UCS_OK))) {
        ucs_list_del(&failure->list);
        braid_complete_all(&failure->held,
                           braid_error_restore(&failure->error));
        braid_failure_tell_users(engine, channel->process,
                                 failure->error.status);
        braid_channel_release(channel);
        free(failure);
    }
}

void braid_failure_progress(braid_engine_t *engine)
{
    braid_failure_t *failure, *next;

    ucs_list_for_each_safe(failure, next, &engine->failures.list, list) {
        if (!failure->is_told &&
            !braid_failure_has_traffic(engine, failure->channel)) {
            braid_message_send_status(failure->channel, BRAID_MESSAGE_FAILED, 0,
                                      braid_error_restore(&failure->error));
            failure->is_told = 1;
        }
        braid_failure_end_if_over(engine, failure);
    }
}

void braid_failure_handle(braid_engine_t *engine, braid_channel_t *channel,
                          const braid_message_t *message)
{
    ucs_status_t status = braid_message_status(message);
    braid_failure_t *failure;

    if (status == UCS_OK) {
        return;
    }

    if (braid_failure_find(engine, channel->process) == NULL) {
        ucs_error("braid: a transfer that pid %d started has failed: %s",
                  channel->pid, braid_reason(status));
    }

    failure = braid_failure_get(engine, channel->process, status);
    if (failure != NULL) {
        failure->is_heard = 1;
        braid_failure_end_if_over(engine, failure);
    }
}
