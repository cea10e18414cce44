/*
 * Memory and mappings that braid holds in a context. Releasing one may stall,
 * so a discarded block stays stale until a safe moment (see engine/stall.h).
 * Even then it is released only once the thread has given up the engine's lock.
 * Calls need that lock, unless noted.
 */
#ifndef BRAID_BLOCK_H_
#define BRAID_BLOCK_H_

#include "copy/context.h"
#include "mem/quota.h"

typedef struct {
    ucs_list_link_t list;
    braid_context_t *context;
    braid_buffer_t buffer; /* the peer's that it maps, or zeros */
    braid_gpu_block_t gpu; /* its user fills in these two */
    braid_quota_t charge;
} braid_block_t;

typedef struct {
    ucs_list_link_t stale;      /* oldest first */
    _Atomic unsigned num_stale; /* it may be read without the lock */
    ucs_list_link_t releasing;
} braid_blocks_t;

/* Returns an empty block, or NULL. The buffer may be NULL. */
braid_block_t *braid_block_create(braid_context_t *context,
                                  const braid_buffer_t *buffer);

/* Releases the block now if that cannot stall, or else leaves it stale. */
void braid_block_discard(braid_mem_t *mem, braid_block_t *block);

/* Tells whether a stale mapping is in the buffer's way. */
int braid_block_any_is_in_way(braid_mem_t *mem, const braid_context_t *context,
                              const braid_buffer_t *buffer);

/* These have stale blocks released at the next unlock: one; those in a buffer's
 * way; a peer's oldest, until it is within its quota; and a few of any kind. */
void braid_block_release_soon(braid_mem_t *mem, braid_block_t *block);
void braid_block_clear_way(braid_mem_t *mem, const braid_context_t *context,
                           const braid_buffer_t *buffer);
void braid_block_make_room(braid_mem_t *mem, const braid_context_t *context,
                           uint64_t owner);
void braid_block_release_some(braid_mem_t *mem, const braid_context_t *context);

/* Moves those blocks to the caller's list. */
void braid_block_take_releasing(braid_mem_t *mem, ucs_list_link_t *blocks);

/* Releases that list. The caller must not have the lock. */
void braid_block_release_all(ucs_list_link_t *blocks);

/* Releases the stale blocks of a context that is about to be closed. */
void braid_block_drop(braid_mem_t *mem, const braid_context_t *context);

#endif
