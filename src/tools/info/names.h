/*
 * Short names for the parts of a graph. They are returned by value, so that one
 * can stand in an argument list. Any thread may ask.
 */
#ifndef BRAID_INFO_NAMES_H_
#define BRAID_INFO_NAMES_H_

#include "plan/paths.h"

typedef struct {
    char text[BRAID_TOPO_NAME_MAX];
} braid_info_name_t;

/* gpu2; gpu0-5 for a package of partitions; cpu0, pcie1, switch */
braid_info_name_t braid_info_vertex_name(const braid_topo_t *topo,
                                         unsigned vertex);

/* The same, or numa1 */
braid_info_name_t braid_info_place_name(const braid_topo_t *topo,
                                        braid_topo_place_t place);

/* Where a rail keeps its ring: gpu2, numa0, or nothing */
braid_info_name_t braid_info_ring_name(const braid_topo_t *topo,
                                       const braid_plan_path_t *rail);

#endif
