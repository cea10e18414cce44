/*
 * Hands out runs of a ring's slots, as bit masks. It starts as zeros. Pure: the
 * ring owns it, and the time is an argument.
 */
#ifndef BRAID_SLOTS_H_
#define BRAID_SLOTS_H_

#include "plan/tuning.h"

#include <assert.h>
#include <stdint.h>

typedef struct {
    uint64_t used;
    uint64_t tainted; /* a dying peer may yet write to these */
    double tainted_until_s;
} braid_slots_t;

/* Returns the lowest run of that many allowed slots, or 0 if there is none. */
static inline uint64_t braid_slots_take(braid_slots_t *slots, unsigned count,
                                        uint64_t allowed, double now_s)
{
    uint64_t starts, run;

    assert((count > 0) && (count < BRAID_RING_SLOTS));
    if (now_s > slots->tainted_until_s) {
        slots->tainted = 0;
    }

    starts = allowed & ~(slots->used | slots->tainted);
    for (unsigned i = 1; i < count; ++i) {
        starts &= starts >> 1;
    }

    run = (starts & -starts) * ((1ull << count) - 1);
    slots->used |= run;
    return run;
}

static inline void braid_slots_give(braid_slots_t *slots, uint64_t run,
                                    int is_tainted, double now_s)
{
    assert((slots->used & run) == run);
    slots->used &= ~run;
    if (is_tainted) {
        slots->tainted |= run;
        slots->tainted_until_s = now_s + BRAID_RING_TAINT_S;
    }
}

#endif
