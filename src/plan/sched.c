#include "plan/sched.h"

#include "plan/tuning.h"

#include <ucs/arch/bitops.h>
#include <ucs/sys/math.h>

#include <assert.h>

void braid_sched_init(braid_sched_t *sched, const braid_railset_t *set)
{
    *sched = (braid_sched_t){.set = *set};
    for (unsigned i = 0; i < set->count; ++i) {
        braid_meter_init(&sched->rails[i].meter, &set->rails[i]);
        sched->rails[i].max_chunk = set->rails[i].max_chunk;
    }
}

void braid_sched_queue(braid_sched_t *sched, int64_t num_bytes)
{
    assert((int64_t)sched->queued + num_bytes >= 0);
    sched->queued += num_bytes;
}

int braid_sched_update_round(braid_sched_t *sched, double now_s)
{
    if (sched->queued + sched->in_flight == 0) {
        sched->round_s = 0;
    } else if (sched->round_s == 0) {
        sched->round_s = now_s;
    }
    return sched->round_s != 0;
}

/* Takes a rail into use, unless it is in use or has to stay down. */
static void braid_sched_want(braid_sched_t *sched, unsigned index, double now_s)
{
    braid_sched_rail_t *rail = &sched->rails[index];
    uint32_t bit             = UCS_BIT(index);

    if (!((sched->opening | sched->ready) & bit) &&
        (rail->meter.backlog == 0) && (now_s >= rail->retry_s)) {
        sched->down &= ~bit;
        *((rail->meter.num_hops > 1) ? &sched->opening : &sched->ready) |= bit;
        braid_meter_reset(&rail->meter, now_s);
    } else if (now_s > rail->meter.sample_s + BRAID_METER_STALE_S) {
        braid_meter_reset(&rail->meter, now_s);
    }
}

/* A transfer waits for its own ends' rings, but never for a third process. */
int braid_sched_main_rail(braid_sched_t *sched,
                          const uint32_t tiers[BRAID_CHOICE_TIERS],
                          double now_s)
{
    unsigned i;

    for (unsigned tier = 0; tier < BRAID_CHOICE_TIERS; ++tier) {
        ucs_for_each_bit(i, tiers[tier]) {
            braid_sched_want(sched, i, now_s);
            if (UCS_BIT_GET(sched->ready |
                                    (sched->opening & ~sched->set.borrowed),
                            i)) {
                return i;
            }
        }
    }
    return -1;
}

int braid_sched_may_stripe(const braid_sched_t *sched)
{
    return (sched->set.extra != 0) &&
           (sched->queued + sched->in_flight >= BRAID_MIN_STRIPED_BYTES);
}

/* A chunk cannot be called back. So a rail that has met other traffic in its
 * last rounds gives that the time to show itself in this one, too. */
uint32_t braid_sched_extras(braid_sched_t *sched, uint32_t contended,
                            double now_s)
{
    unsigned i;

    sched->is_watching |= now_s < sched->round_s + BRAID_ROUND_SKEW_S;
    ucs_for_each_bit(i, sched->set.extra) {
        if (sched->is_watching && (sched->rails[i].wary_rounds > 0)) {
            contended |= UCS_BIT(i);
        }
        if (!UCS_BIT_GET(contended & sched->down, i)) {
            braid_sched_want(sched, i, now_s);
        }
    }
    return sched->set.extra & sched->ready & ~contended;
}

/* Traffic in the first half of the watch may have been the last round's. */
double braid_sched_watched_since_s(const braid_sched_t *sched, double now_s)
{
    int is_over = (sched->queued + sched->in_flight == 0) ||
                  (now_s >= sched->round_s + BRAID_ROUND_SKEW_S);

    return (sched->is_watching && is_over) ? ((sched->round_s + now_s) / 2) : 0;
}

void braid_sched_end_watch(braid_sched_t *sched, uint32_t contended)
{
    unsigned i;

    sched->is_watching = 0;
    ucs_for_each_bit(i, sched->set.extra) {
        if (UCS_BIT_GET(contended, i)) {
            sched->rails[i].wary_rounds = BRAID_WARY_ROUNDS;
            ++sched->rails[i].num_contended;
        } else if (sched->rails[i].wary_rounds > 0) {
            --sched->rails[i].wary_rounds;
        }
    }
}

void braid_sched_opened(braid_sched_t *sched, unsigned index, size_t ring_bytes)
{
    const braid_rail_t *rail = &sched->set.rails[index];
    int by_kernel            = rail->path.hops[0].use_kernel ||
                    rail->path.hops[1].use_kernel;
    unsigned slots = (by_kernel && (rail->role == BRAID_ROLE_RELAY)) ?
                             BRAID_RING_KERNEL_SLOTS :
                             BRAID_RING_CHUNK_SLOTS;

    assert(UCS_BIT_GET(sched->opening, index));
    sched->opening &= ~UCS_BIT(index);
    sched->ready |= UCS_BIT(index);
    sched->rails[index].max_chunk = ucs_min(rail->max_chunk,
                                            ring_bytes / BRAID_RING_SLOTS *
                                                    slots);
}

void braid_sched_reopen(braid_sched_t *sched, uint32_t rails)
{
    sched->opening |= sched->ready & rails;
    sched->ready &= ~rails;
}

int braid_sched_fail(braid_sched_t *sched, unsigned index, double now_s)
{
    braid_sched_rail_t *rail = &sched->rails[index];

    if (UCS_BIT_GET(sched->down, index)) {
        return 0;
    }

    sched->opening &= ~UCS_BIT(index);
    sched->ready &= ~UCS_BIT(index);
    sched->down |= UCS_BIT(index);
    rail->backoff_s = fmin(fmax(BRAID_BACKOFF_FACTOR * rail->backoff_s,
                                BRAID_MIN_BACKOFF_S),
                           BRAID_MAX_BACKOFF_S);
    rail->retry_s   = now_s + rail->backoff_s;
    return 1;
}

void braid_sched_retry(braid_sched_t *sched)
{
    for (unsigned i = 0; i < sched->set.count; ++i) {
        sched->rails[i].retry_s = 0;
    }
}

void braid_sched_depart(braid_sched_t *sched, unsigned index, size_t length,
                        double now_s)
{
    assert(UCS_BIT_GET(sched->opening | sched->ready, index));
    assert(length <= sched->queued);
    sched->queued -= length;
    sched->in_flight += length;
    braid_meter_depart(&sched->rails[index].meter, length, now_s);
}

void braid_sched_arrive(braid_sched_t *sched, unsigned index, size_t length,
                        int is_timed, double departed_s, double now_s)
{
    braid_sched_rail_t *rail = &sched->rails[index];

    sched->in_flight -= length;
    braid_meter_arrive(&rail->meter, length, is_timed, departed_s, now_s);
    if (is_timed && UCS_BIT_GET(sched->ready, index)) {
        rail->backoff_s = 0;
    }
}
