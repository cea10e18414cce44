/*
 * The memory domain: registrations and keys. UCX owns a domain from open to
 * close; each holds the engine open. Any thread may call.
 */
#ifndef BRAID_MD_H_
#define BRAID_MD_H_

#include "engine/engine.h"
#include "uct/abi.h"

typedef struct {
    struct uct_md super;
    braid_engine_t *engine;
} braid_md_t;

static inline braid_engine_t *braid_md_engine(uct_md_h md)
{
    return ucs_derived_of(md, braid_md_t)->engine;
}

ucs_status_t braid_md_open(uct_component_h component, const char *name,
                           const uct_md_config_t *config, uct_md_h *md_p);

/* An unpacked key is a pointer to a braid_rkey_t. */
ucs_status_t braid_rkey_unpack(uct_component_h component, const void *buffer,
                               const uct_rkey_unpack_params_t *params,
                               uct_rkey_t *rkey_p, void **handle_p);

ucs_status_t braid_rkey_release(uct_component_h component, uct_rkey_t rkey,
                                void *handle);

/* Lowers a completion's count, and calls it at zero. It may be NULL. */
static inline void braid_uct_complete(uct_completion_t *comp,
                                      ucs_status_t status)
{
    if (comp != NULL) {
        uct_completion_update_status(comp, status);
        if (--comp->count == 0) {
            comp->func(comp);
        }
    }
}

#define BRAID_UCT_UNSUPPORTED \
    ((braid_uct_func_t)ucs_empty_function_return_unsupported)

#endif
