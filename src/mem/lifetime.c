#include "mem/lifetime.h"

#include "base/clock.h"
#include "plan/tuning.h"

void braid_lifetimes_cleanup(braid_lifetimes_t *lifetimes)
{
    kh_destroy_inplace(braid_first_uses, &lifetimes->young);
    kh_destroy_inplace(braid_first_uses, &lifetimes->old);
}

static double braid_lifetime_first_use_s(braid_lifetimes_t *lifetimes,
                                         uint64_t key)
{
    khash_t(braid_first_uses) *young = &lifetimes->young,
                              *old   = &lifetimes->old;
    khiter_t iter                    = kh_get(braid_first_uses, young, key);
    double first_s;
    int result;

    if (iter != kh_end(young)) {
        return kh_val(young, iter);
    }

    iter    = kh_get(braid_first_uses, old, key);
    first_s = (iter == kh_end(old)) ? braid_clock_s() : kh_val(old, iter);
    if (kh_size(young) >= BRAID_LIFETIME_GENERATION) {
        kh_destroy_inplace(braid_first_uses, old);
        *old = *young;
        kh_init_inplace(braid_first_uses, young);
    }

    iter = kh_put(braid_first_uses, young, key, &result);
    if (result != UCS_KH_PUT_FAILED) {
        kh_val(young, iter) = first_s;
    }
    return first_s;
}

int braid_lifetime_note(braid_lifetimes_t *lifetimes,
                        const braid_buffer_t *buffer, uint64_t flow,
                        double round_s, double now_s)
{
    uint64_t key   = braid_hash(braid_hash(buffer->owner, buffer->id), flow);
    double first_s = braid_lifetime_first_use_s(lifetimes, key);

    return (first_s < round_s) || (first_s + BRAID_LIFETIME_OLD_S < now_s);
}
