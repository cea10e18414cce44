#include "node/limits.h"

#include "node/segment.h"
#include "node/socket.h"

#include <ucs/debug/log_def.h>

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

/*
 * One handle's worth, and as many again for two sockets to each peer and for
 * what UCX and the GPU's driver have yet to open.
 */
#define BRAID_LIMITS_FDS (2 * BRAID_HANDLE_MAX_FDS)

static int braid_limits_verdict;

static int braid_limits_count_free_fds(void)
{
    long limit = sysconf(_SC_OPEN_MAX);
    int count  = 0;

    for (int fd = 0; (fd < limit) && (count < BRAID_LIMITS_FDS); ++fd) {
        count += fcntl(fd, F_GETFD) < 0;
    }
    return count;
}

static void braid_limits_check(void)
{
    int num_fds = braid_limits_count_free_fds();

    if (num_fds < BRAID_LIMITS_FDS) {
        ucs_warn("braid is off: it needs %d free file descriptors, and "
                 "'ulimit -n' leaves %d",
                 BRAID_LIMITS_FDS, num_fds);
    } else if (!braid_segment_is_possible()) {
        ucs_warn("braid is off: 'ulimit -f' allows it no shared memory");
    } else {
        braid_limits_verdict = 1;
    }
}

int braid_limits_suffice(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, braid_limits_check);
    return braid_limits_verdict;
}
