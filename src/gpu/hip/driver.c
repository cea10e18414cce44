/* Loading HIP, and its devices in the role of contexts. */
#include "gpu/hip/driver.h"

#include <ucs/debug/log_def.h>
#include <ucs/sys/math.h>

#include <stdlib.h>
#include <string.h>

#define BRAID_HIP_MAX_DEPTH 8 /* of enter() within enter() */

#define BRAID_HIP_LOAD(_name) \
    braid_hip._name = BRAID_HIP_SYMBOL(library, _name); \
    if (braid_hip._name == NULL) { \
        ucs_warn("braid is off: it needs ROCm 5.2 or later (%s)", dlerror()); \
        return 0; \
    }

braid_hip_driver_t braid_hip;
struct braid_gpu_context braid_hip_devices[BRAID_GPU_MAX];

/* What the calling thread had set, for leave() to put back */
static __thread struct {
    unsigned depth;
    int ordinals[BRAID_HIP_MAX_DEPTH];
    hipStreamCaptureMode capture_mode;
} braid_hip_caller;

ucs_status_t braid_hip_fail(hipError_t error, const char *call)
{
    /* HIP 7 would keep the error for the application's next check. */
    braid_hip.hipGetLastError();
    return braid_fail((error == hipErrorOutOfMemory) ? UCS_ERR_NO_MEMORY :
                      (error == hipErrorAlreadyMapped) ?
                                                       UCS_ERR_ALREADY_EXISTS :
                                                       UCS_ERR_IO_ERROR,
                      "%s: %s", call, braid_hip.hipGetErrorName(error));
}

ucs_status_t braid_hip_reach(int ordinal)
{
    hipError_t error = braid_hip.hipDeviceEnablePeerAccess(ordinal, 0);

    if (error == hipErrorPeerAccessAlreadyEnabled) {
        braid_hip.hipGetLastError();
        return UCS_OK;
    }
    return braid_hip_status(error, "hipDeviceEnablePeerAccess");
}

static ucs_status_t braid_hip_locate(int ordinal, braid_pci_t *gpus)
{
    unsigned long fields[4];
    char text[32], *next = text;
    ucs_status_t status;

    status = BRAID_HIP_CALL(hipDeviceGetPCIBusId, text, sizeof(text), ordinal);
    if (status != UCS_OK) {
        return status;
    }

    for (unsigned i = 0; i < 4; ++i) {
        fields[i] = strtoul(next + strspn(next, ":."), &next, 16);
    }
    gpus[ordinal] = BRAID_PCI(fields[0], fields[1], fields[2], fields[3]);

    /* Older runtimes give all partitions function 0; they come in order. */
    for (int i = 0; i < ordinal; ++i) {
        gpus[ordinal] += gpus[i] == gpus[ordinal];
    }
    return UCS_OK;
}

unsigned braid_hip_open(braid_pci_t gpus[BRAID_GPU_MAX])
{
    int major, count;
    void *library = braid_hip_library(&major);

    if (library == NULL) {
        ucs_debug("braid: no HIP runtime: %s", dlerror());
        return 0;
    }

    if (major != HIP_VERSION_MAJOR) {
        ucs_warn("braid is off: it was built for ROCm %d and the application "
                 "uses ROCm %d; build it again --with-rocm=DIR",
                 HIP_VERSION_MAJOR, major);
        return 0;
    }

    BRAID_HIP_SYMBOLS(BRAID_HIP_LOAD)
    braid_hip_rocr_open(library);
    if (BRAID_HIP_CALL(hipInit, 0) ||
        BRAID_HIP_CALL(hipGetDeviceCount, &count)) {
        return 0;
    }

    count = ucs_min(count, BRAID_GPU_MAX);
    for (int i = 0; i < count; ++i) {
        braid_hip_devices[i].ordinal = i;
        if (braid_hip_locate(i, gpus) != UCS_OK) {
            return 0;
        }
    }
    return count;
}

/*
 * Every thread starts on device 0, so the current device is no sign of use.
 * HIP calls a device active once it has a queue or, from 6, any allocation.
 */
braid_gpu_context_h braid_hip_context_find(unsigned ordinal)
{
    braid_gpu_context_h device = &braid_hip_devices[ordinal];
    int active                 = 0;
    unsigned flags;

    if (!device->is_borrowed) {
        BRAID_HIP_CALL(hipDevicePrimaryCtxGetState, ordinal, &flags, &active);
    }
    return active ? device : NULL;
}

/* HIP never gives two allocations one number, even across a reset. */
uint64_t braid_hip_context_id(braid_gpu_context_h context)
{
    if ((context->witness_id != 0) &&
        (braid_hip_buffer_id(context->witness) == context->witness_id)) {
        return context->witness_id;
    }

    context->witness_id  = 0;
    context->is_borrowed = 0;
    if (braid_hip_enter(context) == UCS_OK) {
        if (BRAID_HIP_CALL(hipMalloc, &context->witness, 1) == UCS_OK) {
            context->witness_id = braid_hip_buffer_id(context->witness);
        }
        braid_hip_leave();
    }
    return context->witness_id;
}

/* In any other capture mode, braid's calls would spoil a graph that another
 * thread is capturing. */
ucs_status_t braid_hip_enter(braid_gpu_context_h context)
{
    unsigned depth = braid_hip_caller.depth;
    ucs_status_t status;

    if (depth == BRAID_HIP_MAX_DEPTH) {
        return braid_fail(UCS_ERR_EXCEEDS_LIMIT, "devices are nested too deep");
    }

    status = BRAID_HIP_CALL(hipGetDevice, &braid_hip_caller.ordinals[depth]);
    if (status == UCS_OK) {
        status = BRAID_HIP_CALL(hipSetDevice, context->ordinal);
    }
    if (status != UCS_OK) {
        return status;
    }

    if (braid_hip_caller.depth++ == 0) {
        braid_hip_caller.capture_mode = hipStreamCaptureModeRelaxed;
        braid_hip.hipThreadExchangeStreamCaptureMode(
                &braid_hip_caller.capture_mode);
    }
    return UCS_OK;
}

/* Before HIP 7, a call that succeeds also clears the "not ready" of a query. */
void braid_hip_leave(void)
{
    if (--braid_hip_caller.depth == 0) {
        braid_hip.hipThreadExchangeStreamCaptureMode(
                &braid_hip_caller.capture_mode);
    }
    BRAID_HIP_CALL(hipSetDevice,
                   braid_hip_caller.ordinals[braid_hip_caller.depth]);
}
