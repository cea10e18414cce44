#include "node/socket.h"

#include <ucs/datastruct/khash.h>
#include <ucs/debug/log_def.h>
#include <ucs/sys/math.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#define BRAID_SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(BRAID_HANDLE_MAX_FDS * sizeof(int))];
} braid_socket_rights_t;

KHASH_SET_INIT_INT(braid_sockets)

/* A forked child closes these, or it would hide its parent's death. */
static khash_t(braid_sockets) braid_sockets;
static pthread_mutex_t braid_sockets_mutex = PTHREAD_MUTEX_INITIALIZER;

static void braid_sockets_lock(void)
{
    pthread_mutex_lock(&braid_sockets_mutex);
}

static void braid_sockets_unlock(void)
{
    pthread_mutex_unlock(&braid_sockets_mutex);
}

static void braid_sockets_disown(void)
{
    int fd;

    kh_foreach_key(&braid_sockets, fd, close(fd));
    kh_clear(braid_sockets, &braid_sockets);
    braid_sockets_unlock();
}

__attribute__((constructor)) static void braid_sockets_init(void)
{
    pthread_atfork(braid_sockets_lock, braid_sockets_unlock,
                   braid_sockets_disown);
}

/* Accepts from the listener, or makes a new socket if that is -1. */
static ucs_status_t braid_socket_open(int listener, int *fd_p)
{
    int added;

    braid_sockets_lock();
    *fd_p = (listener < 0) ?
                    socket(AF_UNIX, SOCK_SEQPACKET | BRAID_SOCKET_FLAGS, 0) :
                    accept4(listener, NULL, NULL, BRAID_SOCKET_FLAGS);
    if (*fd_p >= 0) {
        kh_put(braid_sockets, &braid_sockets, *fd_p, &added);
    }
    braid_sockets_unlock();
    return (*fd_p >= 0) ? UCS_OK : UCS_ERR_IO_ERROR;
}

void braid_socket_close(int *fd_p)
{
    khiter_t iter;

    braid_sockets_lock();
    iter = kh_get(braid_sockets, &braid_sockets, *fd_p);
    if (iter != kh_end(&braid_sockets)) {
        kh_del(braid_sockets, &braid_sockets, iter);
        close(*fd_p);
    }
    braid_sockets_unlock();
    *fd_p = -1;
}

void braid_close_fds(const int *fds, unsigned num_fds)
{
    for (unsigned i = 0; i < num_fds; ++i) {
        close(fds[i]);
    }
}

static socklen_t braid_socket_address(const char *name,
                                      struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
             "braid/%u/%s", geteuid(), name);
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           strlen(address->sun_path + 1);
}

struct ucred braid_socket_peer(int fd)
{
    struct ucred peer = {.uid = -1};
    socklen_t length  = sizeof(peer);

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length);
    return peer;
}

/* An abstract name has no permissions, so each end checks the other. */
static ucs_status_t braid_socket_check_user(int *fd_p)
{
    if (braid_socket_peer(*fd_p).uid != geteuid()) {
        braid_socket_close(fd_p);
        return UCS_ERR_CONNECTION_RESET;
    }
    return UCS_OK;
}

ucs_status_t braid_socket_listen(const char *name, int *fd_p)
{
    struct sockaddr_un address;
    socklen_t length    = braid_socket_address(name, &address);
    ucs_status_t status = braid_socket_open(-1, fd_p);

    if ((status == UCS_OK) &&
        (bind(*fd_p, (struct sockaddr *)&address, length) ||
         listen(*fd_p, SOMAXCONN))) {
        status = (errno == EADDRINUSE) ? UCS_ERR_ALREADY_EXISTS :
                                         UCS_ERR_IO_ERROR;
        braid_socket_close(fd_p);
    }
    return status;
}

ucs_status_t braid_socket_connect(const char *name, int *fd_p)
{
    struct sockaddr_un address;
    socklen_t length    = braid_socket_address(name, &address);
    ucs_status_t status = braid_socket_open(-1, fd_p);

    if (status != UCS_OK) {
        return status;
    }
    if (connect(*fd_p, (struct sockaddr *)&address, length)) {
        braid_socket_close(fd_p);
        return UCS_ERR_CONNECTION_RESET;
    }
    return braid_socket_check_user(fd_p);
}

ucs_status_t braid_socket_accept(int listener, int *fd_p)
{
    return braid_socket_open(listener, fd_p) ?: braid_socket_check_user(fd_p);
}

ucs_status_t braid_socket_send(int fd, const void *data, size_t length,
                               const int *fds, unsigned num_fds)
{
    struct iovec iov             = {(void *)data, length};
    struct msghdr message        = {.msg_iov = &iov, .msg_iovlen = 1};
    braid_socket_rights_t rights = {
            .header = {.cmsg_len   = CMSG_LEN(num_fds * sizeof(int)),
                       .cmsg_level = SOL_SOCKET,
                       .cmsg_type  = SCM_RIGHTS}};

    if (num_fds > 0) {
        memcpy(CMSG_DATA(&rights.header), fds, num_fds * sizeof(int));
        message.msg_control    = &rights;
        message.msg_controllen = CMSG_SPACE(num_fds * sizeof(int));
    }

    if (sendmsg(fd, &message, MSG_NOSIGNAL) >= 0) {
        return UCS_OK;
    }
    return ((errno == EAGAIN) || (errno == ETOOMANYREFS)) ?
                   UCS_ERR_NO_RESOURCE :
                   UCS_ERR_CONNECTION_RESET;
}

ucs_status_t braid_socket_receive(int fd, void *data, size_t length, int *fds,
                                  unsigned *num_fds_p)
{
    braid_socket_rights_t rights = {};
    struct iovec iov             = {data, length};
    struct msghdr message        = {.msg_iov        = &iov,
                                    .msg_iovlen     = 1,
                                    .msg_control    = &rights,
                                    .msg_controllen = sizeof(rights)};
    ssize_t received             = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    unsigned max_fds = *num_fds_p, num_fds = 0;
    int passed[BRAID_HANDLE_MAX_FDS];

    *num_fds_p = 0;
    if (received <= 0) {
        return ((received < 0) && (errno == EAGAIN)) ? UCS_ERR_NO_MESSAGE :
                                                       UCS_ERR_CONNECTION_RESET;
    }

    if (rights.header.cmsg_type == SCM_RIGHTS) {
        num_fds = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(passed, CMSG_DATA(&rights.header), num_fds * sizeof(int));
    }

    /* The kernel drops descriptors that the process has no room for. */
    if (message.msg_flags & MSG_CTRUNC) {
        ucs_error("braid: cannot take a peer's file descriptors; 'ulimit -n' "
                  "may be too low");
    }

    if (((size_t)received != length) || (num_fds > max_fds) ||
        (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))) {
        braid_close_fds(passed, num_fds);
        return UCS_ERR_MESSAGE_TRUNCATED;
    }

    for (; *num_fds_p < num_fds; ++*num_fds_p) {
        fds[*num_fds_p] = passed[*num_fds_p];
    }
    return UCS_OK;
}
