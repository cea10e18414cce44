#include "tools/info/node.h"
#include "tools/info/names.h"
#include "tools/info/pair.h"

#include <ucs/sys/string.h>
#include <endian.h>
#include <stdlib.h>

/* A row of the table of pairs. Text merges the targets whose rows are equal. */
typedef struct {
    long stock_mb_per_s;
    long braid_mb_per_s;
    long origin;
    long rails[BRAID_RAIL_LAST];
} braid_info_gain_t;

static void braid_info_show_gpus(braid_report_t *report,
                                 const braid_topo_t *topo)
{
    int partitioned = 0, hidden = 0;

    for (unsigned i = 0; i < topo->num_gpus; i++) {
        partitioned |= topo->gpus[i].pci !=
                       topo->vertices[topo->gpus[i].vertex].id;
        hidden |= topo->vertices[topo->gpus[i].vertex].hidden;
    }

    braid_report_begin_table(report, "gpus",
                             "GPUs, in the order of their PCI addresses");
    for (unsigned i = 0; i < topo->num_gpus; i++) {
        const braid_topo_gpu_t *gpu        = &topo->gpus[i];
        const braid_topo_vertex_t *package = &topo->vertices[gpu->vertex];

        braid_report_number(report, "gpu", "GPU", 0, i);
        braid_report_text(report, "pci", "PCI address", BRAID_PCI_FMT,
                          BRAID_PCI_ARG(gpu->pci));
        braid_report_number(report, "numa_node", "NUMA", 0, package->numa_node);
        braid_report_text(report, "package", partitioned ? "Package" : NULL,
                          "%s", braid_info_vertex_name(topo, gpu->vertex).text);
        braid_report_number(report, "partition",
                            partitioned ? "Partition" : NULL, 0,
                            gpu->pci - package->id);
        braid_report_text(report, "access", hidden ? "Access" : NULL,
                          package->hidden ? "denied" : "allowed");
        braid_report_text(report, "model", "Model", "%s", package->model);
        braid_report_end_row(report);
    }

    braid_report_end_table(report);
}

static void braid_info_show_numa(braid_report_t *report,
                                 const braid_topo_t *topo)
{
    const braid_topo_numa_t *numa;

    braid_report_begin_table(report, "numa_nodes", "NUMA nodes");
    ucs_carray_for_each(numa, topo->numa, topo->num_numa) {
        braid_report_number(report, "numa_node", "NUMA", 0, numa->os_index);
        braid_report_text(report, "socket", "Socket", "%s",
                          braid_info_vertex_name(topo, numa->vertex).text);
        braid_report_number(report, "memory_gib", "GiB", 1,
                            (double)numa->memory_bytes / UCS_GBYTE);
        braid_report_end_row(report);
    }

    braid_report_end_table(report);
}

static void braid_info_show_link(braid_report_t *report,
                                 const braid_topo_t *topo, unsigned index)
{
    const braid_topo_link_t *link = &topo->links[index];
    const braid_topo_wire_t *wire = &link->wire;

    braid_report_text(report, "from", "From", "%s",
                      braid_info_vertex_name(topo, link->from).text);
    braid_report_text(report, "to", "To", "%s",
                      braid_info_vertex_name(topo, link->to).text);
    braid_report_text(report, "kind", "Kind", "%s", wire->name);
    braid_report_number(report, "count", "Links", 0, wire->count);
    braid_report_number(report, "rated_gb_per_s", "Rated", 1,
                        wire->rated_bytes_per_s / BRAID_GB);
    braid_report_text(report, "rated_origin", "Rating is", "%s",
                      braid_origin_names[wire->rated_origin]);
    braid_report_number(report, "dma_gb_per_s", "DMA", 1,
                        wire->speed.dma_bytes_per_s / BRAID_GB);
    braid_report_number(report, "kernel_gb_per_s", "Kernel", 1,
                        wire->speed.kernel_bytes_per_s / BRAID_GB);
    braid_report_text(report, "origin", "Speed is", "%s",
                      braid_origin_names[wire->speed.origin]);
    braid_report_end_row(report);
}

/* Peer links first, then from the GPUs up to the sockets */
static int braid_info_compare_links(const void *first, const void *second,
                                    void *arg)
{
    const braid_topo_t *topo = arg;
    uint64_t keys[2][4];

    for (unsigned i = 0; i < 2; i++) {
        const braid_topo_link_t *link =
                &topo->links[*(const unsigned *)(i ? second : first)];

        keys[i][0] = htobe64(!braid_topo_is_peer_link(topo, link));
        keys[i][1] = htobe64(topo->vertices[link->from].kind);
        keys[i][2] = htobe64(topo->vertices[link->from].id);
        keys[i][3] = htobe64(topo->vertices[link->to].id);
    }

    return memcmp(keys[0], keys[1], sizeof(keys[0]));
}

/* A link has a row for each direction only if they differ. */
static void braid_info_show_links(braid_report_t *report,
                                  const braid_topo_t *topo)
{
    unsigned order[BRAID_TOPO_MAX_LINKS], count = 0;

    for (unsigned i = 0; i < topo->num_links; i++) {
        unsigned reverse = i ^ 1;

        if ((braid_info_compare_links(&i, &reverse, (void *)topo) < 0) ||
            (braid_topo_peak(&topo->links[i].wire.speed) !=
             braid_topo_peak(&topo->links[reverse].wire.speed))) {
            order[count++] = i;
        }
    }

    qsort_r(order, count, sizeof(*order), braid_info_compare_links,
            (void *)topo);
    braid_report_begin_table(report, "links", "Links, in GB/s each way");
    for (unsigned i = 0; i < count; i++) {
        braid_info_show_link(report, topo, order[i]);
    }

    braid_report_end_table(report);
}

static braid_info_gain_t braid_info_gain(const braid_topo_t *topo,
                                         unsigned source, unsigned target)
{
    braid_info_pair_t pair = {.source = source, .target = target};
    braid_info_gain_t gain = {0};

    braid_info_plan_pair(topo, &pair);
    gain.stock_mb_per_s = lround(pair.stock_bytes_per_s / 1e6);
    gain.braid_mb_per_s = lround(pair.bytes_per_s / 1e6);
    gain.origin         = pair.origin;
    for (unsigned i = 0; i < pair.plan.num_candidates; i++) {
        gain.rails[pair.plan.candidates[i].path.kind] += pair.shares[i] > 0;
    }

    return gain;
}

/* Prints a set as 1,3-5. */
static void braid_info_show_targets(braid_report_t *report, uint64_t targets)
{
    ucs_string_buffer_t text;
    unsigned i;

    ucs_string_buffer_init(&text);
    ucs_for_each_bit(i, targets) {
        int follows  = UCS_BIT_GET(targets << 1, i);
        int precedes = UCS_BIT_GET(targets >> 1, i);

        if (!follows || !precedes) {
            ucs_string_buffer_appendf(&text, "%u%c", i, precedes ? '-' : ',');
        }
    }

    ucs_string_buffer_rtrim(&text, ",");
    braid_report_text(report, "target", "To", "%s",
                      ucs_string_buffer_cstr(&text));
    ucs_string_buffer_cleanup(&text);
}

static void braid_info_show_gains(braid_report_t *report,
                                  const braid_topo_t *topo, unsigned source)
{
    braid_info_gain_t gains[BRAID_TOPO_MAX_GPUS];
    uint64_t shown = UCS_BIT(source), alike;

    for (unsigned i = 0; i < topo->num_gpus; i++) {
        gains[i] = braid_info_gain(topo, source, i);
    }

    for (unsigned i = 0; i < topo->num_gpus; i++) {
        const braid_info_gain_t *gain = &gains[i];

        if (shown & UCS_BIT(i)) {
            continue;
        }

        braid_report_number(report, "source", "From", 0, source);
        if (report->json) {
            braid_report_number(report, "target", "To", 0, i);
        } else {
            alike = 0;
            for (unsigned j = i; j < topo->num_gpus; j++) {
                alike |= memcmp(gain, &gains[j], sizeof(*gain)) ? 0 :
                                                                  UCS_BIT(j);
            }

            braid_info_show_targets(report, alike & ~shown);
            shown |= alike;
        }

        braid_report_number(report, "stock_gb_per_s", "Stock", 1,
                            gain->stock_mb_per_s / 1e3);
        braid_report_number(report, "braid_gb_per_s", "braid", 1,
                            gain->braid_mb_per_s / 1e3);
        braid_report_text(report, "origin", "Speed is", "%s",
                          braid_origin_names[gain->origin]);
        braid_report_number(report, "gain", "Gain", 2,
                            (double)gain->braid_mb_per_s /
                                    gain->stock_mb_per_s);
        for (unsigned kind = 0; kind <= BRAID_RAIL_HOST; kind++) {
            braid_report_number(report, braid_rail_names[kind],
                                braid_rail_names[kind], 0, gain->rails[kind]);
        }

        braid_report_end_row(report);
    }
}

void braid_info_show_node(braid_report_t *report, const braid_topo_t *topo)
{
    braid_info_show_gpus(report, topo);
    braid_info_show_numa(report, topo);
    braid_info_show_links(report, topo);
    braid_report_begin_table(report, "pairs",
                             "Expected GB/s of large messages, and the number "
                             "of rails of each kind");
    for (unsigned i = 0; (i < topo->num_gpus) && !topo->links_unknown; i++) {
        /* Of a denied GPU's links, only those to allowed GPUs are known. */
        if (!topo->vertices[topo->gpus[i].vertex].hidden) {
            braid_info_show_gains(report, topo, i);
        }
    }

    braid_report_end_table(report);
}
