#include "mem/partner.h"

void braid_partner_note(braid_partners_t *partners, braid_partner_t *partner,
                        const braid_buffer_t *buffer)
{
    if (partner->id != buffer->id) {
        braid_partner_leave(partners, partner);
        partner->id = buffer->id;
    } else if ((partner->address == 0) && (buffer->base != 0) &&
               (braid_map_add_link(&partners->by_address, buffer->base,
                                   &partner->same_address) == UCS_OK)) {
        partner->address = buffer->base;
        ++partners->count;
    }
}

void braid_partner_leave(braid_partners_t *partners, braid_partner_t *partner)
{
    if (partner->address != 0) {
        braid_map_remove_link(&partners->by_address, partner->address,
                              &partner->same_address);
        partner->address = 0;
        --partners->count;
    }
}

/* The link is a partner's first member. */
braid_partner_t *braid_partner_find(const braid_partners_t *partners,
                                    uint64_t address)
{
    return braid_map_get(&partners->by_address, address);
}
