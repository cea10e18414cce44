#include "mem/mem.h"

#include <ucs/sys/math.h>

#include <inttypes.h>

ucs_status_t braid_region_add(braid_mem_t *mem, braid_region_t *region,
                              uint64_t address, size_t size, int fd)
{
    uint64_t id         = ++mem->regions.last_id;
    ucs_status_t status = braid_map_put(&mem->regions.by_id, id, region);

    *region = (braid_region_t){.id      = (status == UCS_OK) ? id : 0,
                               .address = address,
                               .size    = size,
                               .fd      = fd,
                               .kind    = BRAID_MEMORY_LAST};
    return status;
}

void braid_region_remove(braid_mem_t *mem, braid_region_t *region)
{
    if (region->id != 0) {
        braid_map_remove(&mem->regions.by_id, region->id);
        region->id = 0;
    }
}

braid_region_t *braid_region_find(braid_mem_t *mem, uint64_t id)
{
    return braid_map_get(&mem->regions.by_id, id);
}

ucs_status_t braid_buffer_describe(braid_mem_t *mem, uint64_t address,
                                   size_t length, braid_buffer_t *buffer,
                                   braid_context_t **context_p)
{
    braid_gpu_memory_t memory;
    ucs_status_t status;

    status = braid_gpu.ops->describe(address, length, &memory);
    if (status != UCS_OK) {
        return status;
    }

    if (memory.kind == BRAID_MEMORY_PAGEABLE) {
        memory.context = NULL;
    } else if (memory.context == NULL) {
        return braid_fail(UCS_ERR_NO_DEVICE, "no context reaches 0x%" PRIx64,
                          address);
    }

    status = braid_context_get(mem->contexts, memory.context, context_p);
    if (status != UCS_OK) {
        return status;
    }

    *buffer = (braid_buffer_t){.owner        = mem->process,
                               .base         = memory.base,
                               .size         = memory.size,
                               .id           = memory.id,
                               .gpu          = (*context_p)->attr.gpu,
                               .context      = (*context_p)->id,
                               .kind         = memory.kind,
                               .is_plain     = memory.is_plain,
                               .close_stalls = memory.close_stalls};
    return UCS_OK;
}

void braid_region_bind(braid_region_t *region, braid_buffer_t *buffer)
{
    buffer->region  = region->id;
    region->context = buffer->context;
    region->kind    = buffer->kind;
}

/* The driver is asked each time, so a key never describes an earlier buffer. */
ucs_status_t braid_region_pack(braid_mem_t *mem, braid_region_t *region,
                               uint64_t address, size_t length,
                               braid_rkey_t *rkey)
{
    uint64_t end           = region->address + region->size;
    braid_buffer_t *buffer = &rkey->buffer;
    braid_context_t *context;
    ucs_status_t status;

    if (address == 0) {
        address = region->address;
        length  = region->size;
    }

    status = braid_buffer_describe(mem, address, length, buffer, &context);
    if (status != UCS_OK) {
        return status;
    }

    /* UCP registers one piece of a mapped range, and then offers several. */
    region->address = ucs_min(region->address, address);
    region->size    = ucs_max(end, address + length) - region->address;
    braid_region_bind(region, buffer);

    if (buffer->is_plain && (region->handle_id != buffer->id)) {
        buffer->is_plain  = braid_export_spare(mem, buffer, &region->handle);
        region->handle_id = buffer->is_plain ? buffer->id : 0;
    }
    rkey->handle = buffer->is_plain ? region->handle : (braid_spare_handle_t){};
    return UCS_OK;
}

/* UCP keeps one registration for neighbours of different kinds. */
static int braid_region_has_kind(braid_mem_t *mem, const braid_region_t *region,
                                 const braid_address_t *address, size_t length)
{
    const braid_buffer_t *claimed = &address->buffer;
    braid_context_t *context;
    braid_buffer_t found;

    if ((region->kind == claimed->kind) &&
        (region->context == claimed->context)) {
        return 1;
    }
    return (braid_buffer_describe(mem, address->address, length, &found,
                                  &context) == UCS_OK) &&
           (found.context == claimed->context) &&
           (braid_memory_is_host(found.kind) ==
            braid_memory_is_host(claimed->kind));
}

ucs_status_t braid_region_check(braid_mem_t *mem,
                                const braid_address_t *address, size_t length)
{
    braid_region_t *region = braid_region_find(mem, address->buffer.region);

    if ((address->buffer.owner == mem->process) && (region != NULL) &&
        braid_span_holds(region->address, region->size, address->address,
                         length) &&
        braid_region_has_kind(mem, region, address, length)) {
        return UCS_OK;
    }
    return braid_fail(UCS_ERR_INVALID_ADDR,
                      "%zu bytes at 0x%" PRIx64 " are not registered", length,
                      address->address);
}
