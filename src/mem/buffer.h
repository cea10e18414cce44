/*
 * How processes name each other's buffers: in remote keys, which UCP carries,
 * and in messages. These are plain values, which a receiver checks before use.
 */
#ifndef BRAID_BUFFER_H_
#define BRAID_BUFFER_H_

#include "base/memory.h"
#include "base/pci.h"

typedef struct braid_mem braid_mem_t;

typedef struct {
    uint64_t owner;  /* a process */
    uint64_t region; /* the owner's, which grants access to the buffer */
    uint64_t base;   /* these three are as in braid_gpu_memory_t */
    uint64_t size;
    uint64_t id;
    braid_pci_t gpu;
    uint32_t context; /* the owner's */
    uint16_t kind;    /* a braid_memory_kind_t */
    uint8_t is_plain; /* these two are as in braid_gpu_memory_t */
    uint8_t close_stalls;
} braid_buffer_t;

typedef struct {
    braid_buffer_t buffer;
    uint64_t address; /* in the owner's address space */
} braid_address_t;

/* It lets a peer map a plain buffer even if the owner does not reply. */
typedef struct {
    uint8_t opaque[BRAID_HANDLE_OPAQUE];
} braid_spare_handle_t;

typedef struct {
    braid_buffer_t buffer;
    braid_spare_handle_t handle;
} braid_rkey_t;

static inline int braid_span_holds(uint64_t base, uint64_t size,
                                   uint64_t address, uint64_t length)
{
    return (address >= base) && (length <= size) &&
           (address - base <= size - length);
}

static inline int braid_buffer_overlaps(const braid_buffer_t *buffer,
                                        uint64_t base, uint64_t size)
{
    return (buffer->base < base + size) && (base < buffer->base + buffer->size);
}

static inline int braid_buffer_is_mappable(const braid_buffer_t *buffer)
{
    return (buffer->kind == BRAID_MEMORY_EXPORTABLE) ||
           (buffer->kind == BRAID_MEMORY_SHARED);
}

static inline int braid_buffer_is_valid(const braid_buffer_t *buffer)
{
    return (buffer->owner != 0) && (buffer->region != 0) &&
           (buffer->kind < BRAID_MEMORY_LAST) && (buffer->is_plain <= 1) &&
           (buffer->close_stalls <= 1) &&
           (buffer->base + buffer->size >= buffer->base) &&
           (!braid_buffer_is_mappable(buffer) || (buffer->size > 0));
}

/* Tells whether a mapping of the old buffer can keep the other from being
 * mapped. The old one has then been freed. */
static inline int braid_buffer_is_in_way(const braid_buffer_t *old,
                                         const braid_buffer_t *buffer)
{
    return (old->owner == buffer->owner) && old->is_plain &&
           (old->id != buffer->id) &&
           braid_buffer_overlaps(old, buffer->base, buffer->size);
}

#endif
