/*
 * A one-way queue of small messages in a shared segment, which its user maps.
 * One thread at a time writes, and one in the other process reads. Each keeps
 * its own count, so nothing in the segment can lead it out of bounds.
 */
#ifndef BRAID_MAILBOX_H_
#define BRAID_MAILBOX_H_

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#define BRAID_MAILBOX_SLOTS       256
#define BRAID_MAILBOX_MAX_MESSAGE 184

/* What the writer shows the reader for engine/timeslice.c */
typedef struct {
    _Atomic uint64_t num_transfers;
    _Atomic double yields_until_s;
} braid_mailbox_timeslice_t;

typedef struct {
    _Alignas(64) _Atomic uint32_t taken;
    _Alignas(64) braid_mailbox_timeslice_t timeslice;
    struct {
        _Alignas(64) _Atomic uint32_t number; /* from 1; written last */
        uint32_t length;
        uint8_t bytes[BRAID_MAILBOX_MAX_MESSAGE];
    } slots[BRAID_MAILBOX_SLOTS];
} braid_mailbox_segment_t;

typedef struct {
    braid_mailbox_segment_t *segment;
    uint32_t count; /* messages that this end has written, or read */
    uint32_t taken; /* the reader's count, when the writer last looked */
} braid_mailbox_t;

/* For the writer. Costs a cache miss whenever the reader has moved. */
static inline unsigned braid_mailbox_unread(braid_mailbox_t *mailbox)
{
    mailbox->taken = atomic_load_explicit(&mailbox->segment->taken,
                                          memory_order_acquire);
    return mailbox->count - mailbox->taken;
}

static inline int braid_mailbox_has_room(braid_mailbox_t *mailbox)
{
    return (mailbox->count - mailbox->taken < BRAID_MAILBOX_SLOTS) ||
           (braid_mailbox_unread(mailbox) < BRAID_MAILBOX_SLOTS);
}

static inline void braid_mailbox_write(braid_mailbox_t *mailbox,
                                       const void *message, size_t length)
{
    typeof(&mailbox->segment->slots[0]) slot =
            &mailbox->segment->slots[mailbox->count % BRAID_MAILBOX_SLOTS];

    slot->length = length;
    memcpy(slot->bytes, message, length);
    atomic_store_explicit(&slot->number, ++mailbox->count,
                          memory_order_release);
}

/* Returns 0 if it is empty. Cuts the message to size, or pads it with zeros. */
static inline int braid_mailbox_read(braid_mailbox_t *mailbox, void *message,
                                     size_t size)
{
    typeof(&mailbox->segment->slots[0]) slot =
            &mailbox->segment->slots[mailbox->count % BRAID_MAILBOX_SLOTS];
    size_t length;

    if (atomic_load_explicit(&slot->number, memory_order_acquire) !=
        mailbox->count + 1) {
        return 0;
    }

    length = *(volatile uint32_t *)&slot->length;
    memset(message, 0, size);
    memcpy(message, slot->bytes, (length < size) ? length : size);
    atomic_store_explicit(&mailbox->segment->taken, ++mailbox->count,
                          memory_order_release);
    return 1;
}

#endif
