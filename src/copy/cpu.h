/*
 * Copies between pageable memory and a host ring. Progress makes them, and so
 * do threads on any spare cores of the rank's binding, which sleep while idle.
 * Calls need the engine's lock, which those threads never take.
 */
#ifndef BRAID_CPU_H_
#define BRAID_CPU_H_

#include "copy/copy.h"
#include "plan/tuning.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t mutex; /* guards the two lists */
    pthread_cond_t wanted;
    ucs_list_link_t waiting;
    ucs_list_link_t copied;
    _Atomic unsigned num_waiting;
    _Atomic unsigned num_copied;
    _Atomic unsigned num_awake;
    _Atomic int stop;

    unsigned num_copies;
    int is_started;
    unsigned num_threads;
    pthread_t threads[BRAID_CPU_MAX_THREADS];
} braid_cpu_t;

void braid_cpu_init(braid_cpu_t *cpu);

void braid_cpu_cleanup(braid_cpu_t *cpu);

/* Returns how many cores will copy. The first call starts the threads. */
unsigned braid_cpu_count(braid_cpu_t *cpu);

ucs_status_t braid_cpu_start(braid_cpu_t *cpu, braid_copy_t *copy);

unsigned braid_cpu_progress(braid_cpu_t *cpu);

#endif
