/*
 * How every operation ends. A call that is given a completion returns either
 * the final status, or UCS_INPROGRESS. Only then is the function called: once,
 * later, and with the engine's lock. An error comes with its braid_reason().
 */
#ifndef BRAID_COMPLETION_H_
#define BRAID_COMPLETION_H_

#include <ucs/datastruct/list.h>
#include <ucs/type/status.h>

typedef struct braid_completion {
    void (*func)(struct braid_completion *comp, ucs_status_t status);
    ucs_list_link_t list; /* for whoever has the operation in hand */
} braid_completion_t;

/* Takes a completion off its list, and calls it. */
static inline void braid_complete(braid_completion_t *comp, ucs_status_t status)
{
    ucs_list_del(&comp->list);
    comp->func(comp, status);
}

static inline void braid_complete_all(ucs_list_link_t *list,
                                      ucs_status_t status)
{
    while (!ucs_list_is_empty(list)) {
        braid_complete(ucs_list_head(list, braid_completion_t, list), status);
    }
}

/* Takes what a call has returned, so that one function handles both endings. */
static inline void braid_complete_if_over(braid_completion_t *comp,
                                          ucs_status_t status)
{
    if (status != UCS_INPROGRESS) {
        comp->func(comp, status);
    }
}

/* Moves all elements of a list to the end of another. */
static inline void braid_list_move(ucs_list_link_t *to, ucs_list_link_t *from)
{
    ucs_list_splice_tail(to, from);
    ucs_list_head_init(from);
}

#endif
