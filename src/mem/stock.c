#include "mem/mem.h"

#include <search.h>

/* No two in the tree overlap. */
typedef struct {
    braid_buffer_t buffer;
    const braid_context_t *context;
} braid_stock_entry_t;

/* Buffers that overlap are equal, so a search finds one of them. */
static int braid_stock_compare(const void *left, const void *right)
{
    const braid_buffer_t *a = left, *b = right;

    if (a->owner != b->owner) {
        return (a->owner < b->owner) ? -1 : 1;
    }
    return (a->base >= b->base + b->size) - (b->base >= a->base + a->size);
}

static braid_stock_entry_t *braid_stock_find(braid_mem_t *mem,
                                             const braid_buffer_t *buffer)
{
    braid_stock_entry_t **node = tfind(buffer, &mem->stock_tree,
                                       braid_stock_compare);

    return (node == NULL) ? NULL : *node;
}

static void braid_stock_remove(braid_mem_t *mem, braid_stock_entry_t *entry)
{
    tdelete(entry, &mem->stock_tree, braid_stock_compare);
    free(entry);
}

braid_stock_action_t braid_stock_replace(braid_mem_t *mem,
                                         const braid_context_t *context,
                                         const braid_buffer_t *buffer)
{
    braid_stock_action_t action = BRAID_STOCK_MAPS;
    braid_stock_entry_t *entry;

    while ((entry = braid_stock_find(mem, buffer)) != NULL) {
        uint64_t id = entry->buffer.id;

        if (id == buffer->id) {
            return BRAID_STOCK_HAS_IT;
        }
        if (entry->context == context) {
            action = BRAID_STOCK_CLOSES;
        }

        /* The news of its free may still be on its way. */
        braid_stock_remove(mem, entry);
        braid_import_freed(mem, buffer->owner, id);
    }
    return action;
}

void braid_stock_add(braid_mem_t *mem, const braid_context_t *context,
                     const braid_buffer_t *buffer)
{
    braid_stock_entry_t *entry = malloc(sizeof(*entry)), **node;

    if (entry == NULL) {
        return;
    }

    *entry = (braid_stock_entry_t){*buffer, context};
    node   = tsearch(entry, &mem->stock_tree, braid_stock_compare);
    if ((node == NULL) || (*node != entry)) {
        free(entry);
    }
}

void braid_stock_drop(braid_mem_t *mem, uint64_t owner)
{
    const braid_buffer_t all = {.owner = owner, .size = UINT64_MAX};
    braid_stock_entry_t *entry;

    while ((entry = braid_stock_find(mem, &all)) != NULL) {
        braid_stock_remove(mem, entry);
    }
}
