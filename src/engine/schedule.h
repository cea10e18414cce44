/*
 * Drives the scheduler of each active flow: tells it how things stand, and
 * sends off the chunks that it cuts. Calls need the engine's lock.
 */
#ifndef BRAID_SCHEDULE_H_
#define BRAID_SCHEDULE_H_

#include "engine/transfer.h"

unsigned braid_schedule_progress(braid_engine_t *engine);

#endif
