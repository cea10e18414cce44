#include "mem/task.h"

#include "base/thread.h"
#include "node/watch.h"

static __thread int braid_task_is_this_thread;

static void braid_task_run(braid_tasks_t *tasks)
{
    braid_task_t *task = tasks->running;
    ucs_status_t status;

    status = (task->context->state == BRAID_CONTEXT_ALIVE) ?
                     braid_gpu.ops->enter(task->context->handle) :
                     braid_fail(UCS_ERR_NO_DEVICE, "the GPU was reset");
    if (status == UCS_OK) {
        status = task->run(task);
        braid_gpu.ops->leave();
    }

    braid_error_save(&tasks->result, status);
    tasks->is_over = 1;
    braid_watch_poke();
}

static void *braid_task_thread(void *tasks)
{
    braid_task_is_this_thread = 1;
    braid_task_run(tasks);
    return NULL;
}

static void braid_task_start_next(braid_tasks_t *tasks)
{
    if ((tasks->running != NULL) || ucs_list_is_empty(&tasks->waiting)) {
        return;
    }

    tasks->running    = ucs_list_extract_head(&tasks->waiting, braid_task_t,
                                              comp.list);
    tasks->has_thread = braid_context_is_alive(tasks->running->context) &&
                        (braid_thread_start(&tasks->thread, braid_task_thread,
                                            tasks, "braid-task") == UCS_OK);
    if (!tasks->has_thread) {
        braid_task_run(tasks);
    }
}

ucs_status_t braid_task_start(braid_tasks_t *tasks, braid_task_t *task,
                              int in_background)
{
    braid_pass_t *pass = task->context->table->pass;
    ucs_status_t status;

    if (in_background && (task->context->handle != NULL) && !pass->is_closing) {
        ++tasks->count;
        ucs_list_add_tail(&tasks->waiting, &task->comp.list);
        braid_task_start_next(tasks);
        return UCS_INPROGRESS;
    }

    status = braid_context_enter(task->context);
    if (status == UCS_OK) {
        status = task->run(task);
        braid_context_leave(task->context);
    }
    braid_pass_note_set_up(pass);
    return status;
}

static void braid_task_finish(braid_tasks_t *tasks)
{
    braid_task_t *task = tasks->running;

    if (tasks->has_thread) {
        pthread_join(tasks->thread, NULL);
    }
    tasks->running = NULL;
    tasks->is_over = 0;
    task->comp.func(&task->comp, braid_error_restore(&tasks->result));
    --tasks->count;
    braid_task_start_next(tasks);
}

unsigned braid_task_progress(braid_tasks_t *tasks)
{
    if (!tasks->is_over) {
        return 0;
    }

    braid_task_finish(tasks);
    return 1;
}

void braid_task_finish_all(braid_tasks_t *tasks)
{
    while (tasks->running != NULL) {
        braid_task_finish(tasks);
    }
}

int braid_task_is_caller(void)
{
    return braid_task_is_this_thread;
}
