#include "tools/info/simulate.h"

#include "plan/share.h"

#include <ucs/arch/bitops.h>
#include <ucs/sys/math.h>

#include <assert.h>

void braid_simulate_init(braid_simulation_t *simulation,
                         const braid_railset_t *set)
{
    *simulation = (braid_simulation_t){.now_s = 1};
    braid_sched_init(&simulation->sched, set);
    for (unsigned i = 0; i < set->count; ++i) {
        const braid_plan_path_t *path = &set->rails[i].path;

        simulation->bytes_per_s[i] = path->bytes_per_s ?:
                                                         braid_plan_alone(path);
    }
}

static void braid_simulate_depart(braid_simulation_t *simulation, unsigned rail,
                                  size_t length)
{
    const braid_meter_t *meter = &simulation->sched.rails[rail].meter;
    double bytes_per_s         = simulation->bytes_per_s[rail];
    double copy_s              = (bytes_per_s > 0) ? (length / bytes_per_s) : 0;
    double *free_s             = &simulation->free_s[rail];

    assert(length <= simulation->sched.rails[rail].max_chunk);
    *free_s = fmax(*free_s, simulation->now_s) + copy_s;
    simulation->chunks[simulation->num_chunks++] =
            (braid_simulate_chunk_t){rail, length, simulation->now_s,
                                     *free_s + meter->planned_latency_s +
                                             ((meter->num_hops - 1) * copy_s)};
    braid_sched_depart(&simulation->sched, rail, length, simulation->now_s);
}

/* Moves the clock on to the next arrival. A chunk that fails is queued again.
 */
static void braid_simulate_arrive(braid_simulation_t *simulation)
{
    braid_simulate_chunk_t *chunk, *first = simulation->chunks;
    braid_sched_t *sched = &simulation->sched;
    int works;

    /* The scheduler must never wait with nothing in flight. */
    assert(simulation->num_chunks > 0);
    ucs_carray_for_each(chunk, simulation->chunks, simulation->num_chunks) {
        first = (chunk->arrival_s < first->arrival_s) ? chunk : first;
    }

    works             = simulation->bytes_per_s[first->rail] > 0;
    simulation->now_s = fmax(simulation->now_s, first->arrival_s);
    braid_sched_arrive(sched, first->rail, first->length, works,
                       first->departed_s, simulation->now_s);
    if (works) {
        simulation->carried[first->rail] += first->length;
    } else {
        braid_sched_fail(sched, first->rail, simulation->now_s);
        braid_choice_refuse(&sched->set, &simulation->choice, first->rail, 0);
        braid_sched_queue(sched, first->length);
    }
    *first = simulation->chunks[--simulation->num_chunks];
}

/* Returns the bytes that a rail has claimed, or -1 if no rail is left. */
static int64_t braid_simulate_claim(braid_simulation_t *simulation,
                                    uint64_t end_address)
{
    braid_sched_t *sched          = &simulation->sched;
    braid_choice_state_t state    = {.down = sched->down, .kernel_has_room = 1};
    braid_share_request_t request = {.length  = sched->queued,
                                     .address = end_address - sched->queued,
                                     .now_s   = simulation->now_s};
    uint32_t tiers[BRAID_CHOICE_TIERS];
    int main_rail;
    size_t length;
    unsigned rail;

    /* Rings are there as soon as they are wanted. */
    do {
        ucs_for_each_bit(rail, sched->opening) {
            braid_sched_opened(sched, rail, sched->set.rails[rail].ring_bytes);
        }
        if (braid_sched_may_stripe(sched)) {
            request.extras = braid_sched_extras(sched, simulation->contended,
                                                request.now_s);
        }
        braid_choice_tiers(&sched->set, &simulation->choice, &state, tiers);
        main_rail = braid_sched_main_rail(sched, tiers, request.now_s);
    } while (sched->opening != 0);

    if (main_rail < 0) {
        return -1;
    }

    request.main_rail = main_rail;
    request.extras &= tiers[BRAID_CHOICE_TIERS - 1];
    length = braid_share_claim(sched, &request, &rail);
    if (length > 0) {
        braid_simulate_depart(simulation, rail, length);
    }
    return length;
}

double braid_simulate_message(braid_simulation_t *simulation, uint64_t address,
                              size_t length)
{
    braid_sched_t *sched = &simulation->sched;
    double start_s       = simulation->now_s;

    simulation->choice.length      = length;
    simulation->choice.refused     = 0;
    simulation->choice.num_retries = 0;
    braid_sched_queue(sched, length);
    while (braid_sched_update_round(sched, simulation->now_s)) {
        int64_t claimed = 0;

        if ((sched->queued > 0) &&
            (simulation->num_chunks < BRAID_SIMULATE_MAX_CHUNKS)) {
            claimed = braid_simulate_claim(simulation, address + length);
        }

        if ((claimed < 0) && (sched->in_flight == 0)) {
            if (!braid_choice_retry(&simulation->choice)) {
                braid_sched_queue(sched, -sched->queued);
                start_s = -INFINITY;
            }
            braid_sched_retry(sched);
        } else if (claimed <= 0) {
            braid_simulate_arrive(simulation);
        }
        if (braid_sched_watched_since_s(sched, simulation->now_s) > 0) {
            braid_sched_end_watch(sched, simulation->contended);
        }
    }
    return simulation->now_s - start_s;
}
