/*
 * Rank 0 is stuck in a free, which waits for its long kernel and keeps all its
 * threads from queueing copies. Stock UCX reads and writes its memory anyway.
 */
#include "cases.h"

#include <math.h>

#define BRAID_TEST_KERNEL_S    0.2
#define BRAID_TEST_LONG_BYTES  (96 * BRAID_TEST_MIB)
#define BRAID_TEST_NUM_QUEUED  300 /* more than a mailbox holds */
#define BRAID_TEST_SHORT_BYTES (16 * BRAID_TEST_KIB)

/* Rank 0 is stuck before the transfer begins, as it begins, or in its midst. */
static const double braid_test_delays_s[] = {-5e-3, 0, 200e-6};

typedef struct {
    braid_bench_busy_t busy;
    double delay_s;
    double start_s;
} braid_test_stuck_t;

/* Rank 1 returns at once, and rank 0 when its kernel has ended. */
static void braid_test_get_stuck(braid_test_stuck_t *stuck)
{
    braid_test_buffer_t other = braid_test_alloc(0, BRAID_BENCH_DEVICE, 1);

    if (braid_test_rank == 0) {
        braid_bench_busy_start(&stuck->busy, BRAID_BENCH_ONE_BLOCK,
                               BRAID_TEST_KERNEL_S);
    }
    braid_test_meet();
    if ((braid_test_rank == 0) == (stuck->delay_s > 0)) {
        braid_test_sleep(fabs(stuck->delay_s));
    }
    stuck->start_s = braid_test_now_s();
    braid_test_free(other);
}

static void braid_test_assert_prompt(const braid_test_stuck_t *stuck,
                                     const char *what, double end_s)
{
    double time_s = end_s - stuck->start_s;

    BRAID_TEST_ASSERT((braid_test_rank != 1) ||
                              (time_s < BRAID_TEST_KERNEL_S / 2),
                      "%s waited %.0f ms for a peer that was stuck after %g s",
                      what, 1e3 * time_s, stuck->delay_s);
}

/* UCX may end a send before braid's next progress, so the sender frees as soon
 * as the data has arrived. A copy that it made after that would fail its
 * context. */
static void braid_test_receive(braid_test_stuck_t *stuck, const char *what,
                               braid_test_message_t *messages, size_t count)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (braid_test_rank != 1) {
        braid_test_post(messages, count);
    }
    braid_test_get_stuck(stuck);
    if (braid_test_rank == 1) {
        braid_test_post(messages, count);
        braid_test_wait(messages, count);
    }
    braid_test_assert_prompt(stuck, what, braid_test_now_s());
    braid_test_meet();
    for (size_t i = 0; i < count; ++i) {
        braid_test_free(messages[i].source);
    }
    braid_test_wait(messages, count);
    for (size_t i = 0; i < count; ++i) {
        braid_test_check(messages[i].target, messages[i].seed);
        braid_test_fill(messages[i].target, 0);
    }

    /* Nothing may write to the targets any more. */
    braid_test_meet();
    braid_test_probe();
    for (size_t i = 0; i < count; ++i) {
        braid_test_check(messages[i].target, 0);
        braid_test_free(messages[i].target);
    }
}

static void braid_test_stuck_sender_after(braid_test_stuck_t *stuck)
{
    braid_test_message_t message, queue[BRAID_TEST_NUM_QUEUED];

    message = braid_test_message(0, 1, BRAID_TEST_LONG_BYTES);
    braid_test_receive(stuck, "a new buffer", &message, 1);

    message = braid_test_message(0, 1, BRAID_TEST_LONG_BYTES);
    braid_test_repeat(braid_test_slice(message.source, 0, BRAID_TEST_MIB),
                      braid_test_slice(message.target, 0, BRAID_TEST_MIB));
    message = braid_test_prepare(message.source, message.target);
    braid_test_receive(stuck, "a mapped buffer", &message, 1);

    message = braid_test_message(0, 1, BRAID_TEST_MIB);
    braid_test_repeat(message.source, message.target);
    braid_test_free(message.source);
    message = braid_test_prepare(braid_test_alloc(0, BRAID_BENCH_DEVICE,
                                                  BRAID_TEST_MIB),
                                 message.target);
    braid_test_receive(stuck, "a new buffer for an old one", &message, 1);

    if (stuck->delay_s < 0) {
        for (int i = 0; i < BRAID_TEST_NUM_QUEUED; ++i) {
            queue[i] = braid_test_message(0, 1, BRAID_TEST_SHORT_BYTES);
        }
        braid_test_receive(stuck, "a queue", queue, BRAID_TEST_NUM_QUEUED);
    }
}

static void braid_test_before_access(void *stuck)
{
    if (stuck != NULL) {
        braid_test_get_stuck(stuck);
    }
}

/* Rank 1 puts or gets. Rank 0 is stuck meanwhile, unless that is NULL. */
static void braid_test_access(braid_test_stuck_t *stuck,
                              braid_test_buffer_t source,
                              braid_test_buffer_t target)
{
    double end_s = braid_test_put_or_get(source, target,
                                         braid_test_before_access, stuck);

    if (stuck != NULL) {
        braid_test_assert_prompt(stuck, (target.rank == 0) ? "a put" : "a get",
                                 end_s);
    }
}

static void braid_test_stuck_access_after(braid_test_stuck_t *stuck, int is_put)
{
    braid_test_message_t pair = braid_test_message(is_put, !is_put,
                                                   BRAID_TEST_LONG_BYTES);

    braid_test_access(stuck, pair.source, pair.target);
    braid_test_discard(&pair, 1);
}

static void braid_test_stuck_put_after(braid_test_stuck_t *stuck)
{
    braid_test_stuck_access_after(stuck, 1);
}

static void braid_test_stuck_get_after(braid_test_stuck_t *stuck)
{
    braid_test_stuck_access_after(stuck, 0);
}

/* Puts to the start of rank 0's buffer or gets from it, and then frees that. */
static void braid_test_use_up(braid_test_stuck_t *stuck, int is_put,
                              braid_test_buffer_t local,
                              braid_test_buffer_t whole)
{
    braid_test_buffer_t far = braid_test_slice(whole, 0, local.memory.length);

    /* From a peer that is not stuck, a get maps only what comes again. */
    for (int round = 0; round < (stuck ? 1 : 3); ++round) {
        braid_test_access(stuck, is_put ? local : far, is_put ? far : local);
    }
    braid_test_free(whole);
}

/*
 * Rank 1 makes no free, and so keeps its mappings of rank 0's freed buffers.
 * The driver maps no small buffer that overlaps one of those, and braid maps
 * little once they are large. Stock UCX gets round both.
 */
static void braid_test_stuck_with_stale(int is_put)
{
    braid_test_stuck_t stuck      = {.busy    = braid_bench_busy_open(),
                                     .delay_s = -5e-3};
    size_t length                 = BRAID_TEST_SHORT_BYTES;
    braid_test_buffer_t neighbour = braid_test_far(1);
    braid_test_buffer_t elsewhere = braid_test_far(4 * BRAID_TEST_MIB);
    braid_test_buffer_t local = braid_test_alloc(1, BRAID_BENCH_DEVICE, length);

    braid_test_use_up(NULL, is_put, local, braid_test_far(length));
    braid_test_use_up(&stuck, is_put, local, braid_test_far(2 * length));

    braid_test_use_up(NULL, is_put, local,
                      braid_test_far(BRAID_TEST_STALE_BYTES));
    braid_test_use_up(&stuck, is_put, local, elsewhere);

    braid_test_free(local);
    braid_test_free(neighbour);
    braid_bench_busy_close(&stuck.busy);
}

/* cuda_ipc has closed the old buffer for the messages, so the put is no safe
 * moment to close it. A ring stands in, but only while rank 0 can empty it. */
static void braid_test_stuck_with_blocked_put(void)
{
    braid_test_stuck_t stuck      = {.busy    = braid_bench_busy_open(),
                                     .delay_s = -5e-3};
    size_t length                 = 4 * BRAID_TEST_SHORT_BYTES;
    braid_test_buffer_t neighbour = braid_test_far(1);
    braid_test_buffer_t far       = braid_test_far(length);
    braid_test_buffer_t local = braid_test_alloc(1, BRAID_BENCH_DEVICE, length);
    braid_test_buffer_t start;

    braid_test_repeat(far, local);
    braid_test_free(far);
    far   = braid_test_far(2 * length);
    start = braid_test_slice(far, 0, length);
    braid_test_repeat(start, local);
    braid_test_access(NULL, local, start);
    braid_test_access(&stuck, local, start);

    braid_test_free(far);
    braid_test_free(local);
    braid_test_free(neighbour);
    braid_bench_busy_close(&stuck.busy);
}

/* The first large transfer, which sets the rails up, meets a stuck peer too. */
static void braid_test_at_each_moment(void (*run)(braid_test_stuck_t *stuck))
{
    braid_test_stuck_t stuck   = {.busy = braid_bench_busy_open()};
    braid_test_message_t first = braid_test_message(0, 1, 1);

    /* UCX itself needs both ranks, and their GPUs, for its first rendezvous. */
    braid_test_exchange(&first, 1);
    braid_test_discard(&first, 1);

    for (size_t i = 0; i < BRAID_TEST_COUNT(braid_test_delays_s); ++i) {
        stuck.delay_s = braid_test_delays_s[i];
        run(&stuck);
    }
    braid_bench_busy_close(&stuck.busy);
}

static void braid_test_stuck_sender(void)
{
    braid_test_at_each_moment(braid_test_stuck_sender_after);
}

static void braid_test_stuck_put(void)
{
    braid_test_at_each_moment(braid_test_stuck_put_after);
    braid_test_stuck_with_stale(1);
    braid_test_stuck_with_blocked_put();
}

static void braid_test_stuck_get(void)
{
    braid_test_at_each_moment(braid_test_stuck_get_after);
    braid_test_stuck_with_stale(0);
}

/* Rank 0's messages to rank 1 must not keep those of rank 2 out of the ring,
 * which is the only way for memory from a pool. */
static void braid_test_stuck_third(void)
{
    braid_test_stuck_t stuck = {.busy    = braid_bench_busy_open(),
                                .delay_s = -5e-3};
    braid_test_message_t queue[BRAID_TEST_NUM_QUEUED];
    braid_test_buffer_t source = braid_test_alloc(2, BRAID_BENCH_ASYNC,
                                                  BRAID_TEST_SHORT_BYTES);
    braid_test_buffer_t target = braid_test_alloc(1, BRAID_BENCH_ASYNC,
                                                  BRAID_TEST_SHORT_BYTES);

    braid_test_probe();
    braid_test_send(source, target);
    for (int i = 0; i < BRAID_TEST_NUM_QUEUED; ++i) {
        queue[i] = braid_test_message(0, 1, BRAID_TEST_SHORT_BYTES);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (braid_test_rank == 0) {
        braid_test_post(queue, BRAID_TEST_NUM_QUEUED);
    }
    braid_test_get_stuck(&stuck);
    if (braid_test_rank != 0) {
        braid_test_exchange(queue, BRAID_TEST_NUM_QUEUED);
    }
    braid_test_send(source, target);
    braid_test_assert_prompt(&stuck, "a third rank", braid_test_now_s());
    braid_test_complete(queue, BRAID_TEST_NUM_QUEUED);
    braid_test_discard(queue, BRAID_TEST_NUM_QUEUED);
    braid_test_free(source);
    braid_test_free(target);
    braid_bench_busy_close(&stuck.busy);
}

/* A peer that only computes between messages is not stuck. */
static void braid_test_pauses(void)
{
    braid_test_message_t pair = braid_test_message(0, 1,
                                                   BRAID_TEST_LARGE_BYTES);
    int64_t before            = 0;

    for (int step = 0; step < 30; ++step) {
        if (step == 20) {
            before = braid_test_control("bytes gpu2 gpu1");
        }
        braid_test_sleep(2e-3);
        MPI_Barrier(MPI_COMM_WORLD);
        braid_test_post(&pair, 1);
        braid_test_wait(&pair, 1);
    }
    BRAID_TEST_ASSERT(braid_test_control("bytes gpu2 gpu1") - before >
                              (int64_t)BRAID_TEST_MIB,
                      "the relay fell out of use");
    braid_test_verify(&pair, 1);
    braid_test_discard(&pair, 1);
}

const braid_test_case_t braid_test_stuck_cases[] = {
        {"stuck-sender", braid_test_stuck_sender},
        {"stuck-put", braid_test_stuck_put},
        {"stuck-get", braid_test_stuck_get},
        {"stuck-third", braid_test_stuck_third},
        {"pauses", braid_test_pauses},
        {NULL}};
