/* Holds a ring's slots against a plain search for the first run that fits. */
#include "unit.h"
#include "mem/slots.h"

#define MAX_RUNS 16

/* Returns the lowest run of that many free slots, or 0. */
static uint64_t first_fit(uint64_t free_slots, unsigned count)
{
    uint64_t run = (1ull << count) - 1;

    for (unsigned i = 0; i + count <= BRAID_RING_SLOTS; ++i, run <<= 1) {
        if ((free_slots & run) == run) {
            return run;
        }
    }
    return 0;
}

static void test_random_runs(void **state)
{
    uint64_t runs[MAX_RUNS] = {0}, used = 0, tainted = 0;
    double now_s = 1, tainted_s = 0;
    braid_slots_t slots = {0};
    unsigned num_taken  = 0;

    for (unsigned step = 0; step < 200000; ++step) {
        uint64_t *run    = &runs[braid_unit_random(MAX_RUNS)];
        unsigned count   = 1 + braid_unit_random(BRAID_RING_KERNEL_SLOTS);
        uint64_t allowed = UINT64_MAX >> (braid_unit_random(2) * count);
        int is_tainted   = braid_unit_random(200) == 0;

        now_s += BRAID_RING_TAINT_S / 97;
        if (*run != 0) {
            braid_slots_give(&slots, *run, is_tainted, now_s);
            tainted |= is_tainted ? *run : 0;
            tainted_s = is_tainted ? now_s : tainted_s;
            used &= ~*run;
            *run = 0;
            continue;
        }

        tainted = (now_s > tainted_s + BRAID_RING_TAINT_S) ? 0 : tainted;
        *run    = braid_slots_take(&slots, count, allowed, now_s);
        assert_int_equal(*run, first_fit(allowed & ~used & ~tainted, count));
        used |= *run;
        num_taken += *run != 0;
    }
    assert_int_equal(slots.used, used);
    assert_true(num_taken > 10000);
}

static void test_a_dying_peers_slots_rest(void **state)
{
    braid_slots_t slots = {0};
    uint64_t run        = braid_slots_take(&slots, 40, UINT64_MAX, 1);

    braid_slots_give(&slots, run, 1, 1);
    assert_int_equal(braid_slots_take(&slots, 40, UINT64_MAX,
                                      1 + 0.9 * BRAID_RING_TAINT_S),
                     0);
    assert_int_equal(braid_slots_take(&slots, 40, UINT64_MAX,
                                      1 + 1.1 * BRAID_RING_TAINT_S),
                     run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
            cmocka_unit_test(test_random_runs),
            cmocka_unit_test(test_a_dying_peers_slots_rest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
