#include "node/ledger.h"

#include "base/hash.h"
#include "node/segment.h"
#include "node/socket.h"
#include "node/watch.h"

#include <ucs/debug/log_def.h>

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define BRAID_LEDGER_LINKS    1024
#define BRAID_LEDGER_ATTEMPTS 100

typedef struct {
    _Atomic uint64_t holder; /* whose claim is the longest */
    _Atomic double until_s;
    _Atomic double others_until_s;
} braid_ledger_claim_t;

typedef struct {
    _Alignas(64) _Atomic uint64_t link; /* 0 while the entry is free */
    braid_ledger_claim_t claims[BRAID_LEDGER_KINDS];
} braid_ledger_entry_t;

typedef struct {
    braid_ledger_entry_t entries[BRAID_LEDGER_LINKS];
    _Atomic unsigned num_members;
    struct {
        _Atomic braid_pci_t gpu;
        _Atomic uint64_t process; /* written last */
    } members[BRAID_LEDGER_MAX_MEMBERS];
} braid_ledger_segment_t;

static struct {
    braid_ledger_segment_t *segment;
    int segment_fd;      /* in the rank that hands it out */
    braid_watch_t watch; /* its listener, or the socket to it */
    uint64_t process;
    const braid_pci_t *gpus;
    unsigned num_gpus;
} braid_ledger = {.segment_fd = -1, .watch.fd = -1};

static void braid_ledger_enter(braid_ledger_segment_t *segment)
{
    braid_ledger.segment = segment;
    for (unsigned i = 0; (segment != NULL) && (i < braid_ledger.num_gpus);
         ++i) {
        unsigned index = segment->num_members++;

        if (index < BRAID_LEDGER_MAX_MEMBERS) {
            segment->members[index].gpu     = braid_ledger.gpus[i];
            segment->members[index].process = braid_ledger.process;
        }
    }
}

static void braid_ledger_hand_out(braid_watch_t *listener)
{
    int fd;
    ucs_status_t status = braid_socket_accept(listener->fd, &fd);

    if (status == UCS_OK) {
        braid_socket_send(fd, "", 1, &braid_ledger.segment_fd, 1);
        braid_socket_close(&fd);
    } else if (status == UCS_ERR_IO_ERROR) {
        braid_watch_close(listener);
    }
}

static void braid_ledger_take(braid_watch_t *watch)
{
    unsigned num_fds = 1;
    char byte;
    int fd;

    braid_socket_receive(watch->fd, &byte, 1, &fd, &num_fds);
    if (num_fds == 1) {
        braid_ledger_enter(
                braid_segment_attach(fd, sizeof(braid_ledger_segment_t)));
        close(fd);
    }
    braid_watch_close(watch);
}

/* Ranks that no launcher names are taken to be the children of one process. */
static void braid_ledger_name(char *name, size_t size)
{
    const char *job  = getenv("PMIX_NAMESPACE") ?: getenv("SLURM_JOB_ID");
    const char *step = getenv("SLURM_STEP_ID") ?: "";

    if (job != NULL) {
        snprintf(name, size, "job/%s/%s", job, step);
    } else {
        snprintf(name, size, "parent/%d", getppid());
    }
}

void braid_ledger_join(uint64_t process, const braid_pci_t *gpus,
                       unsigned num_gpus)
{
    braid_watch_t *watch = &braid_ledger.watch;
    char name[88];

    braid_ledger.process  = process;
    braid_ledger.gpus     = gpus;
    braid_ledger.num_gpus = num_gpus;
    braid_ledger_name(name, sizeof(name));

    /* Both fail while the first rank has the name but does not yet listen. */
    for (unsigned i = 0; i < BRAID_LEDGER_ATTEMPTS; ++i, sched_yield()) {
        if (braid_socket_listen(name, &watch->fd) == UCS_OK) {
            watch->ready = braid_ledger_hand_out;
            braid_ledger_enter(
                    braid_segment_create(sizeof(braid_ledger_segment_t),
                                         &braid_ledger.segment_fd));
        } else if (braid_socket_connect(name, &watch->fd) == UCS_OK) {
            watch->ready = braid_ledger_take;
        } else {
            continue;
        }
        braid_watch_add(watch);
        return;
    }
    ucs_diag("braid: cannot join the ledger of %s", name);
}

void braid_ledger_leave(void)
{
    braid_watch_close(&braid_ledger.watch);
    braid_close_fds(&braid_ledger.segment_fd, braid_ledger.segment_fd >= 0);
    if (braid_ledger.segment != NULL) {
        munmap(braid_ledger.segment, sizeof(*braid_ledger.segment));
    }
    braid_ledger.segment    = NULL;
    braid_ledger.segment_fd = -1;
}

int braid_ledger_member(unsigned index, braid_ledger_member_t *member)
{
    if ((braid_ledger.segment == NULL) || (index >= BRAID_LEDGER_MAX_MEMBERS)) {
        return 0;
    }
    member->process = braid_ledger.segment->members[index].process;
    member->gpu     = braid_ledger.segment->members[index].gpu;
    return member->process != 0;
}

static braid_ledger_claim_t *braid_ledger_find(uint64_t link,
                                               braid_ledger_kind_t kind)
{
    unsigned start = braid_hash(0, link);

    for (unsigned i = 0; braid_ledger.segment && (i < BRAID_LEDGER_LINKS);
         ++i) {
        braid_ledger_entry_t *entry =
                &braid_ledger.segment
                         ->entries[(start + i) % BRAID_LEDGER_LINKS];
        uint64_t found = entry->link;

        if (((found == 0) &&
             atomic_compare_exchange_strong(&entry->link, &found, link)) ||
            (found == link)) {
            return &entry->claims[kind];
        }
    }
    return NULL;
}

static double braid_ledger_others_until_s(const braid_ledger_claim_t *claim,
                                          uint64_t holder)
{
    return (claim->holder == holder) ? claim->others_until_s : claim->until_s;
}

/* Of two claims made at the same instant one may be lost, until its renewal. */
static void braid_ledger_update(braid_ledger_claim_t *claim, uint64_t holder,
                                double until_s)
{
    double others_s = braid_ledger_others_until_s(claim, holder);

    if ((claim->holder == holder) || (until_s > others_s)) {
        atomic_store_explicit(&claim->others_until_s, others_s,
                              memory_order_relaxed);
        atomic_store_explicit(&claim->holder, holder, memory_order_relaxed);
        atomic_store_explicit(&claim->until_s, until_s, memory_order_relaxed);
    } else if (until_s > claim->others_until_s) {
        atomic_store_explicit(&claim->others_until_s, until_s,
                              memory_order_relaxed);
    }
}

void braid_ledger_claim(const uint64_t *links, unsigned num_links,
                        braid_ledger_kind_t kind, uint64_t holder,
                        double until_s)
{
    for (unsigned i = 0; i < num_links; ++i) {
        braid_ledger_claim_t *claim = braid_ledger_find(links[i], kind);

        if (claim != NULL) {
            braid_ledger_update(claim, holder ^ braid_ledger.process, until_s);
        }
    }
}

int braid_ledger_is_busy(const uint64_t *links, unsigned num_links,
                         braid_ledger_kind_t kind, uint64_t holder,
                         double since_s)
{
    for (unsigned i = 0; i < num_links; ++i) {
        const braid_ledger_claim_t *claim = braid_ledger_find(links[i], kind);

        if ((claim != NULL) &&
            (braid_ledger_others_until_s(claim, holder ^ braid_ledger.process) >
             since_s)) {
            return 1;
        }
    }
    return 0;
}
