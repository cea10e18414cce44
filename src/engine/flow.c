#include "engine/core.h"

#include "node/ledger.h"

#define BRAID_FLOW_LOG_INTERVAL_S 1.0

/* Lists the GPUs that this process sees, and then those of the other ranks. */
static unsigned braid_flow_job_gpus(braid_pci_t gpus[BRAID_GPU_MAX])
{
    unsigned count = braid_gpu.count, known;
    braid_ledger_member_t member;

    memcpy(gpus, braid_gpu.gpus, count * sizeof(*gpus));
    for (unsigned i = 0;
         (count < BRAID_GPU_MAX) && braid_ledger_member(i, &member); ++i) {
        for (known = 0; (known < count) && (gpus[known] != member.gpu);
             ++known) {
        }
        gpus[known] = member.gpu;
        count += known == count;
    }
    return count;
}

static void braid_flow_plan(braid_flow_t *flow,
                            const braid_transfer_t *transfer, int has_graph)
{
    const braid_buffer_t *local  = &transfer->local.buffer;
    const braid_buffer_t *remote = &transfer->remote.buffer;
    braid_engine_t *engine       = flow->engine;
    braid_pci_t gpus[BRAID_GPU_MAX];
    braid_railset_request_t request = {
            .topo            = has_graph ? engine->discovery.topo : NULL,
            .awaits_topo     = !has_graph,
            .local           = {local->gpu, local->kind, local->is_plain},
            .remote          = {remote->gpu, remote->kind, remote->is_plain},
            .is_put          = transfer->is_put,
            .is_same_process = flow->channel == NULL,
            .is_same_context = local->context == remote->context,
            .is_time_sliced  = flow->context->attr.time_sliced,
            .stock_pulls_over_pcie = braid_gpu.ops->stock_pulls_over_pcie,
            .kinds                 = engine->config.rails,
            .gpus                  = gpus,
            .num_gpus              = braid_flow_job_gpus(gpus),
            .num_visible           = braid_gpu.count};
    braid_railset_t set;
    braid_plan_t plan;

    if (!request.is_same_process && (local->kind == BRAID_MEMORY_PAGEABLE)) {
        request.num_cores = braid_cpu_count(&engine->copier.cpu);
    }
    braid_railset_make(&request, &plan, &set);
    braid_sched_init(&flow->sched, &set);
    braid_report_flow(flow, &request, &plan);

    if (set.lacks_peer_access) {
        braid_report_fallback(&engine->report, BRAID_RAIL_DIRECT,
                              braid_fail(UCS_ERR_UNREACHABLE,
                                         "the GPUs have no peer access"),
                              1);
    }
}

static ucs_status_t braid_flow_create(braid_engine_t *engine, uint64_t key,
                                      braid_context_t *context,
                                      const braid_transfer_t *transfer,
                                      braid_flow_t **flow_p)
{
    const braid_buffer_t *remote = &transfer->remote.buffer;
    braid_channel_t *channel     = NULL;
    braid_flow_t *flow;

    if (remote->owner != engine->process) {
        channel = braid_channel_get(remote->owner);
        if (channel == NULL) {
            return braid_fail(UCS_ERR_CONNECTION_RESET, "the peer is gone");
        }
    } else if (!braid_memory_is_host(remote->kind) &&
               braid_memory_is_host(transfer->local.buffer.kind)) {
        /* Within one process, the context of the GPU buffer copies. */
        context = braid_context_find(&engine->copier.contexts, remote->context);
        if (context == NULL) {
            return braid_fail(UCS_ERR_NO_DEVICE, "the GPU was reset");
        }
    }

    flow = calloc(1, sizeof(*flow));
    if ((flow == NULL) ||
        (braid_map_put(&engine->flows.by_key, key, flow) != UCS_OK)) {
        free(flow);
        return braid_fail_no_memory();
    }

    flow->engine       = engine;
    flow->key          = key;
    flow->number       = ++engine->flows.count;
    flow->channel      = channel ? braid_channel_hold(channel) : NULL;
    flow->context      = context;
    flow->peer_context = remote->context;
    flow->idle_since_s = engine->pass.now_s;
    ucs_list_head_init(&flow->chunks.queue);
    ucs_list_head_init(&flow->chunks.departed);
    *flow_p = flow;
    return UCS_OK;
}

/* Once the link graph is there, a new flow takes over. */
ucs_status_t braid_flow_get(braid_engine_t *engine, braid_context_t *context,
                            const braid_transfer_t *transfer,
                            braid_flow_t **flow_p)
{
    const braid_buffer_t *remote = &transfer->remote.buffer;
    int has_graph                = engine->discovery.is_over;
    uint64_t contexts = ((uint64_t)remote->context << 32) | context->id;
    uint64_t traits   = (remote->kind << 16) | (remote->is_plain << 8) |
                      (transfer->local.buffer.kind << 2) | (has_graph << 1) |
                      transfer->is_put;
    uint64_t key = braid_hash(braid_hash(remote->owner, contexts), traits);
    ucs_status_t status;

    *flow_p = braid_map_get(&engine->flows.by_key, key);
    if (*flow_p != NULL) {
        return UCS_OK;
    }

    status = braid_flow_create(engine, key, context, transfer, flow_p);
    if (status == UCS_OK) {
        braid_flow_plan(*flow_p, transfer, has_graph);
    }
    return status;
}

ucs_status_t braid_flow_status(const braid_flow_t *flow)
{
    if (flow->context->state != BRAID_CONTEXT_ALIVE) {
        return UCS_ERR_NO_DEVICE;
    }
    return flow->channel ? flow->channel->status : UCS_OK;
}

void braid_flow_activate(braid_flow_t *flow)
{
    if (!flow->is_active) {
        ucs_list_add_tail(&flow->engine->flows.active, &flow->active);
        flow->is_active = 1;
    }
    braid_pass_due(&flow->engine->pass, 0);
}

void braid_flow_activate_all(braid_flows_t *flows)
{
    braid_flow_t *flow;

    braid_map_for_each(flow, &flows->by_key, braid_flow_activate(flow));
}

static void braid_flow_destroy(braid_flow_t *flow)
{
    assert(flow->sched.queued + flow->sched.in_flight == 0);
    braid_report_speeds(flow);
    braid_map_remove(&flow->engine->flows.by_key, flow->key);
    if (flow->channel != NULL) {
        braid_channel_release(flow->channel);
    }
    free(flow);
}

void braid_flow_deactivate(braid_flow_t *flow)
{
    ucs_list_del(&flow->active);
    flow->is_active    = 0;
    flow->idle_since_s = flow->engine->pass.now_s;
    if (braid_flow_status(flow) != UCS_OK) {
        braid_flow_destroy(flow);
    } else if (flow->idle_since_s >
               flow->logged_s + BRAID_FLOW_LOG_INTERVAL_S) {
        flow->logged_s = flow->idle_since_s;
        braid_report_speeds(flow);
    }
}

void braid_flows_cleanup(braid_flows_t *flows)
{
    braid_flow_t *flow;

    braid_map_for_each(flow, &flows->by_key, braid_flow_destroy(flow));
    braid_map_cleanup(&flows->by_key);
}
