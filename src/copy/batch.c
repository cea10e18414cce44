#include "copy/batch.h"

#include "base/trace.h"
#include "plan/tuning.h"

#include <ucs/sys/math.h>

#include <assert.h>

void braid_batch_init(braid_batch_t *batch, braid_context_t *context,
                      unsigned index, int is_local)
{
    *batch = (braid_batch_t){.context  = context,
                             .index    = index,
                             .is_local = is_local};
    ucs_list_head_init(&batch->launched);
}

/* A revoked launch still writes to its gate, so it has to end first. */
void braid_batch_cleanup(braid_batch_t *batch, int is_context_alive)
{
    braid_complete_all(&batch->launched, UCS_ERR_NO_DEVICE);
    if (is_context_alive && (batch->stream != NULL)) {
        braid_gpu.ops->stream_wait(batch->stream);
    }
}

static uint64_t braid_batch_gate(const braid_batch_t *batch)
{
    return batch->context->gates.address +
           (batch->index * sizeof(braid_kernel_gate_t));
}

static void braid_batch_set_deadline(braid_batch_t *batch)
{
    double grace_s = BRAID_BATCH_GRACE_S;

    if (batch->is_local && batch->context->attr.time_sliced) {
        grace_s = (batch->launched_bytes > BRAID_DETOUR_CHEAP_BYTES) ?
                          BRAID_BATCH_SLICES_GRACE_S :
                          BRAID_BATCH_CHANGE_GRACE_S;
    }
    batch->deadline_s = braid_clock_s() + grace_s +
                        (batch->launched_bytes / BRAID_BATCH_SLOW_BYTES_PER_S);
}

/* Opens the gate, unless a revoked launch is still waiting for room. */
static ucs_status_t braid_batch_open(braid_batch_t *batch)
{
    braid_context_scratch_t *scratch = batch->context->scratch;
    ucs_status_t status = braid_context_kernel_status(batch->context);

    if ((status == UCS_OK) && (batch->stream == NULL)) {
        status = braid_context_stream(batch->context, BRAID_GPU_KERNELS,
                                      &batch->stream);
    }
    if (status != UCS_OK) {
        return status;
    }
    if (braid_gpu.ops->stream_query(batch->stream) == UCS_INPROGRESS) {
        return UCS_ERR_BUSY;
    }

    batch->is_revoked                         = 0;
    batch->num_blocks                         = 0;
    batch->num_finished                       = batch->num_launches;
    scratch->done[batch->index].launch_number = batch->num_launches;

    status = braid_gpu.ops->copy(batch->stream, braid_batch_gate(batch),
                                 (uintptr_t)&scratch->open_gate,
                                 sizeof(scratch->open_gate));

    /* Left in flight, that copy could undo a revocation that overtakes it. */
    return (status == UCS_OK) ? braid_gpu.ops->stream_wait(batch->stream) :
                                status;
}

/* A link is full long before the GPU's own memory is. There, each further block
 * costs a little to start, which only a long copy earns back. */
static unsigned braid_batch_max_blocks(const braid_batch_t *batch,
                                       unsigned num_tiles)
{
    if (!batch->is_local) {
        return BRAID_BATCH_LINK_BLOCKS;
    }
    return (num_tiles < BRAID_BATCH_LONG_TILES) ? BRAID_BATCH_LOCAL_BLOCKS :
                                                  BRAID_BATCH_LONG_BLOCKS;
}

static ucs_status_t braid_batch_run(braid_batch_t *batch,
                                    const braid_copy_t *copy, unsigned count)
{
    const braid_gpu_kernel_t *kernel = &batch->context->rsc.kernel;
    unsigned num_tiles               = 0, num_blocks;
    braid_kernel_many_t args;
    ucs_status_t status;

    for (unsigned i = 0; i < count; ++i) {
        num_tiles += ucs_div_round_up(copy->length, BRAID_BATCH_TILE_BYTES);
        args.copies[i] = (braid_kernel_copy_t){copy->source, copy->target,
                                               copy->length, num_tiles};
        copy = ucs_list_next(&copy->comp.list, braid_copy_t, comp.list);
    }

    num_blocks = ucs_min(num_tiles, braid_batch_max_blocks(batch, num_tiles));
    args.batch = (braid_kernel_batch_t){
            .gate = braid_batch_gate(batch),
            .done = batch->context->scratch_block.address +
                    offsetof(braid_context_scratch_t, done[batch->index]),
            .sequence   = batch->num_launches + 1,
            .last_left  = batch->num_blocks + num_blocks,
            .tile_bytes = BRAID_BATCH_TILE_BYTES,
            .num_copies = count};

    status = braid_gpu.ops->launch((count <= BRAID_KERNEL_FEW) ? kernel->few :
                                                                 kernel->many,
                                   batch->stream, num_blocks,
                                   BRAID_BATCH_THREADS, &args);
    if (status == UCS_OK) {
        ++batch->num_launches;
        batch->num_blocks += num_blocks;
    }
    return status;
}

size_t braid_batch_launch(braid_batch_t *batch, ucs_list_link_t *copies,
                          unsigned count)
{
    size_t length = 0;

    assert((count > 0) && (count <= BRAID_KERNEL_MANY));
    if (!batch->is_open) {
        batch->is_open = braid_batch_open(batch) == UCS_OK;
    }
    if (!batch->is_open ||
        (braid_batch_run(batch, braid_copy_first(copies), count) != UCS_OK)) {
        return 0;
    }

    braid_trace("braid: launch %u has %u copies", batch->num_launches, count);
    while (count-- > 0) {
        braid_copy_t *copy = ucs_list_extract_head(copies, braid_copy_t,
                                                   comp.list);

        copy->launch_number = batch->num_launches;
        length += copy->length;
        ucs_list_add_tail(&batch->launched, &copy->comp.list);
    }

    batch->launched_bytes += length;
    if (batch->num_launches == batch->num_finished + 1) {
        braid_batch_set_deadline(batch);
    }
    return length;
}

static unsigned braid_batch_collect(braid_batch_t *batch)
{
    unsigned count = 0;
    braid_copy_t *copy;

    batch->num_finished =
            batch->context->scratch->done[batch->index].launch_number;
    while ((copy = braid_copy_first(&batch->launched)) &&
           UCS_CIRCULAR_COMPARE32(copy->launch_number, <=,
                                  batch->num_finished)) {
        batch->launched_bytes -= copy->length;
        braid_complete(&copy->comp, UCS_OK);
        ++count;
    }
    return count;
}

/* Returns UCS_INPROGRESS while a block is between the gate and its end. */
static ucs_status_t braid_batch_read_gate(const braid_batch_t *batch)
{
    braid_kernel_gate_t *seen = &batch->context->scratch->seen_gate;
    braid_gpu_stream_h stream = batch->context->rsc.control_stream;
    ucs_status_t status;

    status = braid_gpu.ops->copy(stream, (uintptr_t)seen,
                                 braid_batch_gate(batch), sizeof(*seen));
    if (status == UCS_OK) {
        status = braid_gpu.ops->stream_wait(stream);
    }
    if ((status == UCS_OK) && (seen->entered != seen->left)) {
        status = braid_gpu.ops->stream_query(batch->stream);
    }
    return status;
}

/* Returns once no block is copying and none will. */
static void braid_batch_revoke(braid_batch_t *batch)
{
    braid_context_t *context = batch->context;
    ucs_status_t status;

    ucs_debug("braid: revoking launches of %zu bytes", batch->launched_bytes);
    status = braid_gpu.ops->copy(context->rsc.control_stream,
                                 braid_batch_gate(batch),
                                 (uintptr_t)&context->scratch->revoked,
                                 sizeof(context->scratch->revoked));
    if (status == UCS_OK) {
        do {
            status = braid_batch_read_gate(batch);
        } while (status == UCS_INPROGRESS);
    }
    if (status != UCS_OK) {
        braid_gpu.ops->stream_wait(batch->stream);
    }

    batch->is_open    = 0;
    batch->is_revoked = 1;
    braid_context_note_launch(context, 0);
}

unsigned braid_batch_progress(braid_batch_t *batch, ucs_list_link_t *revoked)
{
    double now_s = batch->context->table->pass->now_s;
    unsigned count;

    if (braid_batch_is_idle(batch)) {
        return 0;
    }

    count = braid_batch_collect(batch);
    if (count > 0) {
        batch->found_room_s = now_s;
        braid_context_note_launch(batch->context, 1);
        braid_batch_set_deadline(batch);
    } else if (now_s > batch->deadline_s) {
        braid_batch_revoke(batch);
        count = braid_batch_collect(batch);
        braid_list_move(revoked, &batch->launched);
        batch->launched_bytes = 0;
    }
    return count;
}
