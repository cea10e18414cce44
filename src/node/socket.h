/*
 * Sockets between one user's processes, which carry descriptors and tell of a
 * death. They have abstract names, so nothing outlives them, and never block.
 * The caller closes them, with braid_socket_close(). Any thread may call.
 */
#ifndef BRAID_SOCKET_H_
#define BRAID_SOCKET_H_

#include "base/memory.h"

#include <ucs/type/status.h>

#include <sys/socket.h>

/* UCS_ERR_ALREADY_EXISTS if another process has the name */
ucs_status_t braid_socket_listen(const char *name, int *fd_p);

/* UCS_ERR_CONNECTION_RESET if no process of this user listens there */
ucs_status_t braid_socket_connect(const char *name, int *fd_p);

/* Turns other users away. After UCS_ERR_IO_ERROR, the caller is still there. */
ucs_status_t braid_socket_accept(int listener, int *fd_p);

struct ucred braid_socket_peer(int fd);

/* UCS_ERR_NO_RESOURCE if it should be tried again later */
ucs_status_t braid_socket_send(int fd, const void *data, size_t length,
                               const int *fds, unsigned num_fds);

/*
 * Takes one packet of exactly this length and at most *num_fds_p descriptors.
 * UCS_ERR_NO_MESSAGE if none is there; UCS_ERR_CONNECTION_RESET at the end.
 */
ucs_status_t braid_socket_receive(int fd, void *data, size_t length, int *fds,
                                  unsigned *num_fds_p);

/* Does nothing with -1, which it leaves behind. */
void braid_socket_close(int *fd_p);

void braid_close_fds(const int *fds, unsigned num_fds);

#endif
