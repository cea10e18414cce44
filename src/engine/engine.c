#include "engine/core.h"

#include "base/namespace.h"
#include "base/pool.h"
#include "engine/progress.h"
#include "engine/stall.h"
#include "node/ledger.h"
#include "node/limits.h"

#include <sys/random.h>
#include <unistd.h>

/* The mutex orders opening, starting and closing. */
static pthread_mutex_t braid_engine_mutex = PTHREAD_MUTEX_INITIALIZER;
static braid_engine_t *braid_engine;

int braid_engine_is_available(void)
{
    return (braid_gpu_open() == UCS_OK) && braid_limits_suffice();
}

static ucs_status_t braid_engine_create(const braid_config_t *config,
                                        braid_engine_t **engine_p)
{
    braid_engine_t *engine = calloc(1, sizeof(*engine));
    ucs_status_t status    = UCS_ERR_NO_MEMORY;

    if (engine == NULL) {
        return status;
    }

    /* An empty list of rails stands for the default. */
    engine->config.rails   = config->rails ?: UCS_MASK(BRAID_RAIL_BOUNCE);
    engine->config.report  = config->report;
    engine->config.profile = strdup(config->profile);
    if (engine->config.profile == NULL) {
        goto err_free;
    }

    if (getrandom(&engine->process, sizeof(engine->process), 0) < 0) {
        status = UCS_ERR_IO_ERROR;
        goto err_free;
    }

    status = braid_pool_init(&engine->chunks.pool, sizeof(braid_chunk_t),
                             "braid chunks");
    if (status != UCS_OK) {
        goto err_free;
    }

    status = braid_server_init(&engine->server);
    if (status != UCS_OK) {
        goto err_chunks;
    }

    engine->pass.due_s = INFINITY;
    braid_copier_init(&engine->copier, &engine->pass);
    braid_mem_init(&engine->mem, engine->process, &engine->copier.contexts);
    ucs_list_head_init(&engine->flows.active);
    ucs_list_head_init(&engine->failures.list);
    ucs_list_head_init(&engine->failures.peers);
    pthread_mutex_init(&engine->helper.mutex, NULL);
    *engine_p = engine;
    return UCS_OK;

err_chunks:
    ucs_mpool_cleanup(&engine->chunks.pool, 1);
err_free:
    free(engine->config.profile);
    free(engine);
    return status;
}

static ucs_status_t braid_engine_listen(braid_engine_t *engine)
{
    braid_channel_handlers_t handlers = {braid_progress_receive,
                                         braid_progress_lose_peer, engine};
    ucs_status_t status               = braid_watch_init();

    if (status != UCS_OK) {
        return status;
    }

    status = braid_channel_init(engine->process, &handlers);
    if (status != UCS_OK) {
        goto err_watch;
    }

    braid_ledger_join(engine->process, braid_gpu.gpus, braid_gpu.count);
    status = braid_helper_start(engine);
    if (status != UCS_OK) {
        goto err_ledger;
    }

    braid_stall_hook(engine);
    return UCS_OK;

err_ledger:
    braid_ledger_leave();
    braid_channel_shutdown();
    braid_channel_cleanup();
err_watch:
    braid_watch_cleanup();
    return status;
}

/* Peers take a closed channel to mean that their buffers are left alone. So the
 * copies that they have ordered end first. */
static void braid_engine_stop(braid_engine_t *engine)
{
    braid_stall_unhook(engine);
    braid_helper_stop(engine);

    braid_engine_lock(engine);
    engine->pass.is_closing = 1;
    braid_task_finish_all(&engine->mem.tasks);
    while (braid_copier_is_busy(&engine->copier)) {
        braid_progress_pass(engine, BRAID_CALLER_OTHER);
    }
    braid_channel_shutdown();
    do {
        braid_progress_pass(engine, BRAID_CALLER_OTHER);
    } while (engine->pass.due_s == 0);
    braid_engine_unlock(engine);

    if (engine->config.report) {
        braid_report_print(&engine->report);
    }
    braid_ledger_leave();
    braid_channel_cleanup();
    braid_watch_cleanup();
}

static void braid_engine_destroy(braid_engine_t *engine)
{
    braid_context_t *context;

    if (engine->is_started) {
        braid_engine_stop(engine);
    }
    braid_discovery_cleanup(&engine->discovery);

    braid_engine_lock(engine);
    ucs_list_for_each(context, &engine->copier.contexts.list, list) {
        if (context->state != BRAID_CONTEXT_CLOSED) {
            braid_progress_close_context(engine, context);
        }
    }
    braid_flows_cleanup(&engine->flows);
    braid_mem_cleanup(&engine->mem);
    braid_copier_cleanup(&engine->copier);
    braid_engine_unlock(engine);

    ucs_mpool_cleanup(&engine->server.pool, 1);
    ucs_mpool_cleanup(&engine->chunks.pool, 1);
    free(engine->config.profile);
    free(engine);
}

ucs_status_t braid_engine_open(const braid_config_t *config,
                               braid_engine_t **engine_p)
{
    ucs_status_t status = braid_gpu_open();

    pthread_mutex_lock(&braid_engine_mutex);
    if ((status == UCS_OK) && (braid_engine == NULL)) {
        status = braid_engine_create(config, &braid_engine);
    }
    if (status == UCS_OK) {
        ++braid_engine->num_users;
        *engine_p = braid_engine;
    }
    pthread_mutex_unlock(&braid_engine_mutex);
    return status;
}

ucs_status_t braid_engine_start(braid_engine_t *engine)
{
    ucs_status_t status = UCS_OK;

    pthread_mutex_lock(&braid_engine_mutex);
    if (!engine->is_started) {
        status             = braid_engine_listen(engine);
        engine->is_started = status == UCS_OK;
    }
    pthread_mutex_unlock(&braid_engine_mutex);
    return status;
}

void braid_engine_close(braid_engine_t *engine)
{
    pthread_mutex_lock(&braid_engine_mutex);
    if (--engine->num_users == 0) {
        braid_engine_destroy(engine);
        braid_engine = NULL;
    }
    pthread_mutex_unlock(&braid_engine_mutex);
}

/* Sockets with abstract names reach no further than a network namespace. */
braid_engine_attr_t braid_engine_query(const braid_engine_t *engine)
{
    uint64_t types = braid_gpu.ops->memory_types;
    uint64_t scope = braid_hash(braid_namespace("/proc/self/ns/net"),
                                geteuid());

    return (braid_engine_attr_t){
            .process   = engine->process,
            .compat_id = braid_hash(scope, (types << 32) | BRAID_WIRE_VERSION),
            .memory_types  = types,
            .wants_queries = braid_gpu.ops->set_up_stalls};
}

ucs_status_t braid_engine_register(braid_engine_t *engine, void *address,
                                   size_t length, braid_region_t **region_p)
{
    braid_region_t *region = malloc(sizeof(*region));
    ucs_status_t status;

    if (region == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    braid_engine_lock(engine);
    status = braid_region_add(&engine->mem, region, (uintptr_t)address, length,
                              -1);
    braid_engine_unlock(engine);
    if (status != UCS_OK) {
        free(region);
        return status;
    }

    *region_p = region;
    return UCS_OK;
}

void braid_engine_deregister(braid_engine_t *engine, braid_region_t *region,
                             int invalidates)
{
    /* UCP's cache may get here from within braid's own call to the driver. */
    int is_nested = braid_helper_caller_has_lock();

    if (!is_nested) {
        braid_engine_lock(engine);
    }
    if (invalidates) {
        braid_export_revoke(&engine->mem, region);
    }
    braid_region_remove(&engine->mem, region);
    if (!is_nested) {
        braid_engine_unlock(engine);
    }
    free(region);
}

ucs_status_t braid_engine_pack(braid_engine_t *engine, braid_region_t *region,
                               void *address, size_t length, braid_rkey_t *rkey)
{
    ucs_status_t status;

    braid_engine_lock(engine);
    status = braid_region_pack(&engine->mem, region, (uintptr_t)address, length,
                               rkey);
    braid_engine_unlock(engine);
    return status;
}

void braid_engine_connect(braid_engine_t *engine, braid_peer_t *peer)
{
    braid_discovery_start(&engine->discovery, engine->config.profile);
    braid_engine_lock(engine);
    ucs_list_add_tail(&engine->failures.peers, &peer->comp.list);
    braid_engine_unlock(engine);
}

/* Stock UCX closes its mappings of a peer with any endpoint to it. */
void braid_engine_disconnect(braid_engine_t *engine, braid_peer_t *peer)
{
    ucs_list_del(&peer->comp.list);
    braid_stock_drop(&engine->mem, peer->process);
}

ucs_status_t braid_engine_submit(braid_engine_t *engine,
                                 braid_transfer_t *transfer)
{
    ucs_status_t status = braid_failure_check(engine, transfer);

    if (status == UCS_OK) {
        status = braid_transfer_start(engine, transfer, 0);
    }
    return (status == UCS_INPROGRESS) ?
                   status :
                   braid_failure_hold(engine, transfer, status);
}
