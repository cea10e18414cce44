/* What rank 1 has to refuse, each beside the like thing that it has to accept
 */
#include "mock.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define BRAID_TEST_OTHER_USER 65534

static void braid_test_refuse_orders(int is_pull)
{
    static const struct {
        int64_t offset;
        uint32_t length;
    } spans[] = {{-1, 1},
                 {-1, 2},
                 {BRAID_TEST_LARGE_BYTES, 1},
                 {BRAID_TEST_LARGE_BYTES - 1, 2},
                 {INT64_MIN, 1},
                 {0, 0},
                 {0, UINT32_MAX}};
    braid_test_wire_t message;

    for (size_t i = 0; i < BRAID_TEST_COUNT(spans); ++i) {
        message = braid_test_mock_order(is_pull, spans[i].offset,
                                        spans[i].length);
        BRAID_TEST_ASSERT(braid_test_mock_ask(message) != UCS_OK,
                          "took %u bytes at offset %" PRId64, spans[i].length,
                          spans[i].offset);
    }

    message = braid_test_mock_order(is_pull, 0, 1);
    message.order.near.buffer.region += 1000;
    BRAID_TEST_EXPECT(braid_test_mock_ask(message), UCS_ERR_INVALID_ADDR);

    message           = braid_test_mock_order(is_pull, 0, 1);
    message.order.far = message.order.near;
    --message.order.far.address;
    BRAID_TEST_ASSERT(braid_test_mock_ask(message) != UCS_OK,
                      "copied from itself, outside the range");
}

static void braid_test_orders(void)
{
    braid_test_link_t *link = &braid_test_link;
    size_t offset           = BRAID_TEST_LARGE_BYTES - BRAID_TEST_RING_BYTES;
    braid_test_buffer_t end;

    braid_test_link_open(BRAID_BENCH_DEVICE);
    braid_test_fill(link->far, 1);
    braid_test_meet();
    if (braid_test_rank == 0) {
        braid_test_mock_open();
        braid_test_fill(braid_test_mock_ring, 2);
        braid_test_refuse_orders(1);
        braid_test_refuse_orders(0);
        braid_test_check(braid_test_mock_ring, 2);
    }
    braid_test_meet();
    braid_test_check(link->far, 1);
    end = braid_test_slice(link->far, offset, BRAID_TEST_RING_BYTES);
    braid_test_fill(end, ~2);

    /* An order that ends on the last byte holds, until the range is gone. */
    for (int i = 0; i < 2; ++i) {
        braid_test_meet();
        if (braid_test_rank == 0) {
            BRAID_TEST_EXPECT(braid_test_mock_ask(braid_test_mock_order(
                                      1, offset, BRAID_TEST_RING_BYTES)),
                              i ? UCS_ERR_INVALID_ADDR : UCS_OK);
            braid_test_fill(braid_test_mock_ring, ~2);
        }
        braid_test_meet();
        braid_test_check(end, 2);
        BRAID_TEST_OK(uct_md_mem_dereg(link->md, link->memh));
        braid_test_link_register();
    }
    if (braid_test_rank == 0) {
        braid_test_mock_close();
    }
    braid_test_link_close();
}

/* Whether a socket of this job hangs up on a user without having said a word */
static int braid_test_is_turned_away(const char *name, uid_t user)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length  = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
                           "braid/%u/%s", geteuid(), name);
    pid_t child = fork();
    int status;

    if (child == 0) {
        struct pollfd caller = {socket(AF_UNIX, SOCK_SEQPACKET, 0), POLLIN, 0};
        char byte;

        if ((caller.fd < 0) || setuid(user) ||
            connect(caller.fd, (struct sockaddr *)&address,
                    offsetof(struct sockaddr_un, sun_path) + 1 + length)) {
            _exit(2);
        }
        _exit(poll(&caller, 1, 300) && (read(caller.fd, &byte, 1) == 0));
    }
    BRAID_TEST_ASSERT((waitpid(child, &status, 0) == child) &&
                              WIFEXITED(status) && (WEXITSTATUS(status) < 2),
                      "user %u cannot try %s", user, name);
    return WEXITSTATUS(status);
}

static void braid_test_strangers(void)
{
    char names[2][32];

    braid_test_link_open(BRAID_BENCH_DEVICE);
    snprintf(names[0], sizeof(names[0]), "%016" PRIx64,
             braid_test_mock_peer_key().owner);
    snprintf(names[1], sizeof(names[1]), "parent/%d", getppid());
    for (int i = 0; (braid_test_rank == 0) && (i < 2); ++i) {
        BRAID_TEST_ASSERT(!braid_test_is_turned_away(names[i], geteuid()),
                          "%s turns its own user away", names[i]);
        BRAID_TEST_ASSERT(braid_test_is_turned_away(names[i],
                                                    BRAID_TEST_OTHER_USER),
                          "%s talks to another user", names[i]);
    }
    braid_test_link_close();
}

const braid_test_case_t braid_test_guard_cases[] = {{"orders",
                                                     braid_test_orders},
                                                    {"strangers",
                                                     braid_test_strangers},
                                                    {NULL}};
