/*
 * The descriptors that the helper thread sleeps on. Callers own their watches.
 * Waiting, waking and poking need no lock; the other calls are made one at a
 * time.
 */
#ifndef BRAID_WATCH_H_
#define BRAID_WATCH_H_

#include <ucs/type/status.h>

typedef struct braid_watch {
    int fd; /* a socket, or -1 */
    void (*ready)(struct braid_watch *watch);
} braid_watch_t;

ucs_status_t braid_watch_init(void);

void braid_watch_cleanup(void);

/* Closes the socket if it fails. */
ucs_status_t braid_watch_add(braid_watch_t *watch);

/* Stops watching, and returns the socket, which stays open. */
int braid_watch_remove(braid_watch_t *watch);

void braid_watch_close(braid_watch_t *watch);

/* Tells whether a watch is ready. The timeout may be infinite. */
int braid_watch_wait(double timeout_s);

/* Ends the wait that is under way, or else the next. */
void braid_watch_wake(void);

/* Asks for a pass of progress, and wakes the helper thread for it. */
void braid_watch_poke(void);

/* Tells whether a pass has been asked for, and forgets that if told to. */
int braid_watch_is_poked(int forgets);

/* Calls the watches that are ready. Each may remove itself, but no other. */
void braid_watch_dispatch(void);

#endif
