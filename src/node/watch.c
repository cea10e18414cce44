#include "node/watch.h"

#include "node/socket.h"

#include <ucs/sys/event_set.h>

#include <math.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static ucs_sys_event_set_t *braid_watch_set;
static int braid_watch_set_fd;
static int braid_watch_wake_fd;
static _Atomic int braid_watch_poked;

ucs_status_t braid_watch_init(void)
{
    braid_watch_wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (braid_watch_wake_fd < 0) {
        return UCS_ERR_IO_ERROR;
    }
    if (ucs_event_set_create(&braid_watch_set) != UCS_OK) {
        close(braid_watch_wake_fd);
        return UCS_ERR_IO_ERROR;
    }
    return ucs_event_set_fd_get(braid_watch_set, &braid_watch_set_fd);
}

void braid_watch_cleanup(void)
{
    ucs_event_set_cleanup(braid_watch_set);
    close(braid_watch_wake_fd);
}

ucs_status_t braid_watch_add(braid_watch_t *watch)
{
    ucs_status_t status = ucs_event_set_add(braid_watch_set, watch->fd,
                                            UCS_EVENT_SET_EVREAD, watch);

    if (status != UCS_OK) {
        braid_socket_close(&watch->fd);
    }
    return status;
}

int braid_watch_remove(braid_watch_t *watch)
{
    int fd = watch->fd;

    if (fd >= 0) {
        ucs_event_set_del(braid_watch_set, fd);
    }
    watch->fd = -1;
    return fd;
}

void braid_watch_close(braid_watch_t *watch)
{
    int fd = braid_watch_remove(watch);

    braid_socket_close(&fd);
}

/* An event set counts whole milliseconds, which is too coarse for a nap. */
int braid_watch_wait(double timeout_s)
{
    struct pollfd fds[]     = {{.fd = braid_watch_set_fd, .events = POLLIN},
                               {.fd = braid_watch_wake_fd, .events = POLLIN}};
    double seconds          = fmin(fmax(timeout_s, 0), 1e6);
    struct timespec timeout = {seconds, fmod(seconds, 1) * 1e9};
    eventfd_t wakes;

    ppoll(fds, 2, isinf(timeout_s) ? NULL : &timeout, NULL);
    if (fds[1].revents) {
        eventfd_read(braid_watch_wake_fd, &wakes);
    }
    return fds[0].revents != 0;
}

void braid_watch_wake(void)
{
    eventfd_write(braid_watch_wake_fd, 1);
}

void braid_watch_poke(void)
{
    if (!atomic_exchange(&braid_watch_poked, 1)) {
        braid_watch_wake();
    }
}

int braid_watch_is_poked(int forgets)
{
    return braid_watch_poked &&
           (!forgets || atomic_exchange(&braid_watch_poked, 0));
}

static void braid_watch_call(void *data, ucs_event_set_types_t events,
                             void *arg)
{
    braid_watch_t *watch = data;

    watch->ready(watch);
}

void braid_watch_dispatch(void)
{
    unsigned count = ucs_sys_event_set_max_wait_events;

    ucs_event_set_wait(braid_watch_set, &count, 0, braid_watch_call, NULL);
}
