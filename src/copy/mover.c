#include "copy/mover.h"

#include "plan/tuning.h"

static int braid_mover_needs_kernel(const braid_copy_t *copy)
{
    return copy->hints.flags & BRAID_COPY_FLAG_KERNEL_LINK;
}

static int braid_mover_is_short_message(const braid_copy_t *copy)
{
    return (copy->hints.link_s < BRAID_MOVER_SHORT_S) &&
           !(copy->hints.flags & BRAID_COPY_FLAG_PART);
}

/* Short messages gain by sharing a launch. */
static int braid_mover_likes_kernel(const braid_queue_t *queue,
                                    const braid_copy_t *copy)
{
    return (queue->far_gpu != BRAID_PCI_NONE) &&
           (braid_mover_needs_kernel(copy) ||
            braid_mover_is_short_message(copy));
}

/* In one launch, a ring's chunks would all arrive together and late. */
static int braid_mover_goes_alone(const braid_queue_t *queue,
                                  const braid_copy_t *copy)
{
    return !queue->batch.is_local && braid_mover_needs_kernel(copy) &&
           (copy->hints.flags & BRAID_COPY_FLAG_RING) &&
           (copy->hints.link_s >= BRAID_MOVER_SHORT_S);
}

/* A link stands idle while each kernel starts. If it is its rail's bottleneck,
 * one copy engine beside the kernels fills those gaps, whatever its speed. */
static int braid_mover_fills_gap(const braid_queue_t *queue,
                                 const braid_copy_t *copy)
{
    return braid_mover_goes_alone(queue, copy) &&
           (copy->hints.link_s * BRAID_MOVER_SLACK > copy->hints.rail_s) &&
           ((queue->num_waiting > 0) || !braid_batch_is_idle(&queue->batch)) &&
           braid_dma_is_idle(&queue->dma);
}

braid_mover_t braid_mover_for_copy(const braid_queue_t *queue,
                                   const braid_copy_t *copy)
{
    return (braid_mover_likes_kernel(queue, copy) &&
            !braid_mover_fills_gap(queue, copy)) ?
                   BRAID_MOVER_WAIT :
                   BRAID_MOVER_DMA;
}

static int braid_mover_has_waited_enough(const braid_queue_t *queue)
{
    const braid_batch_t *batch = &queue->batch;

    return braid_mover_goes_alone(queue, braid_copy_first(&queue->waiting)) ||
           (queue->num_waiting >= BRAID_KERNEL_MANY) ||
           (queue->waiting_bytes >= BRAID_MOVER_FULL_BYTES) ||
           (!queue->is_growing &&
            (!batch->is_open ||
             (batch->num_launches - batch->num_finished < BRAID_MOVER_DEPTH)));
}

static int braid_mover_detour_is_slow(const braid_queue_t *queue)
{
    return queue->batch.is_local &&
           (queue->waiting_bytes > BRAID_DETOUR_CHEAP_BYTES);
}

/* A lone message that stock UCX would stage takes the detour too, unless a
 * launch is known to find room. */
static int braid_mover_launch_pays(const braid_queue_t *queue)
{
    const braid_batch_t *batch = &queue->batch;

    if (braid_context_is_crowded(queue->context)) {
        return braid_mover_detour_is_slow(queue);
    } else if (queue->num_waiting > 1) {
        return 1;
    } else if (batch->is_local &&
               (queue->waiting_bytes <= BRAID_STOCK_STAGED_BYTES)) {
        return !braid_batch_is_idle(batch) ||
               (queue->context->table->pass->now_s <
                batch->found_room_s + BRAID_MOVER_FRESH_S);
    }
    return braid_mover_needs_kernel(braid_copy_first(&queue->waiting));
}

braid_mover_t braid_mover_for_waiting(const braid_queue_t *queue)
{
    if ((queue->num_waiting == 0) || !braid_mover_has_waited_enough(queue)) {
        return BRAID_MOVER_WAIT;
    }
    return braid_mover_launch_pays(queue) ? BRAID_MOVER_KERNEL :
                                            braid_mover_without_kernel(queue);
}

/* Waiting for room for as long as the detour would take at most doubles the
 * time. */
braid_mover_t braid_mover_without_kernel(const braid_queue_t *queue)
{
    double until_s = queue->waiting_since_s +
                     (queue->waiting_bytes / BRAID_DETOUR_BYTES_PER_S);

    return (queue->batch.is_revoked && braid_mover_detour_is_slow(queue) &&
            (queue->context->table->pass->now_s < until_s)) ?
                   BRAID_MOVER_WAIT :
                   BRAID_MOVER_DMA;
}

unsigned braid_mover_launch_size(const braid_queue_t *queue)
{
    const braid_copy_t *copy;
    unsigned count = 0;

    ucs_list_for_each(copy, &queue->waiting, comp.list) {
        if ((++count == BRAID_KERNEL_MANY) ||
            braid_mover_goes_alone(queue, copy)) {
            break;
        }
    }
    return count;
}

/* Within a GPU the driver's own copy is a kernel. Where braid's kernel was, or
 * might be, crowded out, that one would be too. */
int braid_mover_takes_detour(const braid_queue_t *queue,
                             const braid_copy_t *copy)
{
    return queue->batch.is_local && braid_mover_likes_kernel(queue, copy) &&
           ((braid_context_kernel_status(queue->context) == UCS_ERR_BUSY) ||
            queue->batch.is_revoked ||
            braid_context_is_crowded(queue->context) ||
            (copy->length <= BRAID_STOCK_STAGED_BYTES));
}

double braid_mover_paced_s(const braid_copy_t *copy)
{
    if (!(copy->hints.flags & BRAID_COPY_FLAG_STRIPED) ||
        braid_mover_needs_kernel(copy) || braid_mover_is_short_message(copy)) {
        return 0;
    }
    return fmin(fmax(copy->hints.link_s / BRAID_DMA_EAGERNESS, 0),
                BRAID_DMA_MAX_TIMED_S);
}

int braid_mover_kernel_has_room(braid_context_t *context)
{
    return (braid_context_prepare(context) == UCS_OK) &&
           (braid_context_kernel_status(context) == UCS_OK) &&
           !braid_context_is_crowded(context);
}
