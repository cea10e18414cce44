/*
 * What all unit tests share: cmocka, a seeded generator, and the graphs of
 * well-known nodes. The caller destroys a graph. Single-threaded.
 */
#ifndef BRAID_UNIT_H_
#define BRAID_UNIT_H_

#include "plan/railset.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

/* Below the bound. The sequence is fixed unless BRAID_TEST_SEED is set. */
uint64_t braid_unit_random(uint64_t bound);

/* AMD nodes are written out as a KFD tree and read back. */
braid_topo_t *braid_unit_node(const char *name);

/* Connects the GPUs to a host with one NUMA node a socket, and no PCI tree. */
void braid_unit_add_host(braid_topo_t *topo, unsigned sockets);

/* Returns a size below 2^max_bits + 2, of any magnitude, often near a power. */
size_t braid_unit_random_size(unsigned max_bits);

/* Asks for the rails of a get between plain buffers on two GPUs of the graph,
 * in a job that sees all. The list of GPUs lasts until the next call. */
braid_railset_request_t braid_unit_request(const braid_topo_t *topo,
                                           unsigned local, unsigned remote);

/* Makes the rails for a random request, on a node whose graph is never freed.
 */
void braid_unit_random_rails(braid_railset_request_t *request,
                             braid_railset_t *set);

#endif
