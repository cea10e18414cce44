/* The rails that each kind of pair gets, and what holds for all of them. */
#include "unit.h"
#include "plan/tuning.h"

#include <ucs/arch/bitops.h>
#include <ucs/datastruct/string_buffer.h>
#include <ucs/sys/math.h>

/* Extra rails are marked with a plus, and the one that stock maps with a star.
 */
static void assert_rails(const braid_railset_request_t *request,
                         const char *expected)
{
    ucs_string_buffer_t text;
    braid_railset_t set;
    braid_plan_t plan;

    braid_railset_make(request, &plan, &set);
    ucs_string_buffer_init(&text);
    for (unsigned i = 0; i < set.count; ++i) {
        ucs_string_buffer_appendf(&text, "%s%s%s, ",
                                  UCS_BIT_GET(set.extra, i) ? "+" : "",
                                  braid_roles[set.rails[i].role].name,
                                  UCS_BIT_GET(set.as_stock, i) ? "*" : "");
    }
    ucs_string_buffer_rtrim(&text, ", ");
    assert_string_equal(ucs_string_buffer_cstr(&text), expected);
    ucs_string_buffer_cleanup(&text);
}

static void test_a_mesh(void **state)
{
    braid_topo_t *topo              = braid_unit_node("v100-mesh4");
    braid_railset_request_t request = braid_unit_request(topo, 1, 0);

    assert_rails(&request,
                 "direct*, peer's direct, bounce, +relay, +relay, +host");
    request.is_put = 1;
    assert_rails(&request,
                 "direct*, peer's direct, bounce, relay, relay, host");
    request.remote = (braid_railset_end_t){request.remote.gpu,
                                           BRAID_MEMORY_PRIVATE, 0};
    assert_rails(&request, "peer's direct, bounce, +relay, +relay, +host");
    request.kinds = UCS_BIT(BRAID_RAIL_RELAY);
    assert_rails(&request, "+relay, +relay, host");
    braid_topo_destroy(topo);
}

static void test_stock_writes_over_pcie(void **state)
{
    braid_topo_t *topo              = braid_unit_node("pcie4");
    braid_railset_request_t request = braid_unit_request(topo, 1, 0);

    request.kinds = UCS_BIT(BRAID_RAIL_DIRECT);
    assert_rails(&request, "direct, peer's direct*, bounce, host");
    request.topo = NULL;
    assert_rails(&request, "direct, peer's direct, bounce, host");
    braid_topo_destroy(topo);
}

static void test_one_gpu(void **state)
{
    braid_topo_t *topo              = braid_unit_node("v100-mesh4");
    braid_railset_request_t request = braid_unit_request(topo, 0, 0);

    request.local.kind = request.remote.kind = BRAID_MEMORY_PRIVATE;
    assert_rails(&request, "bounce, host");
    request.is_time_sliced = 1;
    assert_rails(&request, "+host, +bounce, +delegated");
    request.local.kind = BRAID_MEMORY_MANAGED;
    assert_rails(&request, "bounce, host, +delegated");
    request.local = (braid_railset_end_t){BRAID_PCI_NONE, BRAID_MEMORY_PAGEABLE,
                                          0};
    assert_rails(&request, "host, +peer's host");
    request.num_cores = 2;
    assert_rails(&request, "host");
    request.is_same_process = 1;
    assert_rails(&request, "self");
    braid_topo_destroy(topo);
}

/* In a ring of four, no two ranks' favourite relays share a link. */
static void test_favourites_differ(void **state)
{
    braid_topo_t *topo = braid_unit_node("v100-mesh4");
    uint64_t links[8];
    unsigned count = 0;

    for (unsigned gpu = 0; gpu < 4; ++gpu) {
        braid_railset_request_t request = braid_unit_request(topo,
                                                             (gpu + 1) % 4,
                                                             gpu);
        braid_railset_t set;
        braid_plan_t plan;

        braid_railset_make(&request, &plan, &set);
        assert_int_equal(ucs_popcount(set.favourite), 1);
        for (unsigned hop = 0; hop < 2; ++hop) {
            links[count] =
                    set.rails[ucs_ffs32(set.favourite)].path.hops[hop].links[0];
            for (unsigned i = 0; i < count; ++i) {
                assert_true(links[i] != links[count]);
            }
            ++count;
        }
    }
    braid_topo_destroy(topo);
}

static void check_rail(const braid_railset_request_t *request,
                       const braid_railset_t *set, unsigned index)
{
    const braid_rail_t *rail = &set->rails[index];
    int is_visible           = 0;

    assert_true(UCS_BIT_GET(set->roles[rail->role], index));
    assert_true(braid_plan_alone(&rail->path) > 0);
    assert_true(rail->max_chunk && (rail->max_chunk <= BRAID_MAX_CHUNK_BYTES));
    assert_int_equal(braid_roles[rail->role].has_ring,
                     rail->path.kind != BRAID_RAIL_DIRECT);

    /* Only what can be exported is mapped, and no GPU reaches pageable memory.
     */
    if (rail->role == BRAID_ROLE_DIRECT) {
        assert_int_equal(request->remote.kind, BRAID_MEMORY_EXPORTABLE);
    } else if (rail->role == BRAID_ROLE_PEER_DIRECT) {
        assert_int_equal(request->local.kind, BRAID_MEMORY_EXPORTABLE);
    }
    if (request->local.kind == BRAID_MEMORY_PAGEABLE) {
        assert_int_equal(rail->path.kind, BRAID_RAIL_HOST);
    }

    for (unsigned i = 0; i < request->num_visible; ++i) {
        is_visible |= request->gpus[i] == rail->path.via;
    }
    assert_int_equal(UCS_BIT_GET(set->borrowed, index),
                     (rail->role == BRAID_ROLE_RELAY) && !is_visible);
}

static void test_random_requests(void **state)
{
    for (unsigned round = 0; round < 3000; ++round) {
        braid_railset_request_t request;
        size_t gpu_bytes = 0;
        braid_railset_t set;

        braid_unit_random_rails(&request, &set);
        assert_true(set.count && (set.count <= BRAID_RAILSET_MAX));
        for (unsigned i = 0; i < set.count; ++i) {
            check_rail(&request, &set, i);
            if (set.rails[i].path.via != BRAID_PCI_NONE) {
                gpu_bytes += set.rails[i].ring_bytes;
            }
        }

        /* The host is always the last resort, and GPU memory has its bound. */
        assert_int_equal(ucs_popcount(set.roles[BRAID_ROLE_HOST]), 1);
        assert_true(gpu_bytes <= BRAID_RING_BUDGET_BYTES);
        assert_int_equal(set.favourite & ~set.roles[BRAID_ROLE_RELAY], 0);
        assert_false(set.is_one_sided && set.is_put && set.extra);
        assert_false(set.is_one_sided && !set.roles[BRAID_ROLE_DIRECT]);
        if (!(request.kinds & UCS_BIT(BRAID_RAIL_DIRECT))) {
            assert_int_equal(set.roles[BRAID_ROLE_DIRECT] |
                                     set.roles[BRAID_ROLE_PEER_DIRECT] |
                                     set.roles[BRAID_ROLE_BOUNCE],
                             0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
            cmocka_unit_test(test_a_mesh),
            cmocka_unit_test(test_stock_writes_over_pcie),
            cmocka_unit_test(test_one_gpu),
            cmocka_unit_test(test_favourites_differ),
            cmocka_unit_test(test_random_requests),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
