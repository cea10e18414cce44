/*
 * A UCS memory pool in malloc()'s memory. Its user does the locking.
 */
#ifndef BRAID_POOL_H_
#define BRAID_POOL_H_

#include <ucs/datastruct/mpool.h>

static inline ucs_status_t braid_pool_init(ucs_mpool_t *pool, size_t size,
                                           const char *name)
{
    static const ucs_mpool_ops_t ops = {.chunk_alloc   = ucs_mpool_chunk_malloc,
                                        .chunk_release = ucs_mpool_chunk_free};
    ucs_mpool_params_t params;

    ucs_mpool_params_reset(&params);
    params.elem_size = size;
    params.ops       = &ops;
    params.name      = name;
    return ucs_mpool_init(&params, pool);
}

#endif
