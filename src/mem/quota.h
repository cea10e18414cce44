/*
 * Two limits of BRAID_QUOTA_BYTES for each peer. Once that much of its freed
 * memory is mapped, none of its buffers are mapped any more. And at most that
 * much is mapped where stock UCX would not have. Calls need the engine's lock.
 */
#ifndef BRAID_QUOTA_H_
#define BRAID_QUOTA_H_

#include "base/hash.h"
#include "mem/buffer.h"

typedef enum {
    BRAID_QUOTA_STALE,
    BRAID_QUOTA_EXTRA,
    BRAID_QUOTA_LAST
} braid_quota_kind_t;

/* A peer's use of its quota, or one mapping's part in that */
typedef struct {
    size_t bytes[BRAID_QUOTA_LAST];
} braid_quota_t;

/* Adds a mapping to the use, and to its own charge, which starts as zeros. */
void braid_quota_charge(braid_map_t *quotas, const braid_buffer_t *buffer,
                        braid_quota_kind_t kind, braid_quota_t *charge);

void braid_quota_refund(braid_map_t *quotas, uint64_t owner,
                        const braid_quota_t *charge);

/* Tells whether too much of that process's freed memory is mapped. */
int braid_quota_is_full(const braid_map_t *quotas, uint64_t owner);

/* Tells whether a buffer may be mapped that stock UCX would not map. */
int braid_quota_allows_extra(const braid_map_t *quotas,
                             const braid_buffer_t *buffer);

#endif
