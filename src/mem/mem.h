/*
 * The engine's bookkeeping of memory. Each part is written by the module of its
 * name. The engine owns the whole, and calls need its lock.
 */
#ifndef BRAID_MEM_H_
#define BRAID_MEM_H_

#include "mem/export.h"
#include "mem/import.h"
#include "mem/lifetime.h"
#include "mem/partner.h"
#include "mem/ring.h"
#include "mem/stock.h"

struct braid_mem {
    uint64_t process;
    braid_pass_t *pass;
    braid_contexts_t *contexts;

    braid_regions_t regions;
    braid_exports_t exports;
    braid_imports_t imports;
    braid_blocks_t blocks;
    braid_map_t quotas;
    braid_partners_t partners;
    braid_lifetimes_t lifetimes;
    void *stock_tree;
    braid_rings_t rings;
    braid_tasks_t tasks;
};

/* It starts as zeros. */
void braid_mem_init(braid_mem_t *mem, uint64_t process,
                    braid_contexts_t *contexts);

/* All channels and contexts have been dropped by now. */
void braid_mem_cleanup(braid_mem_t *mem);

void braid_mem_drop_peer(braid_mem_t *mem, const braid_channel_t *channel);

/* Releases all that the context has, even if that stalls. */
void braid_mem_drop_context(braid_mem_t *mem, const braid_context_t *context);

#endif
