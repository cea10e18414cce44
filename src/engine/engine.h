/*
 * All that UCX's side sees of the engine. A process has one engine, which its
 * memory domains and interfaces share, and one lock guards it. Any thread may
 * call, and holds that lock only where this says so.
 */
#ifndef BRAID_ENGINE_H_
#define BRAID_ENGINE_H_

#include "engine/transfer.h"

typedef struct {
    uint64_t rails; /* bit mask of braid_rail_kind_t */
    char *profile;
    int report;
} braid_config_t;

typedef struct {
    uint64_t process;      /* random; it names this engine on the node */
    uint64_t compat_id;    /* only engines that agree in it can work together */
    uint64_t memory_types; /* bit mask of ucs_memory_type_t */
    int wants_queries;     /* see braid_engine_before_query() */
} braid_engine_attr_t;

/* It completes, with an error, if all traffic with the process has failed. No
 * further transfer may then be submitted for it. */
typedef struct {
    braid_completion_t comp;
    uint64_t process;
} braid_peer_t;

/* Tells whether there is a GPU, and the process's limits leave room. */
int braid_engine_is_available(void);

/* Opens are counted, and the first caller's settings hold. */
ucs_status_t braid_engine_open(const braid_config_t *config,
                               braid_engine_t **engine_p);

void braid_engine_close(braid_engine_t *engine);

/* From the first call on, peers can reach this process. */
ucs_status_t braid_engine_start(braid_engine_t *engine);

braid_engine_attr_t braid_engine_query(const braid_engine_t *engine);

/* The caller is about to open the vendor's transport, or to ask it what memory
 * lies at an address. Either may wait for the GPU; see stall.h. */
void braid_engine_before_open(braid_engine_t *engine);
void braid_engine_before_query(braid_engine_t *engine, const void *address);

ucs_status_t braid_engine_register(braid_engine_t *engine, void *address,
                                   size_t length, braid_region_t **region_p);

/* If it invalidates the keys, peers drop their mappings as well. */
void braid_engine_deregister(braid_engine_t *engine, braid_region_t *region,
                             int invalidates);

/* A NULL address stands for the whole region. */
ucs_status_t braid_engine_pack(braid_engine_t *engine, braid_region_t *region,
                               void *address, size_t length,
                               braid_rkey_t *rkey);

/* The caller keeps the peer until it disconnects, for which it has the lock. */
void braid_engine_connect(braid_engine_t *engine, braid_peer_t *peer);
void braid_engine_disconnect(braid_engine_t *engine, braid_peer_t *peer);

/* Tells whether it is worth taking the lock to make progress. */
int braid_engine_is_due(const braid_engine_t *engine);

void braid_engine_lock(braid_engine_t *engine);

/* This may stall; see stall.h. */
void braid_engine_unlock(braid_engine_t *engine);

/* The rest needs the lock. An error completes a transfer only once neither
 * process writes to its buffers. */
ucs_status_t braid_engine_submit(braid_engine_t *engine,
                                 braid_transfer_t *transfer);

/* For a transfer that has been submitted with none before it: it starts now if
 * it is large, and otherwise at the progress that the caller is to make. */
void braid_engine_start_soon(braid_engine_t *engine, size_t length);

/* Makes one pass on behalf of the application. Returns the number of events. */
unsigned braid_engine_progress(braid_engine_t *engine);

/* The application is about to sleep, so the helper thread takes over. */
void braid_engine_sleep(braid_engine_t *engine);

#endif
