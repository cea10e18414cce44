/*
 * The registered regions of this process's memory, which peers may touch. A
 * region belongs to whoever has added it. Calls need the engine's lock.
 */
#ifndef BRAID_REGION_H_
#define BRAID_REGION_H_

#include "base/hash.h"
#include "copy/context.h"
#include "mem/buffer.h"

typedef struct {
    uint64_t id; /* never used again; 0 unless it is added */
    uint64_t address;
    size_t size;
    int fd; /* of a host ring, or -1; the region's owner closes it */
    /* What its last buffer had, which spares an order a call to the driver */
    uint32_t context;
    uint16_t kind;
    uint64_t handle_id; /* of the buffer that this is for, or 0 */
    braid_spare_handle_t handle;
} braid_region_t;

typedef struct {
    braid_map_t by_id;
    uint64_t last_id;
} braid_regions_t;

ucs_status_t braid_region_add(braid_mem_t *mem, braid_region_t *region,
                              uint64_t address, size_t size, int fd);

/* Does nothing unless the region has been added. */
void braid_region_remove(braid_mem_t *mem, braid_region_t *region);

braid_region_t *braid_region_find(braid_mem_t *mem, uint64_t id);

/* Describes the buffer at an address. It grants no access until bound. */
ucs_status_t braid_buffer_describe(braid_mem_t *mem, uint64_t address,
                                   size_t length, braid_buffer_t *buffer,
                                   braid_context_t **context_p);

void braid_region_bind(braid_region_t *region, braid_buffer_t *buffer);

/* Makes a key for a part of the region, or for all if the address is 0. */
ucs_status_t braid_region_pack(braid_mem_t *mem, braid_region_t *region,
                               uint64_t address, size_t length,
                               braid_rkey_t *rkey);

/* Refuses an address that is not this process's, or not open to peers. */
ucs_status_t braid_region_check(braid_mem_t *mem,
                                const braid_address_t *address, size_t length);

#endif
