/*
 * The constants that decide how fast braid is; no result depends on them. Each
 * says where it comes from. "Measured" means on a real H100, and "derived" from
 * such a figure. "Assumed" has not been checked on a real multi-GPU node.
 */
#ifndef BRAID_TUNING_H_
#define BRAID_TUNING_H_

/* The paths between two GPUs: plan/paths.c */

/* Assumed: a kernel takes compute units, so it has to gain this much. */
#define BRAID_PATH_KERNEL_GAIN 1.1
/* Assumed: a path stays if the others leave it this part of its own speed, and
 * if it carries this part of the whole. */
#define BRAID_PATH_MIN_ROOM  0.25
#define BRAID_PATH_MIN_SHARE 0.03

/* The rails of a flow: plan/railset.c and plan/choice.c */

/* Measured: a tiny copy takes this long from its call to its event. */
#define BRAID_COPY_LATENCY_S 9e-6
/* Measured: a kernel copies at about this speed within a GPU. */
#define BRAID_LOCAL_BYTES_PER_S 1e12
/* Assumed: a link that the graph lacks is PCIe 3. */
#define BRAID_UNKNOWN_BYTES_PER_S 12e9
/* Measured: a host link keeps this part of its speed when used both ways. */
#define BRAID_HOST_BOTH_WAYS 0.6
/* Derived: a GPU changes process in 150 us, and then copies a whole ring. */
#define BRAID_TIMESLICE_S 200e-6
/* Derived: with 11 MiB of streams, a rank stays within 64 MiB of GPU memory. */
#define BRAID_RING_BUDGET_BYTES (50ul << 20)
/* Derived: this holds several chunks of a size that fills a PCIe 5 link. */
#define BRAID_HOST_RING_BYTES (16ul << 20)
/* Derived: a ring holds a few chunks for each hop; fewer if kernels copy. */
#define BRAID_RING_SLOTS        64
#define BRAID_RING_CHUNK_SLOTS  10
#define BRAID_RING_KERNEL_SLOTS 14
/* Assumed: on a time-sliced GPU, a chunk has this many. */
#define BRAID_RING_SLICED_SLOTS 4
/* Assumed: cores that stage keep this much of the host ring in flight. */
#define BRAID_OWN_CORES_BYTES (12ul << 20)
#define BRAID_PEER_CORE_BYTES (2ul << 20)
/* Measured: up to this size, a ring within a GPU costs less than a mapping. */
#define BRAID_MAX_BOUNCED_BYTES (256ul << 20)
/* Assumed: a transfer fails once all rails have had this many more chances. */
#define BRAID_MAX_RETRIES 2

/* The scheduler: plan/sched.c, plan/meter.c and plan/share.c */

/* Assumed: less traffic is over before a second rail has started. */
#define BRAID_MIN_STRIPED_BYTES (768ul << 10)
/* Assumed: less than this is not worth a chunk of its own. */
#define BRAID_MIN_CHUNK_BYTES (64ul << 10)
/* Assumed: a failed rail is left alone for a time between these, which grows by
 * the factor with each failure. */
#define BRAID_BACKOFF_FACTOR 4
#define BRAID_MIN_BACKOFF_S  0.05
#define BRAID_MAX_BACKOFF_S  60.0
/* Assumed: ranks start a round of traffic within this time of each other, and a
 * rail that has met other traffic expects it for this many rounds. */
#define BRAID_ROUND_SKEW_S 100e-6
#define BRAID_WARY_ROUNDS  4
/* Assumed: a meter forgets over this much traffic, or in this long a pause. */
#define BRAID_METER_MEMORY_S 400e-6
#define BRAID_METER_STALE_S  50e-3
/* Assumed: a rail takes this long to reach a steady speed. */
#define BRAID_METER_SETTLE_S 80e-6
/* Assumed: a rail is at most this many times slower than planned, a chunk this
 * many times slower than the last, and a latency this much above the last. */
#define BRAID_METER_MAX_SLOWDOWN 16
#define BRAID_METER_MAX_OUTLIER  4
#define BRAID_METER_MAX_DRIFT    1.15
/* Assumed: two hops take this many times the sum of their latencies. */
#define BRAID_METER_HAND_OVER 1.5
/* Assumed: a chunk adds this much to a rail's time, or that much by kernel. */
#define BRAID_SHARE_CHUNK_COST_S  0.1e-6
#define BRAID_SHARE_KERNEL_COST_S 2e-6
/* Measured: a copy, its event and its query take the CPU this long. */
#define BRAID_SHARE_CPU_COST_S 4.5e-6
/* Assumed: one thread keeps this many rails supplied without delay. */
#define BRAID_SHARE_CHEAP_RAILS 4.0
/* Assumed: the forecast of a rail is off by about this much. */
#define BRAID_SHARE_MARGIN_S 10e-6
/* Assumed: a rail stays busy with this many chunks in flight and, if it has a
 * ring, with the bytes of that many latencies more. */
#define BRAID_SHARE_DEPTH     3
#define BRAID_SHARE_LATENCIES 1.5
/* Assumed: a direct rail takes on this part of the time that is left, or that
 * part by kernel, within these bounds. */
#define BRAID_SHARE_HORIZON        (1 / 4.0)
#define BRAID_SHARE_KERNEL_HORIZON (1 / 1.5)
#define BRAID_SHARE_MIN_HORIZON_S  75e-6
#define BRAID_SHARE_MAX_HORIZON_S  2e-3

/* The movers: src/copy */

/* Derived: a shorter copy leaves a copy engine waiting for the next call. */
#define BRAID_MOVER_SHORT_S 6e-6
/* Assumed: a hop this much faster than its rail has time for launches. */
#define BRAID_MOVER_SLACK 1.5
/* Assumed: this much is worth a launch at once. Less waits for company while
 * this many launches are in flight. */
#define BRAID_MOVER_FULL_BYTES (16ul << 20)
#define BRAID_MOVER_DEPTH      2
/* Assumed: a launch will find room if one has done so this recently. */
#define BRAID_MOVER_FRESH_S 200e-6
/* Assumed: a detour through the host has about this speed, and up to this many
 * bytes it takes little longer than a kernel. */
#define BRAID_DETOUR_BYTES_PER_S 12e9
#define BRAID_DETOUR_CHEAP_BYTES (64ul << 10)
/* Derived: UCX 1.22 stages messages of up to this size through the host. */
#define BRAID_STOCK_STAGED_BYTES (10ul << 10)
/* Derived: a block of this many threads loads a tile in one round. */
#define BRAID_BATCH_THREADS    512
#define BRAID_BATCH_TILE_BYTES (32 << 10)
/* Derived: this many blocks fill a link. */
#define BRAID_BATCH_LINK_BLOCKS 64
/* Assumed: within a GPU, more blocks pay only from that many tiles up. */
#define BRAID_BATCH_LOCAL_BLOCKS 256
#define BRAID_BATCH_LONG_BLOCKS  8192
#define BRAID_BATCH_LONG_TILES   2048
/* Assumed: a launch is overdue after this time, and its bytes at this speed. On
 * a time-sliced GPU it awaits a change of process or, if large, whole slices.
 */
#define BRAID_BATCH_GRACE_S          150e-6
#define BRAID_BATCH_SLOW_BYTES_PER_S 5e9
#define BRAID_BATCH_CHANGE_GRACE_S   1e-3
#define BRAID_BATCH_SLICES_GRACE_S   10e-3
/* Assumed: the GPU then counts as crowded, and backs off between these. */
#define BRAID_MIN_CROWDED_S 1e-3
#define BRAID_MAX_CROWDED_S 100e-3
/* Derived: these serve a mesh of four, where streams cannot be made later. */
#define BRAID_COPY_STREAMS   18
#define BRAID_KERNEL_STREAMS 3
/* Derived: a busy thread is one call late to start a copy or to see its end. */
#define BRAID_DMA_LATE_S 3e-6
/* Assumed: chunks are paced this much faster than planned, so that the pace is
 * not the limit. Paced times between these two tell of the link. */
#define BRAID_DMA_EAGERNESS   1.05
#define BRAID_DMA_MIN_TIMED_S 2e-6
#define BRAID_DMA_MAX_TIMED_S 6.5e-3
/* Assumed: chunks take between these multiples of their planned time. Up to the
 * third is noise. */
#define BRAID_DMA_MIN_STRETCH 0.5
#define BRAID_DMA_MAX_STRETCH 4
#define BRAID_DMA_NOISE       1.1
/* Assumed: each copy moves the pacer's estimates this far toward itself. */
#define BRAID_DMA_WEIGHT 0.25
/* Derived: a copy starts within a factor of two of BRAID_COPY_LATENCY_S. */
#define BRAID_DMA_MIN_START_S (BRAID_COPY_LATENCY_S / 2)
#define BRAID_DMA_MAX_START_S (BRAID_COPY_LATENCY_S * 2)
/* Derived: this many cores fill a PCIe 5 link, and none copies this fast. */
#define BRAID_CPU_MAX_THREADS 5
#define BRAID_CPU_BYTES_PER_S 20e9
/* Assumed: caches hold such a chunk, less is not worth another core, and a
 * thread stays awake for as long as it would take to wake. */
#define BRAID_CPU_CHUNK_BYTES      (512ul << 10)
#define BRAID_CPU_MIN_SHARED_BYTES (64ul << 10)
#define BRAID_CPU_SPIN_S           200e-6
/* Measured: smaller copies of pinned memory can make a GPU change process. */
#define BRAID_MIN_PINNED_BYTES (16ul << 10)

/* Mappings and rings: src/mem */

/* Assumed: in traffic that never pauses, a buffer lasts once it is this old. It
 * is forgotten after this many others. */
#define BRAID_LIFETIME_OLD_S      10e-3
#define BRAID_LIFETIME_GENERATION 65536
/* Assumed: each limit of mem/quota.h. The manual states it. */
#define BRAID_QUOTA_BYTES (512ul << 20)
/* Assumed: a free can release this many blocks without taking much longer. */
#define BRAID_BLOCK_MAX_RELEASES 8
/* Assumed: a blocked import is not tried again for the first time. The helper
 * waits the second for UCX's progress to clear the way. */
#define BRAID_IMPORT_RETRY_S 10e-3
#define BRAID_IMPORT_AWAY_S  0.1
/* Assumed: exports are checked this often, and this many in one pass. */
#define BRAID_EXPORT_AUDIT_S    0.2
#define BRAID_EXPORT_AUDIT_STEP 64
/* Assumed: a dying peer may write to a ring's slots for this long. */
#define BRAID_RING_TAINT_S 1.0

/* Progress: src/engine and node/channel.c */

/* Assumed: a smaller transfer waits for the next pass, which may batch it. */
#define BRAID_START_AT_ONCE_BYTES (1ul << 20)
/* Assumed: a reader that takes longer is outside MPI, and has to be woken. */
#define BRAID_CHANNEL_WAKE_AFTER_S 25e-6
/* Assumed: an application that makes no progress for this long has left MPI. */
#define BRAID_HELPER_AWAY_S 100e-6
/* Assumed: for the second time after a message, looking in at the first costs
 * less than being woken. */
#define BRAID_HELPER_TICK_S   400e-6
#define BRAID_HELPER_ACTIVE_S 10e-3
/* Assumed: while it drives copies, the helper sleeps a time between these. */
#define BRAID_HELPER_MIN_SLEEP_S 10e-6
#define BRAID_HELPER_MAX_SLEEP_S 160e-6
/* Derived: a peer is overdue after four times the 6 ms in which it sets up a
 * ring, counted in checks. It then counts as stuck for nearly as long. */
#define BRAID_RECALL_CHECK_S 1e-3
#define BRAID_RECALL_CHECKS  25
#define BRAID_RECALL_STUCK_S 20e-3
/* Derived: a free waits twice that long for transfers that do not move. */
#define BRAID_STALL_PATIENCE_S 50e-3
/* Assumed: a rank drives a shared GPU once it leads by this many transfers. */
#define BRAID_TIMESLICE_LEAD 8
/* Derived: a wait of several changes of process shows that the peer's kernels
 * run. The peer then drives for the second time. */
#define BRAID_TIMESLICE_LONG_WAIT_S 1e-3
#define BRAID_TIMESLICE_YIELD_S     1.0
/* Assumed: a chunk that takes this long gets a warning. */
#define BRAID_SLOW_CHUNK_S 5.0

#endif
