#include "tools/info/measure.h"
#include "tools/info/names.h"
#include "tools/info/report.h"
#include "tools/info/trial.h"
#include "topo/profile.h"

#include <ucs/sys/string.h>
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

/* A copy lasts about a millisecond, within these bounds. */
#define BRAID_MEASURE_COPY_S        1e-3
#define BRAID_MEASURE_MIN_BYTES     (16 * UCS_MBYTE)
#define BRAID_MEASURE_DEFAULT_BYTES (256 * UCS_MBYTE)
#define BRAID_MEASURE_MAX_BYTES     (2 * UCS_GBYTE)

typedef struct {
    braid_topo_t *topo;
    size_t size; /* of every copy, or 0 */
    unsigned num_devices;
    braid_trial_device_t devices[BRAID_GPU_MAX]; /* one for each package */
    unsigned num_trials;
    braid_trial_t *trials;
} braid_measure_t;

static const char *braid_measure_memory_names[] = {
        [BRAID_TRIAL_DEVICE]     = "device",
        [BRAID_TRIAL_PINNED]     = "pinned",
        [BRAID_TRIAL_PAGEABLE]   = "pageable",
        [BRAID_TRIAL_COMBINED]   = "write-combined",
        [BRAID_TRIAL_ON_DEMAND]  = "managed-on-demand",
        [BRAID_TRIAL_PREFETCHED] = "managed-prefetched",
};

static void braid_measure_open(braid_measure_t *measure)
{
    const braid_info_vendor_t *vendor = braid_info_vendor();
    const braid_topo_t *topo          = measure->topo;
    braid_trial_device_t *device      = NULL;
    ucs_status_t status;

    if (vendor == NULL) {
        errx(EXIT_FAILURE,
             "there is no GPU to measure; see braid_info --check");
    }

    status = vendor->open();
    if (status != UCS_OK) {
        errx(EXIT_FAILURE, "cannot measure: %s", braid_reason(status));
    }

    for (unsigned i = 0; i < topo->num_gpus; i++) {
        int ordinal     = braid_gpu_ordinal(topo->gpus[i].pci);
        unsigned vertex = topo->gpus[i].vertex;

        if ((ordinal < 0) || ((device != NULL) && (device->vertex == vertex))) {
            continue;
        }

        device  = &measure->devices[measure->num_devices++];
        *device = (braid_trial_device_t){
                .vendor    = vendor,
                .ordinal   = ordinal,
                .vertex    = vertex,
                .numa_node = topo->vertices[vertex].numa_node};
        status = braid_trial_open(device,
                                  measure->size ?: BRAID_MEASURE_DEFAULT_BYTES);
        if (status != UCS_OK) {
            errx(EXIT_FAILURE,
                 "cannot measure gpu%u: %s (is it idle? a smaller --size needs "
                 "less memory)",
                 i, braid_reason(status));
        }
    }

    if (device == NULL) {
        errx(EXIT_FAILURE, "the link graph has none of the visible GPUs; see "
                           "braid_info --check");
    }
}

static braid_topo_path_t braid_measure_path(const braid_topo_t *topo,
                                            const braid_trial_t *trial)
{
    braid_topo_place_t own = {trial->device->vertex, -1};
    braid_topo_place_t far =
            (trial->peer != NULL) ?
                    (braid_topo_place_t){trial->peer->vertex, -1} :
                    braid_topo_numa_place(
                            braid_topo_find_numa(topo, trial->numa_node));

    return (braid_topo_path_t){.from = trial->inward ? far : own,
                               .to   = trial->inward ? own : far};
}

static void braid_measure_add(braid_measure_t *measure, braid_trial_t trial)
{
    braid_topo_path_t path = braid_measure_path(measure->topo, &trial);
    size_t size            = BRAID_MEASURE_MIN_BYTES;
    braid_topo_route_t route;

    /* A host buffer that fits in the CPU's caches copies at another speed. */
    if ((trial.numa_node == trial.device->numa_node) && !trial.both_ways &&
        (trial.memory <= BRAID_TRIAL_PAGEABLE)) {
        size = BRAID_MEASURE_DEFAULT_BYTES;
    } else if (braid_topo_route(measure->topo, path.from, path.to, &route)) {
        while ((size < BRAID_MEASURE_DEFAULT_BYTES) &&
               (2 * size <
                route.speed.dma_bytes_per_s * BRAID_MEASURE_COPY_S)) {
            size *= 2;
        }
    }

    /* Energy takes long to measure, so the first GPU and one peer stand for
     * all. */
    trial.with_energy = (trial.device == measure->devices) &&
                        ((trial.peer != NULL) ?
                                 (trial.peer <= measure->devices + 1) :
                                 (trial.numa_node == trial.device->numa_node));
    trial.size      = measure->size ?: size;
    measure->trials = reallocarray(measure->trials, measure->num_trials + 1,
                                   sizeof(trial));
    if (measure->trials == NULL) {
        err(EXIT_FAILURE, "cannot list the measurements");
    }

    measure->trials[measure->num_trials++] = trial;
}

/* A kernel's trial directly follows that of the copy engine. */
static void braid_measure_add_engines(braid_measure_t *measure,
                                      braid_trial_t trial)
{
    for (trial.use_kernel = 0; trial.use_kernel < 2; trial.use_kernel++) {
        braid_measure_add(measure, trial);
    }
}

static void braid_measure_add_host(braid_measure_t *measure,
                                   braid_trial_device_t *device, int numa_node)
{
    braid_trial_t trial = {.device = device, .numa_node = numa_node};
    int is_near         = numa_node == device->numa_node;

    for (trial.inward = 0; trial.inward < 2; trial.inward++) {
        trial.memory     = BRAID_TRIAL_PINNED;
        trial.use_kernel = 0;
        braid_measure_add_engines(measure, trial);
        while (is_near && (trial.memory++ < BRAID_TRIAL_PREFETCHED)) {
            trial.use_kernel = trial.memory == BRAID_TRIAL_ON_DEMAND;
            braid_measure_add(measure, trial);
        }
    }

    if (is_near) {
        braid_measure_add_engines(measure,
                                  (braid_trial_t){.device    = device,
                                                  .numa_node = numa_node,
                                                  .memory = BRAID_TRIAL_PINNED,
                                                  .both_ways = 1});
    }
}

static void braid_measure_add_peers(braid_measure_t *measure, int peer_access)
{
    for (unsigned i = 0; i < measure->num_devices * measure->num_devices; i++) {
        braid_trial_t trial = {
                .device      = &measure->devices[i / measure->num_devices],
                .peer        = &measure->devices[i % measure->num_devices],
                .numa_node   = -1,
                .peer_access = peer_access};

        if (!peer_access && (trial.device != trial.peer)) {
            braid_measure_add(measure, trial);
        } else if (peer_access && !measure->topo->vertices[trial.device->vertex]
                                           .no_access[trial.peer->vertex]) {
            braid_measure_add_engines(measure, trial);
            if (trial.device > trial.peer) {
                trial.both_ways = 1;
                braid_measure_add_engines(measure, trial);
            }
        }
    }
}

/* Sets, for each device, the bits of the peers that it can now reach. */
static void braid_measure_enable_peers(braid_measure_t *measure,
                                       uint64_t *reached)
{
    for (unsigned i = 0; i < measure->num_devices; i++) {
        const braid_trial_device_t *device = &measure->devices[i];

        if (braid_gpu.ops->enter(device->context) != UCS_OK) {
            continue;
        }

        for (unsigned j = 0; j < measure->num_devices; j++) {
            if ((i == j) || (device->vendor->enable_peer(
                                     measure->devices[j].context) == UCS_OK)) {
                reached[i] |= UCS_BIT(j);
            }
        }

        braid_gpu.ops->leave();
    }
}

static void braid_measure_progress(unsigned done, unsigned total)
{
    int is_terminal = isatty(STDERR_FILENO);

    if (is_terminal || (10 * done / total != 10 * (done - 1) / total)) {
        fprintf(stderr, "braid_info: measured %u of %u%c", done, total,
                (is_terminal && (done < total)) ? '\r' : '\n');
    }
}

static void braid_measure_show(braid_report_t *report, const braid_topo_t *topo,
                               const braid_trial_t *trial)
{
    braid_topo_path_t path = braid_measure_path(topo, trial);
    int is_remote = (trial->peer != NULL) && (trial->peer != trial->device);

    braid_report_text(report, "from", "From", "%s",
                      braid_info_place_name(topo, path.from).text);
    braid_report_text(report, "to", "To", "%s",
                      braid_info_place_name(topo, path.to).text);
    braid_report_number(report, "ways", "Ways", 0, 1 + trial->both_ways);
    braid_report_text(report, "memory", "Memory", "%s",
                      braid_measure_memory_names[trial->memory]);
    braid_report_text(report, "engine", "Engine",
                      (trial->memory == BRAID_TRIAL_ON_DEMAND) ? "faults" :
                      trial->use_kernel                        ? "kernel" :
                                                                 "dma");
    braid_report_text(report, "peer_access", "Peer access",
                      !is_remote         ? "-" :
                      trial->peer_access ? "on" :
                                           "off");
    braid_report_number(report, "size_bytes", NULL, 0, trial->size);
    braid_report_number(report, "gb_per_s", "GB/s", 1,
                        trial->bytes_per_s / BRAID_GB);
    braid_report_number(report, "startup_us", "Start-up us", 1,
                        trial->latency_s * 1e6);
    braid_report_number(report, "joules_per_gb", "J/GB", 2,
                        trial->joules_per_byte * BRAID_GB);
    braid_report_text(report, "failure", "", "%s", trial->failure);
    braid_report_end_row(report);
}

static void braid_measure_run(braid_measure_t *measure)
{
    uint64_t reached[BRAID_GPU_MAX] = {0};
    int enabled                     = 0;
    braid_trial_t *trial;

    ucs_carray_for_each(trial, measure->trials, measure->num_trials) {
        if (trial->peer_access && !enabled++) {
            braid_measure_enable_peers(measure, reached);
        }

        trial->bytes_per_s = trial->latency_s = trial->joules_per_byte = NAN;
        if (trial->peer_access &&
            !UCS_BIT_GET(reached[trial->device - measure->devices],
                         trial->peer - measure->devices)) {
            ucs_strncpy_zero(trial->failure, "the driver refuses peer access",
                             sizeof(trial->failure));
        } else {
            ucs_status_t status = braid_trial_run(trial);

            if (status != UCS_OK) {
                ucs_strncpy_zero(trial->failure, braid_reason(status),
                                 sizeof(trial->failure));
            }
        }

        braid_measure_progress(trial - measure->trials + 1,
                               measure->num_trials);
    }
}

/* The planner wants one-way copies of the kinds that rails make. */
static void braid_measure_add_paths(braid_measure_t *measure)
{
    const braid_trial_t *kernel;

    ucs_carray_for_each(kernel, measure->trials + 1, measure->num_trials - 1) {
        braid_topo_path_t path   = braid_measure_path(measure->topo, kernel);
        const braid_trial_t *dma = kernel - 1;

        if (kernel->use_kernel && !kernel->both_ways &&
            (kernel->memory <= BRAID_TRIAL_PINNED) &&
            isfinite(dma->bytes_per_s + kernel->bytes_per_s)) {
            path.speed     = (braid_topo_speed_t){dma->bytes_per_s,
                                                  kernel->bytes_per_s,
                                                  BRAID_ORIGIN_MEASURED};
            path.latency_s = dma->latency_s;
            braid_topo_add_path(measure->topo, &path);
        }
    }
}

static void braid_measure_save(const braid_topo_t *topo, const char *path)
{
    FILE *stream;

    if (topo->num_paths == 0) {
        errx(EXIT_FAILURE, "no path could be measured, so %s is not written",
             path);
    }

    stream = fopen(path, "w");
    if (stream != NULL) {
        braid_topo_write_profile(topo, stream);
    }

    if ((stream == NULL) || ferror(stream) || (fclose(stream) != 0)) {
        err(EXIT_FAILURE, "cannot write %s", path);
    }

    warnx("saved; use it with UCX_BRAID_PROFILE=%s", path);
}

void braid_info_measure(braid_topo_t *topo, size_t size, const char *save_path,
                        int json)
{
    braid_measure_t measure = {.topo = topo, .size = size};
    const braid_trial_t *trial;
    braid_report_t report;
    FILE *stream;

    if ((size > BRAID_MEASURE_MAX_BYTES) ||
        ((size > 0) && (size < UCS_MBYTE))) {
        errx(EXIT_FAILURE, "--measure takes a --size from 1M to 2G");
    }

    braid_measure_open(&measure);
    /* A bad path is better known now than in a minute. An old file stays whole.
     */
    if ((save_path != NULL) &&
        (((stream = fopen(save_path, "a")) == NULL) || (fclose(stream) != 0))) {
        err(EXIT_FAILURE, "cannot write %s", save_path);
    }

    /* Peer access stays on once it is enabled, so it comes last. */
    for (unsigned i = 0; i < measure.num_devices * topo->num_numa; i++) {
        braid_measure_add_host(&measure, &measure.devices[i / topo->num_numa],
                               topo->numa[i % topo->num_numa].os_index);
    }

    braid_measure_add_peers(&measure, 0);
    braid_measure_add_peers(&measure, 1);
    braid_measure_run(&measure);
    braid_measure_add_paths(&measure);

    braid_report_begin(&report, json);
    braid_report_text(&report, "model", "GPU", "%s",
                      topo->vertices[measure.devices[0].vertex].model);
    braid_report_begin_table(
            &report, "measurements",
            "Measured copies; GB/s is each way, without the start-up");
    ucs_carray_for_each(trial, measure.trials, measure.num_trials) {
        braid_measure_show(&report, topo, trial);
    }

    braid_report_end_table(&report);
    braid_report_end(&report);
    free(measure.trials);
    if (save_path != NULL) {
        braid_measure_save(topo, save_path);
    }
}
