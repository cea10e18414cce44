#include "mem/quota.h"

#include "plan/tuning.h"

#include <ucs/sys/math.h>

#include <assert.h>

/* Small buffers share such a page, and a mapping of any keeps it taken. */
#define BRAID_QUOTA_PAGE_BYTES (2ul << 20)

void braid_quota_charge(braid_map_t *quotas, const braid_buffer_t *buffer,
                        braid_quota_kind_t kind, braid_quota_t *charge)
{
    braid_quota_t *quota = braid_map_get(quotas, buffer->owner);

    if (quota == NULL) {
        quota = calloc(1, sizeof(*quota));
        if ((quota == NULL) ||
            (braid_map_put(quotas, buffer->owner, quota) != UCS_OK)) {
            free(quota);
            return;
        }
    }

    /* Any size from the limit up has the same effect, and no sum overflows. */
    assert(charge->bytes[kind] == 0);
    charge->bytes[kind] = ucs_max(buffer->size, BRAID_QUOTA_PAGE_BYTES);
    charge->bytes[kind] = ucs_min(charge->bytes[kind], BRAID_QUOTA_BYTES);
    quota->bytes[kind] += charge->bytes[kind];
}

void braid_quota_refund(braid_map_t *quotas, uint64_t owner,
                        const braid_quota_t *charge)
{
    braid_quota_t *quota = braid_map_get(quotas, owner);
    size_t left          = 0;

    for (unsigned kind = 0; quota && (kind < BRAID_QUOTA_LAST); ++kind) {
        quota->bytes[kind] -= charge->bytes[kind];
        left += quota->bytes[kind];
    }
    if (left == 0) {
        braid_map_remove(quotas, owner);
        free(quota);
    }
}

int braid_quota_is_full(const braid_map_t *quotas, uint64_t owner)
{
    const braid_quota_t *quota = braid_map_get(quotas, owner);

    return quota && (quota->bytes[BRAID_QUOTA_STALE] >= BRAID_QUOTA_BYTES);
}

int braid_quota_allows_extra(const braid_map_t *quotas,
                             const braid_buffer_t *buffer)
{
    const braid_quota_t *quota = braid_map_get(quotas, buffer->owner);

    return braid_span_holds(0, BRAID_QUOTA_BYTES,
                            quota ? quota->bytes[BRAID_QUOTA_EXTRA] : 0,
                            ucs_max(buffer->size, BRAID_QUOTA_PAGE_BYTES));
}
