/*
 * The log of single operations, which only a build with --enable-trace has.
 */
#ifndef BRAID_TRACE_H_
#define BRAID_TRACE_H_

#include <ucs/debug/log_def.h>

/* A release build of UCX drops what ucs_trace() gives it, so the lines go out
 * as debug messages. */
#define braid_trace(...) \
    do { \
        if (ucs_log_is_enabled(UCS_LOG_LEVEL_TRACE)) { \
            ucs_debug(__VA_ARGS__); \
        } \
    } while (0)

#endif
