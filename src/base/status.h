/*
 * A status with its reason. Each thread remembers its last failure. Whoever
 * reports one later, or on another thread, keeps it in a braid_error_t.
 */
#ifndef BRAID_STATUS_H_
#define BRAID_STATUS_H_

#include <ucs/type/status.h>

#define BRAID_REASON_MAX 96

typedef struct {
    ucs_status_t status;
    char reason[BRAID_REASON_MAX];
} braid_error_t;

/* Notes why a call has failed, logs that at debug level, and gives status. */
#define braid_fail(_status, ...) \
    ({ \
        ucs_status_t _failure = (_status); \
        braid_set_reason(_failure, __VA_ARGS__); \
        _failure; \
    })

#define braid_fail_no_memory() \
    braid_fail(UCS_ERR_NO_MEMORY, "out of host memory")

void braid_set_reason(ucs_status_t status, const char *format, ...)
        __attribute__((format(printf, 2, 3)));

/* Gives this thread's last failure another status, and returns that. */
ucs_status_t braid_fail_as(ucs_status_t status);

/* Returns the reason of this thread's last failure if that had this status, and
 * otherwise the name of the status. */
const char *braid_reason(ucs_status_t status);

void braid_error_save(braid_error_t *error, ucs_status_t status);

/* Makes the error this thread's last failure, and returns its status. */
ucs_status_t braid_error_restore(const braid_error_t *error);

#endif
