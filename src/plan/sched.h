/*
 * The scheduler of one flow: which rails work, which is the main one, and which
 * help it. plan/share.h then cuts the chunks. Pure: the time and other flows'
 * use of the links are arguments, and the caller moves the bytes.
 */
#ifndef BRAID_SCHED_H_
#define BRAID_SCHED_H_

#include "plan/choice.h"
#include "plan/meter.h"

typedef struct {
    braid_meter_t meter;
    size_t max_chunk;
    double retry_s; /* when it may be used again, if it is down */
    double backoff_s;
    unsigned wary_rounds;   /* in which it expects other traffic on its links */
    unsigned num_contended; /* rounds in which it has met any */
} braid_sched_rail_t;

typedef struct {
    braid_railset_t set;
    braid_sched_rail_t rails[BRAID_RAILSET_MAX];

    /* A rail is in one of these at most, and in none until it is wanted. */
    uint32_t opening; /* the caller is to set up its ring and to prove it */
    uint32_t ready;
    uint32_t down;

    size_t queued; /* bytes that no rail has claimed */
    size_t in_flight;
    double round_s;  /* when this round of traffic began; 0 between rounds */
    int is_watching; /* for other flows' traffic, early in a round */
} braid_sched_t;

void braid_sched_init(braid_sched_t *sched, const braid_railset_t *set);

/* Adds bytes to the queue or, if the count is negative, takes them off. */
void braid_sched_queue(braid_sched_t *sched, int64_t num_bytes);

/* Begins a round of traffic, unless one is under way, or ends it if nothing is
 * left. Returns whether anything is. */
int braid_sched_update_round(braid_sched_t *sched, double now_s);

/* Returns the index of the main rail, which may be opening, or -1 if the tiers
 * have none that works. */
int braid_sched_main_rail(braid_sched_t *sched,
                          const uint32_t tiers[BRAID_CHOICE_TIERS],
                          double now_s);

/* Tells whether there is enough traffic for extra rails, and there are any. */
int braid_sched_may_stripe(const braid_sched_t *sched);

/* Returns the extra rails that can help now. Other flows want the links of
 * those that are contended. */
uint32_t braid_sched_extras(braid_sched_t *sched, uint32_t contended,
                            double now_s);

/* Once in a round, returns a time: the caller then passes on the rails whose
 * links others have wanted since. Otherwise it returns 0. */
double braid_sched_watched_since_s(const braid_sched_t *sched, double now_s);
void braid_sched_end_watch(braid_sched_t *sched, uint32_t contended);

/* A rail that was opening is ready, with a ring of this size. */
void braid_sched_opened(braid_sched_t *sched, unsigned rail, size_t ring_bytes);

/* Those of the rails that are ready have to be proved again. */
void braid_sched_reopen(braid_sched_t *sched, uint32_t rails);

/* The rail is left alone for a time. Returns 0 if it was down already. */
int braid_sched_fail(braid_sched_t *sched, unsigned rail, double now_s);

/* Ends that time for all rails. */
void braid_sched_retry(braid_sched_t *sched);

/* The bytes come from the queue. */
void braid_sched_depart(braid_sched_t *sched, unsigned rail, size_t length,
                        double now_s);

/* is_timed is as for the meter, and shows that the rail works. */
void braid_sched_arrive(braid_sched_t *sched, unsigned rail, size_t length,
                        int is_timed, double departed_s, double now_s);

#endif
