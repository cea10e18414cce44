#include "tools/info/names.h"

#include <stdio.h>

static braid_info_name_t braid_info_name(const char *prefix, int first,
                                         int last)
{
    braid_info_name_t name;

    snprintf(name.text, sizeof(name.text), (last > first) ? "%s%d-%d" : "%s%d",
             prefix, first, last);
    return name;
}

braid_info_name_t braid_info_vertex_name(const braid_topo_t *topo,
                                         unsigned vertex)
{
    braid_vertex_kind_t kind = topo->vertices[vertex].kind;
    unsigned first = 0, count = 0;

    if (kind == BRAID_VERTEX_FABRIC) {
        return (braid_info_name_t){"switch"};
    } else if (kind != BRAID_VERTEX_GPU) {
        for (unsigned i = 0; i < topo->num_vertices; i++) {
            first += (topo->vertices[i].kind == kind) &&
                     (topo->vertices[i].id < topo->vertices[vertex].id);
        }

        return braid_info_name((kind == BRAID_VERTEX_CPU) ? "cpu" : "pcie",
                               first, 0);
    }

    for (unsigned i = 0; i < topo->num_gpus; i++) {
        if ((topo->gpus[i].vertex == vertex) && (count++ == 0)) {
            first = i;
        }
    }

    return braid_info_name("gpu", first, first + count - 1);
}

braid_info_name_t braid_info_place_name(const braid_topo_t *topo,
                                        braid_topo_place_t place)
{
    return (place.numa_node >= 0) ?
                   braid_info_name("numa", place.numa_node, 0) :
                   braid_info_vertex_name(topo, place.vertex);
}

braid_info_name_t braid_info_ring_name(const braid_topo_t *topo,
                                       const braid_plan_path_t *rail)
{
    switch (rail->kind) {
    case BRAID_RAIL_RELAY:
        return braid_info_name("gpu", braid_topo_find_gpu(topo, rail->via), 0);
    case BRAID_RAIL_HOST:
        return braid_info_name("numa", rail->numa_node, 0);
    default:
        return (braid_info_name_t){""};
    }
}
