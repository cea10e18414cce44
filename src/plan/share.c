#include "plan/share.h"

#include "plan/tuning.h"

#include <ucs/arch/bitops.h>
#include <ucs/sys/math.h>

#define BRAID_SHARE_ALIGNMENT 4096

/* One rail's part in the sharing */
typedef struct {
    const braid_meter_t *meter;
    size_t min_room;
    double busy_s;  /* until its chunks in flight have arrived */
    double chunk;   /* the size that it prefers */
    double window;  /* the backlog that keeps it busy */
    double lead_s;  /* until new bytes arrive at its full rate, if it is idle */
    double ready_s; /* the same, as it stands */
    double share;   /* of the queue */
} braid_share_t;

/*
 * A rail with a ring ends one chunk's time after its first hop does, and pays a
 * fixed cost for each chunk. The sum is least where the size of a chunk is the
 * geometric mean of the rail's part and of what it moves in that cost. The
 * second hop never catches up, so the size is kept to the end of the round.
 * Sizes follow the planned speed: smaller chunks would slow a slow rail more.
 */
static void braid_share_size(const braid_sched_t *sched, unsigned index,
                             double duration_s, double cost_factor,
                             double now_s, braid_share_t *share)
{
    const braid_rail_t *rail   = &sched->set.rails[index];
    const braid_meter_t *meter = &sched->rails[index].meter;
    int by_kernel              = rail->path.hops[0].use_kernel ||
                    rail->path.hops[meter->num_hops - 1].use_kernel;
    double cost_s = cost_factor * (by_kernel ? BRAID_SHARE_KERNEL_COST_S :
                                               BRAID_SHARE_CHUNK_COST_S);
    double age_s  = fmin(now_s - sched->round_s, BRAID_SHARE_MAX_HORIZON_S);
    double rate   = meter->planned_bytes_per_s;

    *share = (braid_share_t){.meter    = meter,
                             .min_room = rail->min_room,
                             .lead_s   = meter->latency_s};
    if (meter->num_hops > 1) {
        share->chunk  = rate * ((cost_factor * BRAID_SHARE_CPU_COST_S) +
                               sqrt((age_s + duration_s) * cost_s));
        share->chunk  = fmin(fmax(share->chunk, 2 * BRAID_MIN_CHUNK_BYTES),
                             sched->rails[index].max_chunk);
        share->window = (BRAID_SHARE_DEPTH * share->chunk) +
                        (BRAID_SHARE_LATENCIES * rate * meter->latency_s);
        share->lead_s += share->chunk / meter->bytes_per_s;
    } else {
        /* The link stands idle between two kernels, so they are fewer. */
        double horizon_s = duration_s * (by_kernel ?
                                                 BRAID_SHARE_KERNEL_HORIZON :
                                                 BRAID_SHARE_HORIZON);

        share->window = rate * fmin(fmax(horizon_s, BRAID_SHARE_MIN_HORIZON_S),
                                    BRAID_SHARE_MAX_HORIZON_S);
        share->chunk  = share->window / BRAID_SHARE_DEPTH;
    }

    share->window  = fmax(share->window, rail->min_room);
    share->busy_s  = meter->backlog ? fmax(meter->finish_s - now_s, 1e-9) : 0;
    share->ready_s = fmax(share->busy_s, share->lead_s);
}

/* A shorter chunk would gain less than the forecast is off by. */
static double braid_share_least(const braid_share_t *share)
{
    return fmax(BRAID_MIN_CHUNK_BYTES,
                share->meter->bytes_per_s * BRAID_SHARE_MARGIN_S / 2);
}

/* Sets the shares. Returns the rails whose share is large enough to matter. */
static uint32_t braid_share_divide(braid_share_t *shares, uint32_t rails,
                                   unsigned main_rail, size_t queued)
{
    for (;;) {
        double bytes = queued, rate = 0, worst_margin = 0;
        int worst = -1;
        unsigned i;

        ucs_for_each_bit(i, rails) {
            bytes += shares[i].ready_s * shares[i].meter->bytes_per_s;
            rate += shares[i].meter->bytes_per_s;
        }

        ucs_for_each_bit(i, rails) {
            braid_share_t *share = &shares[i];
            double least = share->meter->backlog ? BRAID_MIN_CHUNK_BYTES :
                                                   braid_share_least(share);

            least        = (i == main_rail) ? 0 : fmin(least, queued);
            share->share = ((bytes / rate) - share->ready_s) *
                           share->meter->bytes_per_s;
            if (share->share - least < worst_margin) {
                worst_margin = share->share - least;
                worst        = i;
            }
        }

        if ((worst < 0) || ucs_is_pow2(rails)) {
            return rails;
        }
        rails &= ~UCS_BIT(worst);
    }
}

/* A rail with a ring ends as much later as its longest chunk is too long. */
static double braid_share_num_chunks(const braid_share_t *share)
{
    double count = share->share / share->chunk;

    return fmax(1, (share->meter->num_hops > 1) ? ceil(count) : round(count));
}

/* The last bytes are dealt out as late as can be, when most is known. */
static int braid_share_has_room(const braid_share_t *share, int is_alone)
{
    return (share->meter->backlog < share->window) &&
           (is_alone || (braid_share_num_chunks(share) > 1) ||
            (share->meter->backlog < share->min_room) ||
            (share->busy_s < share->lead_s + BRAID_SHARE_MARGIN_S));
}

/* Cuts near the wanted size, but leaves no small rest of the message. */
static size_t braid_share_cut(const braid_share_request_t *request,
                              double wanted, size_t max_chunk)
{
    size_t length = fmin(fmax(wanted, BRAID_MIN_CHUNK_BYTES), max_chunk);
    size_t excess = (request->address + length) % BRAID_SHARE_ALIGNMENT;
    size_t rest   = ucs_max(length / 4, BRAID_MIN_CHUNK_BYTES);

    if (request->length <= ucs_min(max_chunk, length + rest)) {
        return request->length;
    }
    return (excess < length) ? (length - excess) : length;
}

/* A slow rail's chunks cost the CPU as much as others. It gains little by its
 * last moments, and may make all late. */
static void braid_share_size_all(const braid_sched_t *sched, uint32_t rails,
                                 const braid_share_request_t *request,
                                 braid_share_t *shares)
{
    const braid_meter_t *main_meter = &sched->rails[request->main_rail].meter;
    double factor = fmax(1, ucs_popcount(rails) / BRAID_SHARE_CHEAP_RAILS);
    double bytes = sched->queued, rate = 0;
    unsigned i;

    ucs_for_each_bit(i, rails) {
        bytes += sched->rails[i].meter.backlog;
        rate += sched->rails[i].meter.bytes_per_s;
    }
    ucs_for_each_bit(i, rails) {
        double part = fmin(1, sched->rails[i].meter.planned_bytes_per_s /
                                      main_meter->planned_bytes_per_s);

        braid_share_size(sched, i, bytes / rate, factor / sqrt(part),
                         request->now_s, &shares[i]);
        shares[i].ready_s += BRAID_SHARE_MARGIN_S * (1 - part);
    }
}

size_t braid_share_claim(const braid_sched_t *sched,
                         const braid_share_request_t *request, unsigned *rail_p)
{
    const braid_sched_rail_t *main_rail = &sched->rails[request->main_rail];
    int is_shared                       = sched->set.extra &&
                    (request->length >= BRAID_MIN_CHUNK_BYTES);
    uint32_t rails = UCS_BIT(request->main_rail) |
                     (is_shared ? request->extras : 0);
    int is_alone = ucs_is_pow2(rails), best = -1;
    braid_share_t shares[BRAID_RAILSET_MAX];
    double wanted;
    unsigned i;

    *rail_p = request->main_rail;
    if (!is_shared && (main_rail->meter.num_hops == 1)) {
        return braid_share_cut(request, main_rail->max_chunk,
                               main_rail->max_chunk);
    }

    braid_share_size_all(sched, rails, request, shares);
    rails = braid_share_divide(shares, rails, request->main_rail,
                               sched->queued);

    /* The first to run dry goes next; in a tie, one that starts late. */
    ucs_for_each_bit(i, rails & ~request->full) {
        if (braid_share_has_room(&shares[i], is_alone) &&
            ((best < 0) || (shares[i].busy_s < shares[best].busy_s) ||
             ((shares[i].busy_s == shares[best].busy_s) &&
              (best == (int)request->main_rail)))) {
            best = i;
        }
    }
    if (best < 0) {
        return 0;
    }

    /* The chunks of a share are equal, so that its last is not small either. */
    *rail_p = best;
    wanted  = shares[best].share / braid_share_num_chunks(&shares[best]);
    return braid_share_cut(request,
                           fmax(wanted, braid_share_least(&shares[best])),
                           sched->rails[best].max_chunk);
}
