/*
 * A cache of other processes' buffers, mapped into this one's contexts. A
 * mapping keeps a freed buffer's memory taken, and can seldom be closed (see
 * block.h), so there are limits (see quota.h). Imports are counted references.
 * Calls need the engine's lock.
 */
#ifndef BRAID_IMPORT_H_
#define BRAID_IMPORT_H_

#include "base/completion.h"
#include "base/hash.h"
#include "copy/context.h"
#include "mem/buffer.h"

enum {
    /* Stock UCX would map the buffer as well. */
    BRAID_IMPORT_FLAG_AS_STOCK = 1,
    /* It is a ring, or nothing else has worked. No limit applies. */
    BRAID_IMPORT_FLAG_REQUIRED = 2,
    /* The transfer does without its peer. No limit applies, unless mappings
     * would pile up where stock UCX would have closed one. */
    BRAID_IMPORT_FLAG_ALONE = 4,
    /* Stale mappings in its way are closed, even if that stalls. */
    BRAID_IMPORT_FLAG_FORCED = 8,
    /* No transfer waits for it, so another thread maps it. */
    BRAID_IMPORT_FLAG_BACKGROUND = 16
};

typedef struct braid_import braid_import_t;

typedef struct {
    braid_map_t by_key;
    ucs_list_link_t list;
} braid_imports_t;

/* Tells whether the limits let a buffer be mapped with these flags. */
int braid_import_is_allowed(braid_mem_t *mem, const braid_buffer_t *buffer,
                            unsigned flags);

/* Finds an import or asks for it, and gives no reference. It fails with
 * UCS_ERR_NO_RESOURCE at a limit. */
ucs_status_t braid_import_get(braid_mem_t *mem, braid_context_t *context,
                              const braid_buffer_t *buffer, unsigned flags,
                              braid_import_t **import_p);

/* Tells whether the buffer is mapped, or has been asked for. */
int braid_import_exists(braid_mem_t *mem, const braid_context_t *context,
                        const braid_buffer_t *buffer);

/* Takes a reference whatever the outcome, and completes once it is mapped. */
ucs_status_t braid_import_hold(braid_import_t *import,
                               braid_completion_t *comp);

void braid_import_release(braid_import_t *import);

int braid_import_is_awaited(const braid_import_t *import);

/* Tries to end that wait without the owner's reply. */
void braid_import_use_spare(braid_import_t *import,
                            const braid_spare_handle_t *spare);

/* Turns an address of the owner's into one of this process. */
uint64_t braid_import_address(const braid_import_t *import, uint64_t address);

/* Notes a copy between the import and a buffer of this process. */
void braid_import_meet(braid_import_t *import, const braid_buffer_t *buffer);

/* Has the idle imports released, at the next unlock, that were the partners of
 * the buffer at this address. */
void braid_import_close_partners(braid_mem_t *mem,
                                 const braid_context_t *context,
                                 uint64_t address);

void braid_import_freed(braid_mem_t *mem, uint64_t owner, uint64_t id);

/* Drops the imports that are of this owner, or in this context. */
void braid_import_drop(braid_mem_t *mem, uint64_t owner,
                       const braid_context_t *context);

#endif
