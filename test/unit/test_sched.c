/* Runs the scheduler against rails that keep, or break, their promises. */
#include "unit.h"
#include "plan/tuning.h"
#include "tools/info/simulate.h"

#include <ucs/arch/bitops.h>
#include <ucs/sys/math.h>

/* The rails of a get on a mesh of four */
enum {
    DIRECT,
    PEER_DIRECT,
    BOUNCE,
    RELAY,
    OTHER_RELAY,
    HOST
};

static braid_simulation_t world;

static void make_mesh(void)
{
    braid_topo_t *topo              = braid_unit_node("v100-mesh4");
    braid_railset_request_t request = braid_unit_request(topo, 1, 0);
    braid_railset_t set;
    braid_plan_t plan;

    braid_railset_make(&request, &plan, &set);
    braid_simulate_init(&world, &set);
    braid_topo_destroy(topo);
}

static void make_random(void)
{
    braid_railset_request_t request;
    braid_railset_t set;

    braid_unit_random_rails(&request, &set);
    braid_simulate_init(&world, &set);
    for (unsigned i = 0; i < set.count; ++i) {
        world.bytes_per_s[i] /= 1 + braid_unit_random(4);
    }
}

static size_t total_carried(void)
{
    size_t total = 0;

    for (unsigned i = 0; i < world.sched.set.count; ++i) {
        assert_int_equal(world.sched.rails[i].meter.backlog, 0);
        total += world.carried[i];
    }
    return total;
}

static double part_of_limit(size_t length)
{
    const double *speeds = world.bytes_per_s;

    return length / braid_simulate_message(&world, 4097, length) /
           (speeds[DIRECT] + speeds[RELAY] + speeds[OTHER_RELAY] +
            speeds[HOST]);
}

static void test_every_byte_goes_once(void **state)
{
    for (unsigned round = 0; round < 2000; ++round) {
        size_t total = 0;

        make_random();
        for (unsigned left = 1 + braid_unit_random(4); left > 0; --left) {
            size_t length = braid_unit_random_size(29);

            world.contended = braid_unit_random(2) * braid_unit_random(256);
            assert_true(isfinite(
                    braid_simulate_message(&world, braid_unit_random_size(47),
                                           length)));
            total += length;
        }
        assert_int_equal(total_carried(), total);
    }
}

static void test_rails_finish_together(void **state)
{
    make_mesh();
    assert_true(part_of_limit(256 * UCS_MBYTE) > 0.92);
}

static void test_a_slow_rail_is_measured_and_carries_less(void **state)
{
    double measured;

    make_mesh();
    world.bytes_per_s[RELAY] /= 4;
    assert_true(part_of_limit(512 * UCS_MBYTE) > 0.85);
    assert_true(world.carried[RELAY] < world.carried[OTHER_RELAY] / 3);

    measured = world.sched.rails[RELAY].meter.bytes_per_s;
    assert_true(fabs(measured / world.bytes_per_s[RELAY] - 1) < 0.1);
}

static void test_striping_never_loses(void **state)
{
    for (size_t length = 1; length < UCS_GBYTE; length += length / 3 + 1) {
        make_mesh();
        assert_true(braid_simulate_message(&world, 0, length) <=
                    1.02 * (world.sched.rails[DIRECT].meter.planned_latency_s +
                            length / world.bytes_per_s[DIRECT]));
    }
}

static void test_other_traffic_keeps_a_relay_out(void **state)
{
    make_mesh();
    world.contended = UCS_BIT(RELAY);
    braid_simulate_message(&world, 0, 64 * UCS_MBYTE);
    assert_int_equal(world.carried[RELAY], 0);
    assert_true(world.carried[OTHER_RELAY] > 16 * UCS_MBYTE);

    /* It stays out of a few short rounds more, in case that traffic is late. */
    world.contended = 0;
    for (unsigned round = 0; round < BRAID_WARY_ROUNDS; ++round) {
        braid_simulate_message(&world, 0, 4 * UCS_MBYTE);
        assert_int_equal(world.carried[RELAY], 0);
    }
    braid_simulate_message(&world, 0, 4 * UCS_MBYTE);
    assert_true(world.carried[RELAY] > 0);
}

static void test_any_working_rail_finishes_a_message(void **state)
{
    for (unsigned round = 0; round < 2000; ++round) {
        size_t length = braid_unit_random_size(27);
        uint32_t dead;
        double time_s;
        unsigned i;

        make_random();
        dead = braid_unit_random(UCS_BIT(world.sched.set.count));
        ucs_for_each_bit(i, dead) {
            world.bytes_per_s[i] = 0;
        }

        time_s = braid_simulate_message(&world, 0, length);
        if (dead == UCS_MASK(world.sched.set.count)) {
            assert_true(isinf(time_s));
            assert_int_equal(world.choice.num_retries, BRAID_MAX_RETRIES + 1);
        } else {
            assert_int_equal(total_carried(), length);
        }
        assert_int_equal(world.sched.down & ~dead, 0);
    }
}

static void test_a_failed_rail_is_tried_at_growing_intervals(void **state)
{
    double speed;

    make_mesh();
    speed                    = world.bytes_per_s[RELAY];
    world.bytes_per_s[RELAY] = 0;
    for (unsigned failures = 0; failures < 3; ++failures) {
        double wait_s = BRAID_MIN_BACKOFF_S *
                        pow(BRAID_BACKOFF_FACTOR, failures);
        const braid_sched_rail_t *rail = &world.sched.rails[RELAY];
        size_t taken                   = rail->meter.total;

        braid_simulate_message(&world, 0, 16 * UCS_MBYTE);
        assert_true(rail->meter.total > taken);

        taken = rail->meter.total;
        world.now_s += 0.9 * wait_s;
        braid_simulate_message(&world, 0, 16 * UCS_MBYTE);
        assert_int_equal(rail->meter.total, taken);
        world.now_s += 0.2 * wait_s;
    }

    world.bytes_per_s[RELAY] = speed;
    braid_simulate_message(&world, 0, 16 * UCS_MBYTE);
    assert_true(world.carried[RELAY] > 0);
    assert_int_equal(world.sched.down, 0);
}

static void test_nothing_waits_for_a_borrowed_ring(void **state)
{
    uint32_t tiers[BRAID_CHOICE_TIERS] = {0, 0, UCS_BIT(RELAY) | UCS_BIT(HOST)};

    make_mesh();
    world.sched.set.borrowed = UCS_BIT(RELAY);
    assert_int_equal(braid_sched_main_rail(&world.sched, tiers, 1), HOST);
    braid_sched_opened(&world.sched, RELAY, 2 * UCS_MBYTE);
    assert_int_equal(braid_sched_main_rail(&world.sched, tiers, 1), RELAY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
            cmocka_unit_test(test_every_byte_goes_once),
            cmocka_unit_test(test_rails_finish_together),
            cmocka_unit_test(test_a_slow_rail_is_measured_and_carries_less),
            cmocka_unit_test(test_striping_never_loses),
            cmocka_unit_test(test_other_traffic_keeps_a_relay_out),
            cmocka_unit_test(test_any_working_rail_finishes_a_message),
            cmocka_unit_test(test_a_failed_rail_is_tried_at_growing_intervals),
            cmocka_unit_test(test_nothing_waits_for_a_borrowed_ring),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
