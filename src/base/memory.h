/*
 * The kinds of memory, and the handle by which another process maps a buffer.
 */
#ifndef BRAID_MEMORY_H_
#define BRAID_MEMORY_H_

#include <stdint.h>

#define BRAID_HANDLE_OPAQUE  64  /* bytes in a handle without descriptors */
#define BRAID_HANDLE_MAX_FDS 128 /* one for each physical piece of a buffer */

typedef enum {
    BRAID_MEMORY_PAGEABLE,   /* only the CPU reaches it */
    BRAID_MEMORY_PINNED,     /* host memory that this process's GPUs reach */
    BRAID_MEMORY_SHARED,     /* braid's host memory, which others map too */
    BRAID_MEMORY_PRIVATE,    /* GPU memory that no other process can map */
    BRAID_MEMORY_MANAGED,    /* the same, but the driver moves its pages */
    BRAID_MEMORY_EXPORTABLE, /* GPU memory that another process can map */
    BRAID_MEMORY_LAST
} braid_memory_kind_t;

/* Whoever holds a handle closes its descriptors. */
typedef struct {
    union {
        uint8_t opaque[BRAID_HANDLE_OPAQUE];
        uint64_t piece_bytes[BRAID_HANDLE_MAX_FDS];
    };
    unsigned num_fds;
    int fds[BRAID_HANDLE_MAX_FDS];
} braid_handle_t;

static inline int braid_memory_is_host(braid_memory_kind_t kind)
{
    return kind < BRAID_MEMORY_PRIVATE;
}

#endif
