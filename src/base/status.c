#include "base/status.h"

#include <ucs/debug/log_def.h>
#include <ucs/sys/string.h>

#include <stdio.h>

static __thread braid_error_t braid_last_error;

void braid_set_reason(ucs_status_t status, const char *format, ...)
{
    braid_error_t error = {.status = status};
    va_list args;

    va_start(args, format);
    vsnprintf(error.reason, sizeof(error.reason), format, args);
    va_end(args);
    ucs_debug("braid: %s", error.reason);
    braid_last_error = error;
}

ucs_status_t braid_fail_as(ucs_status_t status)
{
    braid_last_error.status = status;
    return status;
}

const char *braid_reason(ucs_status_t status)
{
    return (status == braid_last_error.status) ? braid_last_error.reason :
                                                 ucs_status_string(status);
}

void braid_error_save(braid_error_t *error, ucs_status_t status)
{
    error->status = status;
    ucs_strncpy_zero(error->reason, braid_reason(status), BRAID_REASON_MAX);
}

ucs_status_t braid_error_restore(const braid_error_t *error)
{
    braid_last_error = *error;
    return error->status;
}
