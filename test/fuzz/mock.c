#include "mock.h"
#include "node/segment.h"
#include "tools/bench/pattern.h"

#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define BRAID_TEST_SEGMENT_BYTES \
    (BRAID_TEST_RING_BYTES + 2 * (size_t)BRAID_BENCH_GUARD_BYTES)

braid_test_buffer_t braid_test_mock_ring;
void (*braid_test_mock_garble)(void *bytes, size_t length);

static struct {
    uint64_t process;
    braid_channel_t *channel;
    char *segment;
    int segment_fd;
    uint64_t last_id;
    uint64_t awaited_id;
    ucs_status_t answer;
} braid_test_mock;

/* If the message promises a handle, an empty one goes with it. */
void braid_test_mock_send(braid_test_wire_t message)
{
    braid_channel_t *channel = braid_test_mock.channel;
    braid_handle_t empty     = {};

    message.plain.has_handle = message.plain.has_handle != 0;
    braid_channel_send(channel, &message.plain, sizeof(message.plain),
                       message.plain.has_handle ? &empty : NULL);
}

/* Whatever buffer is asked for, it hands over the ring. */
static void braid_test_mock_export(uint64_t id)
{
    braid_handle_t handle = {.num_fds = 1,
                             .fds     = {dup(braid_test_mock.segment_fd)}};

    if (braid_test_mock_garble != NULL) {
        braid_test_mock_garble(&handle, sizeof(handle.opaque));
    }
    braid_message_send(braid_test_mock.channel, BRAID_MESSAGE_REPLY, id, "", 1,
                       &handle);
}

static void braid_test_mock_receive(void *arg, braid_channel_t *channel,
                                    const braid_message_t *message,
                                    braid_handle_t *handle)
{
    if (message->type == BRAID_MESSAGE_EXPORT) {
        braid_test_mock_export(message->id);
    } else if ((message->type == BRAID_MESSAGE_REPLY) &&
               (message->id == braid_test_mock.awaited_id)) {
        braid_test_mock.answer = message->status;
    }
}

static void braid_test_mock_closed(void *arg, braid_channel_t *channel)
{
    BRAID_TEST_EXPECT(channel->status, UCS_ERR_CANCELED);
}

static void braid_test_mock_progress(void)
{
    if (braid_watch_wait(20e-6)) {
        braid_watch_dispatch();
    }
    braid_channel_progress(braid_test_now_s());
    braid_channel_signal_all();
}

braid_buffer_t braid_test_mock_peer_key(void)
{
    braid_buffer_t key;

    memcpy(&key, &braid_test_link.packed_key, sizeof(key));
    return key;
}

void braid_test_mock_open(void)
{
    static const braid_channel_handlers_t handlers = {braid_test_mock_receive,
                                                      braid_test_mock_closed,
                                                      NULL};

    BRAID_TEST_ASSERT(getrandom(&braid_test_mock.process, sizeof(uint64_t), 0) >
                              0,
                      "no random numbers");
    BRAID_TEST_OK(braid_watch_init());
    BRAID_TEST_OK(braid_channel_init(braid_test_mock.process, &handlers));
    braid_test_mock.channel = braid_channel_get(
            braid_test_mock_peer_key().owner);
    braid_test_mock.segment = braid_segment_create(BRAID_TEST_SEGMENT_BYTES,
                                                   &braid_test_mock.segment_fd);
    BRAID_TEST_ASSERT(braid_test_mock.channel && braid_test_mock.segment,
                      "cannot reach rank 1");
    braid_test_mock_ring = (braid_test_buffer_t){
            0,
            braid_test_gpu,
            {BRAID_BENCH_PAGEABLE,
             braid_test_mock.segment + BRAID_BENCH_GUARD_BYTES,
             BRAID_TEST_RING_BYTES, BRAID_BENCH_GUARD_BYTES}};
}

void braid_test_mock_close(void)
{
    braid_channel_shutdown();
    braid_test_mock_progress();
    braid_channel_cleanup();
    braid_watch_cleanup();
    munmap(braid_test_mock.segment, BRAID_TEST_SEGMENT_BYTES);
    close(braid_test_mock.segment_fd);
}

/* Each has its own id, so that no earlier lie about the ring affects it. */
braid_test_wire_t braid_test_mock_order(int is_pull, int64_t offset,
                                        uint32_t length)
{
    uint64_t id               = braid_bench_hash(++braid_test_mock.last_id);
    braid_buffer_t ring       = {.owner  = braid_test_mock.process,
                                 .region = 1,
                                 .base   = (uintptr_t)braid_test_mock.segment,
                                 .size   = BRAID_TEST_SEGMENT_BYTES,
                                 .id     = id,
                                 .gpu    = BRAID_PCI_NONE,
                                 .kind   = BRAID_MEMORY_SHARED};
    braid_test_wire_t message = {
            .plain = {.type = BRAID_MESSAGE_ORDER, .id = id}};

    message.order = (braid_order_t){
            .length       = length,
            .is_pull      = is_pull,
            .import_flags = BRAID_IMPORT_FLAG_REQUIRED,
            .near         = {braid_test_mock_peer_key(),
                             (uintptr_t)braid_test_link.far.memory.data + offset},
            .far = {ring, (uintptr_t)braid_test_mock_ring.memory.data}};
    return message;
}

ucs_status_t braid_test_mock_ask(braid_test_wire_t message)
{
    double deadline_s = braid_test_now_s() + BRAID_TEST_PATIENCE_S;

    braid_test_mock.awaited_id = message.plain.id;
    braid_test_mock.answer     = UCS_INPROGRESS;
    braid_test_mock_send(message);
    while (braid_test_mock.answer == UCS_INPROGRESS) {
        BRAID_TEST_ASSERT(braid_test_now_s() < deadline_s, "no answer");
        braid_test_mock_progress();
    }
    return braid_test_mock.answer;
}
