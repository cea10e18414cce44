#include "engine/report.h"

#include <ucs/debug/log_def.h>
#include <ucs/sys/math.h>

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    char text[24];
} braid_report_name_t;

static const char *braid_report_remedy(braid_rail_kind_t kind,
                                       ucs_status_t status)
{
    if (kind == BRAID_RAIL_HOST) {
        return "leave the ranks 16 MiB of host memory each to pin (ulimit -l)";
    }
    if (status == UCS_ERR_NO_MEMORY) {
        return "leave 64 MiB free on each GPU of the job";
    }
    return "give every rank peer access to every GPU of the job: no device "
           "cgroup or container for each task, and no MIG";
}

void braid_report_fallback(braid_report_t *report, braid_rail_kind_t kind,
                           ucs_status_t status, int is_slower)
{
    if (report->num_fallbacks[kind]++ == 0) {
        braid_error_save(&report->first_errors[kind], status);
    }

    if (is_slower && !report->has_warned) {
        report->has_warned = 1;
        ucs_warn("braid: a %s rail cannot be used (%s), so slower ones carry "
                 "its part. Remedy: %s.",
                 braid_rail_names[kind], braid_reason(status),
                 braid_report_remedy(kind, status));
    }
}

void braid_report_print(const braid_report_t *report)
{
    const size_t *bytes = report->bytes;

    fprintf(stderr,
            "braid: pid %d: bytes direct=%zu relay=%zu host=%zu bounce=%zu\n",
            getpid(), bytes[BRAID_RAIL_DIRECT], bytes[BRAID_RAIL_RELAY],
            bytes[BRAID_RAIL_HOST], bytes[BRAID_RAIL_BOUNCE]);

    for (unsigned kind = 0; kind < BRAID_RAIL_LAST; ++kind) {
        if (report->num_fallbacks[kind] > 0) {
            fprintf(stderr, "braid: pid %d: fallback from %s, %u times: %s\n",
                    getpid(), braid_rail_names[kind],
                    report->num_fallbacks[kind],
                    report->first_errors[kind].reason);
        }
    }
}

/* Returns the GPU's address after a space, or nothing for none. */
static braid_report_name_t braid_report_gpu(braid_pci_t gpu)
{
    braid_report_name_t name = {};

    if (gpu != BRAID_PCI_NONE) {
        snprintf(name.text, sizeof(name.text), " " BRAID_PCI_FMT,
                 BRAID_PCI_ARG(gpu));
    }
    return name;
}

void braid_report_flow(const braid_flow_t *flow,
                       const braid_railset_request_t *request,
                       const braid_plan_t *plan)
{
    static const char *kinds[] = {"pageable", "pinned",  "shared",
                                  "private",  "managed", "exportable"};
    const braid_railset_t *set = &flow->sched.set;
    const braid_plan_candidate_t *candidate;

    ucs_debug("braid: flow %u: %s memory%s %s %s memory%s of process %" PRIx64
              "%s%s",
              flow->number, kinds[request->local.kind],
              braid_report_gpu(request->local.gpu).text,
              set->is_put ? "puts to" : "gets from",
              kinds[request->remote.kind],
              braid_report_gpu(request->remote.gpu).text,
              flow->channel ? flow->channel->process : 0,
              set->is_one_sided ? ", one-sided" : "",
              request->topo ? "" : ", without the link graph");

    for (unsigned i = 0; i < set->count; ++i) {
        const braid_rail_t *rail = &set->rails[i];

        ucs_debug("braid: flow %u: rail %u is %s%s, %s, planned at %.1f GB/s",
                  flow->number, i, braid_roles[rail->role].name,
                  braid_report_gpu(rail->path.via).text,
                  UCS_BIT_GET(set->extra, i) ? "extra" : "main or spare",
                  braid_plan_alone(&rail->path) / BRAID_GB);
    }

    ucs_carray_for_each(candidate, plan->candidates, plan->num_candidates) {
        if (candidate->verdict != BRAID_PLAN_CHOSEN) {
            ucs_debug("braid: flow %u: %s%s is left out of the striping: %s",
                      flow->number, braid_rail_names[candidate->path.kind],
                      braid_report_gpu(candidate->path.via).text,
                      braid_plan_verdicts[candidate->verdict]);
        }
    }
}

void braid_report_speeds(const braid_flow_t *flow)
{
    for (unsigned i = 0; i < flow->sched.set.count; ++i) {
        const braid_sched_rail_t *rail = &flow->sched.rails[i];

        if ((rail->meter.total > 0) || (rail->num_contended > 0)) {
            ucs_debug("braid: flow %u: rail %u has taken %zu bytes, measures "
                      "%.1f GB/s (%u samples) and %.1f us, and met other "
                      "traffic in %u rounds",
                      flow->number, i, rail->meter.total,
                      rail->meter.bytes_per_s / BRAID_GB,
                      rail->meter.num_samples, rail->meter.latency_s * 1e6,
                      rail->num_contended);
        }
    }
}
