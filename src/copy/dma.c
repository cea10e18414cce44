#include "copy/dma.h"

#include "plan/tuning.h"

#include <ucs/sys/math.h>

void braid_dma_init(braid_dma_t *dma, braid_context_t *context)
{
    *dma = (braid_dma_t){.context    = context,
                         .start_up_s = BRAID_COPY_LATENCY_S,
                         .stretch    = 1};
    ucs_list_head_init(&dma->held);
    for (unsigned i = 0; i < BRAID_DMA_STREAMS; ++i) {
        ucs_list_head_init(&dma->streams[i].copies);
    }
}

void braid_dma_cleanup(braid_dma_t *dma, int is_context_alive)
{
    braid_complete_all(&dma->held, UCS_ERR_NO_DEVICE);
    for (unsigned i = 0; i < BRAID_DMA_STREAMS; ++i) {
        braid_complete_all(&dma->streams[i].copies, UCS_ERR_NO_DEVICE);
    }
    while (is_context_alive && (dma->num_spare > 0)) {
        braid_gpu.ops->event_destroy(dma->spare[--dma->num_spare]);
    }
}

/* The helper thread looks in too seldom to time anything. */
static int braid_dma_is_paced(const braid_dma_t *dma, const braid_copy_t *copy)
{
    return (copy->dma.paced_s > 0) &&
           (dma->context->table->pass->caller != BRAID_CALLER_HELPER);
}

static void braid_dma_put_event(braid_dma_t *dma, braid_gpu_event_h event)
{
    if (dma->num_spare < BRAID_DMA_SPARE_EVENTS) {
        dma->spare[dma->num_spare++] = event;
    } else {
        braid_gpu.ops->event_destroy(event);
    }
}

static void braid_dma_record_late(braid_dma_stream_t *stream)
{
    braid_copy_t *last = ucs_list_tail(&stream->copies, braid_copy_t,
                                       comp.list);

    if ((stream->record_s > 0) &&
        (braid_gpu.ops->event_record(last->dma.event, stream->stream) !=
         UCS_OK)) {
        stream->lacks_event = 1;
    }
    stream->record_s = 0;
}

static ucs_status_t braid_dma_begin(braid_dma_t *dma,
                                    braid_dma_stream_t *stream,
                                    braid_copy_t *copy)
{
    ucs_status_t status;

    braid_dma_record_late(stream);

    /* The lone stream serves only until the context has its resources. */
    if (ucs_list_is_empty(&stream->copies) &&
        ((stream->stream == NULL) ||
         (stream->stream == dma->context->lone_stream))) {
        status = braid_context_stream(dma->context, BRAID_GPU_COPIES,
                                      &stream->stream);
        if (status != UCS_OK) {
            return status;
        }
    }

    if (dma->num_spare == 0) {
        return braid_gpu.ops->event_create(&copy->dma.event);
    }
    copy->dma.event = dma->spare[--dma->num_spare];
    return UCS_OK;
}

/* Where an event that waits would hold up other streams, it is recorded only
 * near the end of its copy. */
static ucs_status_t braid_dma_end(braid_dma_t *dma, braid_dma_stream_t *stream,
                                  braid_copy_t *copy, ucs_status_t status)
{
    if ((status == UCS_OK) && braid_gpu.ops->shares_queues &&
        braid_dma_is_paced(dma, copy)) {
        stream->record_s = braid_clock_s() + BRAID_DMA_MIN_START_S +
                           copy->dma.paced_s;
    } else if (status == UCS_OK) {
        status = braid_gpu.ops->event_record(copy->dma.event, stream->stream);
    }
    if (status != UCS_OK) {
        braid_gpu.ops->stream_wait(stream->stream);
        braid_dma_put_event(dma, copy->dma.event);
        return status;
    }

    ucs_list_add_tail(&stream->copies, &copy->comp.list);
    ++dma->num_started;
    dma->started_s += copy->dma.paced_s;
    return UCS_INPROGRESS;
}

/* One stream takes all detours, since they share the memory. */
ucs_status_t braid_dma_detour(braid_dma_t *dma, braid_copy_t *copy)
{
    uintptr_t detour           = (uintptr_t)dma->context->scratch->detour;
    size_t size                = sizeof(dma->context->scratch->detour);
    braid_dma_stream_t *stream = &dma->streams[0];
    ucs_status_t status        = braid_dma_begin(dma, stream, copy);

    if (status != UCS_OK) {
        return status;
    }

    copy->dma.paced_s = 0;
    for (size_t offset = 0; (offset < copy->length) && (status == UCS_OK);
         offset += size) {
        size_t length = ucs_min(size, copy->length - offset);

        status = braid_gpu.ops->copy(stream->stream, detour,
                                     copy->source + offset, length);
        if (status == UCS_OK) {
            status = braid_gpu.ops->copy(stream->stream, copy->target + offset,
                                         detour, length);
        }
    }
    return braid_dma_end(dma, stream, copy, status);
}

/* A copy that lasts longer than a start-up needs just one more beside it. Where
 * streams have to be made beforehand, there are too few for more anyway. */
static unsigned braid_dma_num_streams(const braid_dma_t *dma,
                                      const braid_copy_t *copy)
{
    int is_short = (copy->dma.paced_s > 0) &&
                   (copy->dma.paced_s < dma->start_up_s + BRAID_DMA_LATE_S);

    return (is_short && !braid_gpu.ops->set_up_stalls) ? BRAID_DMA_STREAMS : 2;
}

static ucs_status_t braid_dma_launch(braid_dma_t *dma, braid_copy_t *copy)
{
    unsigned count = braid_dma_num_streams(dma, copy), i = 0;
    braid_dma_stream_t *stream;
    ucs_status_t status;

    while ((i < count) && !ucs_list_is_empty(&dma->streams[i].copies)) {
        ++i;
    }
    dma->last_stream = (i < count) ? i : ((dma->last_stream + 1) % count);
    stream           = &dma->streams[dma->last_stream];

    if (copy->dma.paced_s > 0) {
        copy->dma.is_first = dma->num_started == 0;
        copy->dma.queued_s = braid_clock_s();
        dma->free_s        = fmax(copy->dma.is_first ? 0 : dma->free_s,
                           copy->dma.queued_s + dma->start_up_s) +
                      (copy->dma.paced_s *
                       fmax(1, dma->stretch / BRAID_DMA_NOISE));
    }

    status = braid_dma_begin(dma, stream, copy);
    if (status != UCS_OK) {
        return status;
    }
    status = braid_gpu.ops->copy(stream->stream, copy->target, copy->source,
                                 copy->length);
    return braid_dma_end(dma, stream, copy, status);
}

/*
 * Two copies that share a link both end late, and take two of the GPU's few
 * engines. So a chunk is held until its start-up will just hide behind the one
 * before.
 */
static int braid_dma_holds(const braid_dma_t *dma, const braid_copy_t *copy)
{
    if (!braid_dma_is_paced(dma, copy) || (dma->num_started == 0)) {
        return 0;
    }
    return (dma->num_started >= braid_dma_num_streams(dma, copy)) ||
           ((dma->stretch > BRAID_DMA_MIN_STRETCH) &&
            (braid_clock_s() + dma->start_up_s + BRAID_DMA_LATE_S <
             dma->free_s));
}

ucs_status_t braid_dma_start(braid_dma_t *dma, braid_copy_t *copy,
                             double paced_s)
{
    copy->dma.paced_s = paced_s;
    if (!ucs_list_is_empty(&dma->held) || braid_dma_holds(dma, copy)) {
        ucs_list_add_tail(&dma->held, &copy->comp.list);
        return UCS_INPROGRESS;
    }
    return braid_dma_launch(dma, copy);
}

/* Foreign traffic stretches a copy, and so do overlaps that a slower pace then
 * cures. A short copy that found the link idle also shows the start-up. That
 * is never taken as shorter than usual, as a late chunk leaves the link idle.
 */
static void braid_dma_learn(braid_dma_t *dma, const braid_copy_t *copy,
                            double now_s)
{
    double end_s   = now_s - BRAID_DMA_LATE_S;
    double time_s  = end_s - copy->dma.queued_s;
    double stretch = (time_s - dma->start_up_s) / copy->dma.paced_s;

    if (copy->dma.is_first && (copy->dma.paced_s < BRAID_METER_SETTLE_S)) {
        time_s -= copy->dma.paced_s * BRAID_DMA_EAGERNESS;
        time_s = fmin(fmax(time_s, BRAID_COPY_LATENCY_S),
                      BRAID_DMA_MAX_START_S);
        dma->start_up_s += BRAID_DMA_WEIGHT * (time_s - dma->start_up_s);
    }
    dma->stretch += BRAID_DMA_WEIGHT *
                    (fmin(stretch, BRAID_DMA_MAX_STRETCH) - dma->stretch);
    dma->free_s = fmax(dma->free_s, end_s + dma->started_s);
}

static unsigned braid_dma_collect(braid_dma_t *dma, braid_dma_stream_t *stream)
{
    double now_s   = dma->context->table->pass->now_s;
    unsigned count = 0;
    ucs_status_t status;
    braid_copy_t *copy;

    if (stream->record_s > now_s) {
        return 0;
    }

    braid_dma_record_late(stream);
    for (; (copy = braid_copy_first(&stream->copies)); ++count) {
        status = braid_gpu.ops->event_query(copy->dma.event);
        if (status == UCS_INPROGRESS) {
            return count;
        }

        /* The stream knows better, and no late write may follow an error. */
        if ((status != UCS_OK) || stream->lacks_event) {
            status = braid_gpu.ops->stream_wait(stream->stream);
        }
        braid_dma_put_event(dma, copy->dma.event);
        --dma->num_started;
        dma->started_s = dma->num_started ?
                                 (dma->started_s - copy->dma.paced_s) :
                                 0;
        if (braid_dma_is_paced(dma, copy) &&
            (copy->dma.paced_s > BRAID_DMA_MIN_TIMED_S)) {
            braid_dma_learn(dma, copy, now_s);
        }
        braid_complete(&copy->comp, status);
    }
    stream->lacks_event = 0;
    return count;
}

unsigned braid_dma_progress(braid_dma_t *dma)
{
    unsigned count = 0;
    braid_copy_t *copy;

    for (unsigned i = 0; i < BRAID_DMA_STREAMS; ++i) {
        count += braid_dma_collect(dma, &dma->streams[i]);
    }

    while ((copy = braid_copy_first(&dma->held)) &&
           !braid_dma_holds(dma, copy)) {
        ucs_list_del(&copy->comp.list);
        braid_complete_if_over(&copy->comp, braid_dma_launch(dma, copy));
    }
    return count;
}
