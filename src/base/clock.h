/*
 * The clock, and the times of a pass of progress. The engine owns the pass, and
 * its lock guards it. Times are in seconds, and alike in all processes.
 */
#ifndef BRAID_CLOCK_H_
#define BRAID_CLOCK_H_

#include <math.h>
#include <time.h>

typedef enum {
    BRAID_CALLER_OTHER,
    BRAID_CALLER_UCX,   /* progress, on the application's thread */
    BRAID_CALLER_HELPER /* the helper thread, with the application away */
} braid_caller_t;

typedef struct {
    braid_caller_t caller; /* of the pass that is under way */
    double now_s;          /* when the last pass began */
    double due_s;          /* when the next is needed; infinite while idle */
    double set_up_s;       /* when a pass last stopped to set something up */
    int is_closing;        /* the engine starts no more copies */
} braid_pass_t;

static inline double braid_clock_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + (now.tv_nsec * 1e-9);
}

/* Asks for the next pass by that time, or at once if it is 0. */
static inline void braid_pass_due(braid_pass_t *pass, double due_s)
{
    pass->due_s = (due_s < pass->due_s) ? due_s : pass->due_s;
}

/* Chunks that were in flight until now tell nothing of their rails' speed. */
static inline void braid_pass_note_set_up(braid_pass_t *pass)
{
    pass->set_up_s = braid_clock_s();
}

#endif
