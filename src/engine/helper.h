/*
 * The engine's lock, and the thread that makes progress while the application
 * does not. The thread sleeps while there is nothing to do. These calls are
 * made without the lock; helper.c also has engine.h's calls for progress.
 */
#ifndef BRAID_HELPER_H_
#define BRAID_HELPER_H_

#include "engine/engine.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t mutex;
    pthread_t thread;
    _Atomic int stop;
    _Atomic double due_s;  /* the pass's, for use without the lock */
    _Atomic double seen_s; /* when the application last made progress */
    double asleep_until_s; /* 0 unless it has to be woken for new work */
} braid_helper_t;

ucs_status_t braid_helper_start(braid_engine_t *engine);

void braid_helper_stop(braid_engine_t *engine);

int braid_helper_caller_has_lock(void);

#endif
