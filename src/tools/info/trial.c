#include "tools/info/trial.h"

#include <ucs/sys/math.h>

#include <linux/mempolicy.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The fastest of some repeats counts, so the first also serves to warm up. */
#define BRAID_TRIAL_TINY_BYTES    16
#define BRAID_TRIAL_TINY_REPEATS  20
#define BRAID_TRIAL_LARGE_REPEATS 3

#define BRAID_TRIAL_THREADS    512
#define BRAID_TRIAL_TILE_BYTES (64 * UCS_KBYTE)
#define BRAID_TRIAL_MAX_BLOCKS 2048u

/* Two kernels on one GPU would take turns if each could fill it. */
#define BRAID_TRIAL_SHARED_BLOCKS 32u

/* An energy counter moves only every 20 to 100 ms. */
#define BRAID_TRIAL_ENERGY_S       0.5
#define BRAID_TRIAL_ENERGY_BATCH_S 0.01

typedef struct {
    const braid_trial_t *trial;
    void *host;            /* twice the trial's size if it goes both ways */
    braid_gpu_block_t far; /* the host's buffer, or the peer's inbox */
} braid_trial_run_t;

static double braid_trial_now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

ucs_status_t braid_trial_open(braid_trial_device_t *device, size_t size)
{
    static const braid_kernel_gate_t open_gate;
    const braid_gpu_ops_t *ops = braid_gpu.ops;
    ucs_status_t status;

    if ((status = device->vendor->context_create(device->ordinal,
                                                 &device->context)) ||
        (status = ops->enter(device->context))) {
        return status;
    }

    if (!(status = ops->stream_create(BRAID_GPU_KERNELS,
                                      &device->streams[0])) &&
        !(status = ops->stream_create(BRAID_GPU_KERNELS,
                                      &device->streams[1])) &&
        !(status = braid_gpu_kernel_load(&device->kernel)) &&
        !(status = ops->alloc(device->ordinal, size, &device->outbox)) &&
        !(status = ops->alloc(device->ordinal, size, &device->inbox)) &&
        !(status = ops->alloc(device->ordinal, 2 * sizeof(open_gate),
                              &device->gate)) &&
        !(status = ops->copy(device->streams[0], device->gate.address,
                             (uintptr_t)&open_gate, sizeof(open_gate)))) {
        status = ops->stream_wait(device->streams[0]);
    }
    ops->leave();
    return status;
}

static ucs_status_t braid_trial_copy(const braid_trial_t *trial,
                                     const braid_trial_device_t *device,
                                     unsigned stream, uint64_t target,
                                     uint64_t source, size_t size)
{
    unsigned tiles          = ucs_div_round_up(size, BRAID_TRIAL_TILE_BYTES);
    unsigned blocks         = (trial->both_ways && !trial->peer) ?
                                      BRAID_TRIAL_SHARED_BLOCKS :
                                      BRAID_TRIAL_MAX_BLOCKS;
    braid_kernel_few_t args = {.batch  = {.gate = device->gate.address,
                                          .done = device->gate.address +
                                                  sizeof(braid_kernel_gate_t),
                                          .tile_bytes = BRAID_TRIAL_TILE_BYTES,
                                          .num_copies = 1},
                               .copies = {{.source   = source,
                                           .target   = target,
                                           .length   = size,
                                           .end_tile = tiles}}};
    ucs_status_t status     = braid_gpu.ops->enter(device->context);

    if (status == UCS_OK) {
        status = trial->use_kernel ?
                         braid_gpu.ops->launch(device->kernel.few,
                                               device->streams[stream],
                                               ucs_min(tiles, blocks),
                                               BRAID_TRIAL_THREADS, &args) :
                         braid_gpu.ops->copy(device->streams[stream], target,
                                             source, size);
        braid_gpu.ops->leave();
    }

    return status;
}

static ucs_status_t braid_trial_queue(const braid_trial_run_t *run, size_t size)
{
    const braid_trial_t *trial         = run->trial;
    const braid_trial_device_t *device = trial->device, *peer = trial->peer;
    uint64_t far = run->far.address;
    ucs_status_t status;

    if (trial->memory == BRAID_TRIAL_PREFETCHED) {
        return device->vendor->prefetch(device->streams[0], run->host, size,
                                        trial->inward ? (int)device->ordinal :
                                                        -1);
    } else if (trial->inward) {
        return braid_trial_copy(trial, device, 0, device->inbox.address, far,
                                size);
    } else if (trial->memory == BRAID_TRIAL_ON_DEMAND) {
        for (size_t i = 0; i < size; i += getpagesize()) {
            ((volatile char *)run->host)[i] = 0;
        }

        return UCS_OK;
    }

    status = braid_trial_copy(trial, device, 0, far, device->outbox.address,
                              size);
    if ((status != UCS_OK) || !trial->both_ways) {
        return status;
    }

    return braid_trial_copy(trial, peer ?: device, 1, device->inbox.address,
                            peer ? peer->outbox.address : far + trial->size,
                            size);
}

static ucs_status_t braid_trial_wait(const braid_trial_t *trial)
{
    const braid_trial_device_t *other = trial->peer ?: trial->device;
    ucs_status_t status = braid_gpu.ops->stream_wait(trial->device->streams[0]);

    if ((status == UCS_OK) && trial->both_ways &&
        ((status = braid_gpu.ops->enter(other->context)) == UCS_OK)) {
        status = braid_gpu.ops->stream_wait(other->streams[1]);
        braid_gpu.ops->leave();
    }

    return status;
}

static int braid_trial_is_managed(const braid_trial_t *trial)
{
    return trial->memory >= BRAID_TRIAL_ON_DEMAND;
}

/* Managed memory has to go back to where the copy starts. */
static ucs_status_t braid_trial_rewind(const braid_trial_run_t *run,
                                       size_t size)
{
    const braid_trial_device_t *device = run->trial->device;

    if (!braid_trial_is_managed(run->trial)) {
        return UCS_OK;
    }

    ucs_status_t status = device->vendor->prefetch(
            device->streams[0], run->host, size,
            run->trial->inward ? -1 : (int)device->ordinal);

    return status ?: braid_trial_wait(run->trial);
}

static ucs_status_t braid_trial_time(const braid_trial_run_t *run, size_t size,
                                     unsigned repeats, double *best_s)
{
    ucs_status_t status = UCS_OK;
    double start_s;

    for (*best_s = INFINITY; (status == UCS_OK) && (repeats > 0); repeats--) {
        status  = braid_trial_rewind(run, size);
        start_s = braid_trial_now_s();
        if ((status == UCS_OK) && !(status = braid_trial_queue(run, size))) {
            status = braid_trial_wait(run->trial);
        }
        *best_s = fmin(*best_s, braid_trial_now_s() - start_s);
    }

    return status;
}

static double braid_trial_joules(const braid_trial_t *trial)
{
    const braid_info_vendor_t *vendor = trial->device->vendor;
    double joules                     = vendor->energy_joules(
            braid_gpu.gpus[trial->device->ordinal]);

    if ((trial->peer != NULL) && (trial->peer != trial->device)) {
        joules += vendor->energy_joules(braid_gpu.gpus[trial->peer->ordinal]);
    }

    return joules;
}

/* Counts from the counter's first step to its last, reading it while copies
 * run. */
static ucs_status_t braid_trial_energy(const braid_trial_run_t *run,
                                       double copy_s, double *joules_per_byte)
{
    const braid_trial_t *trial = run->trial;
    double end_s               = braid_trial_now_s() + BRAID_TRIAL_ENERGY_S;
    double last = braid_trial_joules(trial), first = NAN, bytes = 0, joules;
    ucs_status_t status = UCS_OK;

    while (isfinite(last) && (status == UCS_OK) &&
           (braid_trial_now_s() < end_s)) {
        for (unsigned i = 0;
             (status == UCS_OK) && (i * copy_s < BRAID_TRIAL_ENERGY_BATCH_S);
             i++) {
            status = braid_trial_queue(run, trial->size);
            bytes += trial->size << trial->both_ways;
        }

        joules = braid_trial_joules(trial);
        status = status ?: braid_trial_wait(trial);
        if ((joules > last) && isnan(first)) {
            first = joules;
            bytes = 0;
        } else if (joules > last) {
            *joules_per_byte = (joules - first) / bytes;
        }

        last = joules;
    }

    return status;
}

static ucs_status_t braid_trial_measure(const braid_trial_run_t *run,
                                        braid_trial_t *trial)
{
    double tiny_s, large_s;
    ucs_status_t status;

    if ((status = braid_trial_time(run, trial->size, BRAID_TRIAL_LARGE_REPEATS,
                                   &large_s)) ||
        (status = braid_trial_time(run, BRAID_TRIAL_TINY_BYTES,
                                   BRAID_TRIAL_TINY_REPEATS, &tiny_s))) {
        return status;
    } else if (large_s < 2 * tiny_s) {
        return braid_fail(UCS_ERR_OUT_OF_RANGE,
                          "the copy is too short to tell from its start-up");
    }

    trial->latency_s   = tiny_s;
    trial->bytes_per_s = trial->size / (large_s - tiny_s);
    return (trial->with_energy && !braid_trial_is_managed(trial)) ?
                   braid_trial_energy(run, large_s, &trial->joules_per_byte) :
                   UCS_OK;
}

static ucs_status_t braid_trial_with_host(braid_trial_t *trial)
{
    const braid_info_vendor_t *vendor = trial->device->vendor;
    size_t size                       = trial->size << trial->both_ways;
    int is_plain                      = trial->memory <= BRAID_TRIAL_PAGEABLE;
    braid_trial_run_t run             = {.trial = trial};
    ucs_status_t status               = UCS_OK;

    if (!is_plain) {
        status = vendor->alloc(braid_trial_is_managed(trial), size, &run.host);
    } else if (posix_memalign(&run.host, getpagesize(), size) != 0) {
        status = braid_fail(UCS_ERR_NO_MEMORY, "out of host memory");
    }

    if (status != UCS_OK) {
        return status;
    }

    memset(run.host, 1, size);
    run.far.address = (uintptr_t)run.host;
    if (trial->memory == BRAID_TRIAL_PINNED) {
        status = braid_gpu.ops->pin(run.host, size, &run.far);
    }

    status = status ?: braid_trial_measure(&run, trial);
    if (is_plain) {
        braid_gpu.ops->release(&run.far, 1);
        free(run.host);
    } else {
        vendor->free(braid_trial_is_managed(trial), run.host);
    }

    return status;
}

static int braid_trial_bind(int numa_node)
{
    cpu_set_t nodes; /* a bit mask of the same layout */

    CPU_ZERO(&nodes);
    CPU_SET(numa_node, &nodes);
    return syscall(SYS_set_mempolicy, MPOL_BIND, &nodes, CPU_SETSIZE) == 0;
}

ucs_status_t braid_trial_run(braid_trial_t *trial)
{
    ucs_status_t status = braid_gpu.ops->enter(trial->device->context);

    if (status != UCS_OK) {
        return status;
    }

    if (trial->peer != NULL) {
        status = braid_trial_measure(&(braid_trial_run_t){trial, NULL,
                                                          trial->peer->inbox},
                                     trial);
    } else if (braid_trial_bind(trial->numa_node) ||
               (trial->numa_node == trial->device->numa_node)) {
        /* Where binding is forbidden, the plugin's rings go unbound as well. */
        status = braid_trial_with_host(trial);
        syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0);
    } else {
        status = braid_fail(UCS_ERR_NO_RESOURCE,
                            "memory cannot be bound to that NUMA node: %m");
    }

    braid_gpu.ops->leave();
    return status;
}
