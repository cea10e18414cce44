/* What UCX finds when it loads the module: the component and its settings. */
#include "uct/iface.h"
#include "uct/md.h"

#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>
#include <ucs/sys/stubs.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* In the order of braid_rail_kind_t. A bounce rail counts as a direct one. */
static const char *braid_config_rails[] = {"direct", "relay", "host", NULL};

/* As UCX reads a set of names, but white space separates them too. */
static int braid_config_read_names(const char *text, void *bits,
                                   const void *names)
{
    char *list = strdup(text);
    int is_valid;

    for (char *at = list; (at != NULL) && (*at != '\0'); ++at) {
        if (isspace((unsigned char)*at)) {
            *at = ',';
        }
    }
    is_valid = (list != NULL) && ucs_config_sscanf_bitmap(list, bits, names);
    free(list);
    return is_valid;
}

static ucs_config_field_t braid_md_config_table[] = {
        {"RAILS",
         "direct,relay,host",
         "Kinds of rail that a transfer may use. Host memory is still the "
         "last\n"
         "resort when none of them can carry it.",
         offsetof(braid_config_t, rails),
         {braid_config_read_names, ucs_config_sprintf_bitmap,
          ucs_config_clone_ulong, ucs_config_release_nop,
          ucs_config_help_bitmap, ucs_config_doc_nop, braid_config_rails}},

        {"PROFILE", "",
         "File of link speeds that 'braid_info --measure --save' wrote on this "
         "node.",
         offsetof(braid_config_t, profile), UCS_CONFIG_TYPE_STRING},

        {"REPORT", "n",
         "At the end, print the bytes that each kind of rail carried, and any\n"
         "fallbacks with their reasons.",
         offsetof(braid_config_t, report), UCS_CONFIG_TYPE_BOOL},

        {NULL}};

static ucs_config_field_t braid_iface_config_table[] = {
        {"", "", NULL, 0, UCS_CONFIG_TYPE_TABLE(uct_iface_config_table)},

        {NULL}};

static ucs_config_field_t braid_no_config_table[] = {{NULL}};

static ucs_status_t braid_query_md_resources(
        uct_component_h component, uct_md_resource_desc_t **resources_p,
        unsigned *num_resources_p)
{
    return braid_engine_is_available() ?
                   uct_md_query_single_md_resource(component, resources_p,
                                                   num_resources_p) :
                   uct_md_query_empty_md_resource(resources_p, num_resources_p);
}

static ucs_status_t braid_query_devices(uct_md_h md,
                                        uct_tl_device_resource_t **devices_p,
                                        unsigned *num_devices_p)
{
    return uct_single_device_resource(md, "rails", UCT_DEVICE_TYPE_SHM,
                                      UCS_SYS_DEVICE_ID_UNKNOWN, devices_p,
                                      num_devices_p);
}

static struct uct_component braid_component = {
        .name               = "braid",
        .query_md_resources = braid_query_md_resources,
        .md_open            = braid_md_open,
        .cm_open            = BRAID_UCT_UNSUPPORTED,
        .rkey_unpack        = braid_rkey_unpack,
        .rkey_ptr           = BRAID_UCT_UNSUPPORTED,
        .rkey_release       = braid_rkey_release,
        .rkey_compare       = uct_base_rkey_compare,
        .md_config          = {.name   = "braid memory domain",
                               .prefix = "BRAID_",
                               .table  = braid_md_config_table,
                               .size   = sizeof(braid_config_t)},
        .cm_config = {.name = "", .prefix = "", .table = braid_no_config_table},
        .tl_list   = UCS_LIST_INITIALIZER(&braid_component.tl_list,
                                          &braid_component.tl_list),
        .md_vfs_init = ucs_empty_function};

static uct_tl_t braid_tl = {.name          = "braid",
                            .query_devices = braid_query_devices,
                            .iface_open    = braid_iface_open,
                            .config        = {.name   = "braid transport",
                                              .prefix = "BRAID_",
                                              .table  = braid_iface_config_table,
                                              .size   = sizeof(uct_iface_config_t)}};

/* Returns the name of a symbol that the loaded UCX lacks, or NULL. */
static const char *braid_component_missing_symbol(void)
{
#define BRAID_UCX_SYMBOL(_name) {#_name, (const void *)&(_name)},
    static const struct {
        const char *name;
        const void *address;
    } symbols[] = {BRAID_UCX_SYMBOLS(BRAID_UCX_SYMBOL)};

    for (size_t i = 0; i < ucs_static_array_size(symbols); ++i) {
        if (symbols[i].address == NULL) {
            return symbols[i].name;
        }
    }
    return NULL;
}

/* The module is never unloaded, so it never leaves UCX's lists. */
__attribute__((constructor)) static void braid_component_register(void)
{
    const char *missing = braid_component_missing_symbol();
    unsigned major, minor, release;

    ucp_get_version(&major, &minor, &release);
    if ((major != BRAID_UCX_MAJOR) || (minor != BRAID_UCX_MINOR)) {
        ucs_warn("braid is off: it is for UCX %d.%d, and this is UCX %u.%u.%u",
                 BRAID_UCX_MAJOR, BRAID_UCX_MINOR, major, minor, release);
        return;
    }

    /* Vendors ship snapshots of UCX under the number of the next release. */
    if (missing != NULL) {
        ucs_warn("braid is off: this build of UCX %u.%u.%u lacks %s", major,
                 minor, release, missing);
        return;
    }

    uct_component_register(&braid_component);
    braid_stock_precede(&braid_component);
    uct_tl_register(&braid_component, &braid_tl);
}
