/*
 * What the ranks of one job on one node share: who sees which GPU, and which
 * links their traffic wants. The first rank makes it and hands it to the
 * others. It only guides choices; no data depends on it. One thread at a time.
 */
#ifndef BRAID_LEDGER_H_
#define BRAID_LEDGER_H_

#include "base/pci.h"

#include <ucs/type/status.h>

#define BRAID_LEDGER_MAX_MEMBERS 1024

typedef struct {
    braid_pci_t gpu;
    uint64_t process;
} braid_ledger_member_t;

/* A link has a claim of each kind. */
typedef enum {
    BRAID_LEDGER_MAIN,  /* by traffic that has no other way */
    BRAID_LEDGER_EXTRA, /* by traffic that would merely like to have it */
    BRAID_LEDGER_KINDS
} braid_ledger_kind_t;

/* Enters this process and its GPUs, now or once the first rank has answered.
 * Until then, and if that fails, the ledger is empty. Uses watches. */
void braid_ledger_join(uint64_t process, const braid_pci_t *gpus,
                       unsigned num_gpus);

void braid_ledger_leave(void);

/* Returns 0 past the last member. An entry outlives its process. */
int braid_ledger_member(unsigned index, braid_ledger_member_t *member);

/* A claim lapses by itself, so a dead rank holds no link. Times are of the
 * monotonic clock; a holder is any number that names the traffic within its
 * process. */
void braid_ledger_claim(const uint64_t *links, unsigned num_links,
                        braid_ledger_kind_t kind, uint64_t holder,
                        double until_s);

/* Tells whether other traffic than the holder's has had a link since then. */
int braid_ledger_is_busy(const uint64_t *links, unsigned num_links,
                         braid_ledger_kind_t kind, uint64_t holder,
                         double since_s);

#endif
