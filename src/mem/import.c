#include "mem/mem.h"

#include "node/segment.h"
#include "node/socket.h"

#include <ucs/debug/log_def.h>

#include <assert.h>
#include <inttypes.h>

#define BRAID_IMPORT_UNLIMITED \
    (BRAID_IMPORT_FLAG_REQUIRED | BRAID_IMPORT_FLAG_ALONE)

struct braid_import {
    ucs_list_link_t list;
    braid_mem_t *mem;
    braid_block_t *block; /* it names the context and the buffer */
    unsigned refs;        /* the cache has one */
    int is_cached;
    unsigned flags; /* those of all its uses */

    ucs_status_t status; /* UCS_INPROGRESS until it is mapped */
    ucs_list_link_t waiters;
    braid_request_t request;
    int is_opening; /* a task has its handle */
    double asked_s;
    double blocked_s; /* when a stale mapping was last in its way */

    braid_partner_t partner;
    int is_repeat; /* it was closed as a partner, and its buffer lived on */
};

typedef struct {
    braid_task_t super;
    braid_import_t *import;
    braid_handle_t handle;
} braid_import_task_t;

static uint64_t braid_import_key(uint64_t owner, uint64_t id,
                                 const braid_context_t *context)
{
    return braid_hash(braid_hash(owner, id), context->id);
}

static braid_import_t *braid_import_find(braid_mem_t *mem, uint64_t owner,
                                         uint64_t id,
                                         const braid_context_t *context)
{
    return braid_map_get(&mem->imports.by_key,
                         braid_import_key(owner, id, context));
}

void braid_import_release(braid_import_t *import)
{
    assert(import->refs > (unsigned)import->is_cached);
    if (--import->refs == 0) {
        braid_block_discard(import->mem, import->block);
        free(import);
    }
}

static void braid_import_settle(braid_import_t *import, ucs_status_t status)
{
    import->status = status;
    braid_complete_all(&import->waiters, status);
}

/* Those that still wait for the import get the status. The caller takes over
 * the cache's reference. */
static void braid_import_uncache(braid_import_t *import, ucs_status_t status)
{
    braid_block_t *block = import->block;
    braid_mem_t *mem     = import->mem;

    assert(import->is_cached);
    import->is_cached = 0;
    braid_map_remove(&mem->imports.by_key,
                     braid_import_key(block->buffer.owner, block->buffer.id,
                                      block->context));
    ucs_list_del(&import->list);
    braid_request_cancel(&import->request);
    braid_partner_leave(&mem->partners, &import->partner);
    braid_quota_charge(&mem->quotas, &block->buffer, BRAID_QUOTA_STALE,
                       &block->charge);
    if (import->status == UCS_INPROGRESS) {
        braid_import_settle(import, status);
    }
}

static void braid_import_evict(braid_import_t *import, ucs_status_t status)
{
    braid_import_uncache(import, status);
    braid_import_release(import);
}

static int braid_import_is_idle(const braid_import_t *import)
{
    return (import->status == UCS_OK) && (import->refs == 1);
}

/* Asks the owner for a handle, unless its reply is awaited already. */
static ucs_status_t braid_import_ask(braid_import_t *import)
{
    const braid_buffer_t *buffer = &import->block->buffer;
    braid_channel_t *owner       = braid_channel_get(buffer->owner);

    import->asked_s = import->mem->pass->now_s;
    if (owner == NULL) {
        return braid_fail(UCS_ERR_CONNECTION_RESET,
                          "the memory's owner is gone");
    } else if (import->request.channel != NULL) {
        return UCS_INPROGRESS;
    }
    return braid_request_send(&import->request, owner, BRAID_MESSAGE_EXPORT,
                              buffer, sizeof(*buffer));
}

/* Returns whether a blocked import goes on waiting, for another try. Only UCX's
 * progress may close what is in its way, which it does after the pass. */
static int braid_import_tries_again(braid_import_t *import)
{
    const braid_block_t *block = import->block;
    braid_mem_t *mem           = import->mem;
    braid_import_t *old, *next;

    if (!(import->flags & BRAID_IMPORT_FLAG_FORCED)) {
        return 0;
    } else if (mem->pass->caller != BRAID_CALLER_UCX) {
        return mem->pass->now_s < import->asked_s + BRAID_IMPORT_AWAY_S;
    } else if (import->blocked_s == mem->pass->now_s) {
        return 1;
    }

    /* An owner that is stuck has sent no news of its frees. */
    ucs_list_for_each_safe(old, next, &mem->imports.list, list) {
        if ((old->block->context == block->context) &&
            braid_import_is_idle(old) &&
            braid_buffer_is_in_way(&old->block->buffer, &block->buffer)) {
            braid_import_evict(old, UCS_OK);
        }
    }
    if (!braid_block_any_is_in_way(mem, block->context, &block->buffer)) {
        return 0;
    }

    braid_block_clear_way(mem, block->context, &block->buffer);
    import->blocked_s = mem->pass->now_s;
    return braid_import_ask(import) == UCS_INPROGRESS;
}

static void braid_import_blocked(braid_import_t *import)
{
    if (!braid_import_tries_again(import)) {
        import->blocked_s = import->mem->pass->now_s;
        braid_import_settle(import,
                            braid_fail(UCS_ERR_NO_RESOURCE,
                                       "a stale mapping is in the way"));
    }
}

static ucs_status_t braid_import_map(braid_task_t *super)
{
    braid_import_task_t *task    = ucs_derived_of(super, braid_import_task_t);
    const braid_handle_t *handle = &task->handle;
    braid_block_t *block         = task->import->block;
    size_t size                  = block->buffer.size;
    void *segment;

    if (block->buffer.kind != BRAID_MEMORY_SHARED) {
        return braid_gpu.ops->import(handle, size, &block->gpu);
    }

    segment = braid_segment_attach(handle->num_fds ? handle->fds[0] : -1, size);
    if (segment == NULL) {
        return braid_fail(UCS_ERR_IO_ERROR, "cannot map a host ring: %m");
    }

    braid_context_pin(block->context, segment, size, &block->gpu);
    return UCS_OK;
}

static void braid_import_mapped(braid_completion_t *comp, ucs_status_t status)
{
    braid_import_task_t *task = ucs_container_of(comp, braid_import_task_t,
                                                 super.comp);
    braid_import_t *import    = task->import;

    ucs_debug("braid: mapping %" PRIu64 " bytes of process %" PRIx64 ": %s",
              import->block->buffer.size, import->block->buffer.owner,
              ucs_status_string(status));
    import->is_opening = 0;
    if (!import->is_cached) {
        assert(ucs_list_is_empty(&import->waiters));
    } else if (status == UCS_OK) {
        braid_import_settle(import, UCS_OK);
    } else if (status == UCS_ERR_ALREADY_EXISTS) {
        braid_import_blocked(import);
    } else {
        braid_import_uncache(import, status);
        --import->refs; /* the task still has one */
    }

    braid_import_release(import);
    braid_close_fds(task->handle.fds, task->handle.num_fds);
    free(task);
}

/* A mapping may be made past the quota where stock UCX would make it, but not
 * beside one that stock UCX would have closed. */
static int braid_import_would_pile_up(const braid_import_t *import)
{
    const braid_block_t *block = import->block;

    return (import->flags &
            (BRAID_IMPORT_FLAG_ALONE | BRAID_IMPORT_FLAG_FORCED)) &&
           braid_quota_is_full(&import->mem->quotas, block->buffer.owner) &&
           braid_block_any_is_in_way(import->mem, block->context,
                                     &block->buffer);
}

/* It may take over the handle's descriptors. */
static void braid_import_open(braid_import_t *import, braid_handle_t *handle)
{
    braid_import_task_t *task;
    ucs_status_t status;

    if (braid_import_would_pile_up(import)) {
        braid_import_blocked(import);
        return;
    }

    task = malloc(sizeof(*task));
    if (task == NULL) {
        braid_import_evict(import, braid_fail_no_memory());
        return;
    }

    *task = (braid_import_task_t){.super.comp.func = braid_import_mapped,
                                  .super.context   = import->block->context,
                                  .super.run       = braid_import_map,
                                  .import          = import,
                                  .handle          = *handle};
    handle->num_fds    = 0;
    import->is_opening = 1;
    ++import->refs;
    status = braid_task_start(&import->mem->tasks, &task->super,
                              import->flags & BRAID_IMPORT_FLAG_BACKGROUND);
    braid_complete_if_over(&task->super.comp, status);
}

static void braid_import_replied(braid_completion_t *comp, ucs_status_t status)
{
    braid_import_t *import = ucs_container_of(comp, braid_import_t,
                                              request.comp);

    if ((status == UCS_OK) && (import->request.handle == NULL)) {
        status = braid_fail(UCS_ERR_IO_ERROR, "out of file descriptors");
    }
    if (status != UCS_OK) {
        /* If the spare handle has been used, no news of the free will come. */
        braid_import_evict(import, status);
        return;
    }

    if (*(const uint8_t *)import->request.payload) {
        import->is_repeat = 1;
        braid_partner_leave(&import->mem->partners, &import->partner);
    }
    if ((import->status == UCS_INPROGRESS) && !import->is_opening) {
        braid_import_open(import, import->request.handle);
    }
}

void braid_import_use_spare(braid_import_t *import,
                            const braid_spare_handle_t *spare)
{
    braid_handle_t handle = {};

    if (!import->is_opening) {
        memcpy(handle.opaque, spare->opaque, sizeof(handle.opaque));
        import->flags |= BRAID_IMPORT_FLAG_FORCED;
        braid_import_open(import, &handle);
    }
}

int braid_import_is_allowed(braid_mem_t *mem, const braid_buffer_t *buffer,
                            unsigned flags)
{
    return (flags & BRAID_IMPORT_UNLIMITED) ||
           (!braid_quota_is_full(&mem->quotas, buffer->owner) &&
            ((flags & BRAID_IMPORT_FLAG_AS_STOCK) ||
             braid_quota_allows_extra(&mem->quotas, buffer)));
}

static ucs_status_t braid_import_create(braid_mem_t *mem,
                                        braid_context_t *context,
                                        const braid_buffer_t *buffer,
                                        unsigned flags,
                                        braid_import_t **import_p)
{
    uint64_t key         = braid_import_key(buffer->owner, buffer->id, context);
    braid_block_t *block = braid_block_create(context, buffer);
    braid_import_t *import = malloc(sizeof(*import));
    ucs_status_t status;

    if ((block == NULL) || (import == NULL) ||
        (braid_map_put(&mem->imports.by_key, key, import) != UCS_OK)) {
        free(import);
        free(block);
        return braid_fail_no_memory();
    }

    *import = (braid_import_t){.mem               = mem,
                               .block             = block,
                               .refs              = 1,
                               .is_cached         = 1,
                               .flags             = flags,
                               .status            = UCS_INPROGRESS,
                               .request.comp.func = braid_import_replied};
    ucs_list_head_init(&import->waiters);
    ucs_list_add_tail(&mem->imports.list, &import->list);
    if (!(flags & (BRAID_IMPORT_FLAG_AS_STOCK | BRAID_IMPORT_UNLIMITED))) {
        braid_quota_charge(&mem->quotas, buffer, BRAID_QUOTA_EXTRA,
                           &block->charge);
    }

    status = braid_import_ask(import);
    if (status != UCS_INPROGRESS) {
        braid_import_evict(import, status);
        return status;
    }
    *import_p = import;
    return UCS_OK;
}

ucs_status_t braid_import_get(braid_mem_t *mem, braid_context_t *context,
                              const braid_buffer_t *buffer, unsigned flags,
                              braid_import_t **import_p)
{
    braid_import_t *import = braid_import_find(mem, buffer->owner, buffer->id,
                                               context);

    if ((import != NULL) && ((import->block->buffer.base != buffer->base) ||
                             (import->block->buffer.size != buffer->size) ||
                             (import->block->buffer.kind != buffer->kind))) {
        return braid_fail(UCS_ERR_INVALID_ADDR,
                          "the key is for another buffer");
    }
    if ((import != NULL) && !UCS_STATUS_IS_ERR(import->status)) {
        import->flags |= flags;
        *import_p = import;
        return UCS_OK;
    }

    if (import != NULL) {
        if (!(flags & BRAID_IMPORT_UNLIMITED) &&
            (mem->pass->now_s < import->blocked_s + BRAID_IMPORT_RETRY_S)) {
            return braid_fail(import->status, "a stale mapping is in the way");
        }
        braid_import_evict(import, UCS_OK);
    }
    if (!braid_import_is_allowed(mem, buffer, flags)) {
        return braid_fail(UCS_ERR_NO_RESOURCE,
                          "too much of the peer's memory is mapped");
    }
    return braid_import_create(mem, context, buffer, flags, import_p);
}

int braid_import_exists(braid_mem_t *mem, const braid_context_t *context,
                        const braid_buffer_t *buffer)
{
    return braid_import_find(mem, buffer->owner, buffer->id, context) != NULL;
}

ucs_status_t braid_import_hold(braid_import_t *import, braid_completion_t *comp)
{
    ++import->refs;
    if (import->status == UCS_INPROGRESS) {
        ucs_list_add_tail(&import->waiters, &comp->list);
    }
    return import->status;
}

int braid_import_is_awaited(const braid_import_t *import)
{
    return import->status == UCS_INPROGRESS;
}

uint64_t braid_import_address(const braid_import_t *import, uint64_t address)
{
    const braid_block_t *block = import->block;

    assert(import->status == UCS_OK);
    return ((uintptr_t)block->gpu.host ?: block->gpu.address) +
           (address - block->buffer.base);
}

void braid_import_meet(braid_import_t *import, const braid_buffer_t *buffer)
{
    if (!import->is_repeat) {
        braid_partner_note(&import->mem->partners, &import->partner, buffer);
    }
}

void braid_import_close_partners(braid_mem_t *mem,
                                 const braid_context_t *context,
                                 uint64_t address)
{
    braid_partner_t *partner;

    while ((partner = braid_partner_find(&mem->partners, address)) != NULL) {
        braid_import_t *import = ucs_container_of(partner, braid_import_t,
                                                  partner);
        braid_block_t *block   = import->block;

        braid_partner_leave(&mem->partners, partner);
        if ((block->context == context) && braid_import_is_idle(import) &&
            block->gpu.origin && braid_gpu.ops->release_stalls(&block->gpu)) {
            braid_import_evict(import, UCS_OK);
            braid_block_release_soon(mem, block);
        }
    }
}

/* One that is still awaited was asked for after the news was sent. */
void braid_import_freed(braid_mem_t *mem, uint64_t owner, uint64_t id)
{
    braid_context_t *context;
    braid_import_t *import;

    ucs_list_for_each(context, &mem->contexts->list, list) {
        import = braid_import_find(mem, owner, id, context);
        if ((import != NULL) &&
            ((import->status != UCS_INPROGRESS) || import->is_opening)) {
            braid_import_evict(import, braid_fail(UCS_ERR_NO_ELEM,
                                                  "the buffer has been freed"));
        }
    }
}

void braid_import_drop(braid_mem_t *mem, uint64_t owner,
                       const braid_context_t *context)
{
    braid_import_t *import, *next;

    ucs_list_for_each_safe(import, next, &mem->imports.list, list) {
        if (import->block->context == context) {
            braid_import_evict(import, UCS_ERR_NO_DEVICE);
        } else if (import->block->buffer.owner == owner) {
            braid_import_evict(import, UCS_ERR_CONNECTION_RESET);
        }
    }
}
