/* Kinds of CUDA memory, and how each reaches another process. */
#include "base/hash.h"
#include "gpu/cuda/driver.h"

#include <ucs/sys/compiler_def.h>

#include <dlfcn.h>
#include <execinfo.h>
#include <string.h>
#include <unistd.h>

#define BRAID_CUDA_HOOK_FRAMES 12 /* from here to beyond UCX's hook */
#define BRAID_CUDA_SHARE       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

enum {
    BRAID_CUDA_ALLOCATED = 1,
    BRAID_CUDA_OPENED,
    BRAID_CUDA_MAPPED,
    BRAID_CUDA_PINNED
};

/* The driver writes some of these as narrower integers. */
typedef struct {
    CUcontext context;
    unsigned type;
    int ordinal;
    uint64_t id;
    uint64_t range_base, range_size;
    uint64_t piece_base, piece_size;
    uint64_t handle_types;
    unsigned ipc_capable;
    unsigned managed;
    CUmemoryPool pool;
} braid_cuda_pointer_t;

static ucs_status_t braid_cuda_query(uint64_t address, braid_cuda_pointer_t *p)
{
    static CUpointer_attribute names[] = {
            CU_POINTER_ATTRIBUTE_CONTEXT,
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_BUFFER_ID,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
            CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
            CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
            CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES,
            CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
    void *values[] = {&p->context,     &p->type,       &p->ordinal,
                      &p->id,          &p->range_base, &p->range_size,
                      &p->piece_base,  &p->piece_size, &p->handle_types,
                      &p->ipc_capable, &p->managed,    &p->pool};

    memset(p, 0, sizeof(*p));
    return BRAID_CUDA_CALL(cuPointerGetAttributes, ucs_static_array_size(names),
                           names, values, address);
}

/* A range from cuMemMap is exportable if every piece under it is. */
static int braid_cuda_describe_pieces(braid_cuda_pointer_t *piece, uint64_t end,
                                      braid_gpu_memory_t *memory)
{
    memory->base = piece->piece_base;
    for (unsigned i = 0; i < BRAID_HANDLE_MAX_FDS; ++i) {
        if (!(piece->handle_types & BRAID_CUDA_SHARE) ||
            (piece->pool != NULL)) {
            break;
        }

        memory->size += piece->piece_size;
        memory->id = braid_hash(memory->id, piece->id);
        if (memory->base + memory->size >= end) {
            return 1;
        }
        if (braid_cuda_query(memory->base + memory->size, piece) != UCS_OK) {
            break;
        }
    }
    return 0;
}

ucs_status_t braid_cuda_describe(uint64_t address, size_t length,
                                 braid_gpu_memory_t *memory)
{
    braid_cuda_pointer_t pointer;
    ucs_status_t status = braid_cuda_query(address, &pointer);
    int whole = address + length <= pointer.range_base + pointer.range_size;

    *memory = (braid_gpu_memory_t){.kind = BRAID_MEMORY_PAGEABLE};
    if ((status != UCS_OK) || (pointer.type == 0)) {
        return status;
    }

    memory->context = (pointer.context != NULL) ?
                              (braid_gpu_context_h)pointer.context :
                              braid_cuda_context_find(pointer.ordinal);
    if ((pointer.type == CU_MEMORYTYPE_HOST) && !pointer.managed) {
        if (whole && (memory->context != NULL)) {
            memory->kind = BRAID_MEMORY_PINNED;
        }
        return UCS_OK;
    }

    if (memory->context == NULL) {
        BRAID_CUDA_CALL(cuCtxGetCurrent, (CUcontext *)&memory->context);
    }

    if (pointer.ipc_capable && whole) {
        memory->kind         = BRAID_MEMORY_EXPORTABLE;
        memory->base         = pointer.range_base;
        memory->size         = pointer.range_size;
        memory->id           = pointer.id;
        memory->is_plain     = 1;
        memory->close_stalls = 1;
    } else if (braid_cuda_describe_pieces(&pointer, address + length, memory)) {
        memory->kind = BRAID_MEMORY_EXPORTABLE;
    } else {
        memory->kind = pointer.managed ? BRAID_MEMORY_MANAGED :
                                         BRAID_MEMORY_PRIVATE;
    }
    return UCS_OK;
}

/* Lays pieces end to end, for the current GPU. Takes over their handles. */
static ucs_status_t braid_cuda_map(const CUmemGenericAllocationHandle *pieces,
                                   const uint64_t *piece_bytes, unsigned count,
                                   size_t size, braid_gpu_block_t *block)
{
    CUmemAccessDesc access = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr address    = 0;
    size_t mapped          = 0;
    ucs_status_t status;

    status = BRAID_CUDA_CALL(cuMemAddressReserve, &address, size, 0, 0, 0);
    for (unsigned i = 0; i < count; ++i) {
        if ((status == UCS_OK) && (piece_bytes[i] <= size - mapped)) {
            status = BRAID_CUDA_CALL(cuMemMap, address + mapped, piece_bytes[i],
                                     0, pieces[i], 0);
            mapped += (status == UCS_OK) ? piece_bytes[i] : 0;
        }
        braid_cuda.cuMemRelease(pieces[i]);
    }

    if (status == UCS_OK) {
        status = BRAID_CUDA_CALL(cuCtxGetDevice, &access.location.id);
    }
    if (status == UCS_OK) {
        status = BRAID_CUDA_CALL(cuMemSetAccess, address, size, &access, 1);
    }
    if (status == UCS_OK) {
        *block = (braid_gpu_block_t){address, size, NULL, BRAID_CUDA_MAPPED};
        return UCS_OK;
    }

    if (mapped > 0) {
        braid_cuda.cuMemUnmap(address, mapped);
    }
    if (address != 0) {
        braid_cuda.cuMemAddressFree(address, size);
    }
    return status;
}

ucs_status_t braid_cuda_alloc(unsigned ordinal, size_t size,
                              braid_gpu_block_t *block)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes = BRAID_CUDA_SHARE,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE,
                                                   ordinal}};
    CUmemGenericAllocationHandle piece;
    uint64_t piece_bytes = size;
    CUdeviceptr address;
    ucs_status_t status;
    CUdevice device;

    status = BRAID_CUDA_CALL(cuCtxGetDevice, &device);
    if (status != UCS_OK) {
        return status;
    }

    /* Only this kind can be opened by a process that does not see the GPU. */
    if (device == (CUdevice)ordinal) {
        status = BRAID_CUDA_CALL(cuMemAlloc, &address, size);
        if (status == UCS_OK) {
            *block = (braid_gpu_block_t){address, size, NULL,
                                         BRAID_CUDA_ALLOCATED};
        }
        return status;
    }

    status = BRAID_CUDA_CALL(cuMemCreate, &piece, size, &properties, 0);
    return status ?: braid_cuda_map(&piece, &piece_bytes, 1, size, block);
}

ucs_status_t braid_cuda_export(uint64_t base, size_t size,
                               braid_handle_t *handle)
{
    CUmemGenericAllocationHandle piece;
    braid_cuda_pointer_t pointer;
    ucs_status_t status = UCS_OK;

    handle->num_fds = 0;
    for (uint64_t next = base;
         (next < base + size) && (handle->num_fds < BRAID_HANDLE_MAX_FDS);
         next += pointer.piece_size) {
        status = braid_cuda_query(next, &pointer);
        if (pointer.ipc_capable && (next == base)) {
            return BRAID_CUDA_CALL(cuIpcGetMemHandle,
                                   (CUipcMemHandle *)handle->opaque, base);
        }

        if (status == UCS_OK) {
            status = BRAID_CUDA_CALL(cuMemRetainAllocationHandle, &piece,
                                     (void *)next);
        }
        if (status != UCS_OK) {
            break;
        }

        status = BRAID_CUDA_CALL(cuMemExportToShareableHandle,
                                 &handle->fds[handle->num_fds], piece,
                                 BRAID_CUDA_SHARE, 0);
        braid_cuda.cuMemRelease(piece);
        if (status != UCS_OK) {
            break;
        }
        handle->piece_bytes[handle->num_fds++] = pointer.piece_size;
    }

    while ((status != UCS_OK) && (handle->num_fds > 0)) {
        close(handle->fds[--handle->num_fds]);
    }
    return status;
}

ucs_status_t braid_cuda_import(const braid_handle_t *handle, size_t size,
                               braid_gpu_block_t *block)
{
    CUmemGenericAllocationHandle pieces[BRAID_HANDLE_MAX_FDS];
    CUdeviceptr address;
    ucs_status_t status;
    CUipcMemHandle ipc;

    if (handle->num_fds == 0) {
        memcpy(&ipc, handle->opaque, sizeof(ipc));
        status = BRAID_CUDA_CALL(cuIpcOpenMemHandle, &address, ipc,
                                 CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        if (status == UCS_OK) {
            *block = (braid_gpu_block_t){address, size, NULL,
                                         BRAID_CUDA_OPENED};
        }
        return status;
    }

    for (unsigned i = 0; i < handle->num_fds; ++i) {
        status = BRAID_CUDA_CALL(cuMemImportFromShareableHandle, &pieces[i],
                                 (void *)(uintptr_t)handle->fds[i],
                                 BRAID_CUDA_SHARE);
        if (status != UCS_OK) {
            while (i > 0) {
                braid_cuda.cuMemRelease(pieces[--i]);
            }
            return status;
        }
    }
    return braid_cuda_map(pieces, handle->piece_bytes, handle->num_fds, size,
                          block);
}

ucs_status_t braid_cuda_pin(void *host, size_t size, braid_gpu_block_t *block)
{
    CUdeviceptr address;
    ucs_status_t status;

    status = BRAID_CUDA_CALL(cuMemHostRegister, host, size,
                             CU_MEMHOSTREGISTER_DEVICEMAP);
    if (status != UCS_OK) {
        return status;
    }

    status = BRAID_CUDA_CALL(cuMemHostGetDevicePointer, &address, host, 0);
    if (status != UCS_OK) {
        braid_cuda.cuMemHostUnregister(host);
        return status;
    }

    *block = (braid_gpu_block_t){address, size, host, BRAID_CUDA_PINNED};
    return UCS_OK;
}

void braid_cuda_release(const braid_gpu_block_t *block, int context_alive)
{
    if (block->origin == BRAID_CUDA_MAPPED) {
        BRAID_CUDA_CALL(cuMemUnmap, block->address, block->size);
        BRAID_CUDA_CALL(cuMemAddressFree, block->address, block->size);
    } else if (!context_alive) {
        return;
    } else if (block->origin == BRAID_CUDA_ALLOCATED) {
        BRAID_CUDA_CALL(cuMemFree, block->address);
    } else if (block->origin == BRAID_CUDA_OPENED) {
        BRAID_CUDA_CALL(cuIpcCloseMemHandle, block->address);
    } else if (block->origin == BRAID_CUDA_PINNED) {
        BRAID_CUDA_CALL(cuMemHostUnregister, block->host);
    }
}

int braid_cuda_release_stalls(const braid_gpu_block_t *block)
{
    return block->origin != BRAID_CUDA_MAPPED;
}

/* UCX has one event for both kinds of free. Only the hook's name differs. */
static int braid_cuda_free_is_async(void)
{
    void *frames[BRAID_CUDA_HOOK_FRAMES];
    int count = backtrace(frames, BRAID_CUDA_HOOK_FRAMES);
    Dl_info frame;

    for (int i = 0; i < count; ++i) {
        if (dladdr(frames[i], &frame) && (frame.dli_sname != NULL) &&
            !strncmp(frame.dli_sname, "ucm_cu", strlen("ucm_cu")) &&
            (strstr(frame.dli_sname, "Free") != NULL)) {
            return strstr(frame.dli_sname, "FreeAsync") != NULL;
        }
    }
    return 0;
}

/* Freeing a pool's memory does not stall, and neither does unmapping. */
braid_gpu_context_h braid_cuda_free_waits_for(uint64_t address)
{
    braid_cuda_pointer_t pointer;

    if ((braid_cuda_query(address, &pointer) != UCS_OK) ||
        !(pointer.ipc_capable || pointer.managed) || (pointer.pool != NULL) ||
        braid_cuda_free_is_async()) {
        return NULL;
    }
    return (braid_gpu_context_h)pointer.context;
}
