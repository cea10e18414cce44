/*
 * Starts a thread of braid's own, which the caller joins. Any thread may call.
 */
#ifndef BRAID_THREAD_H_
#define BRAID_THREAD_H_

#include <ucs/type/status.h>

#include <pthread.h>
#include <signal.h>

/* The thread takes no signal that is meant for the application. */
static inline ucs_status_t braid_thread_start(pthread_t *thread,
                                              void *(*run)(void *), void *arg,
                                              const char *name)
{
    sigset_t blocked, saved;
    int error;

    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    error = pthread_create(thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error) {
        return UCS_ERR_NO_RESOURCE;
    }

    pthread_setname_np(*thread, name);
    return UCS_OK;
}

#endif
