#include "node/channel.h"

#include "node/segment.h"
#include "node/socket.h"
#include "plan/tuning.h"

#include <ucs/arch/bitops.h>
#include <ucs/debug/log_def.h>
#include <ucs/sys/math.h>

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define BRAID_CHANNEL_BUCKETS 64

/* The part of a handle that goes over the socket as plain bytes */
#define BRAID_CHANNEL_HANDLE_BYTES offsetof(braid_handle_t, num_fds)

_Static_assert(sizeof(braid_message_t) <= BRAID_MAILBOX_MAX_MESSAGE,
               "a message fits a slot");

/* A message for which the mailbox or the socket has no room yet */
typedef struct {
    ucs_list_link_t list;
    size_t length;
    braid_message_t message;
    braid_handle_t handle[]; /* if the message has one */
} braid_channel_unsent_t;

/* A connection that has not yet said who it is */
typedef struct {
    braid_watch_t watch;
    ucs_list_link_t list;
} braid_conn_request_t;

static struct {
    uint64_t process;
    braid_channel_handlers_t handlers;
    braid_watch_t listener;
    _Atomic uint64_t *pending_mask; /* of the buckets that may have messages */
    int pending_fd;
    ucs_list_link_t conn_requests;
    ucs_list_link_t active;
    ucs_list_link_t buckets[BRAID_CHANNEL_BUCKETS];
} braid_channels;

static void braid_channel_name(uint64_t process, char name[17])
{
    snprintf(name, 17, "%016" PRIx64, process);
}

static void braid_channel_signal(_Atomic uint64_t *mask, uint64_t writer)
{
    if (mask != NULL) {
        atomic_fetch_or(mask, UCS_BIT(writer % BRAID_CHANNEL_BUCKETS));
    }
}

static void braid_channel_activate(braid_channel_t *channel)
{
    if (!channel->is_active) {
        ucs_list_add_tail(&braid_channels.active, &channel->active);
        channel->is_active = 1;
        channel->check_s   = 0;
    }
}

static void braid_channel_fail(braid_channel_t *channel, ucs_status_t status)
{
    if (channel->status == UCS_OK) {
        channel->status = status;
        braid_watch_close(&channel->out_socket);
        braid_channel_activate(channel);
    }
}

/* The other end sends wake-ups on the socket that this end opened. */
static void braid_channel_read_wakeups(braid_watch_t *watch)
{
    braid_channel_t *channel = ucs_container_of(watch, braid_channel_t,
                                                out_socket);
    unsigned num_fds         = 0;
    ucs_status_t status;
    char byte;

    do {
        status = braid_socket_receive(watch->fd, &byte, 1, NULL, &num_fds);
    } while (status == UCS_OK);

    if (status != UCS_ERR_NO_MESSAGE) {
        braid_channel_fail(channel, UCS_ERR_CONNECTION_RESET);
    }
}

static void braid_channel_unmap(void *segment, size_t size)
{
    if (segment != NULL) {
        munmap(segment, size);
    }
}

static ucs_status_t braid_channel_connect(braid_channel_t *channel)
{
    int fds[2] = {-1, braid_channels.pending_fd};
    ucs_status_t status;
    char name[17];

    braid_channel_name(channel->process, name);
    status = braid_socket_connect(name, &channel->out_socket.fd);
    if (status != UCS_OK) {
        return status;
    }

    channel->out.segment = braid_segment_create(sizeof(*channel->out.segment),
                                                &fds[0]);
    if (channel->out.segment == NULL) {
        status = UCS_ERR_NO_MEMORY;
    } else {
        status = braid_socket_send(channel->out_socket.fd,
                                   &braid_channels.process, sizeof(uint64_t),
                                   fds, 2);
        close(fds[0]);
    }

    if (status == UCS_OK) {
        status = braid_watch_add(&channel->out_socket);
    }
    if (status != UCS_OK) {
        braid_channel_unmap(channel->out.segment,
                            sizeof(*channel->out.segment));
        braid_socket_close(&channel->out_socket.fd);
    }
    return status;
}

braid_channel_t *braid_channel_get(uint64_t process)
{
    ucs_list_link_t *bucket =
            &braid_channels.buckets[process % BRAID_CHANNEL_BUCKETS];
    braid_channel_t *channel;
    ucs_status_t status;

    ucs_list_for_each(channel, bucket, bucket) {
        if (channel->process == process) {
            return channel;
        }
    }

    if ((braid_channels.listener.fd < 0) ||
        (process == braid_channels.process)) {
        return NULL;
    }

    channel = calloc(1, sizeof(*channel));
    if (channel == NULL) {
        return NULL;
    }

    channel->process          = process;
    channel->refs             = 1;
    channel->in_fd            = -1;
    channel->out_socket.ready = braid_channel_read_wakeups;
    ucs_list_head_init(&channel->outbox);

    status = braid_channel_connect(channel);
    if (status != UCS_OK) {
        /* A peer may be gone. Any other cause lies in this process. */
        ucs_log((status == UCS_ERR_CONNECTION_RESET) ? UCS_LOG_LEVEL_DIAG :
                                                       UCS_LOG_LEVEL_ERROR,
                "braid: cannot connect to process %" PRIx64 ": %s (%m)",
                process, ucs_status_string(status));
        free(channel);
        return NULL;
    }
    ucs_debug("braid: connected to process %" PRIx64, process);
    ucs_list_add_tail(bucket, &channel->bucket);
    return channel;
}

braid_channel_t *braid_channel_hold(braid_channel_t *channel)
{
    ++channel->refs;
    return channel;
}

void braid_channel_release(braid_channel_t *channel)
{
    assert(channel->refs > 0);
    if (--channel->refs == 0) {
        free(channel);
    }
}

static void braid_conn_request_destroy(braid_conn_request_t *conn)
{
    braid_watch_close(&conn->watch);
    ucs_list_del(&conn->list);
    free(conn);
}

/* The first packet names the process, and brings its mailbox and its mask. */
static void braid_conn_request_read(braid_watch_t *watch)
{
    braid_conn_request_t *conn = ucs_container_of(watch, braid_conn_request_t,
                                                  watch);
    braid_channel_t *channel   = NULL;
    unsigned num_fds           = 2;
    uint64_t process;
    int fds[2];

    braid_socket_receive(watch->fd, &process, sizeof(process), fds, &num_fds);
    if (num_fds == 2) {
        channel = braid_channel_get(process);
    }

    if ((channel != NULL) && (channel->in_fd < 0)) {
        channel->in_fd = braid_watch_remove(watch);
        channel->pid   = braid_socket_peer(channel->in_fd).pid;
        channel->in.segment =
                braid_segment_attach(fds[0], sizeof(*channel->in.segment));
        channel->pending_mask = braid_segment_attach(fds[1], sizeof(uint64_t));
        if ((channel->in.segment == NULL) || (channel->pending_mask == NULL)) {
            ucs_diag("braid: cannot map a peer's mailbox: %m");
            braid_channel_fail(channel, UCS_ERR_IO_ERROR);
        }
        /* Either end may have written before it could signal. */
        braid_channel_signal(channel->pending_mask, braid_channels.process);
        braid_channel_signal(braid_channels.pending_mask, process);
    }

    braid_close_fds(fds, num_fds);
    braid_conn_request_destroy(conn);
}

static ucs_status_t braid_channel_listen(void)
{
    ucs_status_t status;
    char name[17];

    braid_channel_name(braid_channels.process, name);
    status = braid_socket_listen(name, &braid_channels.listener.fd);
    return status ?: braid_watch_add(&braid_channels.listener);
}

static void braid_channel_accept(braid_watch_t *listener)
{
    braid_conn_request_t *conn = malloc(sizeof(*conn));
    ucs_status_t status        = conn ? braid_socket_accept(listener->fd,
                                                            &conn->watch.fd) :
                                        UCS_ERR_NO_MEMORY;

    /* With no descriptor to spare, only this tells the peer not to wait. */
    if (status == UCS_ERR_IO_ERROR) {
        ucs_error("braid: cannot accept a peer: %m");
        braid_watch_close(listener);
        braid_channel_listen();
    }

    if ((status != UCS_OK) || braid_watch_add(&conn->watch)) {
        free(conn);
        return;
    }
    conn->watch.ready = braid_conn_request_read;
    ucs_list_add_tail(&braid_channels.conn_requests, &conn->list);
}

static void braid_channel_unsent_destroy(braid_channel_unsent_t *unsent)
{
    if (unsent->message.has_handle) {
        braid_close_fds(unsent->handle->fds, unsent->handle->num_fds);
    }
    ucs_list_del(&unsent->list);
    free(unsent);
}

static void braid_channel_flush(braid_channel_t *channel)
{
    braid_channel_unsent_t *unsent, *next;
    ucs_status_t status;

    ucs_list_for_each_safe(unsent, next, &channel->outbox, list) {
        if (!braid_mailbox_has_room(&channel->out)) {
            return;
        }

        if (unsent->message.has_handle) {
            status = braid_socket_send(channel->out_socket.fd, unsent->handle,
                                       BRAID_CHANNEL_HANDLE_BYTES,
                                       unsent->handle->fds,
                                       unsent->handle->num_fds);
            if (status != UCS_OK) {
                if (status != UCS_ERR_NO_RESOURCE) {
                    braid_channel_fail(channel, status);
                }
                return;
            }
        }
        braid_mailbox_write(&channel->out, &unsent->message, unsent->length);
        braid_channel_unsent_destroy(unsent);
    }
}

int braid_channel_has_room(braid_channel_t *channel)
{
    return (channel->status == UCS_OK) && ucs_list_is_empty(&channel->outbox) &&
           braid_mailbox_has_room(&channel->out);
}

void braid_channel_send(braid_channel_t *channel,
                        const braid_message_t *message, size_t length,
                        const braid_handle_t *handle)
{
    braid_channel_unsent_t *unsent = NULL;

    assert(message->has_handle == (handle != NULL));
    if (channel->status == UCS_OK) {
        braid_channel_activate(channel);
        if ((handle == NULL) && braid_channel_has_room(channel)) {
            braid_mailbox_write(&channel->out, message, length);
            return;
        }
        unsent = malloc(sizeof(*unsent) + (handle ? sizeof(*handle) : 0));
    }

    if (unsent == NULL) {
        braid_channel_fail(channel, UCS_ERR_NO_MEMORY);
        if (handle != NULL) {
            braid_close_fds(handle->fds, handle->num_fds);
        }
        return;
    }

    unsent->length = length;
    memcpy(&unsent->message, message, length);
    if (handle != NULL) {
        *unsent->handle = *handle;
    }
    ucs_list_add_tail(&channel->outbox, &unsent->list);
    braid_channel_flush(channel);
}

static void braid_channel_deliver(braid_channel_t *channel,
                                  const braid_message_t *message)
{
    const braid_channel_handlers_t *handlers = &braid_channels.handlers;
    ucs_status_t status                      = UCS_ERR_NO_MESSAGE;
    braid_handle_t handle;

    if (message->has_handle) {
        handle.num_fds = BRAID_HANDLE_MAX_FDS;
        status         = braid_socket_receive(channel->in_fd, &handle,
                                              BRAID_CHANNEL_HANDLE_BYTES, handle.fds,
                                              &handle.num_fds);
    }

    handlers->receive(handlers->arg, channel, message,
                      (status == UCS_OK) ? &handle : NULL);
    if (status == UCS_OK) {
        braid_close_fds(handle.fds, handle.num_fds);
    }
}

/* Reads one mailbox's worth at most, so that no writer can hold this end. */
static unsigned braid_channel_read(braid_channel_t *channel)
{
    braid_message_t message;
    unsigned count = 0;

    while ((channel->in.segment != NULL) && (count < BRAID_MAILBOX_SLOTS) &&
           braid_mailbox_read(&channel->in, &message, sizeof(message))) {
        braid_channel_deliver(channel, &message);
        ++count;
    }
    return count;
}

static void braid_channel_close(braid_channel_t *channel)
{
    braid_channel_unsent_t *unsent, *next;

    ucs_debug("braid: closing the channel to pid %d: %s", channel->pid,
              ucs_status_string(channel->status));
    braid_channel_read(channel);
    braid_channels.handlers.closed(braid_channels.handlers.arg, channel);

    ucs_list_for_each_safe(unsent, next, &channel->outbox, list) {
        braid_channel_unsent_destroy(unsent);
    }
    braid_socket_close(&channel->in_fd);
    braid_channel_unmap(channel->in.segment, sizeof(*channel->in.segment));
    braid_channel_unmap(channel->out.segment, sizeof(*channel->out.segment));
    braid_channel_unmap((void *)channel->pending_mask, sizeof(uint64_t));
    ucs_list_del(&channel->bucket);
    ucs_list_del(&channel->active);
    braid_channel_release(channel);
}

/* Wakes the reader if it has taken nothing since the last look. */
static void braid_channel_check(braid_channel_t *channel, double now_s)
{
    uint32_t taken = channel->out.taken;
    int first_look = channel->check_s == 0;

    channel->check_s = now_s + BRAID_CHANNEL_WAKE_AFTER_S;
    if (first_look) {
        return;
    }

    if (braid_mailbox_unread(&channel->out) > 0) {
        if ((channel->in_fd >= 0) && (channel->out.taken == taken) &&
            UCS_CIRCULAR_COMPARE32(taken, >=, channel->woken_at)) {
            /* A helper that woke to no signal would sleep again, for good. */
            braid_channel_signal(channel->pending_mask, braid_channels.process);
            braid_socket_send(channel->in_fd, "", 1, NULL, 0);
            channel->woken_at = taken + 1;
        }
    } else if (ucs_list_is_empty(&channel->outbox)) {
        channel->woken_at  = channel->out.taken;
        channel->is_active = 0;
        ucs_list_del(&channel->active);
    }
}

int braid_channel_any_is_pending(void)
{
    return *braid_channels.pending_mask != 0;
}

unsigned braid_channel_progress(double now_s)
{
    braid_channel_t *channel, *next;
    unsigned count = 0, bucket;
    uint64_t mask;

    if (braid_channel_any_is_pending()) {
        mask = atomic_exchange(braid_channels.pending_mask, 0);
        ucs_for_each_bit(bucket, mask) {
            ucs_list_for_each(channel, &braid_channels.buckets[bucket],
                              bucket) {
                count += braid_channel_read(channel);
            }
        }
    }

    ucs_list_for_each_safe(channel, next, &braid_channels.active, active) {
        if (channel->status != UCS_OK) {
            braid_channel_close(channel);
            ++count;
            continue;
        }

        braid_channel_flush(channel);
        if ((channel->status == UCS_OK) && (now_s >= channel->check_s)) {
            braid_channel_check(channel, now_s);
        }
    }
    return count;
}

int braid_channel_signal_all(void)
{
    braid_channel_t *channel;

    ucs_list_for_each(channel, &braid_channels.active, active) {
        if (channel->signalled != channel->out.count) {
            channel->signalled = channel->out.count;
            braid_channel_signal(channel->pending_mask, braid_channels.process);
        }
    }
    return !ucs_list_is_empty(&braid_channels.active);
}

ucs_status_t braid_channel_init(uint64_t process,
                                const braid_channel_handlers_t *handlers)
{
    ucs_status_t status;

    braid_channels.process        = process;
    braid_channels.handlers       = *handlers;
    braid_channels.listener.ready = braid_channel_accept;
    ucs_list_head_init(&braid_channels.conn_requests);
    ucs_list_head_init(&braid_channels.active);
    for (unsigned i = 0; i < BRAID_CHANNEL_BUCKETS; ++i) {
        ucs_list_head_init(&braid_channels.buckets[i]);
    }

    braid_channels.pending_mask =
            braid_segment_create(sizeof(uint64_t), &braid_channels.pending_fd);
    if (braid_channels.pending_mask == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    status = braid_channel_listen();
    if (status != UCS_OK) {
        braid_channel_cleanup();
    }
    return status;
}

void braid_channel_shutdown(void)
{
    braid_conn_request_t *conn, *next;
    braid_channel_t *channel;

    braid_watch_close(&braid_channels.listener);
    ucs_list_for_each_safe(conn, next, &braid_channels.conn_requests, list) {
        braid_conn_request_destroy(conn);
    }
    for (unsigned i = 0; i < BRAID_CHANNEL_BUCKETS; ++i) {
        ucs_list_for_each(channel, &braid_channels.buckets[i], bucket) {
            braid_channel_fail(channel, UCS_ERR_CANCELED);
        }
    }
}

void braid_channel_cleanup(void)
{
    munmap((void *)braid_channels.pending_mask, sizeof(uint64_t));
    close(braid_channels.pending_fd);
}
