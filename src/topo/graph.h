/*
 * The link graph: one flat allocation that holds no pointer to other memory
 * but string constants. One thread builds it; after that any thread may read
 * it.
 */
#ifndef BRAID_TOPO_GRAPH_H_
#define BRAID_TOPO_GRAPH_H_

#include "base/pci.h"
#include "topo/topo.h"

#define BRAID_TOPO_MAX_GPUS     64
#define BRAID_TOPO_MAX_NUMA     64
#define BRAID_TOPO_MAX_VERTICES 128
#define BRAID_TOPO_MAX_LINKS    1024
#define BRAID_TOPO_MAX_PATHS    1024
#define BRAID_TOPO_NAME_MAX     64
#define BRAID_TOPO_WHY_MAX      256 /* for the reason why a file is refused */

#define BRAID_GB 1e9

/* From the least trusted to the most */
typedef enum {
    BRAID_ORIGIN_ASSUMED,
    BRAID_ORIGIN_REPORTED,
    BRAID_ORIGIN_MEASURED
} braid_origin_t;

typedef enum {
    BRAID_VERTEX_GPU,    /* a package, with all its partitions */
    BRAID_VERTEX_FABRIC, /* all the GPU switches, as one */
    BRAID_VERTEX_BRIDGE, /* a PCIe switch that GPUs share */
    BRAID_VERTEX_CPU     /* a socket */
} braid_vertex_kind_t;

/* What one large copy reaches */
typedef struct {
    double dma_bytes_per_s;
    double kernel_bytes_per_s;
    braid_origin_t origin;
} braid_topo_speed_t;

/* One direction of a bundle of links */
typedef struct {
    const char *name; /* of the technology */
    unsigned count;
    double rated_bytes_per_s;
    braid_origin_t rated_origin;
    braid_topo_speed_t speed;
} braid_topo_wire_t;

typedef struct {
    unsigned from;
    unsigned to;
    braid_topo_wire_t wire;
} braid_topo_link_t;

typedef struct {
    braid_vertex_kind_t kind;
    uint64_t id; /* PCI address, or the socket's number */

    /* The rest describes GPUs. */
    char model[BRAID_TOPO_NAME_MAX];
    int numa_node;          /* OS index of the nearest, or -1 */
    int hidden;             /* the driver denies it to this process */
    int forwards;           /* routes copies between other GPUs by itself */
    unsigned peer_engines;  /* copy engines for its GPU links; 0 if unknown */
    int shares_memory;      /* its memory is the CPU's memory */
    int bypasses_pcie;      /* port leads straight to the CPU */
    braid_topo_wire_t port; /* toward the host, if the driver describes it */
    uint8_t no_access[BRAID_TOPO_MAX_VERTICES]; /* peers that it cannot map */
} braid_topo_vertex_t;

/* A device as applications see it: a whole GPU or one partition */
typedef struct {
    braid_pci_t pci;
    unsigned vertex;
} braid_topo_gpu_t;

typedef struct {
    int os_index;
    unsigned vertex;
    uint64_t memory_bytes;
} braid_topo_numa_t;

/* Where data lies: in a GPU, or in one NUMA node of a CPU */
typedef struct {
    unsigned vertex;
    int numa_node; /* -1 in a GPU */
} braid_topo_place_t;

/* A copy that was timed from end to end */
typedef struct {
    braid_topo_place_t from;
    braid_topo_place_t to;
    braid_topo_speed_t speed;
    double latency_s;
} braid_topo_path_t;

struct braid_topo {
    int too_large;     /* something did not fit, so the graph is void */
    int links_unknown; /* there may be GPU links that the graph lacks */
    const char *note;  /* what the source of the graph left open, or NULL */
    unsigned num_gpus;
    unsigned num_numa;
    unsigned num_vertices;
    unsigned num_links;
    unsigned num_paths;
    braid_topo_gpu_t gpus[BRAID_TOPO_MAX_GPUS]; /* by PCI address */
    braid_topo_numa_t numa[BRAID_TOPO_MAX_NUMA];
    braid_topo_vertex_t vertices[BRAID_TOPO_MAX_VERTICES];
    braid_topo_link_t links[BRAID_TOPO_MAX_LINKS]; /* i ^ 1 is i's reverse */
    braid_topo_path_t paths[BRAID_TOPO_MAX_PATHS];
};

extern const char *braid_origin_names[];

/* Returns an empty graph, or NULL. */
braid_topo_t *braid_topo_create(void);

/* Returns the vertex of that kind and id, which is added if it is new. */
unsigned braid_topo_add_vertex(braid_topo_t *topo, braid_vertex_kind_t kind,
                               uint64_t id);

/* Adds a device, if it is new, and returns the vertex of its package. */
unsigned braid_topo_add_gpu(braid_topo_t *topo, braid_pci_t pci,
                            braid_pci_t package);

/* Links two vertices in both directions, unless they are linked already. */
void braid_topo_add_link(braid_topo_t *topo, unsigned a, unsigned b,
                         braid_topo_wire_t wire);

void braid_topo_add_numa(braid_topo_t *topo, int os_index, unsigned socket,
                         uint64_t memory_bytes);

/* A wire on which both engines are assumed to reach a part of the rating */
braid_topo_wire_t braid_topo_wire(const char *name, unsigned count,
                                  double rated_bytes_per_s,
                                  braid_origin_t origin, double efficiency);

/* A rating of 0 stands for an unknown one. */
braid_topo_wire_t braid_topo_pcie_wire(double rated_bytes_per_s);

/* These return -1 or NULL for what the graph lacks. */
int braid_topo_find_gpu(const braid_topo_t *topo, braid_pci_t pci);
int braid_topo_find_link(const braid_topo_t *topo, unsigned from, unsigned to);
const braid_topo_numa_t *braid_topo_find_numa(const braid_topo_t *topo,
                                              int os_index);

/* Whether the link joins GPUs to each other rather than to the host */
int braid_topo_is_peer_link(const braid_topo_t *topo,
                            const braid_topo_link_t *link);

/* How many peer links end at a vertex, counting each of a bundle */
unsigned braid_topo_count_peer_links(const braid_topo_t *topo, unsigned vertex);

/* The faster engine's speed */
double braid_topo_peak(const braid_topo_speed_t *speed);

#endif
