/*
 * An emulated node as its file describes it. It holds no pointers, so it can
 * live in shared memory; the launcher fills it in and after that it is
 * constant.
 */
#ifndef EMU_NODE_H_
#define EMU_NODE_H_

#include "base/pci.h"

#define EMU_MAX_VERTICES 32
#define EMU_MAX_DEVICES  64
#define EMU_MAX_LINKS    192
#define EMU_MAX_HOPS     6
#define EMU_NONE         (-1)

/* Rates are in GB/s, which is also bytes per nanosecond. */

typedef enum {
    EMU_VERTEX_CPU, /* a NUMA node */
    EMU_VERTEX_GPU, /* a package: its partitions share links and engines */
    EMU_VERTEX_SWITCH
} emu_vertex_kind_t;

typedef enum {
    EMU_LINK_PCIE,
    EMU_LINK_FABRIC, /* the vendor's own GPU interconnect */
    EMU_LINK_SYSTEM, /* between CPUs, or within a package */
    EMU_LINK_MEMORY, /* a GPU's own memory: reads and writes both count */
    EMU_LINK_BOTH    /* the limit on the two directions of a link together */
} emu_link_kind_t;

typedef enum {
    EMU_ENGINE_DMA,
    EMU_ENGINE_KERNEL,
    EMU_ENGINE_LAST
} emu_engine_t;

typedef struct {
    char name[16];
    emu_vertex_kind_t kind;
    braid_pci_t pci; /* of a GPU or a fabric switch */
    int cpu;         /* the nearest CPU vertex */
    int memory;      /* a GPU's EMU_LINK_MEMORY */
} emu_vertex_t;

/* One direction */
typedef struct {
    int from, to;
    emu_link_kind_t kind;
    int lanes;
    int generation;
    int both; /* its EMU_LINK_BOTH, if it has one */
    double gbps;
    double engine_gbps[EMU_ENGINE_LAST]; /* the most that one copy reaches */
} emu_link_t;

typedef struct {
    int is_peer; /* one GPU can map the other's memory */
    int num_links;
    int links[EMU_MAX_HOPS];
} emu_route_t;

typedef struct {
    int vertex;
    int num_siblings; /* partitions of its package, itself included */
    braid_pci_t pci;
} emu_device_t;

/* The numeric settings of a node file; docs/emulator.md explains them. */
/* clang-format off */
#define EMU_MODEL_SETTINGS(_) \
    _(major) _(minor) _(units) _(unit_threads) _(engines) _(fabric_ports) \
    _(memory_mib) _(context_mib) _(copy_gbps) _(kernel_gbps) _(block_gbps) \
    _(far_block_gbps) _(pageable_in_gbps) _(pageable_out_gbps) _(pin_gbps) \
    _(call_us) _(copy_call_us) _(signal_call_us) _(launch_call_us) \
    _(map_call_us) _(context_call_us) _(queue_us) _(start_us) _(peer_start_us) \
    _(signal_us) _(wait_us) _(switch_us) _(fabric_forwards) _(all_peers) \
    _(pci_vendor) _(pci_device)

/* Those that a file may leave out, with the values that they then have */
#define EMU_MODEL_OPTIONS(_) \
    _(bound_engines, 0) _(kernel_share, 1) _(pcie_read_share, 1) \
    _(host_start_us, 2) _(ended_call_us, 1.3) _(peer_map_gbps, 1e6) \
    _(compile_call_us, 0) _(nvml_start_us, 0) _(nvml_call_us, 0)
/* clang-format on */

#define EMU_MODEL_FIELD(_name, ...) double _name;
typedef struct {
    EMU_MODEL_SETTINGS(EMU_MODEL_FIELD)
    EMU_MODEL_OPTIONS(EMU_MODEL_FIELD)
} emu_model_t;

typedef struct {
    char name[64];
    char vendor[16]; /* the folder of stand-in libraries */
    char product[64];
    char label[16]; /* of its figures: "emulated" or "split GPU" */
    emu_model_t model;
    int num_vertices, num_links, num_devices;
    emu_vertex_t vertices[EMU_MAX_VERTICES];
    emu_link_t links[EMU_MAX_LINKS];
    emu_device_t devices[EMU_MAX_DEVICES];
    emu_route_t routes[EMU_MAX_VERTICES][EMU_MAX_VERTICES];
} emu_node_t;

/* These return an index, or EMU_NONE. */
int emu_node_vertex(const emu_node_t *node, const char *name);
int emu_node_link(const emu_node_t *node, int from, int to);

/* The number of CPUs before a vertex, which is a CPU's NUMA index */
int emu_node_numa(const emu_node_t *node, int vertex);

/* The link by which a vertex reaches its CPU: the first of several, or NULL */
const emu_link_t *emu_node_uplink(const emu_node_t *node, int vertex);

#endif
