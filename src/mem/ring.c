#include "mem/mem.h"

#include "node/ledger.h"
#include "node/segment.h"

#include <ucs/arch/bitops.h>
#include <ucs/debug/log_def.h>
#include <ucs/sys/math.h>

#include <unistd.h>

#define BRAID_RING_GRANULE (2ul << 20) /* what a GPU allocates in */

static void braid_ring_release(braid_ring_t *ring)
{
    braid_request_cancel(&ring->request);
    braid_region_remove(ring->mem, &ring->region);
    if (ring->fd >= 0) {
        close(ring->fd);
    }
    if (ring->block != NULL) {
        braid_block_discard(ring->mem, ring->block);
    }
    ring->mem->rings.charge -= ring->charge;
    ring->fd     = -1;
    ring->block  = NULL;
    ring->charge = 0;
}

/* The memory of a ring that has failed stays while chunks pass through it. */
static void braid_ring_set_state(braid_ring_t *ring, ucs_status_t status)
{
    braid_error_save(&ring->state, status);
    if (UCS_STATUS_IS_ERR(status) && (ring->slots.used == 0)) {
        braid_ring_release(ring);
    }
}

static ucs_status_t braid_ring_alloc(braid_task_t *task)
{
    braid_ring_t *ring = ucs_container_of(task, braid_ring_t, task);
    size_t size        = ring->params.size;
    void *segment;

    if (ring->params.gpu != BRAID_PCI_NONE) {
        return braid_gpu.ops->alloc(braid_gpu_ordinal(ring->params.gpu), size,
                                    &ring->block->gpu);
    }

    segment = braid_segment_create(size, &ring->fd);
    if (segment == NULL) {
        return braid_fail(UCS_ERR_NO_MEMORY, "cannot make a host ring: %m");
    }

    braid_segment_place(segment, size, ring->params.numa_node);
    braid_context_pin(ring->context, segment, size, &ring->block->gpu);
    return UCS_OK;
}

static ucs_status_t braid_ring_register(braid_ring_t *ring)
{
    const braid_gpu_block_t *block = &ring->block->gpu;
    braid_gpu_memory_t memory      = {.kind = BRAID_MEMORY_SHARED,
                                      .base = (uintptr_t)block->host,
                                      .size = block->size};
    ucs_status_t status;

    if (ring->fd < 0) {
        status = braid_gpu.ops->describe(block->address, block->size, &memory);
        if (status != UCS_OK) {
            return status;
        } else if ((memory.kind != BRAID_MEMORY_EXPORTABLE) ||
                   (memory.base != block->address)) {
            return braid_fail(UCS_ERR_UNSUPPORTED,
                              "the GPU cannot share memory");
        }
    }

    status = braid_region_add(ring->mem, &ring->region, memory.base,
                              memory.size, ring->fd);

    /* A host ring's id is of a kind that no driver gives out. */
    ring->buffer = (braid_buffer_t){.owner   = ring->mem->process,
                                    .base    = memory.base,
                                    .size    = memory.size,
                                    .id      = (ring->fd < 0) ? memory.id :
                                                                ~ring->region.id,
                                    .gpu     = ring->params.gpu,
                                    .context = ring->context->id,
                                    .kind    = memory.kind};
    braid_region_bind(&ring->region, &ring->buffer);
    return status;
}

static void braid_ring_allocated(braid_completion_t *comp, ucs_status_t status)
{
    braid_ring_t *ring = ucs_container_of(comp, braid_ring_t, task.comp);

    if (status == UCS_OK) {
        status = braid_ring_register(ring);
    }
    braid_ring_set_state(ring, status);
    ring->is_error_unseen = status != UCS_OK;
}

static ucs_status_t braid_ring_make(braid_ring_t *ring)
{
    ucs_status_t status;

    ring->block = braid_block_create(ring->context, NULL);
    if (ring->block == NULL) {
        return braid_fail_no_memory();
    }

    status = braid_task_start(&ring->mem->tasks, &ring->task,
                              ring->params.in_background);
    return (status == UCS_OK) ? braid_ring_register(ring) : status;
}

/* Asks the next rank that sees the GPU. One that does not use it refuses. */
static ucs_status_t braid_ring_borrow(braid_ring_t *ring)
{
    braid_buffer_t wish = {.size = ring->params.size, .gpu = ring->params.gpu};
    braid_ledger_member_t member;
    braid_channel_t *lender;

    while (braid_ledger_member(ring->next_lender++, &member)) {
        lender = (member.gpu == wish.gpu) ? braid_channel_get(member.process) :
                                            NULL;
        if ((lender != NULL) && (lender->status == UCS_OK)) {
            ring->buffer.owner = member.process;
            return braid_request_send(&ring->request, lender,
                                      BRAID_MESSAGE_BORROW, &wish,
                                      sizeof(wish));
        }
    }
    return braid_fail(UCS_ERR_NO_RESOURCE,
                      "no rank that uses that GPU lends a ring");
}

static void braid_ring_lent(braid_completion_t *comp, ucs_status_t status)
{
    braid_ring_t *ring = ucs_container_of(comp, braid_ring_t, request.comp);
    const braid_buffer_t *buffer = ring->request.payload;
    braid_error_t refusal;

    if ((status == UCS_OK) && braid_buffer_is_valid(buffer) &&
        (buffer->owner == ring->buffer.owner) &&
        (buffer->size == ring->params.size)) {
        ring->buffer = *buffer;
        braid_ring_set_state(ring, UCS_OK);
        return;
    }

    /* The last refusal says most, unless that rank has simply ended. */
    braid_error_save(&refusal, status);
    status = braid_ring_borrow(ring);
    if ((status != UCS_INPROGRESS) && (refusal.status != UCS_OK) &&
        (refusal.status != UCS_ERR_CONNECTION_RESET)) {
        status = braid_error_restore(&refusal);
    }
    braid_ring_set_state(ring, status);
}

static ucs_status_t braid_ring_open(braid_ring_t *ring)
{
    braid_ring_params_t *params = &ring->params;
    braid_rings_t *rings        = &ring->mem->rings;

    ++ring->num_opens;
    ring->buffer = (braid_buffer_t){};
    if (params->gpu == BRAID_PCI_NONE) {
        return braid_ring_make(ring);
    }

    params->size = ucs_min(params->size,
                           BRAID_RING_BUDGET_BYTES - rings->charge);
    params->size -= params->size % BRAID_RING_GRANULE;
    if (params->size == 0) {
        return braid_fail(UCS_ERR_NO_RESOURCE,
                          "other rings have braid's share of GPU memory");
    }

    ring->charge = params->size;
    rings->charge += params->size;
    ring->next_lender = 0;
    return (braid_gpu_ordinal(params->gpu) >= 0) ? braid_ring_make(ring) :
                                                   braid_ring_borrow(ring);
}

static braid_ring_t *braid_ring_create(braid_mem_t *mem,
                                       braid_context_t *context,
                                       const braid_ring_params_t *params,
                                       uint64_t borrower)
{
    braid_ring_t *ring = malloc(sizeof(*ring));

    if (ring != NULL) {
        *ring = (braid_ring_t){.mem               = mem,
                               .context           = context,
                               .params            = *params,
                               .borrower          = borrower,
                               .state.status      = UCS_ERR_NO_RESOURCE,
                               .task.comp.func    = braid_ring_allocated,
                               .task.context      = context,
                               .task.run          = braid_ring_alloc,
                               .fd                = -1,
                               .request.comp.func = braid_ring_lent};
        ucs_list_add_tail(&mem->rings.list, &ring->list);
    }
    return ring;
}

static void braid_ring_destroy(braid_ring_t *ring)
{
    braid_ring_release(ring);
    ucs_list_del(&ring->list);
    free(ring);
}

static braid_ring_t *braid_ring_find(braid_mem_t *mem,
                                     const braid_context_t *context,
                                     braid_pci_t gpu)
{
    braid_ring_t *ring;

    ucs_list_for_each(ring, &mem->rings.list, list) {
        if ((ring->context == context) && (ring->params.gpu == gpu) &&
            (ring->borrower == 0)) {
            return ring;
        }
    }
    return NULL;
}

braid_ring_t *braid_ring_get(braid_mem_t *mem, braid_context_t *context,
                             const braid_ring_params_t *params)
{
    braid_ring_t *ring = braid_ring_find(mem, context, params->gpu);

    if (ring == NULL) {
        ring = braid_ring_create(mem, context, params, 0);
    }
    if ((ring != NULL) && UCS_STATUS_IS_ERR(ring->state.status) &&
        (ring->slots.used == 0) && !ring->is_error_unseen) {
        ring->params = *params;
        braid_ring_set_state(ring, braid_ring_open(ring));
    }
    return ring;
}

ucs_status_t braid_ring_take_error(braid_ring_t *ring)
{
    ring->is_error_unseen = 0;
    return braid_error_restore(&ring->state);
}

uint64_t braid_ring_take(braid_ring_t *ring, size_t length, uint64_t allowed)
{
    size_t slot_bytes = ring->buffer.size / BRAID_RING_SLOTS;

    assert(ring->state.status == UCS_OK);
    return braid_slots_take(&ring->slots, ucs_div_round_up(length, slot_bytes),
                            allowed, ring->mem->pass->now_s);
}

void braid_ring_give(braid_ring_t *ring, uint64_t slots, int is_tainted)
{
    braid_slots_give(&ring->slots, slots, is_tainted, ring->mem->pass->now_s);
    if (UCS_STATUS_IS_ERR(ring->state.status) && (ring->slots.used == 0)) {
        braid_ring_release(ring);
    }
}

braid_address_t braid_ring_address(const braid_ring_t *ring, uint64_t slots)
{
    size_t slot_bytes = ring->buffer.size / BRAID_RING_SLOTS;

    return (braid_address_t){ring->buffer,
                             ring->buffer.base +
                                     (ucs_ffs64(slots) * slot_bytes)};
}

static ucs_status_t braid_ring_make_loan(braid_mem_t *mem, uint64_t borrower,
                                         const braid_buffer_t *wish,
                                         braid_ring_t **ring_p)
{
    braid_ring_params_t params = {wish->gpu, wish->size, .numa_node = -1};
    int ordinal                = braid_gpu_ordinal(wish->gpu);
    size_t room                = BRAID_RING_BUDGET_BYTES;
    braid_gpu_context_h handle;
    braid_context_t *context;
    ucs_status_t status;
    braid_ring_t *ring;

    ucs_list_for_each(ring, &mem->rings.list, list) {
        room -= (ring->borrower == borrower) ? ring->params.size : 0;
    }

    handle = (ordinal < 0) ? NULL : braid_gpu.ops->context_find(ordinal);
    if ((handle == NULL) || (wish->size == 0) || (wish->size > room) ||
        (wish->size % BRAID_RING_GRANULE)) {
        return braid_fail(UCS_ERR_NO_RESOURCE,
                          "its rank does not use that GPU");
    }

    status = braid_context_get(mem->contexts, handle, &context);
    if (status != UCS_OK) {
        return status;
    }

    *ring_p = braid_ring_create(mem, context, &params, borrower);
    if (*ring_p == NULL) {
        return braid_fail_no_memory();
    }

    status = braid_ring_make(*ring_p);
    if (status != UCS_OK) {
        braid_ring_destroy(*ring_p);
    }
    return status;
}

void braid_ring_lend(braid_mem_t *mem, braid_channel_t *channel,
                     const braid_message_t *message)
{
    braid_ring_t *ring  = NULL;
    ucs_status_t status = braid_ring_make_loan(mem, channel->process,
                                               (const void *)message->payload,
                                               &ring);

    if (status == UCS_OK) {
        ucs_debug("braid: lending a ring to pid %d", channel->pid);
        braid_message_send(channel, BRAID_MESSAGE_REPLY, message->id,
                           &ring->buffer, sizeof(ring->buffer), NULL);
    } else {
        braid_message_send_status(channel, BRAID_MESSAGE_REPLY, message->id,
                                  status);
    }
}

static void braid_ring_lose(braid_ring_t *ring)
{
    braid_ring_set_state(ring,
                         braid_fail(UCS_ERR_NO_RESOURCE,
                                    "the ring's context or lender is gone"));
}

void braid_ring_freed(braid_mem_t *mem, uint64_t owner, uint64_t id)
{
    braid_ring_t *ring;

    ucs_list_for_each(ring, &mem->rings.list, list) {
        if ((ring->buffer.owner == owner) && (ring->buffer.id == id)) {
            braid_ring_lose(ring);
        }
    }
}

void braid_ring_drop(braid_mem_t *mem, uint64_t process,
                     const braid_context_t *context)
{
    braid_ring_t *ring, *next;

    ucs_list_for_each_safe(ring, next, &mem->rings.list, list) {
        if (ring->borrower &&
            ((ring->borrower == process) || (ring->context == context))) {
            braid_ring_destroy(ring);
        } else if ((process && (ring->buffer.owner == process)) ||
                   (ring->context == context)) {
            braid_ring_lose(ring);
        }
    }
}

void braid_rings_cleanup(braid_rings_t *rings)
{
    braid_ring_t *ring, *next;

    ucs_list_for_each_safe(ring, next, &rings->list, list) {
        braid_ring_destroy(ring);
    }
}
