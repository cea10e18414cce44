/* What uct.h promises. Rank 1 never makes progress. */
#include "link.h"
#include "uct/abi.h"

#include <sys/resource.h>
#include <unistd.h>

#define BRAID_TEST_NUM_PARTS 7
#define BRAID_TEST_NUM_MANY  3000
#define BRAID_TEST_MAX_FDS   256

static void braid_test_post_copy(int is_put, size_t offset, size_t length,
                                 braid_test_completion_t *completion)
{
    BRAID_TEST_EXPECT(braid_test_link_copy(is_put, offset, length, completion),
                      UCS_INPROGRESS);
    braid_test_account(length, 1);
}

/* The whole buffer, as a few operations of which the last is the shortest */
static void braid_test_post_parts(int is_put,
                                  braid_test_completion_t *completion)
{
    size_t left = BRAID_TEST_LARGE_BYTES;

    for (int i = 1; i <= BRAID_TEST_NUM_PARTS; ++i) {
        size_t length = (i == BRAID_TEST_NUM_PARTS) ? left : left - left / 8;

        braid_test_post_copy(is_put, BRAID_TEST_LARGE_BYTES - left, length,
                             completion);
        left -= length;
    }
}

static void braid_test_complete_shared(int is_put)
{
    braid_test_completion_t all = braid_test_completion(BRAID_TEST_NUM_PARTS);

    braid_test_post_parts(is_put, &all);
    BRAID_TEST_OK(braid_test_link_await(&all));
    BRAID_TEST_OK(uct_ep_flush(braid_test_link.ep, 0, NULL));
}

static void braid_test_flush_endpoint(int is_put)
{
    braid_test_completion_t all = braid_test_completion(BRAID_TEST_NUM_PARTS);

    braid_test_post_parts(is_put, &all);
    BRAID_TEST_OK(braid_test_link_flush(0));
    BRAID_TEST_ASSERT(all.num_calls == 1, "the flush overtook an operation");
}

static void braid_test_flush_by_polling(int is_put)
{
    ucs_status_t status;

    braid_test_post_parts(is_put, NULL);
    BRAID_TEST_PROGRESS_WHILE((status = uct_ep_flush(braid_test_link.ep, 0,
                                                     NULL)) == UCS_INPROGRESS);
    BRAID_TEST_OK(status);
}

static void braid_test_flush_interface(int is_put)
{
    ucs_status_t status;

    braid_test_post_parts(is_put, NULL);
    BRAID_TEST_PROGRESS_WHILE(
            (status = uct_iface_flush(braid_test_link.iface, 0, NULL)) ==
            UCS_INPROGRESS);
    BRAID_TEST_OK(status);
}

/* Each short copy back would fetch old bytes if it overtook the long one. */
static void braid_test_fence_with(int is_put, int is_interface)
{
    braid_test_post_copy(is_put, 0, BRAID_TEST_LARGE_BYTES, NULL);
    BRAID_TEST_OK(is_interface ? uct_iface_fence(braid_test_link.iface, 0) :
                                 uct_ep_fence(braid_test_link.ep, 0));
    for (size_t i = 1; i <= 32; ++i) {
        braid_test_post_copy(!is_put, BRAID_TEST_LARGE_BYTES / 32 * i - 64, 64,
                             NULL);
    }
    BRAID_TEST_OK(braid_test_link_flush(0));
}

static void braid_test_fence_endpoint(int is_put)
{
    braid_test_fence_with(is_put, 0);
}

static void braid_test_fence_interface(int is_put)
{
    braid_test_fence_with(is_put, 1);
}

static void braid_test_purged(uct_pending_req_t *request, void *arg)
{
    errx(EXIT_FAILURE, "a request was pending");
}

/* braid never lacks resources, so it has to tell a caller to try again. */
static void braid_test_pending(int is_put)
{
    size_t length             = BRAID_TEST_LARGE_BYTES / BRAID_TEST_NUM_MANY;
    uct_pending_req_t request = {0};
    size_t offset             = 0;

    for (; offset + length < BRAID_TEST_LARGE_BYTES; offset += length) {
        braid_test_post_copy(is_put, offset, length, NULL);
    }
    BRAID_TEST_EXPECT(uct_ep_pending_add(braid_test_link.ep, &request, 0),
                      UCS_ERR_BUSY);
    uct_ep_pending_purge(braid_test_link.ep, braid_test_purged, NULL);
    braid_test_post_copy(is_put, offset, BRAID_TEST_LARGE_BYTES - offset, NULL);
    BRAID_TEST_OK(braid_test_link_flush(0));
}

static void braid_test_post_doomed(int is_put,
                                   braid_test_completion_t *completion)
{
    for (int i = 0; i < BRAID_TEST_NUM_PARTS; ++i) {
        BRAID_TEST_EXPECT(braid_test_link_copy(is_put, 0,
                                               BRAID_TEST_LARGE_BYTES,
                                               completion),
                          UCS_INPROGRESS);
        braid_test_account(BRAID_TEST_LARGE_BYTES, 0);
        uct_worker_progress(braid_test_link.worker);
    }
}

/* Cancelled operations complete; those of a destroyed endpoint never do. */
static void braid_test_cancel(int is_put)
{
    braid_test_completion_t cancelled = braid_test_completion(
            BRAID_TEST_NUM_PARTS);
    braid_test_completion_t orphaned = cancelled;
    braid_test_completion_t flushed  = braid_test_completion(1);
    ucs_status_t status;
    int left;

    braid_test_post_doomed(is_put, &cancelled);
    status = uct_ep_flush(braid_test_link.ep, 0, &flushed.super);
    braid_test_link_flush(UCT_FLUSH_FLAG_CANCEL);
    BRAID_TEST_ASSERT(cancelled.num_calls == 1, "an operation is left");
    if (status == UCS_INPROGRESS) {
        BRAID_TEST_EXPECT(braid_test_link_await(&flushed), UCS_ERR_CANCELED);
    }

    braid_test_post_doomed(is_put, &orphaned);
    left = orphaned.super.count;
    braid_test_link_reconnect();
    braid_test_flush_interface(is_put);
    BRAID_TEST_ASSERT(orphaned.super.count == left, "a late completion");
}

static void braid_test_empty(int is_put)
{
    ucs_status_t status = braid_test_link_copy(is_put, 0, 0, NULL);

    BRAID_TEST_ASSERT(!UCS_STATUS_IS_ERR(status), "an empty copy failed");
    braid_test_flush_by_polling(is_put);
}

static void braid_test_promises_on(braid_bench_kind_t kind)
{
    static void (*const moves[])(int is_put) = {braid_test_complete_shared,
                                                braid_test_flush_endpoint,
                                                braid_test_flush_by_polling,
                                                braid_test_flush_interface,
                                                braid_test_fence_endpoint,
                                                braid_test_fence_interface,
                                                braid_test_pending,
                                                braid_test_cancel,
                                                braid_test_empty};

    braid_test_link_open(kind);
    for (size_t i = 0; i < 2 * BRAID_TEST_COUNT(moves); ++i) {
        braid_test_link_move(moves[i / 2], i % 2);
    }
    braid_test_link_close();
}

static void braid_test_promises(void)
{
    braid_test_promises_on(BRAID_BENCH_DEVICE);
}

static void braid_test_promises_vmm(void)
{
    braid_test_promises_on(BRAID_BENCH_VMM);
}

/* Rank 1 has to drive every copy, and the orders overflow its mailbox. */
static void braid_test_full_mailbox(void)
{
    braid_test_link_t *link = &braid_test_link;
    braid_test_buffer_t first;

    braid_test_link_open(BRAID_BENCH_VMM);
    first      = link->near;
    link->near = braid_test_alloc(0, BRAID_BENCH_DEVICE, first.memory.length);
    for (int i = 0; i < 4; ++i) {
        braid_test_link_move(braid_test_pending, i % 2);
    }
    braid_test_link_close();
    braid_test_free(first);
}

/* A peer that cannot accept a connection gives an error, and later recovers. */
static void braid_test_no_descriptors(void)
{
    braid_test_completion_t refused = braid_test_completion(1);
    int fds[BRAID_TEST_MAX_FDS], count = 0;
    struct rlimit limit;

    /* A put into plain device memory could succeed without the peer. */
    braid_test_link_open(BRAID_BENCH_VMM);
    getrlimit(RLIMIT_NOFILE, &limit);
    if (braid_test_rank == 1) {
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){BRAID_TEST_MAX_FDS, limit.rlim_max});
        while ((fds[count] = dup(STDERR_FILENO)) >= 0) {
            ++count;
        }
    }
    braid_test_meet();
    if (braid_test_rank == 0) {
        BRAID_TEST_EXPECT(braid_test_link_copy(1, 0, 1, &refused),
                          UCS_INPROGRESS);
        BRAID_TEST_EXPECT(braid_test_link_await(&refused),
                          UCS_ERR_CONNECTION_RESET);
        braid_test_link_reconnect();
    }
    braid_test_meet();
    setrlimit(RLIMIT_NOFILE, &limit);
    while (count > 0) {
        close(fds[--count]);
    }
    braid_test_link_move(braid_test_complete_shared, 1);
    braid_test_link_close();
}

static void braid_test_invalidate(void)
{
    braid_test_link_t *link          = &braid_test_link;
    braid_test_completion_t done     = braid_test_completion(1);
    uct_md_mem_dereg_params_t params = {
            .field_mask = UCT_MD_MEM_DEREG_FIELD_FLAGS,
            .flags      = UCT_MD_MEM_DEREG_FLAG_INVALIDATE,
            .memh       = link->memh,
            .comp       = &done.super};

    BRAID_TEST_OK(link->md->ops->mem_dereg(link->md, &params));
    BRAID_TEST_ASSERT(done.num_calls == 1, "UCP needs the completion at once");
    braid_test_link_register();
}

/* Rank 0 has the buffer mapped, so only its owner's word can stop a put. */
static void braid_test_invalidated(void)
{
    braid_test_completion_t refused = braid_test_completion(1);

    braid_test_link_open(BRAID_BENCH_DEVICE);
    for (int i = 0; i < 3; ++i) {
        braid_test_link_move(braid_test_complete_shared, 1);
    }
    braid_test_fill(braid_test_link.near, 1);
    braid_test_fill(braid_test_link.far, 2);
    if (braid_test_rank == 1) {
        braid_test_invalidate();
    }
    braid_test_meet();
    if (braid_test_rank == 0) {
        BRAID_TEST_EXPECT(braid_test_link_copy(1, 0, BRAID_TEST_MIB, &refused),
                          UCS_INPROGRESS);
        BRAID_TEST_EXPECT(braid_test_link_await(&refused),
                          UCS_ERR_INVALID_ADDR);
    }
    braid_test_meet();
    braid_test_check(braid_test_link.far, 2);
    braid_test_link_close();
}

static void braid_test_outwait(int is_put)
{
    braid_test_completion_t done = braid_test_completion(1);

    braid_test_post_copy(is_put, 0, BRAID_TEST_LARGE_BYTES, &done);
    braid_test_sleep(BRAID_TEST_PATIENCE_S);
    BRAID_TEST_OK(braid_test_link_await(&done));
}

/* The job slows the link, so that this takes seconds. */
static void braid_test_one_put(void)
{
    braid_test_link_open(BRAID_BENCH_VMM);
    braid_test_link_move(braid_test_outwait, 1);
    braid_test_link_close();
}

const braid_test_case_t braid_test_iface_cases[] = {
        {"promises", braid_test_promises},
        {"promises-vmm", braid_test_promises_vmm},
        {"full-mailbox", braid_test_full_mailbox},
        {"no-descriptors", braid_test_no_descriptors},
        {"invalidated", braid_test_invalidated},
        {"one-put", braid_test_one_put},
        {NULL}};
