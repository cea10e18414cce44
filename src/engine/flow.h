/*
 * The rails and the queue for transfers that are alike: same peer, contexts,
 * kinds of memory and direction. The engine owns a flow while its peer and its
 * context last. Calls need the engine's lock.
 */
#ifndef BRAID_FLOW_H_
#define BRAID_FLOW_H_

#include "engine/transfer.h"
#include "mem/ring.h"
#include "plan/sched.h"

typedef struct {
    braid_engine_t *engine;
    uint64_t key;
    unsigned number;          /* for the log */
    braid_channel_t *channel; /* NULL within one process */
    braid_context_t *context;
    uint32_t peer_context;
    ucs_list_link_t active; /* among the flows that need progress */
    int is_active;
    double idle_since_s;
    double logged_s;
    braid_sched_t sched;

    struct {                      /* chunk.c's */
        ucs_list_link_t queue;    /* those that no rail has claimed */
        ucs_list_link_t departed; /* those on a rail, oldest first */
        unsigned num_recalled;    /* those that only await the peer's reply */
        int has_warned;
    } chunks;

    struct { /* rail.c's */
        braid_ring_t *rings[BRAID_RAILSET_MAX];
        unsigned num_opens[BRAID_RAILSET_MAX]; /* of each ring, at its proof */
        braid_error_t last_error;
        double claimed_s; /* until when the ledger shows the flow busy */
    } rails;

    struct { /* recall.c's */
        double check_s;
        double stuck_until_s;
        unsigned num_starved; /* checks in a row with no data under way */
        int awaits_ucx; /* an import needs what only UCX's progress does */
    } recall;

    unsigned main_rail; /* schedule.c's: that of the last transfer in line */
} braid_flow_t;

typedef struct {
    braid_map_t by_key;
    ucs_list_link_t active;
    unsigned count; /* ever made */
} braid_flows_t;

void braid_flows_cleanup(braid_flows_t *flows);

ucs_status_t braid_flow_get(braid_engine_t *engine, braid_context_t *context,
                            const braid_transfer_t *transfer,
                            braid_flow_t **flow_p);

/* Returns UCS_OK, or why the flow can carry nothing more. */
ucs_status_t braid_flow_status(const braid_flow_t *flow);

void braid_flow_activate(braid_flow_t *flow);

/* Makes progress look at all flows, after a peer or a context was lost. */
void braid_flow_activate_all(braid_flows_t *flows);

/* For a flow with nothing left to do. Destroys it if it can carry no more. */
void braid_flow_deactivate(braid_flow_t *flow);

#endif
