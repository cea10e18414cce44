/*
 * Hands buffers to the peers that ask to map them, and tells those peers when a
 * buffer is freed, since their mappings would keep its memory taken. Calls need
 * the engine's lock, unless noted.
 */
#ifndef BRAID_EXPORT_H_
#define BRAID_EXPORT_H_

#include "mem/region.h"
#include "node/request.h"

#include <pthread.h>

#define BRAID_EXPORT_MAX_NOTES 256 /* past these, an audit finds the frees */

typedef struct {
    unsigned count;
    int needs_audit;
    uint64_t addresses[BRAID_EXPORT_MAX_NOTES];
} braid_export_notes_t;

typedef struct {
    /* A free reads the map and adds a note under this mutex alone, so no call
     * to the driver may be made with it. */
    pthread_mutex_t mutex;
    braid_map_t by_address;
    braid_export_notes_t notes;
    _Atomic int has_notes;
    _Atomic int has_spare_handles; /* it has ever made one */

    ucs_list_link_t list; /* an audit moves what it has seen to the end */
    double audit_s;       /* when the next audit begins */
    unsigned num_unseen;  /* by the one that is under way */
    int lacks_hook;       /* UCX reports no frees, so audits never end */
} braid_exports_t;

void braid_exports_init(braid_exports_t *exports);

/* Makes the handle for a plain buffer's key. Returns 0 if it cannot. */
int braid_export_spare(braid_mem_t *mem, const braid_buffer_t *buffer,
                       braid_spare_handle_t *spare);

/* Takes a request of type BRAID_MESSAGE_EXPORT. */
void braid_export_serve(braid_mem_t *mem, braid_channel_t *channel,
                        const braid_message_t *message);

/* The application is about to free the memory that starts here. This needs no
 * lock, as it only leaves a note for progress. */
void braid_export_note_free(braid_exports_t *exports, uint64_t address,
                            int is_unmap);

/* There will be no such notes. */
void braid_export_lack_hook(braid_exports_t *exports);

/* Looks for buffers that have gone without a note, after this delay at most. */
void braid_export_audit(braid_mem_t *mem, double delay_s);

/* Has peers drop their mappings of the region before they start another copy.
 * They then have to ask again, with a key that is still good. */
void braid_export_revoke(braid_mem_t *mem, const braid_region_t *region);

void braid_export_forget(braid_mem_t *mem, const braid_channel_t *channel);

void braid_export_progress(braid_mem_t *mem);

#endif
