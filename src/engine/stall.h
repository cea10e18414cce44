/*
 * Some driver calls stall: they wait for the application's kernels, and keep
 * the process's other threads out of the driver meanwhile. One would never
 * return if a kernel were waiting for a message. So braid makes them only at
 * safe moments, where the application or UCX is about to wait for the same
 * kernels: on that thread, and without the lock. This module handles frees and
 * engine.h's two moments. mapping.h has the others. Call it without the lock.
 */
#ifndef BRAID_STALL_H_
#define BRAID_STALL_H_

#include "engine/engine.h"

/* Has UCX tell braid of each free of GPU memory, on the thread that frees. */
void braid_stall_hook(braid_engine_t *engine);

void braid_stall_unhook(braid_engine_t *engine);

#endif
