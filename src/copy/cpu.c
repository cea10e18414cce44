#include "copy/cpu.h"

#include "base/clock.h"
#include "base/thread.h"
#include "copy/memcpy.h"

#include <ucs/sys/math.h>

#include <sched.h>
#include <sys/uio.h>

void braid_cpu_init(braid_cpu_t *cpu)
{
    *cpu = (braid_cpu_t){.mutex  = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                         .wanted = PTHREAD_COND_INITIALIZER};
    ucs_list_head_init(&cpu->waiting);
    ucs_list_head_init(&cpu->copied);
}

void braid_cpu_cleanup(braid_cpu_t *cpu)
{
    pthread_mutex_lock(&cpu->mutex);
    cpu->stop = 1;
    pthread_cond_broadcast(&cpu->wanted);
    pthread_mutex_unlock(&cpu->mutex);

    while (cpu->num_threads > 0) {
        pthread_join(cpu->threads[--cpu->num_threads], NULL);
    }
}

static ucs_status_t braid_cpu_copy(const braid_copy_t *copy)
{
    struct iovec source = {(void *)copy->source, copy->length};
    struct iovec target = {(void *)copy->target, copy->length};
    ssize_t length      = copy->length;

    if (copy->source_pid != 0) {
        length = process_vm_readv(copy->source_pid, &target, 1, &source, 1, 0);
    } else if (copy->target_pid != 0) {
        length = process_vm_writev(copy->target_pid, &source, 1, &target, 1, 0);
    } else {
        braid_memcpy(target.iov_base, source.iov_base, length);
    }
    return ((size_t)length == copy->length) ? UCS_OK : UCS_ERR_UNREACHABLE;
}

static int braid_cpu_copy_one(braid_cpu_t *cpu)
{
    braid_copy_t *copy = NULL;

    if (cpu->num_waiting > 0) {
        pthread_mutex_lock(&cpu->mutex);
        copy = braid_copy_first(&cpu->waiting);
        if (copy != NULL) {
            ucs_list_del(&copy->comp.list);
            --cpu->num_waiting;
        }
        pthread_mutex_unlock(&cpu->mutex);
    }

    if (copy != NULL) {
        copy->cpu_status = braid_cpu_copy(copy);
        pthread_mutex_lock(&cpu->mutex);
        ucs_list_add_tail(&cpu->copied, &copy->comp.list);
        ++cpu->num_copied;
        pthread_mutex_unlock(&cpu->mutex);
    }
    return copy != NULL;
}

static void braid_cpu_sleep(braid_cpu_t *cpu)
{
    pthread_mutex_lock(&cpu->mutex);
    if (ucs_list_is_empty(&cpu->waiting) && !cpu->stop) {
        pthread_cond_wait(&cpu->wanted, &cpu->mutex);
    }
    pthread_mutex_unlock(&cpu->mutex);
}

static void *braid_cpu_run(void *arg)
{
    braid_cpu_t *cpu = arg;

    while (!cpu->stop) {
        ++cpu->num_awake;
        for (double last_s = braid_clock_s();
             braid_clock_s() < last_s + BRAID_CPU_SPIN_S;) {
            if (braid_cpu_copy_one(cpu)) {
                last_s = braid_clock_s();
            } else {
                sched_yield();
            }
        }
        --cpu->num_awake;

        braid_cpu_sleep(cpu);
    }
    return NULL;
}

unsigned braid_cpu_count(braid_cpu_t *cpu)
{
    cpu_set_t cpus;

    /* One core stays with progress, which keeps the others supplied. */
    if (!cpu->is_started && (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)) {
        unsigned spare = ucs_min(CPU_COUNT(&cpus) - 1, BRAID_CPU_MAX_THREADS);

        while ((cpu->num_threads < spare) &&
               (braid_thread_start(&cpu->threads[cpu->num_threads],
                                   braid_cpu_run, cpu,
                                   "braid-copy") == UCS_OK)) {
            ++cpu->num_threads;
        }
    }
    cpu->is_started = 1;
    return ucs_min(cpu->num_threads + 1, BRAID_CPU_MAX_THREADS);
}

ucs_status_t braid_cpu_start(braid_cpu_t *cpu, braid_copy_t *copy)
{
    int is_shared = copy->length >= BRAID_CPU_MIN_SHARED_BYTES;

    pthread_mutex_lock(&cpu->mutex);
    ucs_list_add_tail(&cpu->waiting, &copy->comp.list);
    ++cpu->num_waiting;
    pthread_mutex_unlock(&cpu->mutex);

    if (is_shared) {
        pthread_cond_signal(&cpu->wanted);
    }
    ++cpu->num_copies;
    return UCS_INPROGRESS;
}

unsigned braid_cpu_progress(braid_cpu_t *cpu)
{
    UCS_LIST_HEAD(copied);
    unsigned count = 0;
    braid_copy_t *copy;

    /* Passing on what is finished comes before starting more. */
    if ((cpu->num_copied == 0) && (cpu->num_awake < BRAID_CPU_MAX_THREADS)) {
        braid_cpu_copy_one(cpu);
    }

    if (cpu->num_copied > 0) {
        pthread_mutex_lock(&cpu->mutex);
        braid_list_move(&copied, &cpu->copied);
        cpu->num_copied = 0;
        pthread_mutex_unlock(&cpu->mutex);
    }

    for (; (copy = braid_copy_first(&copied)); ++count) {
        if (copy->cpu_status != UCS_OK) {
            braid_fail(copy->cpu_status,
                       "a rank may not touch its peer's memory");
        }
        braid_complete(&copy->comp, copy->cpu_status);
    }
    cpu->num_copies -= count;
    return count;
}
