#include "plan/meter.h"

#include "plan/tuning.h"

#include <assert.h>

void braid_meter_init(braid_meter_t *meter, const braid_rail_t *rail)
{
    const braid_plan_hop_t *hops = rail->path.hops;

    *meter = (braid_meter_t){.num_hops            = braid_rail_num_hops(rail),
                             .planned_bytes_per_s = braid_plan_alone(
                                     &rail->path),
                             .latency_s = hops[0].latency_s};
    if (meter->num_hops > 1) {
        meter->latency_s = BRAID_METER_HAND_OVER *
                           (hops[0].latency_s + hops[1].latency_s);
    }
    meter->planned_latency_s = meter->latency_s;
    braid_meter_reset(meter, 0);
}

void braid_meter_reset(braid_meter_t *meter, double now_s)
{
    meter->bytes_per_s = meter->planned_bytes_per_s;
    meter->sum_s       = BRAID_METER_MEMORY_S / 2;
    meter->sum_bytes   = meter->sum_s * meter->bytes_per_s;
    meter->sample_s    = now_s;
}

void braid_meter_depart(braid_meter_t *meter, size_t length, double now_s)
{
    double copy_s  = length / meter->bytes_per_s;
    double alone_s = now_s + meter->latency_s + (meter->num_hops * copy_s);

    if (meter->backlog == 0) {
        meter->finish_s     = alone_s;
        meter->busy_since_s = now_s;
    } else {
        meter->finish_s = fmax(meter->finish_s + copy_s, alone_s);
    }
    meter->backlog += length;
    meter->total += length;
}

/* Only a chunk that queued behind another shows how fast the rail is. */
static void braid_meter_sample_speed(braid_meter_t *meter, size_t length,
                                     double now_s)
{
    double planned = meter->planned_bytes_per_s;
    double gap_s   = fmin(now_s - meter->arrival_s,
                          BRAID_METER_MAX_OUTLIER * length / meter->bytes_per_s);
    double kept    = BRAID_METER_MEMORY_S / (BRAID_METER_MEMORY_S + gap_s);

    ++meter->num_samples;
    meter->sum_bytes   = (kept * meter->sum_bytes) + length;
    meter->sum_s       = (kept * meter->sum_s) + gap_s;
    meter->sample_s    = now_s;
    meter->bytes_per_s = fmax(fmin(meter->sum_bytes / meter->sum_s, planned),
                              planned / BRAID_METER_MAX_SLOWDOWN);
}

/* Only a chunk that had the rail to itself shows how long it takes to start. */
static void braid_meter_sample_latency(braid_meter_t *meter, size_t length,
                                       double time_s)
{
    double copy_s    = meter->num_hops * length / meter->planned_bytes_per_s;
    double latency_s = time_s - copy_s;

    if ((latency_s > 0) && (copy_s < BRAID_METER_SETTLE_S) &&
        (latency_s < 2 * meter->planned_latency_s)) {
        meter->latency_s = fmin(latency_s,
                                BRAID_METER_MAX_DRIFT * meter->latency_s);
    }
}

void braid_meter_arrive(braid_meter_t *meter, size_t length, int is_timed,
                        double departed_s, double now_s)
{
    assert(length <= meter->backlog);
    if (!is_timed) {
        meter->busy_since_s = now_s;
    } else if (departed_s >= meter->arrival_s) {
        braid_meter_sample_latency(meter, length, now_s - departed_s);
    } else if ((length >= BRAID_MIN_CHUNK_BYTES) &&
               (meter->arrival_s >
                meter->busy_since_s + BRAID_METER_SETTLE_S)) {
        braid_meter_sample_speed(meter, length, now_s);
    }

    meter->backlog -= length;
    meter->arrival_s = now_s;
    meter->finish_s  = now_s + (meter->backlog / meter->bytes_per_s);
}
