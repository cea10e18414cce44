/*
 * A peer for rank 1's engine that says whatever a test likes, and owns one host
 * ring. It lives in rank 0, beside an open link, on one thread.
 */
#ifndef BRAID_TEST_MOCK_H_
#define BRAID_TEST_MOCK_H_

#include "../uct/link.h"
#include "engine/hop.h"
#include "node/request.h"

#define BRAID_TEST_RING_BYTES (64 * BRAID_TEST_KIB)

/* A message, with the payloads that tests fill in */
typedef union {
    braid_message_t plain;
    struct {
        char header[offsetof(braid_message_t, payload)];
        union {
            braid_order_t order;
            braid_buffer_t buffer;
        };
    };
} braid_test_wire_t;

/* The ring, which has a guard at each end */
extern braid_test_buffer_t braid_test_mock_ring;

/* If set, changes each handle before it leaves. */
extern void (*braid_test_mock_garble)(void *bytes, size_t length);

void braid_test_mock_open(void);
void braid_test_mock_close(void);

/* The key of rank 1's buffer */
braid_buffer_t braid_test_mock_peer_key(void);

/* A well-formed order to copy between the ring and rank 1's buffer */
braid_test_wire_t braid_test_mock_order(int is_pull, int64_t offset,
                                        uint32_t length);

void braid_test_mock_send(braid_test_wire_t message);

/* Sends an order, and returns the status that answers it. */
ucs_status_t braid_test_mock_ask(braid_test_wire_t message);

#endif
