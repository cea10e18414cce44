/*
 * The engine object. Each part is written by the module of its name, and under
 * the lock unless its header says otherwise.
 */
#ifndef BRAID_CORE_H_
#define BRAID_CORE_H_

#include "copy/queue.h"
#include "engine/chunk.h"
#include "engine/discovery.h"
#include "engine/engine.h"
#include "engine/failure.h"
#include "engine/helper.h"
#include "engine/report.h"
#include "engine/serve.h"
#include "mem/mem.h"

struct braid_engine {
    braid_config_t config;
    uint64_t process;
    unsigned num_users;
    int is_started;

    braid_pass_t pass;
    braid_copier_t copier;
    braid_mem_t mem;
    braid_flows_t flows;
    braid_chunks_t chunks;
    braid_server_t server;
    braid_failures_t failures;
    braid_discovery_t discovery;
    braid_helper_t helper;
    braid_report_t report;
};

#endif
