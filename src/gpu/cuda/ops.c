/* CUDA's contexts, streams, events and kernels, and its table of calls. */
#include "gpu/cuda/driver.h"
#include "gpu/cuda/image.h"

#include <ucs/memory/memory_type.h>

/* An attribute and a flag that cuda.h has only from 12.3 and 12.1 on */
#define BRAID_CUDA_MPS_ENABLED 133
#define BRAID_CUDA_SYNC_MEMOPS 0x80

#define BRAID_CUDA_PRIORITY (-100) /* the driver clamps it to its highest */

static __thread CUstreamCaptureMode braid_cuda_capture_mode;
static __thread unsigned braid_cuda_depth;

static uint64_t braid_cuda_context_id(braid_gpu_context_h context)
{
    unsigned long long id;

    return BRAID_CUDA_CALL(cuCtxGetId, (CUcontext)context, &id) ? 0 : id + 1;
}

static ucs_status_t braid_cuda_context_query(braid_gpu_context_attr_t *attr)
{
    ucs_status_t status;
    CUdevice device;
    int mps = 0;

    status = BRAID_CUDA_CALL(cuCtxGetDevice, &device);
    if (status == UCS_OK) {
        braid_cuda.cuDeviceGetAttribute(
                &mps, (CUdevice_attribute)BRAID_CUDA_MPS_ENABLED, device);
        attr->gpu         = braid_gpu.gpus[device];
        attr->time_sliced = !mps;
    }
    return status;
}

/* In any other capture mode, braid's calls would spoil a graph that another
 * thread is capturing. */
static ucs_status_t braid_cuda_enter(braid_gpu_context_h context)
{
    ucs_status_t status = BRAID_CUDA_CALL(cuCtxPushCurrent, (CUcontext)context);

    if ((status == UCS_OK) && (braid_cuda_depth++ == 0)) {
        braid_cuda_capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        braid_cuda.cuThreadExchangeStreamCaptureMode(&braid_cuda_capture_mode);
    }
    return status;
}

static void braid_cuda_leave(void)
{
    CUcontext context;

    if (--braid_cuda_depth == 0) {
        braid_cuda.cuThreadExchangeStreamCaptureMode(&braid_cuda_capture_mode);
    }
    braid_cuda.cuCtxPopCurrent(&context);
}

/* cuda_copy sets this flag on the current context when it is opened, and on
 * that of any memory but managed that it is asked about. The first setting
 * stalls. */
static int braid_cuda_lacks_flag(braid_gpu_context_h context)
{
    unsigned flags = BRAID_CUDA_SYNC_MEMOPS;

    if (braid_cuda_enter(context) == UCS_OK) {
        BRAID_CUDA_CALL(cuCtxGetFlags, &flags);
        braid_cuda_leave();
    }
    return !(flags & BRAID_CUDA_SYNC_MEMOPS);
}

static int braid_cuda_query_waits(const braid_gpu_memory_t *memory)
{
    return (memory->kind != BRAID_MEMORY_MANAGED) &&
           braid_cuda_lacks_flag(memory->context);
}

static braid_gpu_context_h braid_cuda_open_waits_for(void)
{
    braid_gpu_context_h context = NULL;

    BRAID_CUDA_CALL(cuCtxGetCurrent, (CUcontext *)&context);
    return (context && braid_cuda_lacks_flag(context)) ? context : NULL;
}

static ucs_status_t braid_cuda_stream_create(braid_gpu_work_t work,
                                             braid_gpu_stream_h *stream_p)
{
    return BRAID_CUDA_CALL(cuStreamCreateWithPriority, (CUstream *)stream_p,
                           CU_STREAM_NON_BLOCKING, BRAID_CUDA_PRIORITY);
}

static void braid_cuda_stream_destroy(braid_gpu_stream_h stream)
{
    BRAID_CUDA_CALL(cuStreamDestroy, (CUstream)stream);
}

static ucs_status_t braid_cuda_stream_query(braid_gpu_stream_h stream)
{
    return BRAID_CUDA_CALL(cuStreamQuery, (CUstream)stream);
}

static ucs_status_t braid_cuda_stream_wait(braid_gpu_stream_h stream)
{
    return BRAID_CUDA_CALL(cuStreamSynchronize, (CUstream)stream);
}

static ucs_status_t braid_cuda_event_create(braid_gpu_event_h *event_p)
{
    return BRAID_CUDA_CALL(cuEventCreate, (CUevent *)event_p,
                           CU_EVENT_DISABLE_TIMING);
}

static void braid_cuda_event_destroy(braid_gpu_event_h event)
{
    BRAID_CUDA_CALL(cuEventDestroy, (CUevent)event);
}

static ucs_status_t braid_cuda_event_record(braid_gpu_event_h event,
                                            braid_gpu_stream_h stream)
{
    return BRAID_CUDA_CALL(cuEventRecord, (CUevent)event, (CUstream)stream);
}

static ucs_status_t braid_cuda_event_query(braid_gpu_event_h event)
{
    return BRAID_CUDA_CALL(cuEventQuery, (CUevent)event);
}

static ucs_status_t braid_cuda_copy(braid_gpu_stream_h stream, uint64_t target,
                                    uint64_t source, size_t length)
{
    return BRAID_CUDA_CALL(cuMemcpyAsync, target, source, length,
                           (CUstream)stream);
}

static ucs_status_t braid_cuda_module_load(void **module_p)
{
    return BRAID_CUDA_CALL(cuModuleLoadData, (CUmodule *)module_p,
                           braid_cuda_image);
}

static void braid_cuda_module_unload(void *module)
{
    BRAID_CUDA_CALL(cuModuleUnload, module);
}

static ucs_status_t braid_cuda_module_find(void *module, const char *name,
                                           void **function_p)
{
    return BRAID_CUDA_CALL(cuModuleGetFunction, (CUfunction *)function_p,
                           module, name);
}

static ucs_status_t braid_cuda_launch(void *function, braid_gpu_stream_h stream,
                                      unsigned num_blocks, unsigned num_threads,
                                      void *args)
{
    return BRAID_CUDA_CALL(cuLaunchKernel, function, num_blocks, 1, 1,
                           num_threads, 1, 1, 0, (CUstream)stream, &args, NULL);
}

const braid_gpu_ops_t braid_cuda_ops = {
        .name         = "cuda",
        .memory_types = UCS_BIT(UCS_MEMORY_TYPE_CUDA) |
                        UCS_BIT(UCS_MEMORY_TYPE_CUDA_MANAGED),
        .set_up_stalls  = 1,
        .open           = braid_cuda_open,
        .describe       = braid_cuda_describe,
        .context_find   = braid_cuda_context_find,
        .context_id     = braid_cuda_context_id,
        .context_query  = braid_cuda_context_query,
        .enter          = braid_cuda_enter,
        .leave          = braid_cuda_leave,
        .alloc          = braid_cuda_alloc,
        .export         = braid_cuda_export,
        .import         = braid_cuda_import,
        .pin            = braid_cuda_pin,
        .release        = braid_cuda_release,
        .release_stalls = braid_cuda_release_stalls,
        .free_waits_for = braid_cuda_free_waits_for,
        .query_waits    = braid_cuda_query_waits,
        .open_waits_for = braid_cuda_open_waits_for,
        .stream_create  = braid_cuda_stream_create,
        .stream_destroy = braid_cuda_stream_destroy,
        .stream_query   = braid_cuda_stream_query,
        .stream_wait    = braid_cuda_stream_wait,
        .event_create   = braid_cuda_event_create,
        .event_destroy  = braid_cuda_event_destroy,
        .event_record   = braid_cuda_event_record,
        .event_query    = braid_cuda_event_query,
        .copy           = braid_cuda_copy,
        .module_load    = braid_cuda_module_load,
        .module_unload  = braid_cuda_module_unload,
        .module_find    = braid_cuda_module_find,
        .launch         = braid_cuda_launch};
