/*
 * Runs the plugin's own scheduler on a get, over rails that keep given speeds
 * and with a CPU that is never late. Pure, and the caller owns all memory.
 */
#ifndef BRAID_SIMULATE_H_
#define BRAID_SIMULATE_H_

#include "plan/sched.h"

#define BRAID_SIMULATE_MAX_CHUNKS 1024 /* in flight */

typedef struct {
    unsigned rail;
    size_t length;
    double departed_s, arrival_s;
} braid_simulate_chunk_t;

typedef struct {
    braid_sched_t sched;
    braid_choice_t choice;
    double now_s;

    /* The caller may change these two. At a speed of 0, a rail's chunks fail.
     */
    double bytes_per_s[BRAID_RAILSET_MAX];
    uint32_t contended;

    size_t carried[BRAID_RAILSET_MAX];
    double free_s[BRAID_RAILSET_MAX];
    unsigned num_chunks;
    braid_simulate_chunk_t chunks[BRAID_SIMULATE_MAX_CHUNKS];
} braid_simulation_t;

/* Each rail starts with its part of the planned flow as its speed. */
void braid_simulate_init(braid_simulation_t *simulation,
                         const braid_railset_t *set);

/* Returns how long a message takes, or infinity if no rail can carry it. */
double braid_simulate_message(braid_simulation_t *simulation, uint64_t address,
                              size_t length);

#endif
