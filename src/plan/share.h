/*
 * Shares a flow's queue among its rails, so that they all end together: which
 * rail claims the next chunk, and how much. Pure, and it changes nothing.
 */
#ifndef BRAID_SHARE_H_
#define BRAID_SHARE_H_

#include "plan/sched.h"

typedef struct {
    size_t length;      /* what is left of the message at the queue's head */
    uint64_t address;   /* where that goes; chunks end on its page boundaries */
    unsigned main_rail; /* it is ready, and takes what is too little to share */
    uint32_t extras;    /* further rails that are ready */
    uint32_t full;      /* those that take their shares, but have no slot now */
    double now_s;
} braid_share_request_t;

/* Returns how many bytes at the head of the queue the rail *rail_p claims, or 0
 * to wait until a chunk arrives. It is never 0 while nothing is in flight. */
size_t braid_share_claim(const braid_sched_t *sched,
                         const braid_share_request_t *request,
                         unsigned *rail_p);

#endif
