/*
 * Knows which imports keep meeting the same buffer of this process. Ranks tend
 * to free such partners at the same time, and the news of the peer's free would
 * then come just too late: that mapping would stay until this rank's next free.
 * Calls need the engine's lock.
 */
#ifndef BRAID_PARTNER_H_
#define BRAID_PARTNER_H_

#include "base/hash.h"
#include "mem/buffer.h"

/* An import's part, which starts as zeros */
typedef struct {
    ucs_list_link_t same_address;
    uint64_t id;      /* of the last buffer that it met */
    uint64_t address; /* that buffer's, if it has met it twice running; or 0 */
} braid_partner_t;

typedef struct {
    braid_map_t by_address;
    _Atomic unsigned count; /* it may be read without the lock */
} braid_partners_t;

void braid_partner_note(braid_partners_t *partners, braid_partner_t *partner,
                        const braid_buffer_t *buffer);

void braid_partner_leave(braid_partners_t *partners, braid_partner_t *partner);

/* Returns one of the partners of the buffer at this address, or NULL. */
braid_partner_t *braid_partner_find(const braid_partners_t *partners,
                                    uint64_t address);

#endif
