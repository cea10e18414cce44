#include "engine/progress.h"

#include "base/thread.h"

#include <sys/prctl.h>

static __thread int braid_helper_has_lock;

int braid_helper_caller_has_lock(void)
{
    return braid_helper_has_lock;
}

void braid_engine_lock(braid_engine_t *engine)
{
    assert(!braid_helper_has_lock);
    pthread_mutex_lock(&engine->helper.mutex);
    braid_helper_has_lock = 1;
}

/* Wakes the helper if it would sleep past what has become due. */
void braid_engine_unlock(braid_engine_t *engine)
{
    braid_helper_t *helper = &engine->helper;
    int wakes              = engine->pass.due_s < helper->asleep_until_s;
    UCS_LIST_HEAD(blocks);

    assert(braid_helper_has_lock);
    if (wakes) {
        helper->asleep_until_s = 0;
    }
    atomic_store_explicit(&helper->due_s, engine->pass.due_s,
                          memory_order_relaxed);
    braid_block_take_releasing(&engine->mem, &blocks);
    braid_helper_has_lock = 0;
    pthread_mutex_unlock(&helper->mutex);

    if (wakes) {
        braid_watch_wake();
    }
    braid_block_release_all(&blocks);
}

int braid_engine_is_due(const braid_engine_t *engine)
{
    double due_s = engine->helper.due_s;

    return (due_s == 0) || braid_channel_any_is_pending() ||
           braid_watch_is_poked(0) ||
           (!isinf(due_s) && (due_s <= braid_clock_s()));
}

unsigned braid_engine_progress(braid_engine_t *engine)
{
    unsigned count = braid_progress_pass(engine, BRAID_CALLER_UCX);

    atomic_store_explicit(&engine->helper.seen_s, engine->pass.now_s,
                          memory_order_relaxed);
    return count;
}

void braid_engine_start_soon(braid_engine_t *engine, size_t length)
{
    if (length >= BRAID_START_AT_ONCE_BYTES) {
        braid_engine_progress(engine);
    } else {
        atomic_store_explicit(&engine->helper.seen_s, braid_clock_s(),
                              memory_order_relaxed);
    }
}

void braid_engine_sleep(braid_engine_t *engine)
{
    engine->helper.seen_s = 0;
    if (engine->pass.due_s == 0) {
        engine->helper.asleep_until_s = INFINITY;
    }
}

static int braid_helper_is_alone(const braid_helper_t *helper)
{
    return braid_clock_s() - helper->seen_s >= BRAID_HELPER_AWAY_S;
}

/* Makes a pass, with the lock. Returns how long to sleep next. */
static double braid_helper_work(braid_engine_t *engine, double slept_s)
{
    braid_helper_t *helper = &engine->helper;
    int is_alone           = braid_helper_is_alone(helper);
    unsigned count         = braid_progress_pass(engine, is_alone ?
                                                                 BRAID_CALLER_HELPER :
                                                                 BRAID_CALLER_OTHER);
    double now_s           = engine->pass.now_s;

    helper->asleep_until_s = 0;
    if (is_alone && (count > 0)) {
        return 0;
    } else if (is_alone && (engine->pass.due_s <= now_s)) {
        return fmin(fmax(2 * slept_s, BRAID_HELPER_MIN_SLEEP_S),
                    BRAID_HELPER_MAX_SLEEP_S);
    } else if (!is_alone || (now_s - helper->seen_s < BRAID_HELPER_ACTIVE_S)) {
        return BRAID_HELPER_TICK_S;
    }

    helper->asleep_until_s = engine->pass.due_s;
    return engine->pass.due_s - now_s;
}

static void *braid_helper_run(void *arg)
{
    braid_engine_t *engine = arg;
    double sleep_s         = 0;

    prctl(PR_SET_TIMERSLACK, 1000); /* nanoseconds, for this thread alone */
    for (;;) {
        int is_ready = braid_watch_wait(sleep_s);

        if (engine->helper.stop) {
            return NULL;
        }
        if (!is_ready && !braid_helper_is_alone(&engine->helper)) {
            sleep_s = BRAID_HELPER_TICK_S;
            continue;
        }

        braid_engine_lock(engine);
        if (is_ready) {
            braid_watch_dispatch();
        }
        sleep_s = braid_helper_work(engine, sleep_s);
        braid_engine_unlock(engine);
    }
}

ucs_status_t braid_helper_start(braid_engine_t *engine)
{
    return braid_thread_start(&engine->helper.thread, braid_helper_run, engine,
                              "braid");
}

void braid_helper_stop(braid_engine_t *engine)
{
    engine->helper.stop = 1;
    braid_watch_wake();
    pthread_join(engine->helper.thread, NULL);

    braid_engine_lock(engine);
    engine->helper.asleep_until_s = 0;
    braid_engine_unlock(engine);
}
