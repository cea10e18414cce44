#include "mem/mem.h"

#include <ucs/debug/log_def.h>

#include <fcntl.h>
#include <inttypes.h>

typedef struct {
    ucs_list_link_t list;
    ucs_list_link_t same_address;
    braid_channel_t *channel;
    braid_buffer_t buffer;
} braid_export_t;

void braid_exports_init(braid_exports_t *exports)
{
    pthread_mutex_init(&exports->mutex, NULL);
    ucs_list_head_init(&exports->list);
    exports->audit_s = INFINITY;
}

static int braid_export_exists(braid_mem_t *mem, const braid_buffer_t *buffer)
{
    braid_gpu_memory_t memory;
    braid_region_t *region;

    if (buffer->kind == BRAID_MEMORY_SHARED) {
        region = braid_region_find(mem, buffer->region);
        return (region != NULL) && (region->fd >= 0) &&
               (region->address == buffer->base) &&
               (region->size == buffer->size);
    }

    return (braid_gpu.ops->describe(buffer->base, buffer->size, &memory) ==
            UCS_OK) &&
           (memory.kind == BRAID_MEMORY_EXPORTABLE) &&
           (memory.base == buffer->base) && (memory.size == buffer->size) &&
           (memory.id == buffer->id);
}

static ucs_status_t braid_export_from_gpu(braid_mem_t *mem,
                                          const braid_buffer_t *buffer,
                                          braid_handle_t *handle)
{
    braid_context_t *context = braid_context_find(mem->contexts,
                                                  buffer->context);
    ucs_status_t status;

    if (context == NULL) {
        return braid_fail(UCS_ERR_NO_ELEM, "the buffer's GPU was reset");
    }

    status = braid_context_enter(context);
    if (status == UCS_OK) {
        status = braid_gpu.ops->export(buffer->base, buffer->size, handle);
        braid_context_leave(context);
    }
    return status;
}

/* A peer that uses the handle relies on the hook; see engine/stall.c. */
int braid_export_spare(braid_mem_t *mem, const braid_buffer_t *buffer,
                       braid_spare_handle_t *spare)
{
    braid_handle_t handle;

    if (mem->exports.lacks_hook ||
        (braid_export_from_gpu(mem, buffer, &handle) != UCS_OK)) {
        return 0;
    }

    memcpy(spare->opaque, handle.opaque, sizeof(spare->opaque));
    mem->exports.has_spare_handles = 1;
    return 1;
}

static ucs_status_t braid_export_make_handle(braid_mem_t *mem,
                                             const braid_buffer_t *buffer,
                                             braid_handle_t *handle)
{
    braid_region_t *region = braid_region_find(mem, buffer->region);

    if (!braid_buffer_is_valid(buffer) || (region == NULL) ||
        !braid_buffer_overlaps(buffer, region->address, region->size) ||
        !braid_export_exists(mem, buffer)) {
        return braid_fail(UCS_ERR_NO_ELEM,
                          "the buffer is no longer registered");
    }
    if (buffer->kind != BRAID_MEMORY_SHARED) {
        return braid_export_from_gpu(mem, buffer, handle);
    }

    handle->fds[0]  = fcntl(region->fd, F_DUPFD_CLOEXEC, 0);
    handle->num_fds = 1;
    return (handle->fds[0] < 0) ? braid_fail(UCS_ERR_IO_ERROR, "dup: %m") :
                                  UCS_OK;
}

/* Tells the peer that the buffer has been freed. */
static void braid_export_destroy(braid_mem_t *mem, braid_export_t *export)
{
    braid_message_send_status(export->channel, BRAID_MESSAGE_FREED,
                              export->buffer.id, UCS_OK);
    braid_pass_due(mem->pass, 0);

    pthread_mutex_lock(&mem->exports.mutex);
    braid_map_remove_link(&mem->exports.by_address, export->buffer.base,
                          &export->same_address);
    pthread_mutex_unlock(&mem->exports.mutex);
    ucs_list_del(&export->list);
    free(export);
}

static int braid_export_is_known(braid_exports_t *exports,
                                 const braid_channel_t *channel,
                                 const braid_buffer_t *buffer)
{
    ucs_list_link_t *first = braid_map_get(&exports->by_address, buffer->base);

    for (ucs_list_link_t *link = first; link != NULL;
         link                  = (link->next == first) ? NULL : link->next) {
        braid_export_t *export = ucs_container_of(link, braid_export_t,
                                                  same_address);

        if ((export->channel == channel) && (export->buffer.id == buffer->id)) {
            return 1;
        }
    }
    return 0;
}

static void braid_export_create(braid_exports_t *exports,
                                braid_channel_t *channel,
                                const braid_buffer_t *buffer)
{
    braid_export_t *export = malloc(sizeof(*export));
    ucs_status_t status;

    if (export == NULL) {
        return;
    }

    *export = (braid_export_t){.channel = channel, .buffer = *buffer};
    pthread_mutex_lock(&exports->mutex);
    status = braid_map_add_link(&exports->by_address, buffer->base,
                                &export->same_address);
    pthread_mutex_unlock(&exports->mutex);
    if (status == UCS_OK) {
        ucs_list_add_tail(&exports->list, &export->list);
    } else {
        free(export);
    }
}

/* An unmap may begin at any piece of a buffer, or cover several buffers. */
void braid_export_note_free(braid_exports_t *exports, uint64_t address,
                            int is_unmap)
{
    braid_export_notes_t *notes = &exports->notes;
    int is_exported, is_news;

    pthread_mutex_lock(&exports->mutex);
    is_exported = braid_map_get(&exports->by_address, address) != NULL;
    is_news     = is_exported || (is_unmap && kh_size(&exports->by_address));
    if (is_exported && (notes->count < BRAID_EXPORT_MAX_NOTES)) {
        notes->addresses[notes->count++] = address;
        notes->needs_audit |= is_unmap;
    } else {
        notes->needs_audit |= is_news;
    }
    pthread_mutex_unlock(&exports->mutex);

    if (is_news) {
        exports->has_notes = 1;
        braid_watch_poke();
    }
}

static void braid_export_read_notes(braid_mem_t *mem)
{
    braid_exports_t *exports = &mem->exports;
    braid_export_notes_t notes;
    ucs_list_link_t *link;

    if (!exports->has_notes) {
        return;
    }

    pthread_mutex_lock(&exports->mutex);
    notes                      = exports->notes;
    exports->notes.count       = 0;
    exports->notes.needs_audit = 0;
    exports->has_notes         = 0;
    pthread_mutex_unlock(&exports->mutex);

    for (unsigned i = 0; i < notes.count; ++i) {
        while ((link = braid_map_get(&exports->by_address,
                                     notes.addresses[i]))) {
            braid_export_destroy(mem, ucs_container_of(link, braid_export_t,
                                                       same_address));
        }
    }
    if (notes.needs_audit) {
        braid_export_audit(mem, BRAID_EXPORT_AUDIT_S);
    }
}

void braid_export_serve(braid_mem_t *mem, braid_channel_t *channel,
                        const braid_message_t *message)
{
    const braid_buffer_t *buffer = (const void *)message->payload;
    braid_handle_t handle        = {};
    ucs_status_t status;
    uint8_t is_repeat;

    /* A note may be about an earlier buffer with this one's address. */
    braid_export_read_notes(mem);

    status = braid_export_make_handle(mem, buffer, &handle);
    if (status != UCS_OK) {
        braid_message_send_status(channel, BRAID_MESSAGE_REPLY, message->id,
                                  status);
        return;
    }

    is_repeat = braid_export_is_known(&mem->exports, channel, buffer);
    if (!is_repeat) {
        braid_export_create(&mem->exports, channel, buffer);
    }
    braid_message_send(channel, BRAID_MESSAGE_REPLY, message->id, &is_repeat,
                       sizeof(is_repeat), &handle);
}

void braid_export_lack_hook(braid_exports_t *exports)
{
    ucs_debug("braid: UCX reports no frees of GPU memory, so braid polls");
    exports->lacks_hook = 1;
}

void braid_export_audit(braid_mem_t *mem, double delay_s)
{
    braid_exports_t *exports = &mem->exports;

    if (!ucs_list_is_empty(&exports->list)) {
        exports->audit_s = fmin(exports->audit_s, mem->pass->now_s + delay_s);
    }
}

void braid_export_progress(braid_mem_t *mem)
{
    braid_exports_t *exports = &mem->exports;

    braid_export_read_notes(mem);
    if (mem->pass->now_s >= exports->audit_s) {
        exports->audit_s    = INFINITY;
        exports->num_unseen = ucs_list_length(&exports->list);
    }
    if (exports->lacks_hook) {
        braid_export_audit(mem, BRAID_EXPORT_AUDIT_S);
    }

    for (unsigned i = 0;
         (i < BRAID_EXPORT_AUDIT_STEP) && (exports->num_unseen > 0); ++i) {
        braid_export_t *export;

        --exports->num_unseen;
        if (!ucs_list_is_empty(&exports->list)) {
            export = ucs_list_extract_head(&exports->list, braid_export_t,
                                           list);
            ucs_list_add_tail(&exports->list, &export->list);
            if (!braid_export_exists(mem, &export->buffer)) {
                braid_export_destroy(mem, export);
            }
        }
    }
    braid_pass_due(mem->pass, exports->num_unseen ? 0 : exports->audit_s);
}

void braid_export_revoke(braid_mem_t *mem, const braid_region_t *region)
{
    braid_export_t *export, *next;

    ucs_list_for_each_safe(export, next, &mem->exports.list, list) {
        if (braid_buffer_overlaps(&export->buffer, region->address,
                                  region->size)) {
            braid_export_destroy(mem, export);
        }
    }
    braid_channel_signal_all();
}

void braid_export_forget(braid_mem_t *mem, const braid_channel_t *channel)
{
    braid_export_t *export, *next;

    ucs_list_for_each_safe(export, next, &mem->exports.list, list) {
        if (export->channel == channel) {
            braid_export_destroy(mem, export);
        }
    }
}
