/*
 * Measures the speed and latency that a rail really shows, and forecasts when
 * its chunks will have arrived. Pure: the scheduler owns one for each rail.
 */
#ifndef BRAID_METER_H_
#define BRAID_METER_H_

#include "plan/railset.h"

typedef struct {
    unsigned num_hops;
    double planned_bytes_per_s, planned_latency_s;
    double bytes_per_s, latency_s;
    double sum_bytes, sum_s; /* of recent chunks; the older, the less weight */
    double sample_s;         /* when a chunk last told of the speed */
    unsigned num_samples;    /* how many have */

    size_t backlog; /* bytes in flight */
    size_t total;   /* bytes that have ever left */
    double busy_since_s;
    double finish_s;  /* when the backlog should have arrived */
    double arrival_s; /* when the last chunk did */
} braid_meter_t;

void braid_meter_init(braid_meter_t *meter, const braid_rail_t *rail);

/* Goes back to the planned speed. */
void braid_meter_reset(braid_meter_t *meter, double now_s);

void braid_meter_depart(braid_meter_t *meter, size_t length, double now_s);

/* If the chunk has failed or was held up, it is not timed. */
void braid_meter_arrive(braid_meter_t *meter, size_t length, int is_timed,
                        double departed_s, double now_s);

#endif
