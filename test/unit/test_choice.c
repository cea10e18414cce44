/* Which rails a transfer may take, and so which end drives it. */
#include "unit.h"
#include "plan/sched.h"
#include "plan/tuning.h"

#include <ucs/sys/math.h>

static braid_role_t main_role(const braid_railset_t *set,
                              const braid_choice_t *choice,
                              const braid_choice_state_t *state)
{
    uint32_t tiers[BRAID_CHOICE_TIERS];
    braid_sched_t sched;
    int rail;

    braid_sched_init(&sched, set);
    braid_choice_tiers(set, choice, state, tiers);
    rail = braid_sched_main_rail(&sched, tiers, 1);
    return (rail < 0) ? BRAID_ROLE_LAST : set->rails[rail].role;
}

static void make_pair(const char *node, unsigned local, int is_put,
                      braid_railset_t *set)
{
    braid_topo_t *topo              = braid_unit_node(node);
    braid_railset_request_t request = braid_unit_request(topo, local, 0);
    braid_plan_t plan;

    request.is_put = is_put;
    braid_railset_make(&request, &plan, set);
    braid_topo_destroy(topo);
}

static void test_the_buffer_that_lasts_is_mapped(void **unused)
{
    braid_choice_state_t state = {.kernel_has_room = 1};
    braid_choice_t choice      = {.length = UCS_MBYTE};
    braid_railset_t set;

    make_pair("pcie4", 1, 0, &set);
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_PEER_DIRECT);
    choice.short_lived = set.roles[BRAID_ROLE_PEER_DIRECT];
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_DIRECT);
    choice.short_lived |= set.roles[BRAID_ROLE_DIRECT];
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_BOUNCE);
    state.kernel_has_room = 0;
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_PEER_DIRECT);
}

static void test_one_rank_drives_a_shared_gpu(void **unused)
{
    braid_choice_state_t state = {.kernel_has_room = 1};
    braid_choice_t choice      = {.length = UCS_MBYTE};
    braid_railset_t set;

    make_pair("pcie4", 0, 0, &set);
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_DIRECT);
    choice.peer_has_timeslice = 1;
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_PEER_DIRECT);
}

static void test_a_blocked_put_ends_alone(void **unused)
{
    braid_choice_state_t state = {.kernel_has_room = 1};
    braid_choice_t choice      = {.length = UCS_MBYTE, .is_over_quota = 1};
    braid_railset_t set;

    make_pair("v100-mesh4", 1, 1, &set);
    choice.short_lived = set.roles[BRAID_ROLE_DIRECT];
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_DIRECT);
    braid_choice_refuse(&set, &choice, 0, 0);
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_BOUNCE);
    state.peer_is_stuck = 1;
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_LAST);
    assert_true(braid_choice_retry(&choice));
    assert_int_equal(main_role(&set, &choice, &state), BRAID_ROLE_DIRECT);
}

static void check_hops(const braid_railset_t *set, unsigned rail)
{
    const braid_role_info_t *role = &braid_roles[set->rails[rail].role];

    /* The first hop reads the source, and the second writes the target. */
    if (role->has_ring) {
        assert_int_equal(braid_choice_hop_is_remote(set, rail, 0),
                         !set->is_put);
        assert_int_equal(braid_choice_hop_is_remote(set, rail, 1), set->is_put);
    }
    for (unsigned hop = 0; hop <= (unsigned)role->has_ring; ++hop) {
        assert_true(braid_choice_peer_drives(set, rail, hop) ||
                    !braid_choice_hop_is_remote(set, rail, hop));
    }
}

static void test_random_transfers(void **unused)
{
    for (unsigned round = 0; round < 5000; ++round) {
        uint32_t tiers[BRAID_CHOICE_TIERS], allowed, direct;
        braid_railset_request_t request;
        braid_choice_state_t state;
        braid_choice_t choice;
        braid_railset_t set;

        braid_unit_random_rails(&request, &set);
        direct = set.roles[BRAID_ROLE_DIRECT];
        state  = (braid_choice_state_t){0, braid_unit_random(2),
                                        braid_unit_random(2)};
        choice = (braid_choice_t){
                .length       = braid_unit_random_size(30),
                .is_delegated = braid_unit_random(8) == 0,
                .short_lived  = braid_unit_random(4) &
                               (direct | set.roles[BRAID_ROLE_PEER_DIRECT]),
                .is_over_quota      = braid_unit_random(2),
                .peer_has_timeslice = braid_unit_random(2),
                .refused     = braid_unit_random(2) * braid_unit_random(64),
                .num_retries = braid_unit_random(2)};
        braid_choice_tiers(&set, &choice, &state, tiers);

        allowed = tiers[BRAID_CHOICE_TIERS - 1];
        assert_int_equal((tiers[0] | tiers[1]) & ~allowed, 0);
        assert_int_equal(allowed & (choice.refused | ~UCS_MASK(set.count)), 0);
        check_hops(&set, braid_unit_random(set.count));

        if (choice.is_delegated) {
            assert_int_equal(allowed & set.roles[BRAID_ROLE_DELEGATED], 0);
        } else if (choice.num_retries > 0) {
            assert_int_equal(allowed, UCS_MASK(set.count) & ~choice.refused);
        } else if (set.is_one_sided && !(choice.refused & direct)) {
            /* The peer never writes to a user's buffer, nor is it waited for.
             */
            assert_int_equal(allowed & set.roles[BRAID_ROLE_PEER_DIRECT], 0);
            assert_true((allowed == direct) ||
                        (!set.is_put && !state.peer_is_stuck));
        } else if (!set.is_one_sided && choice.is_over_quota) {
            assert_int_equal(allowed & direct, 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
            cmocka_unit_test(test_the_buffer_that_lasts_is_mapped),
            cmocka_unit_test(test_one_rank_drives_a_shared_gpu),
            cmocka_unit_test(test_a_blocked_put_ends_alone),
            cmocka_unit_test(test_random_transfers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
