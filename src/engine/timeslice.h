/*
 * Which of two ranks has the use of a GPU that they share without MPS. It
 * stands still for 150 us whenever it changes process, so one rank should drive
 * both directions. Each shows its side in its mailbox, and both judge alike.
 * Calls need the engine's lock.
 */
#ifndef BRAID_TIMESLICE_H_
#define BRAID_TIMESLICE_H_

#include "engine/flow.h"

/* Counts a transfer of the flow, and tells whether the peer has the GPU. */
int braid_timeslice_count_transfer(const braid_flow_t *flow);

/* Call this before the scheduler hears that the chunk has arrived. */
void braid_timeslice_note_arrival(const braid_flow_t *flow, unsigned rail,
                                  double departed_s);

#endif
