#include "unit.h"
#include "plan/maxflow.h"

#include <ucs/sys/string.h>

#define DIRECT UCS_BIT(BRAID_RAIL_DIRECT)
#define RELAY  UCS_BIT(BRAID_RAIL_RELAY)
#define HOST   UCS_BIT(BRAID_RAIL_HOST)
#define ALL    UCS_MASK(BRAID_RAIL_LAST)

typedef struct {
    const char *node;
    unsigned source;
    unsigned target;
    unsigned kinds;
    const char *stripes; /* kind, the ring's place, GB/s, and k for a kernel */
} stripes_t;

static const stripes_t expected[] = {
        {"v100-mesh4", 0, 1, ALL, "direct 45, relay2 45, relay3 45, host0 13"},
        {"v100-mesh4", 0, 1, DIRECT | RELAY, "direct 45, relay2 45, relay3 45"},
        {"v100-mesh4", 0, 1, RELAY, "relay2 45, relay3 45"},
        {"v100-mesh4", 2, 2, ALL, "direct 1000"},
        {"v100-mesh4", 2, 2, RELAY, "relay2 1000"},
        {"v100-mesh4", 2, 2, HOST, "host0 13"},
        {"a100-mesh4", 3, 1, ALL, "direct 90, relay0 90, relay2 90, host3 25"},
        {"h100-mesh4", 0, 1, ALL,
         "direct 135, relay2 135, relay3 135, host0 50"},
        {"dgx1v", 0, 3, ALL, "direct 45, relay1 22, relay2 22, host0 13"},
        {"dgx1v", 0, 4, ALL, "direct 45, host0 13"},
        {"dgx1v", 0, 5, ALL, "relay1 22, relay4 22, host0 13"},
        {"dgx1v", 0, 7, ALL, "relay3 22, relay4 45, host0 13"},
        {"dgx1v", 0, 7, DIRECT, ""},
        {"ac922", 0, 1, ALL, "direct 68, host0 68"},
        {"ac922", 0, 2, ALL, "direct 41"},
        {"h100-switch8", 0, 1, ALL, "direct 405, host0 50"},
        {"h100-switch8", 0, 7, ALL, "direct 405, host0 41"},
        {"h100-switch8", 0, 1, RELAY, "relay2 405"},
        {"pcie4", 0, 1, ALL, "direct 13"},
        {"pcie4", 0, 1, RELAY, "relay2 13"},
        {"pcie4", 0, 1, HOST, "host0 13"},
        {"mi250x8", 0, 1, DIRECT, "direct 142k"},
        {"mi250x8", 0, 6, DIRECT, "direct 76k"},
        {"mi250x8", 0, 2, DIRECT, "direct 38"},
        {"mi250x8", 1, 7, DIRECT, "direct 76k"},
        {"mi250x8", 0, 1, ALL, "direct 142k, relay2 38, relay4 38, host0 38"},
        {"mi250x8-old-kernel", 0, 1, DIRECT, "direct 38"},
        {"mi300a-spx", 0, 1, ALL, "direct 102k, relay2 102k, relay3 102k"},
        {"mi300a-spx", 0, 1, HOST, "host0 41"},
        {"mi300a-tpx", 1, 3, ALL, "direct 102k, relay7 102k, relay10 102k"},
        {"mi300a-tpx", 0, 2, ALL, "direct 1000"},
        {"mi300a-cpx", 23, 0, ALL, "direct 102k, relay11 102k, relay17 102k"},
        {"mi300x8", 0, 1, ALL,
         "direct 48, relay2 48, relay3 48, relay4 48, relay5 48, "
         "relay6 48, relay7 48, host0 51"},
};

/* The job has the GPUs in the mask. */
static braid_plan_request_t request_for(const braid_topo_t *topo,
                                        unsigned source, unsigned target,
                                        unsigned kinds, uint64_t job)
{
    static braid_pci_t relays[BRAID_TOPO_MAX_GPUS];
    braid_plan_request_t request = {topo->gpus[source].pci,
                                    topo->gpus[target].pci, kinds, relays, 0};

    for (unsigned i = 0; i < topo->num_gpus; i++) {
        if (job & UCS_BIT(i)) {
            relays[request.num_relays++] = topo->gpus[i].pci;
        }
    }

    return request;
}

static void assert_stripes(const braid_topo_t *topo,
                           const braid_plan_request_t *request,
                           const char *stripes)
{
    const braid_plan_candidate_t *candidate;
    ucs_string_buffer_t text;
    braid_plan_t plan;

    ucs_string_buffer_init(&text);
    braid_plan_paths(topo, request, &plan);
    ucs_carray_for_each(candidate, plan.candidates, plan.num_candidates) {
        const braid_plan_path_t *rail = &candidate->path;

        if (candidate->verdict != BRAID_PLAN_CHOSEN) {
            continue;
        }

        ucs_string_buffer_appendf(&text, "%s", braid_rail_names[rail->kind]);
        if (rail->kind != BRAID_RAIL_DIRECT) {
            ucs_string_buffer_appendf(&text, "%d",
                                      (rail->kind == BRAID_RAIL_HOST) ?
                                              rail->numa_node :
                                              braid_topo_find_gpu(topo,
                                                                  rail->via));
        }

        ucs_string_buffer_appendf(&text, " %.0f%s, ",
                                  rail->bytes_per_s / BRAID_GB,
                                  rail->hops[0].use_kernel ? "k" : "");
    }

    ucs_string_buffer_rtrim(&text, ", ");
    assert_string_equal(ucs_string_buffer_cstr(&text), stripes);
    ucs_string_buffer_cleanup(&text);
}

static void test_expected_stripes(void **state)
{
    const stripes_t *row;

    ucs_carray_for_each(row, expected, ucs_static_array_size(expected)) {
        braid_topo_t *topo           = braid_unit_node(row->node);
        braid_plan_request_t request = request_for(topo, row->source,
                                                   row->target, row->kinds,
                                                   UINT64_MAX);

        assert_stripes(topo, &request, row->stripes);
        braid_topo_destroy(topo);
    }
}

static void test_only_the_jobs_gpus_relay(void **state)
{
    braid_topo_t *topo           = braid_unit_node("mi300a-tpx");
    braid_plan_request_t request = request_for(topo, 0, 3, ALL, 0x11b);

    assert_stripes(topo, &request, "direct 102k, relay8 102k");
    request.target |= 7; /* a partition that this process does not see */
    assert_stripes(topo, &request, "direct 102k, relay8 102k");
    request.target = BRAID_PCI(9, 9, 9, 0);
    assert_stripes(topo, &request, "");
    braid_topo_destroy(topo);
}

static void test_measurements_change_the_plan(void **state)
{
    braid_topo_t *topo           = braid_unit_node("pcie4");
    braid_plan_request_t request = request_for(topo, 0, 1, ALL, UINT64_MAX);
    braid_topo_place_t host      = braid_topo_numa_place(&topo->numa[0]);
    braid_topo_place_t a         = braid_topo_gpu_place(topo, 0),
                       b         = braid_topo_gpu_place(topo, 1);
    braid_topo_speed_t fast      = {12e9, 12e9, BRAID_ORIGIN_MEASURED};
    braid_topo_speed_t slow      = {1e9, 1e9, BRAID_ORIGIN_MEASURED};

    /* Some root complexes are very slow between two devices. */
    braid_topo_add_path(topo, &(braid_topo_path_t){a, host, fast, 1e-5});
    braid_topo_add_path(topo, &(braid_topo_path_t){a, b, slow, 1e-5});
    braid_topo_add_path(topo, &(braid_topo_path_t){host, b, fast, 1e-5});
    assert_stripes(topo, &request, "direct 1, host0 11");
    braid_topo_destroy(topo);
}

static void assert_verdict(const char *node, unsigned target,
                           unsigned candidate, braid_plan_verdict_t verdict)
{
    braid_topo_t *topo           = braid_unit_node(node);
    braid_plan_request_t request = request_for(topo, 0, target, ALL,
                                               UINT64_MAX);
    braid_plan_t explanation;

    braid_plan_paths(topo, &request, &explanation);
    assert_int_equal(explanation.candidates[candidate].verdict, verdict);
    braid_topo_destroy(topo);
}

static void test_verdicts(void **state)
{
    assert_verdict("dgx1v", 5, 0, BRAID_PLAN_NO_ACCESS);
    assert_verdict("h100-switch8", 1, 1, BRAID_PLAN_LINKS_FULL);
    assert_verdict("pcie4", 1, 1, BRAID_PLAN_NO_LINK);
    assert_verdict("pcie4", 1, 3, BRAID_PLAN_LINKS_FULL);
    assert_verdict("mi300a-spx", 1, 3, BRAID_PLAN_SHARED_MEMORY);
    assert_verdict("mi300a-tpx", 1, 1, BRAID_PLAN_SAME_PACKAGE);
    assert_verdict("mi300a-tpx", 3, 3, BRAID_PLAN_SIBLING);
    assert_verdict("mi300a-tpx", 3, 7, BRAID_PLAN_PACKAGE_TAKEN);
}

/* Checks what holds for any plan, and returns its part of the best flow. */
static double check_plan(const braid_topo_t *topo,
                         const braid_plan_request_t *request)
{
    double load[BRAID_TOPO_MAX_LINKS] = {0}, total = 0;
    const braid_plan_candidate_t *candidate;
    braid_plan_t explanation;
    unsigned chosen = 0;

    braid_plan_paths(topo, request, &explanation);
    ucs_carray_for_each(candidate, explanation.candidates,
                        explanation.num_candidates) {
        const braid_plan_path_t *rail = &candidate->path;
        unsigned at =
                topo->gpus[braid_topo_find_gpu(topo, request->source)].vertex;

        if (candidate->verdict != BRAID_PLAN_CHOSEN) {
            continue;
        }

        chosen++;
        total += rail->bytes_per_s;
        assert_true(request->kinds & UCS_BIT(rail->kind));
        assert_true(rail->bytes_per_s > 0);
        assert_true(rail->bytes_per_s <=
                    braid_plan_alone(&candidate->path) * 1.0001);
        for (unsigned hop = 0; hop < candidate->num_hops; hop++) {
            for (unsigned i = 0; i < rail->hops[hop].num_links; i++) {
                unsigned link = candidate->routes[hop].links[i];

                assert_int_equal(topo->links[link].from, at);
                assert_int_equal(rail->hops[hop].links[i],
                                 braid_topo_link_key(topo, link));
                at = topo->links[link].to;
                load[link] += rail->bytes_per_s;
                assert_true(load[link] <=
                            braid_topo_peak(&topo->links[link].wire.speed) *
                                    1.0001);
            }
        }

        assert_int_equal(
                at,
                topo->gpus[braid_topo_find_gpu(topo, request->target)].vertex);
    }

    assert_true(chosen <= BRAID_PLAN_MAX_RAILS);
    assert_true(total <= explanation.best_bytes_per_s * 1.001);
    assert_int_equal(chosen > 0, explanation.best_bytes_per_s > 0);
    return (chosen > 0) ? total / explanation.best_bytes_per_s : 1;
}

static void test_every_pair_nears_the_best_flow(void **state)
{
    for (unsigned i = 0; i < ucs_static_array_size(expected); i++) {
        if ((i > 0) && !strcmp(expected[i].node, expected[i - 1].node)) {
            continue;
        }

        braid_topo_t *topo = braid_unit_node(expected[i].node);

        for (unsigned pair = 0; pair < topo->num_gpus * topo->num_gpus;
             pair++) {
            braid_plan_request_t request = request_for(topo,
                                                       pair / topo->num_gpus,
                                                       pair % topo->num_gpus,
                                                       ALL, UINT64_MAX);

            assert_true(check_plan(topo, &request) >= 0.97);
        }

        braid_topo_destroy(topo);
    }
}

static braid_topo_t *random_node(void)
{
    braid_topo_t *topo = braid_topo_create();
    unsigned count     = 1 + braid_unit_random(20),
             density   = 1 + braid_unit_random(4);
    int forwards       = braid_unit_random(2);

    for (unsigned a = 0; a < count; a++) {
        braid_topo_add_gpu(topo, BRAID_PCI(0, a, 0, 0), BRAID_PCI(0, a, 0, 0));
        topo->vertices[a].forwards  = forwards;
        topo->vertices[a].numa_node = braid_unit_random(2);
        for (unsigned b = 0; b < a; b++) {
            if (braid_unit_random(density) == 0) {
                braid_topo_add_link(
                        topo, a, b,
                        braid_topo_wire("link", 1,
                                        25e9 * (1 + braid_unit_random(6)),
                                        BRAID_ORIGIN_REPORTED, 1));
            } else {
                topo->vertices[a].no_access[b] = braid_unit_random(2);
            }
        }
    }

    braid_unit_add_host(topo, 2);
    return topo;
}

static void test_random_nodes(void **state)
{
    for (unsigned round = 0; round < 2000; round++) {
        braid_topo_t *topo           = random_node();
        unsigned source              = braid_unit_random(topo->num_gpus);
        unsigned target              = braid_unit_random(topo->num_gpus);
        unsigned kinds               = braid_unit_random(ALL + 1);
        braid_plan_request_t request = request_for(topo, source, target, kinds,
                                                   braid_unit_random(UCS_BIT(
                                                           topo->num_gpus)));

        check_plan(topo, &request);
        braid_topo_destroy(topo);
    }
}

static void test_link_keys(void **state)
{
    braid_topo_t *all = braid_unit_node("dgx1v"), *some = braid_topo_create();

    for (unsigned i = 0; i < all->num_links; i++) {
        for (unsigned j = 0; j < i; j++) {
            assert_int_not_equal(braid_topo_link_key(all, i),
                                 braid_topo_link_key(all, j));
        }
    }

    /* A process that finds fewer GPUs, in another order, names a link alike. */
    braid_topo_add_gpu(some, all->gpus[3].pci, all->gpus[3].pci);
    braid_topo_add_gpu(some, all->gpus[2].pci, all->gpus[2].pci);
    braid_topo_add_link(some, 0, 1, braid_topo_pcie_wire(0));
    assert_int_equal(braid_topo_link_key(some, 0),
                     braid_topo_link_key(all, braid_topo_find_link(all, 3, 2)));
    braid_topo_destroy(some);
    braid_topo_destroy(all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
            cmocka_unit_test(test_expected_stripes),
            cmocka_unit_test(test_only_the_jobs_gpus_relay),
            cmocka_unit_test(test_measurements_change_the_plan),
            cmocka_unit_test(test_verdicts),
            cmocka_unit_test(test_every_pair_nears_the_best_flow),
            cmocka_unit_test(test_random_nodes),
            cmocka_unit_test(test_link_keys),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
