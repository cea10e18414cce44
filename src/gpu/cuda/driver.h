/*
 * The CUDA driver, loaded at run time from one list of symbols and never
 * unloaded. Read-only once loaded, so any thread may call through it.
 */
#ifndef BRAID_CUDA_DRIVER_H_
#define BRAID_CUDA_DRIVER_H_

#include "gpu/gpu.h"

#include <cuda.h>

/* clang-format off */
#define BRAID_CUDA_SYMBOLS(_each) \
    _each(cuInit) _each(cuGetErrorString) _each(cuDeviceGetCount) \
    _each(cuDeviceGetAttribute) _each(cuDevicePrimaryCtxGetState) \
    _each(cuDevicePrimaryCtxRetain) _each(cuDevicePrimaryCtxRelease) \
    _each(cuCtxGetCurrent) _each(cuCtxPushCurrent) _each(cuCtxPopCurrent) \
    _each(cuCtxGetDevice) _each(cuCtxGetId) \
    _each(cuThreadExchangeStreamCaptureMode) _each(cuPointerGetAttributes) \
    _each(cuMemAlloc) _each(cuMemFree) _each(cuIpcGetMemHandle) \
    _each(cuIpcOpenMemHandle) _each(cuIpcCloseMemHandle) _each(cuMemCreate) \
    _each(cuMemRelease) _each(cuMemAddressReserve) _each(cuMemAddressFree) \
    _each(cuMemMap) _each(cuMemUnmap) _each(cuMemSetAccess) \
    _each(cuMemRetainAllocationHandle) _each(cuMemExportToShareableHandle) \
    _each(cuMemImportFromShareableHandle) _each(cuMemHostRegister) \
    _each(cuMemHostUnregister) _each(cuMemHostGetDevicePointer) \
    _each(cuStreamCreateWithPriority) _each(cuStreamDestroy) \
    _each(cuStreamQuery) _each(cuStreamSynchronize) \
    _each(cuCtxGetFlags) _each(cuEventCreate) _each(cuEventDestroy) \
    _each(cuEventRecord) _each(cuEventQuery) _each(cuMemcpyAsync) \
    _each(cuModuleLoadData) _each(cuModuleUnload) _each(cuModuleGetFunction) \
    _each(cuLaunchKernel)
/* clang-format on */

#define BRAID_CUDA_FIELD(_name) typeof(_name) *(_name);

typedef struct {
    BRAID_CUDA_SYMBOLS(BRAID_CUDA_FIELD)
} braid_cuda_driver_t;

extern braid_cuda_driver_t braid_cuda;

#define BRAID_CUDA_CALL(_name, ...) \
    braid_cuda_status(braid_cuda._name(__VA_ARGS__), #_name)

ucs_status_t braid_cuda_fail(CUresult result, const char *call);

static inline ucs_status_t braid_cuda_status(CUresult result, const char *call)
{
    return (result == CUDA_SUCCESS)         ? UCS_OK :
           (result == CUDA_ERROR_NOT_READY) ? UCS_INPROGRESS :
                                              braid_cuda_fail(result, call);
}

/* The entries of braid_gpu_ops_t that are defined outside ops.c */
unsigned braid_cuda_open(braid_pci_t gpus[BRAID_GPU_MAX]);
braid_gpu_context_h braid_cuda_context_find(unsigned ordinal);
ucs_status_t braid_cuda_describe(uint64_t address, size_t length,
                                 braid_gpu_memory_t *memory);
ucs_status_t braid_cuda_alloc(unsigned ordinal, size_t size,
                              braid_gpu_block_t *block);
ucs_status_t braid_cuda_export(uint64_t base, size_t size,
                               braid_handle_t *handle);
ucs_status_t braid_cuda_import(const braid_handle_t *handle, size_t size,
                               braid_gpu_block_t *block);
ucs_status_t braid_cuda_pin(void *host, size_t size, braid_gpu_block_t *block);
void braid_cuda_release(const braid_gpu_block_t *block, int context_alive);
int braid_cuda_release_stalls(const braid_gpu_block_t *block);
braid_gpu_context_h braid_cuda_free_waits_for(uint64_t address);

#endif
