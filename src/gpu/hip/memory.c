/* Kinds of HIP memory, and how each reaches another process. */
#include "gpu/hip/driver.h"

#include <ucs/sys/compiler_def.h>

#include <string.h>

#define BRAID_HIP_KIND_BITS 2

enum {
    BRAID_HIP_ALLOCATED = 1,
    BRAID_HIP_OPENED,
    BRAID_HIP_PINNED
};

/* The runtime writes some of these as narrower integers. */
typedef struct {
    uint64_t id;
    int ordinal;
    unsigned managed;
    unsigned ipc_capable;
    uint64_t host_address;
    uint64_t device_address;
} braid_hip_pointer_t;

/* How many of those fields a query fills in */
enum {
    BRAID_HIP_ASK_ID      = 1,
    BRAID_HIP_ASK_KIND    = 5,
    BRAID_HIP_ASK_MAPPING = 6
};

/*
 * This call succeeds for any address, and skips what it does not support. Two
 * attributes are traps: RANGE_SIZE has 32 bits, and MEMORY_TYPE takes an
 * unknown address for a hipArray and follows the pointers in it.
 */
static ucs_status_t braid_hip_query(uint64_t address, unsigned count,
                                    braid_hip_pointer_t *p)
{
    static hipPointer_attribute names[] = {
            HIP_POINTER_ATTRIBUTE_BUFFER_ID,
            HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            HIP_POINTER_ATTRIBUTE_IS_MANAGED,
            HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE,
            HIP_POINTER_ATTRIBUTE_HOST_POINTER,
            HIP_POINTER_ATTRIBUTE_DEVICE_POINTER};
    void *values[] = {&p->id,          &p->ordinal,      &p->managed,
                      &p->ipc_capable, &p->host_address, &p->device_address};

    /* Before HIP 7, only a failed export tells that memory is not capable. */
    *p = (braid_hip_pointer_t){.ipc_capable = 1};
    return (address == 0) ?
                   UCS_OK :
                   BRAID_HIP_CALL(hipDrvPointerGetAttributes, count, names,
                                  values, (hipDeviceptr_t)address);
}

uint64_t braid_hip_buffer_id(const void *address)
{
    braid_hip_pointer_t pointer;

    braid_hip_query((uintptr_t)address, BRAID_HIP_ASK_ID, &pointer);
    return pointer.id;
}

/* The GPUs may see registered memory at another address than the CPU does. */
static ucs_status_t braid_hip_describe_host(const braid_hip_pointer_t *first,
                                            uint64_t last_address,
                                            braid_gpu_memory_t *memory)
{
    braid_hip_pointer_t last;
    ucs_status_t status;

    status = braid_hip_query(last_address, BRAID_HIP_ASK_MAPPING, &last);
    if ((last.id == first->id) && (last.device_address == last_address)) {
        memory->kind = BRAID_MEMORY_PINNED;
    }
    return status;
}

static ucs_status_t braid_hip_describe_device(const braid_hip_pointer_t *first,
                                              uint64_t address, size_t length,
                                              braid_gpu_memory_t *memory)
{
    hipDeviceptr_t base;
    ucs_status_t status;
    size_t size;

    status = BRAID_HIP_CALL(hipMemGetAddressRange, &base, &size,
                            (hipDeviceptr_t)address);
    if (status != UCS_OK) {
        return status;
    }

    /*
     * One boundless allocation on "device 0" stands for all that HIP did not
     * allocate and a GPU can reach: in 5.2 that is malloc's memory under XNACK,
     * and later what OpenMP has from the layer below.
     */
    if (size == SIZE_MAX) {
        int owner = braid_hip_rocr_owner(address);

        if (owner >= 0) {
            memory->kind    = BRAID_MEMORY_PRIVATE;
            memory->context = &braid_hip_devices[owner];
        }
    } else if (address + length > (uint64_t)base + size) {
        memory->kind = BRAID_MEMORY_PRIVATE;
    } else {
        memory->kind         = BRAID_MEMORY_EXPORTABLE;
        memory->base         = (uint64_t)base;
        memory->size         = size;
        memory->id           = first->id;
        memory->close_stalls = 1;
    }
    return UCS_OK;
}

ucs_status_t braid_hip_describe(uint64_t address, size_t length,
                                braid_gpu_memory_t *memory)
{
    braid_hip_pointer_t pointer;
    ucs_status_t status;

    *memory = (braid_gpu_memory_t){.kind = BRAID_MEMORY_PAGEABLE};
    status  = braid_hip_query(address, BRAID_HIP_ASK_KIND, &pointer);
    if ((status != UCS_OK) || (pointer.id == 0) ||
        ((unsigned)pointer.ordinal >= braid_gpu.count)) {
        return status;
    }

    memory->context = &braid_hip_devices[pointer.ordinal];
    status          = braid_hip_enter(memory->context);
    if (status != UCS_OK) {
        return status;
    }

    if (pointer.host_address && !pointer.managed) {
        status = braid_hip_describe_host(&pointer, address + length - !!length,
                                         memory);
    } else if (pointer.ipc_capable && !pointer.managed) {
        status = braid_hip_describe_device(&pointer, address, length, memory);
    } else {
        memory->kind = BRAID_MEMORY_PRIVATE;
    }

    braid_hip_leave();
    return status;
}

/* A reset frees memory without notice, so a block's origin has the number of
 * its allocation above its kind. */
static int braid_hip_origin(const void *address, int kind)
{
    return (int)((unsigned)braid_hip_buffer_id(address)
                 << BRAID_HIP_KIND_BITS) |
           kind;
}

/* Allocating on a device makes no queue there, so it takes no turn on it. */
ucs_status_t braid_hip_alloc(unsigned ordinal, size_t size,
                             braid_gpu_block_t *block)
{
    braid_gpu_context_h device = &braid_hip_devices[ordinal];
    ucs_status_t status;
    void *address;
    int current;

    status = BRAID_HIP_CALL(hipGetDevice, &current);
    if ((status == UCS_OK) && (current != (int)ordinal)) {
        device->is_borrowed = braid_hip_context_find(ordinal) == NULL;
        status              = braid_hip_reach(ordinal);
    }
    if (status == UCS_OK) {
        status = braid_hip_enter(device);
    }
    if (status != UCS_OK) {
        return status;
    }

    status = BRAID_HIP_CALL(hipMalloc, &address, size);
    if (status == UCS_OK) {
        *block = (braid_gpu_block_t){(uintptr_t)address, size, NULL,
                                     braid_hip_origin(address,
                                                      BRAID_HIP_ALLOCATED)};
    }
    braid_hip_leave();
    return status;
}

/* The handle names the current device as the owner. */
ucs_status_t braid_hip_export(uint64_t base, size_t size,
                              braid_handle_t *handle)
{
    braid_hip_pointer_t pointer;
    hipIpcMemHandle_t ipc;
    ucs_status_t status;
    hipError_t error;

    handle->num_fds = 0;
    status          = braid_hip_query(base, BRAID_HIP_ASK_KIND, &pointer);
    if ((status == UCS_OK) && ((unsigned)pointer.ordinal >= braid_gpu.count)) {
        status = braid_fail(UCS_ERR_INVALID_ADDR, "the buffer has been freed");
    } else if (status == UCS_OK) {
        status = braid_hip_enter(&braid_hip_devices[pointer.ordinal]);
    }
    if (status != UCS_OK) {
        return status;
    }

    error  = braid_hip.hipIpcGetMemHandle(&ipc, (void *)base);
    status = braid_hip_status(error, "hipIpcGetMemHandle");
    if (status == UCS_OK) {
        memcpy(handle->opaque, &ipc, sizeof(ipc));
    } else if ((error == hipErrorInvalidValue) ||
               (error == hipErrorInvalidDevicePointer)) {
        status = braid_fail_as(UCS_ERR_UNSUPPORTED);
    }
    braid_hip_leave();
    return status;
}

ucs_status_t braid_hip_import(const braid_handle_t *handle, size_t size,
                              braid_gpu_block_t *block)
{
    hipIpcMemHandle_t ipc;
    ucs_status_t status;
    void *address;

    UCS_STATIC_ASSERT(sizeof(ipc) == sizeof(handle->opaque));
    memcpy(&ipc, handle->opaque, sizeof(ipc));
    status = BRAID_HIP_CALL(hipIpcOpenMemHandle, &address, ipc,
                            hipIpcMemLazyEnablePeerAccess);
    if (status == UCS_OK) {
        *block = (braid_gpu_block_t){(uintptr_t)address, size, NULL,
                                     braid_hip_origin(address,
                                                      BRAID_HIP_OPENED)};
    }
    return status;
}

ucs_status_t braid_hip_pin(void *host, size_t size, braid_gpu_block_t *block)
{
    ucs_status_t status;
    void *address;

    status = BRAID_HIP_CALL(hipHostRegister, host, size, hipHostRegisterMapped);
    if (status != UCS_OK) {
        return status;
    }

    status = BRAID_HIP_CALL(hipHostGetDevicePointer, &address, host, 0);
    if (status != UCS_OK) {
        BRAID_HIP_CALL(hipHostUnregister, host);
        return status;
    }

    *block = (braid_gpu_block_t){(uintptr_t)address, size, host,
                                 braid_hip_origin(address, BRAID_HIP_PINNED)};
    return UCS_OK;
}

/*
 * A reset frees what lies on that device alone, whichever context asked for it,
 * and the address may since have gone to the application.
 */
void braid_hip_release(const braid_gpu_block_t *block, int context_alive)
{
    void *address = (void *)block->address;
    int kind      = block->origin & UCS_MASK(BRAID_HIP_KIND_BITS);

    if ((kind == 0) || (braid_hip_origin(address, kind) != block->origin)) {
        return;
    } else if (kind == BRAID_HIP_ALLOCATED) {
        BRAID_HIP_CALL(hipFree, address);
    } else if (kind == BRAID_HIP_OPENED) {
        BRAID_HIP_CALL(hipIpcCloseMemHandle, address);
    } else {
        BRAID_HIP_CALL(hipHostUnregister, block->host);
    }
}
