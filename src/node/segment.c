#include "node/segment.h"

#include "base/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* If its owner could shrink a segment, its readers would get SIGBUS. */
#define BRAID_SEGMENT_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

#define BRAID_SEGMENT_IPC_SPACE "/proc/self/ns/ipc"

/*
 * A segment is an unnamed file. Above "ulimit -f", where sizing that would
 * raise SIGXFSZ, it is System V memory instead, and the file holds only this
 * ticket.
 */
typedef struct {
    uint64_t ipc_space; /* the namespace in which the number means it */
    int64_t id;
} braid_segment_ticket_t;

static int braid_segment_fits_file(size_t size)
{
    struct rlimit limit;

    return (getrlimit(RLIMIT_FSIZE, &limit) == 0) && (size <= limit.rlim_cur);
}

int braid_segment_is_possible(void)
{
    return braid_segment_fits_file(sizeof(braid_segment_ticket_t));
}

static void *braid_segment_redeem(int fd, size_t size)
{
    braid_segment_ticket_t ticket;
    struct shmid_ds info;

    if ((pread(fd, &ticket, sizeof(ticket), 0) != sizeof(ticket)) ||
        (ticket.ipc_space != braid_namespace(BRAID_SEGMENT_IPC_SPACE)) ||
        shmctl(ticket.id, IPC_STAT, &info) || (info.shm_segsz != size) ||
        (info.shm_perm.cuid != geteuid())) {
        errno = EINVAL;
        return MAP_FAILED;
    }
    return shmat(ticket.id, NULL, 0);
}

void *braid_segment_attach(int fd, size_t size)
{
    void *segment = MAP_FAILED;
    int seals     = fcntl(fd, F_GET_SEALS);
    struct stat info;

    if ((seals < 0) || !(seals & F_SEAL_SHRINK) || fstat(fd, &info)) {
        errno = EINVAL;
    } else if ((size_t)info.st_size == size) {
        segment = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    } else {
        segment = braid_segment_redeem(fd, size);
    }

    if (segment == MAP_FAILED) {
        return NULL;
    }
    madvise(segment, size, MADV_DONTFORK);
    return segment;
}

static void *braid_segment_seal(int fd, size_t size)
{
    return (fchmod(fd, S_IRUSR | S_IWUSR) ||
            fcntl(fd, F_ADD_SEALS, BRAID_SEGMENT_SEALS)) ?
                   NULL :
                   braid_segment_attach(fd, size);
}

/* Linux keeps removed memory, and lets others attach, until its last unmap. */
static void *braid_segment_create_ticket(int fd, size_t size)
{
    braid_segment_ticket_t ticket = {
            .ipc_space = braid_namespace(BRAID_SEGMENT_IPC_SPACE)};
    void *segment = NULL;

    if (!braid_segment_is_possible()) {
        errno = EFBIG;
        return NULL;
    }

    ticket.id = shmget(IPC_PRIVATE, size, S_IRUSR | S_IWUSR);
    if (ticket.id >= 0) {
        if (write(fd, &ticket, sizeof(ticket)) == sizeof(ticket)) {
            segment = braid_segment_seal(fd, size);
        }
        shmctl(ticket.id, IPC_RMID, NULL);
    }
    return segment;
}

void *braid_segment_create(size_t size, int *fd_p)
{
    int fd        = memfd_create("braid", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *segment = NULL;

    *fd_p = -1;
    if (fd < 0) {
        return NULL;
    }

    if (!braid_segment_fits_file(size)) {
        segment = braid_segment_create_ticket(fd, size);
    } else if (ftruncate(fd, size) == 0) {
        segment = braid_segment_seal(fd, size);
    }

    if (segment == NULL) {
        close(fd);
    } else {
        *fd_p = fd;
    }
    return segment;
}

void braid_segment_place(void *segment, size_t size, int numa_node)
{
    if ((numa_node >= 0) && (numa_node < 63)) {
        unsigned long nodes = 1ul << numa_node;

        syscall(SYS_mbind, segment, size, MPOL_PREFERRED, &nodes, 64, 0);
    }
}
