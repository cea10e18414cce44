/* HIP's streams, events and kernels, and its table of calls. */
#include "gpu/hip/driver.h"

#include <ucs/memory/memory_type.h>

#define BRAID_HIP_PRIORITY 100 /* the runtime clamps it, either way */

BRAID_HIP_IMAGE(braid_hip_image, "src/gpu/copy_kernel");

static ucs_status_t braid_hip_context_query(braid_gpu_context_attr_t *attr)
{
    ucs_status_t status;
    int ordinal;

    status = BRAID_HIP_CALL(hipGetDevice, &ordinal);
    if (status == UCS_OK) {
        attr->gpu         = braid_gpu.gpus[ordinal];
        attr->time_sliced = BRAID_HIP_TIME_SLICED;
    }
    return status;
}

static int braid_hip_release_stalls(const braid_gpu_block_t *block)
{
    return 1;
}

/* UCX's hook lies below HIP, and runs with HIP's locks held. */
static braid_gpu_context_h braid_hip_free_waits_for(uint64_t address)
{
    return NULL;
}

/*
 * All streams of one priority share four hardware queues, in which work takes
 * turns. So the highest is kept for kernels and the normal one is left to the
 * application. The lowest costs a copy nothing, as the engines know no
 * priority.
 */
static ucs_status_t braid_hip_stream_create(braid_gpu_work_t work,
                                            braid_gpu_stream_h *stream_p)
{
    return BRAID_HIP_CALL(hipStreamCreateWithPriority, (hipStream_t *)stream_p,
                          hipStreamNonBlocking,
                          (work == BRAID_GPU_KERNELS) ? -BRAID_HIP_PRIORITY :
                                                        BRAID_HIP_PRIORITY);
}

static void braid_hip_stream_destroy(braid_gpu_stream_h stream)
{
    BRAID_HIP_CALL(hipStreamDestroy, (hipStream_t)stream);
}

static ucs_status_t braid_hip_stream_query(braid_gpu_stream_h stream)
{
    return BRAID_HIP_CALL(hipStreamQuery, (hipStream_t)stream);
}

static ucs_status_t braid_hip_stream_wait(braid_gpu_stream_h stream)
{
    return BRAID_HIP_CALL(hipStreamSynchronize, (hipStream_t)stream);
}

/* What an event covers is read next by another GPU, past this one's cache. */
static ucs_status_t braid_hip_event_create(braid_gpu_event_h *event_p)
{
    return BRAID_HIP_CALL(hipEventCreateWithFlags, (hipEvent_t *)event_p,
                          hipEventDisableTiming | hipEventReleaseToSystem);
}

static void braid_hip_event_destroy(braid_gpu_event_h event)
{
    BRAID_HIP_CALL(hipEventDestroy, (hipEvent_t)event);
}

static ucs_status_t braid_hip_event_record(braid_gpu_event_h event,
                                           braid_gpu_stream_h stream)
{
    return BRAID_HIP_CALL(hipEventRecord, (hipEvent_t)event,
                          (hipStream_t)stream);
}

static ucs_status_t braid_hip_event_query(braid_gpu_event_h event)
{
    return BRAID_HIP_CALL(hipEventQuery, (hipEvent_t)event);
}

static ucs_status_t braid_hip_copy(braid_gpu_stream_h stream, uint64_t target,
                                   uint64_t source, size_t length)
{
    return BRAID_HIP_CALL(hipMemcpyAsync, (void *)target, (void *)source,
                          length, hipMemcpyDefault, (hipStream_t)stream);
}

static ucs_status_t braid_hip_module_load(void **module_p)
{
    return BRAID_HIP_CALL(hipModuleLoadData, (hipModule_t *)module_p,
                          braid_hip_image);
}

static void braid_hip_module_unload(void *module)
{
    BRAID_HIP_CALL(hipModuleUnload, module);
}

static ucs_status_t braid_hip_module_find(void *module, const char *name,
                                          void **function_p)
{
    return BRAID_HIP_CALL(hipModuleGetFunction, (hipFunction_t *)function_p,
                          module, name);
}

static ucs_status_t braid_hip_launch(void *function, braid_gpu_stream_h stream,
                                     unsigned num_blocks, unsigned num_threads,
                                     void *args)
{
    return BRAID_HIP_CALL(hipModuleLaunchKernel, function, num_blocks, 1, 1,
                          num_threads, 1, 1, 0, (hipStream_t)stream, &args,
                          NULL);
}

const braid_gpu_ops_t braid_hip_ops = {
        .name                  = "hip",
        .memory_types          = BRAID_HIP_MEMORY_TYPES,
        .shares_queues         = 1,
        .stock_pulls_over_pcie = 1,
        .open                  = braid_hip_open,
        .describe              = braid_hip_describe,
        .context_find          = braid_hip_context_find,
        .context_id            = braid_hip_context_id,
        .context_query         = braid_hip_context_query,
        .enter                 = braid_hip_enter,
        .leave                 = braid_hip_leave,
        .alloc                 = braid_hip_alloc,
        .export                = braid_hip_export,
        .import                = braid_hip_import,
        .pin                   = braid_hip_pin,
        .release               = braid_hip_release,
        .release_stalls        = braid_hip_release_stalls,
        .free_waits_for        = braid_hip_free_waits_for,
        .stream_create         = braid_hip_stream_create,
        .stream_destroy        = braid_hip_stream_destroy,
        .stream_query          = braid_hip_stream_query,
        .stream_wait           = braid_hip_stream_wait,
        .event_create          = braid_hip_event_create,
        .event_destroy         = braid_hip_event_destroy,
        .event_record          = braid_hip_event_record,
        .event_query           = braid_hip_event_query,
        .copy                  = braid_hip_copy,
        .module_load           = braid_hip_module_load,
        .module_unload         = braid_hip_module_unload,
        .module_find           = braid_hip_module_find,
        .launch                = braid_hip_launch};
