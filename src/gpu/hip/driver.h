/*
 * The HIP runtime, loaded at run time from one list of symbols and never
 * unloaded. Read-only once loaded, so any thread may call through it.
 */
#ifndef BRAID_HIP_DRIVER_H_
#define BRAID_HIP_DRIVER_H_

#include "gpu/gpu.h"
#include "gpu/hip/platform.h"

/* clang-format off */
#define BRAID_HIP_SYMBOLS(_each) \
    _each(hipInit) _each(hipGetErrorName) _each(hipGetLastError) \
    _each(hipGetDeviceCount) _each(hipDeviceGetPCIBusId) \
    _each(hipDevicePrimaryCtxGetState) _each(hipGetDevice) _each(hipSetDevice) \
    _each(hipDeviceEnablePeerAccess) _each(hipThreadExchangeStreamCaptureMode) \
    _each(hipDrvPointerGetAttributes) _each(hipMemGetAddressRange) \
    _each(hipMalloc) _each(hipFree) _each(hipIpcGetMemHandle) \
    _each(hipIpcOpenMemHandle) _each(hipIpcCloseMemHandle) \
    _each(hipHostRegister) _each(hipHostUnregister) \
    _each(hipHostGetDevicePointer) _each(hipStreamCreateWithPriority) \
    _each(hipStreamDestroy) _each(hipStreamQuery) _each(hipStreamSynchronize) \
    _each(hipEventCreateWithFlags) \
    _each(hipEventDestroy) _each(hipEventRecord) _each(hipEventQuery) \
    _each(hipMemcpyAsync) _each(hipModuleLoadData) _each(hipModuleUnload) \
    _each(hipModuleGetFunction) _each(hipModuleLaunchKernel)
/* clang-format on */

typedef struct {
    BRAID_HIP_SYMBOLS(BRAID_HIP_FIELD)
} braid_hip_driver_t;

/* HIP has no contexts. A device stands for one, from one reset to the next. */
struct braid_gpu_context {
    int ordinal;
    _Atomic int is_borrowed; /* only braid uses it, for rings */
    void *witness; /* an allocation, which a reset frees without notice */
    uint64_t witness_id;
};

extern braid_hip_driver_t braid_hip;
extern struct braid_gpu_context braid_hip_devices[BRAID_GPU_MAX];

#define BRAID_HIP_CALL(_name, ...) \
    braid_hip_status(braid_hip._name(__VA_ARGS__), #_name)

ucs_status_t braid_hip_fail(hipError_t error, const char *call);

static inline ucs_status_t braid_hip_status(hipError_t error, const char *call)
{
    return (error == hipSuccess)       ? UCS_OK :
           (error == hipErrorNotReady) ? UCS_INPROGRESS :
                                         braid_hip_fail(error, call);
}

/* Lets the current device reach memory on another, from now on. */
ucs_status_t braid_hip_reach(int ordinal);

/* The number of the allocation that holds an address; 0 if there is none */
uint64_t braid_hip_buffer_id(const void *address);

void braid_hip_rocr_open(void *library);

/* The visible GPU whose memory holds an address, or -1 */
int braid_hip_rocr_owner(uint64_t address);

/* The entries of braid_gpu_ops_t that are defined outside ops.c */
unsigned braid_hip_open(braid_pci_t gpus[BRAID_GPU_MAX]);
braid_gpu_context_h braid_hip_context_find(unsigned ordinal);
uint64_t braid_hip_context_id(braid_gpu_context_h context);
ucs_status_t braid_hip_enter(braid_gpu_context_h context);
void braid_hip_leave(void);
ucs_status_t braid_hip_describe(uint64_t address, size_t length,
                                braid_gpu_memory_t *memory);
ucs_status_t braid_hip_alloc(unsigned ordinal, size_t size,
                             braid_gpu_block_t *block);
ucs_status_t braid_hip_export(uint64_t base, size_t size,
                              braid_handle_t *handle);
ucs_status_t braid_hip_import(const braid_handle_t *handle, size_t size,
                              braid_gpu_block_t *block);
ucs_status_t braid_hip_pin(void *host, size_t size, braid_gpu_block_t *block);
void braid_hip_release(const braid_gpu_block_t *block, int context_alive);

#endif
