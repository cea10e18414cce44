#include "mem/mem.h"

#include <ucs/debug/log_def.h>

braid_block_t *braid_block_create(braid_context_t *context,
                                  const braid_buffer_t *buffer)
{
    braid_block_t *block = calloc(1, sizeof(*block));

    if (block != NULL) {
        block->context = context;
        block->buffer  = buffer ? *buffer : (braid_buffer_t){};
    }
    return block;
}

static void braid_block_release(braid_block_t *block)
{
    braid_context_release(block->context, &block->gpu);
    free(block);
}

void braid_block_discard(braid_mem_t *mem, braid_block_t *block)
{
    if (block->gpu.origin && (block->context->state != BRAID_CONTEXT_CLOSED) &&
        braid_gpu.ops->release_stalls(&block->gpu)) {
        ucs_list_add_tail(&mem->blocks.stale, &block->list);
        ++mem->blocks.num_stale;
    } else {
        braid_quota_refund(&mem->quotas, block->buffer.owner, &block->charge);
        braid_block_release(block);
    }
}

static void braid_block_move(braid_mem_t *mem, braid_block_t *block,
                             ucs_list_link_t *blocks)
{
    braid_quota_refund(&mem->quotas, block->buffer.owner, &block->charge);
    --mem->blocks.num_stale;
    ucs_list_del(&block->list);
    ucs_list_add_tail(blocks, &block->list);
}

/* The blocks of a lost context are released when it is closed. */
void braid_block_release_soon(braid_mem_t *mem, braid_block_t *block)
{
    if (braid_context_is_alive(block->context)) {
        ucs_debug("braid: releasing %zu bytes, which waits for running kernels",
                  block->gpu.size);
        braid_block_move(mem, block, &mem->blocks.releasing);
    }
}

int braid_block_any_is_in_way(braid_mem_t *mem, const braid_context_t *context,
                              const braid_buffer_t *buffer)
{
    const braid_block_t *block;

    ucs_list_for_each(block, &mem->blocks.stale, list) {
        if ((block->context == context) &&
            braid_buffer_is_in_way(&block->buffer, buffer)) {
            return 1;
        }
    }
    return 0;
}

void braid_block_clear_way(braid_mem_t *mem, const braid_context_t *context,
                           const braid_buffer_t *buffer)
{
    braid_block_t *block, *next;

    ucs_list_for_each_safe(block, next, &mem->blocks.stale, list) {
        if ((block->context == context) &&
            braid_buffer_is_in_way(&block->buffer, buffer)) {
            braid_block_release_soon(mem, block);
        }
    }
}

void braid_block_make_room(braid_mem_t *mem, const braid_context_t *context,
                           uint64_t owner)
{
    braid_block_t *block, *next;

    ucs_list_for_each_safe(block, next, &mem->blocks.stale, list) {
        if (!braid_quota_is_full(&mem->quotas, owner)) {
            return;
        }
        if ((block->context == context) && (block->buffer.owner == owner)) {
            braid_block_release_soon(mem, block);
        }
    }
}

void braid_block_release_some(braid_mem_t *mem, const braid_context_t *context)
{
    braid_block_t *block, *next;
    unsigned count = 0;

    ucs_list_for_each_safe(block, next, &mem->blocks.stale, list) {
        if (block->context == context) {
            braid_block_release_soon(mem, block);
            if (++count == BRAID_BLOCK_MAX_RELEASES) {
                return;
            }
        }
    }
}

void braid_block_take_releasing(braid_mem_t *mem, ucs_list_link_t *blocks)
{
    braid_list_move(blocks, &mem->blocks.releasing);
}

void braid_block_release_all(ucs_list_link_t *blocks)
{
    braid_block_t *block, *next;

    ucs_list_for_each_safe(block, next, blocks, list) {
        braid_block_release(block);
    }
}

void braid_block_drop(braid_mem_t *mem, const braid_context_t *context)
{
    braid_block_t *block, *next;
    UCS_LIST_HEAD(blocks);

    ucs_list_for_each_safe(block, next, &mem->blocks.stale, list) {
        if (block->context == context) {
            braid_block_move(mem, block, &blocks);
        }
    }
    braid_block_release_all(&blocks);
}
