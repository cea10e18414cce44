#include "copy/queue.h"

#include "base/trace.h"
#include "copy/mover.h"

#include <stdlib.h>

void braid_copier_init(braid_copier_t *copier, braid_pass_t *pass)
{
    braid_contexts_init(&copier->contexts, pass);
    ucs_list_head_init(&copier->queues);
    ucs_list_head_init(&copier->active);
    braid_cpu_init(&copier->cpu);
}

void braid_copier_cleanup(braid_copier_t *copier)
{
    braid_cpu_cleanup(&copier->cpu);
    braid_contexts_cleanup(&copier->contexts);
}

static braid_queue_t *braid_queue_get(braid_copier_t *copier,
                                      braid_context_t *context,
                                      const braid_copy_t *copy)
{
    int is_local   = copy->far_gpu == context->attr.gpu;
    int is_inbound = copy->is_inbound && !is_local;
    unsigned index = 0;
    braid_queue_t *queue;

    ucs_list_for_each(queue, &copier->queues, list) {
        if ((queue->context == context) && (queue->far_gpu == copy->far_gpu) &&
            (queue->is_inbound == is_inbound)) {
            return queue;
        }
        index += queue->context == context;
    }

    queue = (index < BRAID_CONTEXT_MAX_QUEUES) ? calloc(1, sizeof(*queue)) :
                                                 NULL;
    if (queue != NULL) {
        queue->context    = context;
        queue->far_gpu    = copy->far_gpu;
        queue->is_inbound = is_inbound;
        braid_batch_init(&queue->batch, context, index, is_local);
        braid_dma_init(&queue->dma, context);
        ucs_list_head_init(&queue->waiting);
        ucs_list_add_tail(&copier->queues, &queue->list);
    }
    return queue;
}

static ucs_status_t braid_queue_start_dma(braid_queue_t *queue,
                                          braid_copy_t *copy)
{
    int takes_detour = braid_mover_takes_detour(queue, copy);

    braid_trace("braid: %zu bytes by copy engine%s", copy->length,
                takes_detour ? ", through the host" : "");
    return takes_detour ? braid_dma_detour(&queue->dma, copy) :
                          braid_dma_start(&queue->dma, copy,
                                          braid_mover_paced_s(copy));
}

ucs_status_t braid_copier_start(braid_copier_t *copier,
                                braid_context_t *context, braid_copy_t *copy)
{
    braid_pass_t *pass = copier->contexts.pass;
    braid_queue_t *queue;
    ucs_status_t status;

    braid_pass_due(pass, 0);
    if (copy->is_host_only) {
        return braid_cpu_start(&copier->cpu, copy);
    }

    queue = braid_queue_get(copier, context, copy);
    if (queue == NULL) {
        return braid_fail(UCS_ERR_NO_MEMORY, "no room for another link queue");
    }
    if (!queue->is_active) {
        ucs_list_add_tail(&copier->active, &queue->active);
        queue->is_active = 1;
    }

    if (braid_mover_for_copy(queue, copy) == BRAID_MOVER_WAIT) {
        if (queue->num_waiting++ == 0) {
            queue->waiting_since_s = pass->now_s;
        }
        ucs_list_add_tail(&queue->waiting, &copy->comp.list);
        queue->waiting_bytes += copy->length;
        queue->is_growing = 1;
        return UCS_INPROGRESS;
    }

    status = braid_context_enter(context);
    if (status == UCS_OK) {
        status = braid_queue_start_dma(queue, copy);
        braid_context_leave(context);
    }
    return status;
}

/* Launches the waiting copies, or lists them for the copy engines. */
static void braid_queue_dispatch(braid_queue_t *queue, ucs_list_link_t *for_dma)
{
    braid_mover_t mover = braid_mover_for_waiting(queue);

    for (; mover == BRAID_MOVER_KERNEL;
         mover = braid_mover_for_waiting(queue)) {
        unsigned count = braid_mover_launch_size(queue);
        size_t length  = braid_batch_launch(&queue->batch, &queue->waiting,
                                            count);

        if (length == 0) {
            mover = braid_mover_without_kernel(queue);
            break;
        }
        queue->num_waiting -= count;
        queue->waiting_bytes -= length;
    }

    if (mover == BRAID_MOVER_DMA) {
        braid_list_move(for_dma, &queue->waiting);
        queue->num_waiting   = 0;
        queue->waiting_bytes = 0;
    }
    queue->is_growing = 0;
}

static unsigned braid_queue_progress(braid_queue_t *queue)
{
    unsigned count = queue->is_growing;
    UCS_LIST_HEAD(for_dma);
    braid_copy_t *copy;

    count += braid_batch_progress(&queue->batch, &for_dma);
    braid_queue_dispatch(queue, &for_dma);
    while (!ucs_list_is_empty(&for_dma)) {
        copy = ucs_list_extract_head(&for_dma, braid_copy_t, comp.list);
        braid_complete_if_over(&copy->comp, braid_queue_start_dma(queue, copy));
    }
    return count + braid_dma_progress(&queue->dma);
}

unsigned braid_copier_progress(braid_copier_t *copier)
{
    braid_context_t *context = NULL;
    braid_queue_t *queue, *next;
    unsigned count = 0;
    int is_entered = 0;

    ucs_list_for_each_safe(queue, next, &copier->active, active) {
        if ((context == NULL) || (queue->context != context)) {
            if (is_entered) {
                braid_context_leave(context);
            }
            context    = queue->context;
            is_entered = braid_context_enter(context) == UCS_OK;
        }

        /* Streams and events know their context, even if it is not current. */
        if (queue->context->state == BRAID_CONTEXT_ALIVE) {
            count += braid_queue_progress(queue);
        }
        if ((queue->num_waiting == 0) && braid_batch_is_idle(&queue->batch) &&
            braid_dma_is_idle(&queue->dma)) {
            ucs_list_del(&queue->active);
            queue->is_active = 0;
        }
    }

    if (is_entered) {
        braid_context_leave(context);
    }
    if (braid_copier_is_busy(copier)) {
        braid_pass_due(copier->contexts.pass, 0);
    }
    return count;
}

int braid_copier_is_busy(braid_copier_t *copier)
{
    return !ucs_list_is_empty(&copier->active) || (copier->cpu.num_copies > 0);
}

void braid_copier_destroy_queues(braid_copier_t *copier,
                                 braid_context_t *context)
{
    int is_alive = braid_context_enter(context) == UCS_OK;
    braid_queue_t *queue, *next;

    ucs_list_for_each_safe(queue, next, &copier->queues, list) {
        if (queue->context == context) {
            braid_complete_all(&queue->waiting, UCS_ERR_NO_DEVICE);
            braid_batch_cleanup(&queue->batch, is_alive);
            braid_dma_cleanup(&queue->dma, is_alive);
            if (queue->is_active) {
                ucs_list_del(&queue->active);
            }
            ucs_list_del(&queue->list);
            free(queue);
        }
    }

    if (is_alive) {
        braid_context_leave(context);
    }
}
