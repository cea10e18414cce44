#include "mem/mem.h"

#include <search.h>

void braid_mem_init(braid_mem_t *mem, uint64_t process,
                    braid_contexts_t *contexts)
{
    mem->process  = process;
    mem->pass     = contexts->pass;
    mem->contexts = contexts;
    braid_exports_init(&mem->exports);
    ucs_list_head_init(&mem->imports.list);
    ucs_list_head_init(&mem->blocks.stale);
    ucs_list_head_init(&mem->blocks.releasing);
    ucs_list_head_init(&mem->rings.list);
    ucs_list_head_init(&mem->tasks.waiting);
}

void braid_mem_cleanup(braid_mem_t *mem)
{
    braid_rings_cleanup(&mem->rings);
    tdestroy(mem->stock_tree, free);
    braid_lifetimes_cleanup(&mem->lifetimes);
    braid_map_cleanup(&mem->partners.by_address);
    braid_map_cleanup(&mem->quotas);
    braid_map_cleanup(&mem->imports.by_key);
    braid_map_cleanup(&mem->exports.by_address);
    braid_map_cleanup(&mem->regions.by_id);
}

/* Others may have mapped the rings that were lent to it. */
void braid_mem_drop_peer(braid_mem_t *mem, const braid_channel_t *channel)
{
    braid_import_drop(mem, channel->process, NULL);
    braid_stock_drop(mem, channel->process);
    braid_ring_drop(mem, channel->process, NULL);
    braid_export_forget(mem, channel);
    braid_export_audit(mem, BRAID_EXPORT_AUDIT_S);
}

void braid_mem_drop_context(braid_mem_t *mem, const braid_context_t *context)
{
    braid_import_drop(mem, 0, context);
    braid_ring_drop(mem, 0, context);
    braid_block_drop(mem, context);
    braid_export_audit(mem, 0);
}
