#include "plan/choice.h"

#include "plan/tuning.h"

#include <ucs/sys/compiler_def.h>

/* The peer's part in a put would be to write to the user's buffer. If it were
 * stuck, nothing could stop it from doing so later. */
int braid_choice_goes_alone(const braid_railset_t *set, int peer_is_stuck)
{
    return set->is_one_sided && (set->is_put || peer_is_stuck);
}

/* Returns the rails on which a one-sided transfer could be left waiting. */
static uint32_t braid_choice_unsafe(const braid_railset_t *set,
                                    const braid_choice_t *choice,
                                    const braid_choice_state_t *state)
{
    uint32_t direct  = set->roles[BRAID_ROLE_DIRECT];
    uint32_t by_peer = set->roles[BRAID_ROLE_PEER_DIRECT];

    if (!set->is_one_sided || (state->down & direct)) {
        return 0;
    }
    if (!(choice->refused & direct)) {
        return braid_choice_goes_alone(set, state->peer_is_stuck) ? ~direct :
                                                                    by_peer;
    }
    if (!set->is_put) {
        return 0;
    }

    /* A ring stands in for a put only while the peer answers its proofs. */
    return state->peer_is_stuck ? UINT32_MAX : by_peer;
}

/* A retry may take any rail. What was delegated is never handed back, and is
 * meant for the bounce rail. */
static uint32_t braid_choice_allowed(const braid_railset_t *set,
                                     const braid_choice_t *choice,
                                     const braid_choice_state_t *state)
{
    uint32_t allowed = UCS_MASK(set->count) & ~choice->refused;

    if (choice->is_delegated) {
        allowed &= (choice->num_retries > 0) ?
                           ~set->roles[BRAID_ROLE_DELEGATED] :
                           set->roles[BRAID_ROLE_BOUNCE];
    }
    if (choice->num_retries > 0) {
        return allowed;
    }
    if (choice->is_over_quota &&
        !braid_choice_goes_alone(set, state->peer_is_stuck)) {
        allowed &= ~set->roles[BRAID_ROLE_DIRECT];
    }
    return allowed & ~braid_choice_unsafe(set, choice, state);
}

/* Only the bounce rail keeps up with a direct one, and only while the GPU has
 * room for its kernel. Otherwise a short-lived buffer is mapped after all. */
static uint32_t braid_choice_sparing(const braid_railset_t *set,
                                     const braid_choice_t *choice,
                                     const braid_choice_state_t *state)
{
    if ((choice->short_lived == 0) || !state->kernel_has_room ||
        (choice->num_retries > 0) ||
        (set->is_same_gpu && (choice->length > BRAID_MAX_BOUNCED_BYTES))) {
        return 0;
    }
    return ~choice->short_lived &
           (set->roles[BRAID_ROLE_DIRECT] | set->roles[BRAID_ROLE_PEER_DIRECT] |
            set->roles[BRAID_ROLE_BOUNCE]);
}

/* A buffer that lasts is mapped, or else the one that stock would map. Between
 * GPUs, stock's choice is also the faster: over PCIe it writes. */
static int braid_choice_prefers_peer(const braid_railset_t *set,
                                     const braid_choice_t *choice)
{
    uint32_t by_peer = set->roles[BRAID_ROLE_PEER_DIRECT];

    if (set->is_one_sided || (choice->short_lived == by_peer)) {
        return 0;
    } else if (choice->short_lived == set->roles[BRAID_ROLE_DIRECT]) {
        return 1;
    } else if ((choice->short_lived == 0) && set->is_same_gpu) {
        return choice->peer_has_timeslice;
    }
    return set->as_stock == by_peer;
}

void braid_choice_tiers(const braid_railset_t *set,
                        const braid_choice_t *choice,
                        const braid_choice_state_t *state,
                        uint32_t tiers[BRAID_CHOICE_TIERS])
{
    uint32_t allowed = braid_choice_allowed(set, choice, state);

    tiers[0] = allowed & braid_choice_sparing(set, choice, state);
    tiers[1] = braid_choice_prefers_peer(set, choice) ?
                       (allowed & set->roles[BRAID_ROLE_PEER_DIRECT]) :
                       0;
    tiers[2] = allowed;
}

/* Of two hops, the first reads the source and the second writes the target. */
int braid_choice_hop_is_remote(const braid_railset_t *set, unsigned rail,
                               unsigned hop)
{
    const braid_role_info_t *role = &braid_roles[set->rails[rail].role];

    return role->has_ring ? (hop == (unsigned)set->is_put) : role->is_by_peer;
}

int braid_choice_peer_drives(const braid_railset_t *set, unsigned rail,
                             unsigned hop)
{
    return braid_roles[set->rails[rail].role].is_by_peer ||
           braid_choice_hop_is_remote(set, rail, hop);
}

void braid_choice_refuse(const braid_railset_t *set, braid_choice_t *choice,
                         unsigned rail, int has_met_limit)
{
    if (has_met_limit && set->is_one_sided && (choice->num_retries == 0) &&
        (set->rails[rail].role == BRAID_ROLE_DIRECT)) {
        choice->is_over_quota = 1;
    } else {
        choice->refused |= UCS_BIT(rail);
    }
}

int braid_choice_retry(braid_choice_t *choice)
{
    choice->refused = 0;
    return ++choice->num_retries <= BRAID_MAX_RETRIES;
}
