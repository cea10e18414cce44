/* Requests for rails, which the tests of the planner share. */
#include "unit.h"

#include <ucs/sys/math.h>

size_t braid_unit_random_size(unsigned max_bits)
{
    size_t power = UCS_BIT(1 + braid_unit_random(max_bits));

    return braid_unit_random(2) ? (power - 1 + braid_unit_random(3)) :
                                  (1 + braid_unit_random(power));
}

braid_railset_request_t braid_unit_request(const braid_topo_t *topo,
                                           unsigned local, unsigned remote)
{
    static braid_pci_t gpus[BRAID_TOPO_MAX_GPUS];

    for (unsigned i = 0; i < topo->num_gpus; ++i) {
        gpus[i] = topo->gpus[i].pci;
    }
    return (braid_railset_request_t){.topo        = topo,
                                     .local       = {gpus[local],
                                                     BRAID_MEMORY_EXPORTABLE, 1},
                                     .remote      = {gpus[remote],
                                                     BRAID_MEMORY_EXPORTABLE, 1},
                                     .kinds       = UCS_MASK(BRAID_RAIL_BOUNCE),
                                     .num_cores   = 1,
                                     .gpus        = gpus,
                                     .num_gpus    = topo->num_gpus,
                                     .num_visible = topo->num_gpus};
}

static void braid_unit_random_end(braid_railset_end_t *end, int may_be_host)
{
    static const braid_memory_kind_t kinds[] = {BRAID_MEMORY_EXPORTABLE,
                                                BRAID_MEMORY_EXPORTABLE,
                                                BRAID_MEMORY_PRIVATE,
                                                BRAID_MEMORY_MANAGED,
                                                BRAID_MEMORY_PINNED,
                                                BRAID_MEMORY_PAGEABLE};

    end->kind     = kinds[braid_unit_random(may_be_host ? 6 : 4)];
    end->is_plain = (end->kind == BRAID_MEMORY_EXPORTABLE) &&
                    braid_unit_random(4);
    if (end->kind == BRAID_MEMORY_PAGEABLE) {
        end->gpu = BRAID_PCI_NONE;
    }
}

void braid_unit_random_rails(braid_railset_request_t *request,
                             braid_railset_t *set)
{
    static const char *names[] = {"v100-mesh4", "dgx1v", "pcie4", "mi250x8",
                                  "mi300x8"};
    static braid_topo_t *nodes[ucs_static_array_size(names)];
    unsigned node = braid_unit_random(ucs_static_array_size(names));
    const braid_topo_t *topo;
    braid_plan_t plan;

    nodes[node] = nodes[node] ?: braid_unit_node(names[node]);
    topo        = nodes[node];
    *request    = braid_unit_request(topo, braid_unit_random(topo->num_gpus),
                                     braid_unit_random(topo->num_gpus));
    braid_unit_random_end(&request->local, 1);
    braid_unit_random_end(&request->remote, 0);
    request->is_put                = braid_unit_random(2);
    request->is_time_sliced        = braid_unit_random(2);
    request->stock_pulls_over_pcie = braid_unit_random(2);
    request->num_cores             = 1 + braid_unit_random(3);
    request->num_visible           = 1 + braid_unit_random(topo->num_gpus);
    if (braid_unit_random(4) == 0) {
        request->kinds = 1 + braid_unit_random(request->kinds);
    }
    if (braid_unit_random(8) == 0) {
        request->topo        = NULL;
        request->awaits_topo = 1;
    }
    braid_railset_make(request, &plan, set);
}
