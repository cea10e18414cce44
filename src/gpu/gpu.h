/*
 * What braid needs from a GPU driver; each vendor's folder fills in the table.
 * Callers own what they create. Any thread may call, between enter() and
 * leave() unless a function takes the context itself.
 */
#ifndef BRAID_GPU_H_
#define BRAID_GPU_H_

#include "base/memory.h"
#include "base/pci.h"
#include "base/status.h"
#include "gpu/copy_kernel.h"

#include <stddef.h>

#define BRAID_GPU_MAX 64 /* GPUs or partitions that a process sees */

typedef struct braid_gpu_context *braid_gpu_context_h;
typedef struct braid_gpu_stream *braid_gpu_stream_h;
typedef struct braid_gpu_event *braid_gpu_event_h;

/* What a stream is for */
typedef enum {
    BRAID_GPU_COPIES,
    BRAID_GPU_KERNELS,
    BRAID_GPU_WORK_LAST
} braid_gpu_work_t;

typedef struct {
    braid_memory_kind_t kind;
    braid_gpu_context_h context; /* one that reaches it, unless pageable */
    /* If exportable: what export() hands over, and a number that no other
     * allocation of this process has had */
    uint64_t base;
    uint64_t size;
    uint64_t id;
    /* Its handle needs no descriptor, and UCX's hook reports its free outside
     * the driver's locks. */
    int is_plain;
    int close_stalls; /* in a process that has imported it */
} braid_gpu_memory_t;

typedef struct {
    braid_pci_t gpu;
    int time_sliced; /* processes take turns on the GPU, at a high price */
} braid_gpu_context_attr_t;

/* Memory that alloc(), import() or pin() has put within a context's reach */
typedef struct {
    uint64_t address; /* as the GPU sees it */
    size_t size;
    void *host; /* as the CPU sees it, if pinned */
    int origin; /* the back end's own; 0 if there is nothing to release */
} braid_gpu_block_t;

/*
 * A call that "stalls" waits for all kernels of the context to end, and keeps
 * every other thread out of the driver meanwhile.
 */
typedef struct {
    const char *name;
    uint64_t memory_types; /* bit mask of ucs_memory_type_t */
    int shares_queues; /* an event that waits holds up those of other streams */
    int set_up_stalls; /* loading a module does, and some new streams */
    int stock_pulls_over_pcie; /* UCX's own transport does, as over a fabric */

    /* Loads the driver and lists the visible GPUs. Needs no context. */
    unsigned (*open)(braid_pci_t gpus[BRAID_GPU_MAX]);
    /* Needs no context, and creates none. */
    ucs_status_t (*describe)(uint64_t address, size_t length,
                             braid_gpu_memory_t *memory);

    /* The application's context on a visible GPU, or NULL if it has none */
    braid_gpu_context_h (*context_find)(unsigned ordinal);
    /* Changes when the context is reset; 0 if it is gone */
    uint64_t (*context_id)(braid_gpu_context_h context);
    ucs_status_t (*context_query)(braid_gpu_context_attr_t *attr);
    ucs_status_t (*enter)(braid_gpu_context_h context);
    void (*leave)(void);

    /* Exportable memory on any visible GPU, without a context there */
    ucs_status_t (*alloc)(unsigned ordinal, size_t size,
                          braid_gpu_block_t *block);
    /* UCS_ERR_UNSUPPORTED: this buffer is private after all */
    ucs_status_t (*export)(uint64_t base, size_t size, braid_handle_t *handle);
    /* UCS_ERR_ALREADY_EXISTS: a stale import of that address is in the way */
    ucs_status_t (*import)(const braid_handle_t *handle, size_t size,
                           braid_gpu_block_t *block);
    ucs_status_t (*pin)(void *host, size_t size, braid_gpu_block_t *block);
    /* With the context gone, releases only what outlives it. */
    void (*release)(const braid_gpu_block_t *block, int context_alive);
    int (*release_stalls)(const braid_gpu_block_t *block);

    /* Called from UCX's hook, with no context: the one on which the free that
     * is under way will stall, or NULL. */
    braid_gpu_context_h (*free_waits_for)(uint64_t address);
    /* Whether UCX's own transport will stall on the memory's context when it is
     * next asked about that memory. Only if set_up_stalls; needs no context. */
    int (*query_waits)(const braid_gpu_memory_t *memory);
    /* Likewise: the context on which it stalls if opened now, or NULL */
    braid_gpu_context_h (*open_waits_for)(void);

    /* Waits for none of the application's streams; kernels run ahead of them.
     */
    ucs_status_t (*stream_create)(braid_gpu_work_t work,
                                  braid_gpu_stream_h *stream_p);
    void (*stream_destroy)(braid_gpu_stream_h stream);
    /* This and event_query give UCS_INPROGRESS while work remains. */
    ucs_status_t (*stream_query)(braid_gpu_stream_h stream);
    ucs_status_t (*stream_wait)(braid_gpu_stream_h stream);

    ucs_status_t (*event_create)(braid_gpu_event_h *event_p);
    void (*event_destroy)(braid_gpu_event_h event);
    ucs_status_t (*event_record)(braid_gpu_event_h event,
                                 braid_gpu_stream_h stream);
    ucs_status_t (*event_query)(braid_gpu_event_h event);

    /* Within one GPU, this needs a free compute unit, as a kernel does. */
    ucs_status_t (*copy)(braid_gpu_stream_h stream, uint64_t target,
                         uint64_t source, size_t length);

    /* Loads the copy kernel's module. */
    ucs_status_t (*module_load)(void **module_p);
    /* Stalls. */
    void (*module_unload)(void *module);
    /* This also does any loading that the driver has put off. */
    ucs_status_t (*module_find)(void *module, const char *name,
                                void **function_p);
    /* args is the structure that the function takes. */
    ucs_status_t (*launch)(void *function, braid_gpu_stream_h stream,
                           unsigned num_blocks, unsigned num_threads,
                           void *args);
} braid_gpu_ops_t;

typedef struct {
    const braid_gpu_ops_t *ops; /* NULL where no driver offers a GPU */
    unsigned count;
    braid_pci_t gpus[BRAID_GPU_MAX]; /* by ordinal */
} braid_gpu_t;

/* Valid once braid_gpu_open() has been called */
extern braid_gpu_t braid_gpu;

typedef struct {
    void *module;
    void *few; /* the entry points of copy_kernel.h */
    void *many;
} braid_gpu_kernel_t;

ucs_status_t braid_gpu_kernel_load(braid_gpu_kernel_t *kernel);

/* Picks the first back end that has a GPU, on the first call. */
ucs_status_t braid_gpu_open(void);

/* -1 if the GPU is not visible to this process */
int braid_gpu_ordinal(braid_pci_t gpu);

#endif
