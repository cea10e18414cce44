/*
 * Seeded damage to keys, addresses and messages. Both ranks have to live on,
 * touch nothing around their buffers, and still carry right data afterwards.
 */
#include "mock.h"

#define BRAID_TEST_BATCH 16

/* Gives one to three fields values that checks tend to get wrong. */
static void braid_test_garble(void *bytes, size_t length)
{
    for (int left = braid_test_random(3); left >= 0; --left) {
        size_t width = 2 << braid_test_random(3);
        char *field = (char *)bytes + braid_test_random(length / width) * width;
        uint64_t value = 0;

        memcpy(&value, field, width);
        switch (braid_test_random(6)) {
        case 0:
            value = -braid_test_random(3);
            break;
        case 1:
            value ^= 1ull << braid_test_random(8 * width);
            break;
        case 2:
            value += braid_test_random_bytes(BRAID_BENCH_GUARD_BYTES);
            break;
        case 3:
            value -= braid_test_random_bytes(BRAID_BENCH_GUARD_BYTES);
            break;
        case 4:
            memcpy(&value,
                   (char *)bytes + braid_test_random(length / width) * width,
                   width);
            break;
        default:
            value = braid_test_random(UINT64_MAX);
        }
        memcpy(field, &value, width);
    }
}

/* At either end of the buffers, where the guards are */
static size_t braid_test_edge(size_t length)
{
    return braid_test_random(2) ? 0 : BRAID_TEST_LARGE_BYTES - length;
}

static ucs_status_t braid_test_try(int is_put, size_t offset, size_t length)
{
    ucs_status_t status = braid_test_link_copy(is_put, offset, length, NULL);

    braid_test_account(length, 0);
    return (status == UCS_INPROGRESS) ? braid_test_link_flush(0) : status;
}

static void braid_test_try_any(void)
{
    size_t length = braid_test_random_bytes(BRAID_TEST_MIB);
    size_t offset = braid_test_edge(length);

    braid_test_try(braid_test_random(2), offset, length);
    braid_test_link_reconnect();
}

static void braid_test_garble_key(void)
{
    braid_test_link_t *link  = &braid_test_link;
    braid_test_blob_t packed = link->packed_key;
    uct_rkey_bundle_t good   = link->key;

    braid_test_garble(&packed, link->md_attr.rkey_packed_size);
    if (uct_rkey_unpack(link->component, &packed, &link->key) == UCS_OK) {
        braid_test_try_any();
        BRAID_TEST_OK(uct_rkey_release(link->component, &link->key));
    }
    link->key = good;
}

static void braid_test_garble_address(void)
{
    braid_test_link_t *link    = &braid_test_link;
    int is_device              = braid_test_random(2);
    braid_test_blob_t *address = is_device ? &link->device_address :
                                             &link->iface_address;
    braid_test_blob_t good     = *address;

    braid_test_garble(address, is_device ? link->iface_attr.device_addr_len :
                                           link->iface_attr.iface_addr_len);
    if (uct_iface_is_reachable(link->iface, (void *)&link->device_address,
                               (void *)&link->iface_address)) {
        braid_test_link_reconnect();
        if (braid_test_try(1, 0, 1) == UCS_OK) {
            BRAID_TEST_ASSERT(!memcmp(address, &good, sizeof(good)),
                              "reached a peer by a damaged address");
        }
    }
    *address = good;
    braid_test_link_reconnect();
}

/* A well-formed order follows each batch, and has to be served. */
static void braid_test_garble_messages(void)
{
    for (int i = 0; i < BRAID_TEST_BATCH; ++i) {
        size_t length = braid_test_random_bytes(BRAID_TEST_RING_BYTES);
        braid_test_wire_t message = braid_test_mock_order(
                braid_test_random(2), braid_test_edge(length), length);

        if (braid_test_random(4) == 0) {
            message.order.type = braid_test_random(BRAID_ORDER_DELEGATE + 2);
            message.order.import_flags = braid_test_random(UINT8_MAX);
            message.order.hints.flags  = braid_test_random(UINT8_MAX);
        }
        if (braid_test_random(3) == 0) {
            message.plain.type = braid_test_random(BRAID_MESSAGE_FAILED + 2);
            message.buffer     = braid_test_mock_peer_key();
        }
        braid_test_garble(&message, sizeof(message));
        braid_test_mock_send(message);
    }

    /* A false answer in the batch may yet take the first one's handle. */
    braid_test_mock_ask(braid_test_mock_order(0, 0, 1));
    BRAID_TEST_OK(braid_test_mock_ask(braid_test_mock_order(0, 0, 1)));
}

static void braid_test_move_whole(int is_put)
{
    BRAID_TEST_OK(braid_test_try(is_put, 0, BRAID_TEST_LARGE_BYTES));
}

static void braid_test_fuzz_on(braid_bench_kind_t kind)
{
    static void (*const garblers[])(void) = {braid_test_garble_key,
                                             braid_test_garble_address,
                                             braid_test_garble_messages};
    uint64_t count = braid_test_setting("BRAID_TEST_ROUNDS", 200);
    braid_test_buffer_t own, inside;

    braid_test_link_open(kind);
    own = braid_test_link_own();
    braid_test_fill(own, 1);
    braid_test_meet();
    if (braid_test_rank == 0) {
        braid_test_mock_open();
        braid_test_mock_garble = braid_test_garble;
        for (uint64_t i = 0; i < count * BRAID_TEST_COUNT(garblers); ++i) {
            garblers[i % BRAID_TEST_COUNT(garblers)]();
        }
        braid_test_mock_close();
    }
    braid_test_meet();

    /* Once the last orders have run, only the guards have to be as before. */
    braid_test_sleep(0.01);
    inside                    = own;
    inside.memory.guard_bytes = 0;
    braid_test_fill(inside, 1);
    braid_test_check(own, 1);

    braid_test_seed(kind);
    braid_test_link_move(braid_test_move_whole, 1);
    braid_test_link_move(braid_test_move_whole, 0);
    braid_test_link_close();
}

static void braid_test_fuzz_device(void)
{
    braid_test_fuzz_on(BRAID_BENCH_DEVICE);
}

static void braid_test_fuzz_vmm(void)
{
    braid_test_fuzz_on(BRAID_BENCH_VMM);
}

static void braid_test_fuzz_vmm_export(void)
{
    braid_test_fuzz_on(BRAID_BENCH_VMM_EXPORT);
}

const braid_test_case_t braid_test_fuzz_cases[] = {
        {"fuzz-device", braid_test_fuzz_device},
        {"fuzz-vmm", braid_test_fuzz_vmm},
        {"fuzz-vmm-export", braid_test_fuzz_vmm_export},
        {NULL}};
