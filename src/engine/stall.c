#include "engine/stall.h"

#include "engine/progress.h"

#include <ucm/api/ucm.h>

#include <sched.h>

/* The engine that is hooked, and one that a fork has left in this process */
static braid_engine_t *braid_stall_hooked, *braid_stall_inherited;

/* It gives up the lock for the calls that stall. */
static void braid_stall_make_rsc(braid_engine_t *engine,
                                 braid_context_t *context)
{
    braid_context_rsc_t rsc;

    if (braid_context_claim_rsc(context)) {
        braid_engine_unlock(engine);
        braid_context_make_rsc(context, &rsc);
        braid_engine_lock(engine);
        braid_context_set_rsc(context, &rsc);
    }
}

void braid_engine_before_open(braid_engine_t *engine)
{
    braid_gpu_context_h handle = braid_gpu.ops->set_up_stalls ?
                                         braid_gpu.ops->open_waits_for() :
                                         NULL;
    braid_context_t *context;

    braid_engine_lock(engine);
    if ((handle != NULL) && (braid_context_get(&engine->copier.contexts, handle,
                                               &context) == UCS_OK)) {
        braid_stall_make_rsc(engine, context);
    }
    braid_engine_unlock(engine);
}

/* If this query will not wait, the context is noted for the next free. */
void braid_engine_before_query(braid_engine_t *engine, const void *address)
{
    braid_gpu_memory_t memory;
    braid_context_t *context;

    if (!braid_gpu.ops->set_up_stalls || braid_helper_caller_has_lock() ||
        (braid_gpu.ops->describe((uintptr_t)address, 1, &memory) != UCS_OK) ||
        braid_memory_is_host(memory.kind) || (memory.context == NULL)) {
        return;
    }

    braid_engine_lock(engine);
    if ((braid_context_get(&engine->copier.contexts, memory.context,
                           &context) == UCS_OK) &&
        context->needs_rsc && braid_gpu.ops->query_waits(&memory)) {
        braid_stall_make_rsc(engine, context);
    }
    braid_engine_unlock(engine);
}

/* While this thread has the lock, the helper sees no peer come or die. */
static void braid_stall_progress(braid_engine_t *engine)
{
    braid_watch_dispatch();
    braid_progress_pass(engine, BRAID_CALLER_OTHER);
}

/* A peer that has stopped waiting for its orders (see recall.h) lets the send
 * end. They may still be in the mailbox, and must not outlive the buffer. */
static void braid_stall_finish_orders(braid_engine_t *engine, uint64_t address)
{
    braid_engine_lock(engine);
    if (braid_channel_any_is_pending()) {
        braid_progress_pass(engine, BRAID_CALLER_OTHER);
    }
    while (braid_serve_uses_buffer(&engine->server, address)) {
        braid_stall_progress(engine);
    }
    braid_engine_unlock(engine);
}

/*
 * Stock UCX has queued a transfer's one copy by now, and a blocking free waits
 * for that. braid could queue nothing more until the free has ended, which it
 * never does if a kernel waits for the data. A transfer that does not move even
 * after a recall is one for which stock UCX needs the peer too.
 */
static void braid_stall_finish_transfers(braid_engine_t *engine)
{
    size_t bytes_left = 0;
    double deadline_s = 0;

    while (engine->chunks.bytes_left > 0) {
        if (engine->chunks.bytes_left != bytes_left) {
            bytes_left = engine->chunks.bytes_left;
            deadline_s = braid_clock_s() + BRAID_STALL_PATIENCE_S;
        } else if (engine->pass.now_s > deadline_s) {
            return;
        }
        braid_stall_progress(engine);
    }
}

static int braid_stall_has_work(braid_engine_t *engine, uint64_t address)
{
    int has_work = (engine->mem.blocks.num_stale > 0) ||
                   (engine->copier.contexts.num_without_rsc > 0) ||
                   (engine->chunks.bytes_left > 0) ||
                   (engine->mem.tasks.count > 0);

    if (!has_work && (engine->mem.partners.count > 0)) {
        braid_engine_lock(engine);
        has_work = braid_partner_find(&engine->mem.partners, address) != NULL;
        braid_engine_unlock(engine);
    }
    return has_work;
}

static void braid_stall_before_free(braid_engine_t *engine, uint64_t address)
{
    braid_gpu_context_h handle = braid_gpu.ops->free_waits_for(address);
    braid_context_t *context;

    if (handle == NULL) {
        return;
    }

    braid_engine_lock(engine);
    braid_stall_finish_transfers(engine);

    /* A program that frees may be about to reset the GPU, which is not safe
     * while another thread is in the driver. */
    while (engine->mem.tasks.count > 0) {
        braid_stall_progress(engine);
        sched_yield();
    }

    context = braid_context_of(&engine->copier.contexts, handle);
    if (context != NULL) {
        braid_stall_make_rsc(engine, context);
        braid_block_release_some(&engine->mem, context);
        braid_import_close_partners(&engine->mem, context, address);
    }
    braid_engine_unlock(engine);
}

/* UCM calls this before the driver frees, also when braid itself does. A child
 * of a fork has no mailboxes, and its locks may be taken. */
static void braid_stall_on_free(ucm_event_type_t type, ucm_event_t *event,
                                void *arg)
{
    uint64_t address = (uintptr_t)event->mem_type.address;
    int is_own       = braid_helper_caller_has_lock() || braid_task_is_caller();
    braid_engine_t *engine = arg;

    if (engine == braid_stall_inherited) {
        return;
    }

    if (engine->mem.exports.has_spare_handles && !is_own) {
        braid_stall_finish_orders(engine, address);
    }
    braid_export_note_free(&engine->mem.exports, address,
                           event->mem_type.mem_type == UCS_MEMORY_TYPE_UNKNOWN);
    if (!is_own && braid_stall_has_work(engine, address)) {
        braid_stall_before_free(engine, address);
    }
}

static void braid_stall_on_fork(void)
{
    braid_stall_inherited = braid_stall_hooked;
}

__attribute__((constructor)) static void braid_stall_watch_forks(void)
{
    pthread_atfork(NULL, NULL, braid_stall_on_fork);
}

void braid_stall_hook(braid_engine_t *engine)
{
    braid_stall_hooked = engine;
    if (ucm_set_event_handler(UCM_EVENT_MEM_TYPE_FREE, 0, braid_stall_on_free,
                              engine) != UCS_OK) {
        braid_engine_lock(engine);
        braid_export_lack_hook(&engine->mem.exports);
        braid_engine_unlock(engine);
    }
}

void braid_stall_unhook(braid_engine_t *engine)
{
    braid_stall_hooked = NULL;
    ucm_unset_event_handler(UCM_EVENT_MEM_TYPE_FREE, braid_stall_on_free,
                            engine);
}
