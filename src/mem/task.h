/*
 * Driver calls that take long but do not stall, such as those that make or map
 * a ring. Where no transfer has to wait for them, they are made one at a time
 * on another thread. The caller keeps a task until it has completed. Calls need
 * the engine's lock, unless noted.
 */
#ifndef BRAID_TASK_H_
#define BRAID_TASK_H_

#include "base/completion.h"
#include "copy/context.h"

#include <pthread.h>

typedef struct braid_task {
    braid_completion_t comp;
    braid_context_t *context;
    /* It runs with the context entered, but perhaps without the lock. */
    ucs_status_t (*run)(struct braid_task *task);
} braid_task_t;

typedef struct {
    ucs_list_link_t waiting;
    braid_task_t *running;
    _Atomic unsigned count; /* of both; it may be read without the lock */
    int has_thread;
    pthread_t thread;
    braid_error_t result; /* the thread sets this, and then the next */
    _Atomic int is_over;
} braid_tasks_t;

ucs_status_t braid_task_start(braid_tasks_t *tasks, braid_task_t *task,
                              int in_background);

unsigned braid_task_progress(braid_tasks_t *tasks);

void braid_task_finish_all(braid_tasks_t *tasks);

/* Tells whether this is the thread that runs tasks. It needs no lock. */
int braid_task_is_caller(void);

#endif
