#include "uct/iface.h"

#include "base/pool.h"
#include "uct/cuda/claims.h"
#include "uct/ep.h"
#include "uct/md.h"

#include <ucs/debug/log_def.h>
#include <ucs/stats/stats_fwd.h>
#include <ucs/sys/stubs.h>
#include <ucs/sys/uid.h>

#include <sys/eventfd.h>
#include <unistd.h>

/*
 * UCP splits a message among lanes whose claims are within 4x of each other,
 * and a vendor's own transport claims up to 800 GB/s whatever the link. So
 * these are no measurements: they make UCP hand braid every message, whole.
 * The overhead is above rocm_ipc's, so that UCP still sends eagerly whatever it
 * would have without braid. cuda/claims.c sees to that for CUDA memory.
 */
#define BRAID_IFACE_BYTES_PER_S 5e12
#define BRAID_IFACE_OVERHEAD_S  0.2e-6

/* A passive end has to make progress too, though UCP sees no use for it. */
#define BRAID_IFACE_PROGRESS_ALWAYS UCS_BIT(6)

static uint64_t braid_iface_address_hash(uct_iface_h iface,
                                         const braid_iface_addr_t *address)
{
    uint64_t compat_id = braid_iface(iface)->engine_attr.compat_id;

    return braid_hash(braid_hash(compat_id, address->process),
                      ((uint64_t)address->stock.pid << 32) |
                              address->stock.pid_ns);
}

static ucs_status_t braid_iface_get_device_address(uct_iface_h iface,
                                                   uct_device_addr_t *address)
{
    uint64_t system = ucs_get_system_id();

    memcpy(address, &system, sizeof(system));
    return UCS_OK;
}

static ucs_status_t braid_iface_get_address(uct_iface_h iface,
                                            uct_iface_addr_t *address)
{
    braid_iface_addr_t own = {.process =
                                      braid_iface(iface)->engine_attr.process,
                              .stock = braid_stock_address()};

    own.hash = braid_iface_address_hash(iface, &own);
    memcpy(address, &own, sizeof(own));
    return UCS_OK;
}

static int braid_iface_is_reachable(
        uct_iface_h iface, const uct_iface_is_reachable_params_t *params)
{
    const braid_iface_addr_t *address = (const void *)params->iface_addr;
    uint64_t system                   = ucs_get_system_id();
    const char *obstacle              = NULL;

    if (!uct_iface_is_reachable_params_addrs_valid(params)) {
        return 0;
    }

    if ((address == NULL) || (params->device_addr == NULL) ||
        ((params->field_mask &
          UCT_IFACE_IS_REACHABLE_FIELD_IFACE_ADDR_LENGTH) &&
         (params->iface_addr_length != sizeof(*address))) ||
        (address->process == 0)) {
        obstacle = "malformed address";
    } else if (memcmp(params->device_addr, &system, sizeof(system)) != 0) {
        obstacle = "different host";
    } else if (address->hash != braid_iface_address_hash(iface, address)) {
        obstacle = "different user, network namespace, GPU vendor or braid "
                   "version";
    } else {
        return uct_iface_scope_is_reachable(iface, params);
    }

    uct_iface_fill_info_str_buf(params, "%s", obstacle);
    return 0;
}

static ucs_status_t braid_iface_query(uct_iface_h iface, uct_iface_attr_t *attr)
{
    uct_base_iface_query(iface, attr);
    attr->device_addr_len = sizeof(uint64_t);
    attr->iface_addr_len  = sizeof(braid_iface_addr_t);
    attr->cap.flags = UCT_IFACE_FLAG_PUT_ZCOPY | UCT_IFACE_FLAG_GET_ZCOPY |
                      UCT_IFACE_FLAG_PENDING | UCT_IFACE_FLAG_CONNECT_TO_IFACE |
                      UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE;
    attr->cap.event_flags = UCT_IFACE_FLAG_EVENT_SEND_COMP |
                            UCT_IFACE_FLAG_EVENT_RECV | UCT_IFACE_FLAG_EVENT_FD;

    attr->cap.put.max_zcopy = attr->cap.get.max_zcopy = SIZE_MAX;
    attr->cap.put.max_iov = attr->cap.get.max_iov = 1;
    attr->cap.put.align_mtu = attr->cap.get.align_mtu = 1;
    attr->cap.put.opt_zcopy_align = attr->cap.get.opt_zcopy_align = 1;

    attr->bandwidth.dedicated = BRAID_IFACE_BYTES_PER_S;
    attr->overhead            = BRAID_IFACE_OVERHEAD_S;
    attr->latency             = ucs_linear_func_make(BRAID_IFACE_OVERHEAD_S, 0);
    return UCS_OK;
}

static ucs_status_t braid_iface_estimate_perf(uct_iface_h iface,
                                              uct_perf_attr_t *perf)
{
    ucs_status_t status = uct_base_iface_estimate_perf(iface, perf);

    braid_claims_adjust(perf);
    return status;
}

static unsigned braid_iface_progress(uct_iface_h tl_iface)
{
    braid_iface_t *iface = braid_iface(tl_iface);
    UCS_LIST_HEAD(finished);
    unsigned count;

    if (!braid_engine_is_due(iface->engine) && !iface->has_finished) {
        return 0;
    }

    braid_engine_lock(iface->engine);
    count = braid_engine_progress(iface->engine);
    braid_list_move(&finished, &iface->finished);
    atomic_store_explicit(&iface->has_finished, 0, memory_order_relaxed);
    braid_engine_unlock(iface->engine);

    for (; !ucs_list_is_empty(&finished); ++count) {
        braid_op_complete(
                ucs_list_extract_head(&finished, braid_op_t, finished));
    }
    return count;
}

static ucs_status_t braid_iface_flush(uct_iface_h iface, unsigned flags,
                                      uct_completion_t *comp)
{
    if (comp != NULL) {
        return UCS_ERR_UNSUPPORTED;
    }
    return ucs_list_is_empty(&braid_iface(iface)->busy_eps) ? UCS_OK :
                                                              UCS_INPROGRESS;
}

static ucs_status_t braid_iface_fence(uct_iface_h iface, unsigned flags)
{
    ucs_status_t status = UCS_OK;
    braid_ep_t *ep;

    ucs_list_for_each(ep, &braid_iface(iface)->busy_eps, busy) {
        status = status ?: braid_ep_fence(&ep->super, flags);
    }
    return status;
}

static ucs_status_t braid_iface_event_fd_get(uct_iface_h iface, int *fd_p)
{
    *fd_p = braid_iface(iface)->event_fd;
    return UCS_OK;
}

static ucs_status_t braid_iface_event_arm(uct_iface_h tl_iface, unsigned events)
{
    braid_iface_t *iface = braid_iface(tl_iface);
    eventfd_t count;
    int is_armed;

    eventfd_read(iface->event_fd, &count);

    braid_engine_lock(iface->engine);
    iface->is_armed = is_armed = !iface->has_finished;
    if (is_armed) {
        braid_engine_sleep(iface->engine);
    }
    braid_engine_unlock(iface->engine);
    return is_armed ? UCS_OK : UCS_ERR_BUSY;
}

static void braid_iface_destroy(braid_iface_t *iface, int init_count)
{
    ucs_class_call_cleanup_chain(&uct_base_iface_t_class, &iface->super,
                                 init_count);
    ucs_mpool_cleanup(&iface->ops, 1);
    close(iface->event_fd);
    free(iface);
}

/* The engine may still hold operations of endpoints that were destroyed. */
static void braid_iface_close(uct_iface_h iface)
{
    while (braid_iface_flush(iface, 0, NULL) == UCS_INPROGRESS) {
        braid_iface_progress(iface);
    }

    uct_base_iface_progress_disable(iface, UCT_PROGRESS_SEND |
                                                   UCT_PROGRESS_RECV |
                                                   BRAID_IFACE_PROGRESS_ALWAYS);
    braid_iface_destroy(braid_iface(iface), -1);
}

/* No operation ever lacks resources, so nothing is ever pending. */
static ucs_status_t braid_ep_pending_add(uct_ep_h ep,
                                         uct_pending_req_t *request,
                                         unsigned flags)
{
    return UCS_ERR_BUSY;
}

static void braid_ep_pending_purge(uct_ep_h ep,
                                   uct_pending_purge_callback_t purge,
                                   void *arg)
{
}

static const uct_iface_ops_t braid_iface_ops = {
        .ep_put_zcopy             = braid_ep_put_zcopy,
        .ep_get_zcopy             = braid_ep_get_zcopy,
        .ep_pending_add           = braid_ep_pending_add,
        .ep_pending_purge         = braid_ep_pending_purge,
        .ep_flush                 = braid_ep_flush,
        .ep_fence                 = braid_ep_fence,
        .ep_check                 = (uct_ep_check_func_t)BRAID_UCT_UNSUPPORTED,
        .ep_create                = braid_ep_create,
        .ep_destroy               = braid_ep_destroy,
        .iface_flush              = braid_iface_flush,
        .iface_fence              = braid_iface_fence,
        .iface_progress_enable    = uct_base_iface_progress_enable,
        .iface_progress_disable   = uct_base_iface_progress_disable,
        .iface_progress           = braid_iface_progress,
        .iface_event_fd_get       = braid_iface_event_fd_get,
        .iface_event_arm          = braid_iface_event_arm,
        .iface_close              = braid_iface_close,
        .iface_query              = braid_iface_query,
        .iface_get_device_address = braid_iface_get_device_address,
        .iface_get_address        = braid_iface_get_address,
        .iface_is_reachable       = uct_base_iface_is_reachable};

static const uct_iface_internal_ops_t braid_iface_internal_ops = {
        .iface_query_v2        = uct_iface_base_query_v2,
        .iface_estimate_perf   = braid_iface_estimate_perf,
        .iface_vfs_refresh     = ucs_empty_function,
        .ep_query              = BRAID_UCT_UNSUPPORTED,
        .ep_invalidate         = BRAID_UCT_UNSUPPORTED,
        .ep_connect_to_ep_v2   = BRAID_UCT_UNSUPPORTED,
        .iface_is_reachable_v2 = braid_iface_is_reachable,
        .ep_is_connected       = braid_ep_is_connected,
        .ep_get_device_ep      = BRAID_UCT_UNSUPPORTED,
        .ep_put_sgl_zcopy      = BRAID_UCT_UNSUPPORTED};

ucs_status_t braid_iface_open(uct_md_h md, uct_worker_h worker,
                              const uct_iface_params_t *params,
                              const uct_iface_config_t *config,
                              uct_iface_h *iface_p)
{
    ucs_status_t status = braid_engine_start(braid_md_engine(md));
    braid_iface_t *iface;
    int init_count = 1;

    if (status != UCS_OK) {
        ucs_error("braid: cannot listen for peers: %s (%m)",
                  ucs_status_string(status));
        return status;
    }

    iface = calloc(1, offsetof(braid_iface_t, super) +
                              uct_base_iface_t_class.size);
    if ((iface == NULL) || (braid_pool_init(&iface->ops, sizeof(braid_op_t),
                                            "braid ops") != UCS_OK)) {
        free(iface);
        return UCS_ERR_NO_MEMORY;
    }

    ucs_list_head_init(&iface->busy_eps);
    ucs_list_head_init(&iface->finished);
    iface->engine      = braid_md_engine(md);
    iface->engine_attr = braid_engine_query(iface->engine);
    iface->event_fd    = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (iface->event_fd < 0) {
        braid_iface_destroy(iface, init_count);
        return UCS_ERR_IO_ERROR;
    }

    status = uct_base_iface_t_init(&iface->super, &uct_base_iface_t_class,
                                   &init_count, &braid_iface_ops,
                                   &braid_iface_internal_ops, md, worker,
                                   params, config, ucs_stats_get_root(),
                                   "braid");
    if (status != UCS_OK) {
        braid_iface_destroy(iface, init_count);
        return status;
    }

    uct_base_iface_progress_enable(&iface->super, BRAID_IFACE_PROGRESS_ALWAYS);
    *iface_p = &iface->super;
    return UCS_OK;
}
