#include "gpu/gpu.h"

#include <pthread.h>

extern const braid_gpu_ops_t braid_cuda_ops;
extern const braid_gpu_ops_t braid_hip_ops;

static const braid_gpu_ops_t *const braid_gpu_back_ends[] = {
#if defined(HAVE_CUDA) && !defined(__HIP_PLATFORM_NVIDIA__)
        &braid_cuda_ops,
#endif
#ifdef HAVE_ROCM
        &braid_hip_ops,
#endif
        NULL};

braid_gpu_t braid_gpu;

static void braid_gpu_pick(void)
{
    for (unsigned i = 0; braid_gpu_back_ends[i] != NULL; ++i) {
        braid_gpu.count = braid_gpu_back_ends[i]->open(braid_gpu.gpus);
        if (braid_gpu.count > 0) {
            braid_gpu.ops = braid_gpu_back_ends[i];
            return;
        }
    }
}

ucs_status_t braid_gpu_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, braid_gpu_pick);
    return (braid_gpu.ops != NULL) ? UCS_OK : UCS_ERR_NO_DEVICE;
}

int braid_gpu_ordinal(braid_pci_t gpu)
{
    for (unsigned i = 0; i < braid_gpu.count; ++i) {
        if (braid_gpu.gpus[i] == gpu) {
            return i;
        }
    }
    return -1;
}

ucs_status_t braid_gpu_kernel_load(braid_gpu_kernel_t *kernel)
{
    const braid_gpu_ops_t *ops = braid_gpu.ops;
    ucs_status_t status        = ops->module_load(&kernel->module);

    if (status != UCS_OK) {
        return status;
    }

    status = ops->module_find(kernel->module, "braid_copy_few", &kernel->few);
    if (status == UCS_OK) {
        status = ops->module_find(kernel->module, "braid_copy_many",
                                  &kernel->many);
    }
    if (status != UCS_OK) {
        ops->module_unload(kernel->module);
    }
    return status;
}
