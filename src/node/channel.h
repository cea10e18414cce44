/*
 * Messages to and from the node's other processes. Each direction has a mailbox
 * that the writer makes, and a socket for descriptors, wake-ups and the news of
 * a death. Channels are counted references. One thread at a time may call.
 */
#ifndef BRAID_CHANNEL_H_
#define BRAID_CHANNEL_H_

#include "base/hash.h"
#include "base/memory.h"
#include "node/mailbox.h"
#include "node/watch.h"

#include <ucs/datastruct/list.h>

#include <sys/types.h>

/* Raise it with any change to a message, a payload or a shared segment. */
#define BRAID_WIRE_VERSION 5

#define BRAID_MESSAGE_MAX_PAYLOAD 168

/* docs/architecture.md lists the payloads. The receiver checks each. */
typedef enum {
    BRAID_MESSAGE_ORDER, /* these three are requests */
    BRAID_MESSAGE_EXPORT,
    BRAID_MESSAGE_BORROW,
    BRAID_MESSAGE_REPLY,
    BRAID_MESSAGE_FREED, /* these three get no reply */
    BRAID_MESSAGE_NEW,
    BRAID_MESSAGE_FAILED
} braid_message_type_t;

typedef struct {
    uint16_t type;
    uint16_t has_handle; /* which goes over the socket */
    int32_t status;      /* if it is an error, the payload is its reason */
    uint64_t id;         /* of a request, and of its reply */
    uint8_t payload[BRAID_MESSAGE_MAX_PAYLOAD];
} braid_message_t;

typedef struct {
    uint64_t process;    /* the other end */
    pid_t pid;           /* as this process sees it; 0 if it does not */
    ucs_status_t status; /* once it is an error, nothing is sent */
    unsigned refs;
    ucs_list_link_t bucket; /* among the channels with one bit of the mask */
    braid_map_t requests;   /* request.c's: those without a reply, by id */

    braid_mailbox_t in;
    int in_fd;

    braid_mailbox_t out;
    braid_watch_t out_socket;
    ucs_list_link_t outbox; /* what the mailbox or socket had no room for */
    _Atomic uint64_t *pending_mask; /* the other end's */
    uint32_t signalled;     /* the last message for which that was set */
    ucs_list_link_t active; /* among the channels with unread messages */
    int is_active;
    double check_s;    /* when to look whether they have been read */
    uint32_t woken_at; /* the last message for which the reader was woken */
} braid_channel_t;

/* Only braid_channel_progress() calls these. The handle is NULL unless one has
 * come. The channel closes its descriptors, unless receive() zeroes num_fds. */
typedef struct {
    void (*receive)(void *arg, braid_channel_t *channel,
                    const braid_message_t *message, braid_handle_t *handle);
    void (*closed)(void *arg, braid_channel_t *channel);
    void *arg;
} braid_channel_handlers_t;

/* Starts to listen, under the given name. Uses watches. */
ucs_status_t braid_channel_init(uint64_t process,
                                const braid_channel_handlers_t *handlers);

/* Closes every channel at the next progress, and accepts no more. */
void braid_channel_shutdown(void);

void braid_channel_cleanup(void);

/* Connects if need be. Gives no reference; NULL if the process is gone. */
braid_channel_t *braid_channel_get(uint64_t process);

braid_channel_t *braid_channel_hold(braid_channel_t *channel);

void braid_channel_release(braid_channel_t *channel);

/* Tells whether a message without a handle would go straight to the mailbox. */
int braid_channel_has_room(braid_channel_t *channel);

/* Delivers the message in order, or else closes the channel. It takes over the
 * descriptors of the handle, which may be NULL. */
void braid_channel_send(braid_channel_t *channel,
                        const braid_message_t *message, size_t length,
                        const braid_handle_t *handle);

/* Signals the readers of all that was sent since the last call. Tells whether
 * progress is needed even if no message comes. */
int braid_channel_signal_all(void);

/* Tells whether a message may have come. Any thread may call at any time. */
int braid_channel_any_is_pending(void);

/* Returns the number of events. */
unsigned braid_channel_progress(double now_s);

#endif
