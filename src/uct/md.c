#include "uct/md.h"

#include <ucs/debug/log_def.h>
#include <ucs/sys/stubs.h>

#include <stdlib.h>

/*
 * Host memory is not registered, so UCP gives it no key: the rank that has a
 * host buffer always starts the transfer, and messages between host buffers
 * never meet braid. RKEY_PTR keeps braid out of UCP's in-process endpoints.
 */
static ucs_status_t braid_md_query(uct_md_h md, uct_md_attr_v2_t *attr)
{
    braid_engine_attr_t engine = braid_engine_query(braid_md_engine(md));

    uct_md_base_md_query(attr);
    attr->flags = UCT_MD_FLAG_REG | UCT_MD_FLAG_NEED_RKEY |
                  UCT_MD_FLAG_INVALIDATE | UCT_MD_FLAG_INVALIDATE_RMA |
                  UCT_MD_FLAG_MEMTYPE_COPY | UCT_MD_FLAG_RKEY_PTR;
    attr->reg_mem_types    = engine.memory_types;
    attr->cache_mem_types  = attr->reg_mem_types;
    attr->access_mem_types = attr->reg_mem_types |
                             UCS_BIT(UCS_MEMORY_TYPE_HOST);
    attr->rkey_packed_size = sizeof(braid_rkey_t);
    attr->detect_mem_types = engine.wants_queries ? engine.memory_types : 0;
    return UCS_OK;
}

/* braid detects nothing. It offers to, so that UCP asks it just before it asks
 * the vendor's domain, which then waits for the GPU. */
static ucs_status_t braid_md_mem_query(uct_md_h md, const void *address,
                                       size_t length, void *attr)
{
    braid_engine_before_query(braid_md_engine(md), address);
    return UCS_ERR_UNSUPPORTED;
}

static ucs_status_t braid_md_mem_reg(uct_md_h md, void *address, size_t length,
                                     const uct_md_mem_reg_params_t *params,
                                     uct_mem_h *memh_p)
{
    return braid_engine_register(braid_md_engine(md), address, length,
                                 (braid_region_t **)memh_p);
}

static ucs_status_t braid_md_mem_dereg(uct_md_h md,
                                       const uct_md_mem_dereg_params_t *params)
{
    int invalidates = (params->field_mask & UCT_MD_MEM_DEREG_FIELD_FLAGS) &&
                      (params->flags & UCT_MD_MEM_DEREG_FLAG_INVALIDATE);

    braid_engine_deregister(braid_md_engine(md), params->memh, invalidates);
    if (invalidates) {
        braid_uct_complete(params->comp, UCS_OK);
    }
    return UCS_OK;
}

static ucs_status_t braid_md_mkey_pack(uct_md_h md, uct_mem_h memh,
                                       void *address, size_t length,
                                       const uct_md_mkey_pack_params_t *params,
                                       void *buffer)
{
    braid_rkey_t rkey;
    ucs_status_t status = braid_engine_pack(braid_md_engine(md), memh, address,
                                            length, &rkey);

    if (status != UCS_OK) {
        ucs_error("braid: cannot make a key for %p: %s", address,
                  braid_reason(status));
        return status;
    }

    memcpy(buffer, &rkey, sizeof(rkey));
    return UCS_OK;
}

ucs_status_t braid_rkey_unpack(uct_component_h component, const void *buffer,
                               const uct_rkey_unpack_params_t *params,
                               uct_rkey_t *rkey_p, void **handle_p)
{
    braid_rkey_t *rkey = malloc(sizeof(*rkey));

    if (rkey == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    memcpy(rkey, buffer, sizeof(*rkey));
    if (!braid_buffer_is_valid(&rkey->buffer)) {
        ucs_error("braid: refusing a malformed remote key");
        free(rkey);
        return UCS_ERR_INVALID_PARAM;
    }

    *rkey_p   = (uct_rkey_t)rkey;
    *handle_p = NULL;
    return UCS_OK;
}

ucs_status_t braid_rkey_release(uct_component_h component, uct_rkey_t rkey,
                                void *handle)
{
    free((void *)rkey);
    return UCS_OK;
}

static void braid_md_close(uct_md_h md)
{
    braid_engine_close(braid_md_engine(md));
    free(md);
}

/* UCP opens every domain, and closes those whose transports UCX_TLS bars. */
static int braid_md_is_allowed(void)
{
    ucs_config_field_t table[] = {{"TLS", "all", "", 0,
                                   UCS_CONFIG_TYPE_ALLOW_LIST},
                                  {NULL}};
    ucs_config_allow_list_t list;
    ucs_config_global_list_entry_t entry = {.name  = "UCP context",
                                            .table = table,
                                            .size  = sizeof(list)};
    int is_named;

    if (ucs_config_parser_fill_opts(&list, &entry, UCS_DEFAULT_ENV_PREFIX, 1) !=
        UCS_OK) {
        return 0;
    }

    is_named = ucs_config_names_search(&list.array, "braid") >= 0;
    ucs_config_parser_release_opts(&list, table);
    return (list.mode == UCS_CONFIG_ALLOW_LIST_ALLOW_ALL) ||
           (is_named == (list.mode == UCS_CONFIG_ALLOW_LIST_ALLOW));
}

ucs_status_t braid_md_open(uct_component_h component, const char *name,
                           const uct_md_config_t *config, uct_md_h *md_p)
{
    static const struct uct_md_ops ops = {
            .close              = braid_md_close,
            .query              = braid_md_query,
            .mem_alloc          = BRAID_UCT_UNSUPPORTED,
            .mem_free           = BRAID_UCT_UNSUPPORTED,
            .mem_advise         = BRAID_UCT_UNSUPPORTED,
            .mem_reg            = braid_md_mem_reg,
            .mem_dereg          = braid_md_mem_dereg,
            .mem_query          = (braid_uct_func_t)braid_md_mem_query,
            .mkey_pack          = braid_md_mkey_pack,
            .mem_attach         = BRAID_UCT_UNSUPPORTED,
            .detect_memory_type = BRAID_UCT_UNSUPPORTED,
            .mem_elem_pack      = BRAID_UCT_UNSUPPORTED};
    braid_md_t *md = malloc(sizeof(*md));
    ucs_status_t status;

    if (md == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    status = braid_engine_open((const braid_config_t *)config, &md->engine);
    if (status != UCS_OK) {
        free(md);
        return status;
    }

    if (braid_md_is_allowed()) {
        braid_engine_before_open(md->engine);
    }

    md->super.ops       = &ops;
    md->super.component = component;
    *md_p               = &md->super;
    return UCS_OK;
}
