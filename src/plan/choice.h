/*
 * Chooses the rails that one transfer may take, and so which end drives it and
 * which buffer is mapped. Also fails over from rail to rail. Pure: any thread
 * may call, and the caller owns all memory.
 */
#ifndef BRAID_CHOICE_H_
#define BRAID_CHOICE_H_

#include "plan/railset.h"

#define BRAID_CHOICE_TIERS 3

/* What is known of a transfer. The caller fills in the first part. */
typedef struct {
    size_t length;
    int is_delegated;       /* it is a part of one that the peer started */
    uint32_t short_lived;   /* direct rails whose buffer may not last */
    int is_over_quota;      /* the peer's buffer is mapped only if it must be */
    int peer_has_timeslice; /* on a GPU that both ends share */

    uint32_t refused;     /* rails that have failed it since the last retry */
    unsigned num_retries; /* of all rails */
} braid_choice_t;

/* How things stand for the transfer's flow */
typedef struct {
    uint32_t down;       /* rails that have failed */
    int peer_is_stuck;   /* see engine/recall.h */
    int kernel_has_room; /* it matters only if a buffer is short-lived */
} braid_choice_state_t;

/* The main rail comes from the first tier that has a working one. The last tier
 * holds all rails that the transfer may take. */
void braid_choice_tiers(const braid_railset_t *set,
                        const braid_choice_t *choice,
                        const braid_choice_state_t *state,
                        uint32_t tiers[BRAID_CHOICE_TIERS]);

/* Tells whether the flow does without its peer now, whatever it has to map. */
int braid_choice_goes_alone(const braid_railset_t *set, int peer_is_stuck);

/* Tells whether a hop touches the peer's buffer, and not the local one. */
int braid_choice_hop_is_remote(const braid_railset_t *set, unsigned rail,
                               unsigned hop);

/* Tells whether the peer drives a hop. */
int braid_choice_peer_drives(const braid_railset_t *set, unsigned rail,
                             unsigned hop);

/* Notes that a rail has failed the transfer. One that has only met a limit on
 * mappings is still taken once the flow has to go alone. */
void braid_choice_refuse(const braid_railset_t *set, braid_choice_t *choice,
                         unsigned rail, int has_met_limit);

/* Gives all rails another chance. Returns 0 if the transfer has had enough. */
int braid_choice_retry(braid_choice_t *choice);

#endif
