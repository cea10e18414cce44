#include "copy/context.h"

#include "plan/tuning.h"

#include <ucs/debug/log_def.h>
#include <ucs/sys/math.h>

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>

void braid_contexts_init(braid_contexts_t *table, braid_pass_t *pass)
{
    ucs_list_head_init(&table->list);
    table->pass = pass;
}

void braid_contexts_cleanup(braid_contexts_t *table)
{
    braid_context_t *context, *next;

    ucs_list_for_each_safe(context, next, &table->list, list) {
        assert(context->state == BRAID_CONTEXT_CLOSED);
        free(context);
    }
}

int braid_context_is_alive(braid_context_t *context)
{
    if (context->state != BRAID_CONTEXT_ALIVE) {
        return 0;
    }

    /* It asks twice, as giving up a live context would leave copies running. */
    for (unsigned i = 0; i < 2; ++i) {
        if ((context->handle == NULL) ||
            (braid_gpu.ops->context_id(context->handle) ==
             context->driver_id)) {
            return 1;
        }
    }

    ucs_debug("braid: context %u was reset or destroyed", context->id);
    context->state = BRAID_CONTEXT_LOST;
    braid_pass_due(context->table->pass, 0);
    return 0;
}

ucs_status_t braid_context_enter(braid_context_t *context)
{
    if (!braid_context_is_alive(context)) {
        return braid_fail(UCS_ERR_NO_DEVICE, "the GPU was reset");
    }
    return context->handle ? braid_gpu.ops->enter(context->handle) : UCS_OK;
}

void braid_context_leave(braid_context_t *context)
{
    if (context->handle != NULL) {
        braid_gpu.ops->leave();
    }
}

static ucs_status_t braid_context_query(braid_context_t *context)
{
    ucs_status_t status;

    context->driver_id = braid_gpu.ops->context_id(context->handle);
    if (context->driver_id == 0) {
        return braid_fail_as(UCS_ERR_NO_DEVICE);
    }

    status = braid_gpu.ops->enter(context->handle);
    if (status == UCS_OK) {
        status = braid_gpu.ops->context_query(&context->attr);
        braid_gpu.ops->leave();
    }
    return status;
}

braid_context_t *braid_context_of(braid_contexts_t *table,
                                  braid_gpu_context_h handle)
{
    uint64_t driver_id = handle ? braid_gpu.ops->context_id(handle) : 0;
    braid_context_t *context;

    ucs_list_for_each(context, &table->list, list) {
        if ((context->handle == handle) && (context->driver_id == driver_id) &&
            (context->state == BRAID_CONTEXT_ALIVE)) {
            return context;
        }
    }
    return NULL;
}

ucs_status_t braid_context_get(braid_contexts_t *table,
                               braid_gpu_context_h handle,
                               braid_context_t **context_p)
{
    braid_context_t *context, *other;
    ucs_status_t status;

    *context_p = braid_context_of(table, handle);
    if (*context_p != NULL) {
        return UCS_OK;
    }

    context = calloc(1, sizeof(*context));
    if (context == NULL) {
        return braid_fail_no_memory();
    }

    context->table     = table;
    context->handle    = handle;
    context->attr.gpu  = BRAID_PCI_NONE;
    context->needs_rsc = handle != NULL;
    context->has_rsc   = handle == NULL;
    status             = handle ? braid_context_query(context) : UCS_OK;
    if (status != UCS_OK) {
        free(context);
        return status;
    }

    /* A new context often stands for an old one that was reset. */
    ucs_list_for_each(other, &table->list, list) {
        braid_context_is_alive(other);
        ++context->id;
    }
    table->num_without_rsc += context->needs_rsc;
    ucs_list_add_head(&table->list, &context->list);
    *context_p = context;
    return UCS_OK;
}

braid_context_t *braid_context_find(braid_contexts_t *table, uint32_t id)
{
    braid_context_t *context;

    ucs_list_for_each(context, &table->list, list) {
        if ((context->id == id) && (context->state == BRAID_CONTEXT_ALIVE)) {
            return context;
        }
    }
    return NULL;
}

/* The driver may leave a handle behind when it fails. */
static ucs_status_t braid_context_make_stream(braid_gpu_work_t work,
                                              braid_gpu_stream_h *stream_p)
{
    ucs_status_t status = braid_gpu.ops->stream_create(work, stream_p);

    if (status != UCS_OK) {
        *stream_p = NULL;
    }
    return status;
}

static void braid_context_fill_pool(braid_context_streams_t *pool,
                                    braid_gpu_work_t work, unsigned count)
{
    while ((pool->count < ucs_min(count, BRAID_CONTEXT_MAX_STREAMS)) &&
           (braid_context_make_stream(work, &pool->streams[pool->count]) ==
            UCS_OK)) {
        ++pool->count;
    }
}

int braid_context_claim_rsc(braid_context_t *context)
{
    int is_claimed = context->needs_rsc;

    context->table->num_without_rsc -= is_claimed;
    context->needs_rsc = 0;
    return is_claimed;
}

/* Copies work with whatever part of them could be made. */
void braid_context_make_rsc(const braid_context_t *context,
                            braid_context_rsc_t *rsc)
{
    const braid_gpu_ops_t *ops = braid_gpu.ops;

    ucs_debug("braid: loading the kernel into context %u", context->id);
    *rsc = (braid_context_rsc_t){.kernel_status = ops->enter(context->handle)};
    if (rsc->kernel_status != UCS_OK) {
        return;
    }

    if (ops->set_up_stalls) {
        braid_context_fill_pool(&rsc->pools[BRAID_GPU_COPIES], BRAID_GPU_COPIES,
                                BRAID_COPY_STREAMS);
        braid_context_fill_pool(&rsc->pools[BRAID_GPU_KERNELS],
                                BRAID_GPU_KERNELS, BRAID_KERNEL_STREAMS);
    }
    rsc->kernel_status = braid_context_make_stream(BRAID_GPU_COPIES,
                                                   &rsc->control_stream);
    if (rsc->kernel_status == UCS_OK) {
        rsc->kernel_status = braid_gpu_kernel_load(&rsc->kernel);
    }
    ops->leave();
}

/* If the context has gone meanwhile, so have the resources. */
void braid_context_set_rsc(braid_context_t *context,
                           const braid_context_rsc_t *rsc)
{
    assert(!context->needs_rsc && !context->has_rsc);
    context->rsc     = *rsc;
    context->has_rsc = 1;
}

ucs_status_t braid_context_kernel_status(const braid_context_t *context)
{
    if (!context->scratch_block.origin || !context->gates.origin) {
        return UCS_ERR_NO_MEMORY;
    }
    return context->has_rsc ? context->rsc.kernel_status : UCS_ERR_BUSY;
}

/* The time grows if the next launch is crowded out too. */
void braid_context_note_launch(braid_context_t *context, int has_found_room)
{
    if (has_found_room) {
        context->crowded_for_s = 0;
        return;
    }

    context->crowded_for_s   = fmin(fmax(BRAID_BACKOFF_FACTOR *
                                                 context->crowded_for_s,
                                         BRAID_MIN_CROWDED_S),
                                    BRAID_MAX_CROWDED_S);
    context->crowded_until_s = braid_clock_s() + context->crowded_for_s;
}

int braid_context_is_crowded(const braid_context_t *context)
{
    return context->table->pass->now_s < context->crowded_until_s;
}

void *braid_context_proof_slot(braid_context_t *context)
{
    return context->scratch->proofs[context->next_proof++ % BRAID_PROOF_SLOTS];
}

/* UCX makes a stream for its first copy too, so one adds no new hazard. */
ucs_status_t braid_context_stream(braid_context_t *context,
                                  braid_gpu_work_t work,
                                  braid_gpu_stream_h *stream_p)
{
    braid_context_streams_t *pool = &context->rsc.pools[work];
    ucs_status_t status           = UCS_OK;

    if (!braid_gpu.ops->set_up_stalls) {
        braid_context_fill_pool(pool, work, pool->num_taken + 1);
    }
    if (pool->count > 0) {
        *stream_p = pool->streams[pool->num_taken++ % pool->count];
        return UCS_OK;
    }

    /* A launch that finds no room must not hold up any copy. */
    if (work == BRAID_GPU_KERNELS) {
        return UCS_ERR_NO_RESOURCE;
    }
    if (context->lone_stream == NULL) {
        status = braid_context_make_stream(work, &context->lone_stream);
    }
    *stream_p = context->lone_stream;
    return status;
}

/* Copy engines work without any of this. */
static void braid_context_prepare_kernel(braid_context_t *context)
{
    braid_context_rsc_t rsc;

    if (context->scratch_block.origin) {
        braid_gpu.ops->alloc(braid_gpu_ordinal(context->attr.gpu),
                             BRAID_CONTEXT_MAX_QUEUES *
                                     sizeof(braid_kernel_gate_t),
                             &context->gates);
    }
    if (!braid_gpu.ops->set_up_stalls && braid_context_claim_rsc(context)) {
        braid_context_make_rsc(context, &rsc);
        braid_context_set_rsc(context, &rsc);
    }
}

ucs_status_t braid_context_prepare(braid_context_t *context)
{
    size_t size = sizeof(*context->scratch);
    ucs_status_t status;
    void *scratch;

    if ((context->scratch != NULL) && (context->state == BRAID_CONTEXT_ALIVE)) {
        return UCS_OK;
    }

    status = braid_context_enter(context);
    if (status != UCS_OK) {
        return status;
    }

    scratch = mmap(NULL, size, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (scratch == MAP_FAILED) {
        status = braid_fail(UCS_ERR_NO_MEMORY, "mmap: %m");
        goto out_leave;
    }

    context->scratch          = scratch;
    context->scratch->revoked = 1;
    braid_context_pin(context, scratch, size, &context->scratch_block);
    braid_context_prepare_kernel(context);
    braid_pass_note_set_up(context->table->pass);

out_leave:
    braid_context_leave(context);
    return status;
}

void braid_context_pin(const braid_context_t *context, void *segment,
                       size_t size, braid_gpu_block_t *block)
{
    *block = (braid_gpu_block_t){.host = segment, .size = size};
    if (context->handle != NULL) {
        braid_gpu.ops->pin(segment, size, block);
    }
}

void braid_context_release(const braid_context_t *context,
                           const braid_gpu_block_t *block)
{
    if (block->origin) {
        int is_alive = (context->state == BRAID_CONTEXT_ALIVE) &&
                       (braid_gpu.ops->enter(context->handle) == UCS_OK);

        braid_gpu.ops->release(block, is_alive);
        if (is_alive) {
            braid_gpu.ops->leave();
        }
    }
    if (block->host != NULL) {
        munmap(block->host, block->size);
    }
}

static void braid_context_destroy_streams(const braid_gpu_stream_h *streams,
                                          unsigned count)
{
    for (unsigned i = 0; (i < count) && (streams[i] != NULL); ++i) {
        braid_gpu.ops->stream_destroy(streams[i]);
    }
}

void braid_context_close(braid_context_t *context)
{
    const braid_context_rsc_t *rsc = &context->rsc;

    if (context->handle && (braid_context_enter(context) == UCS_OK)) {
        if (context->has_rsc && (rsc->kernel_status == UCS_OK)) {
            braid_gpu.ops->module_unload(rsc->kernel.module);
        }
        braid_context_destroy_streams(&rsc->control_stream, 1);
        for (unsigned work = 0; work < BRAID_GPU_WORK_LAST; ++work) {
            braid_context_destroy_streams(rsc->pools[work].streams,
                                          rsc->pools[work].count);
        }
        braid_context_destroy_streams(&context->lone_stream, 1);
        braid_context_leave(context);
    }
    braid_context_release(context, &context->gates);
    braid_context_release(context, &context->scratch_block);
    braid_context_claim_rsc(context);
    context->state = BRAID_CONTEXT_CLOSED;
}
