#include "uct/cuda/stock.h"

#include "base/namespace.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

braid_stock_addr_t braid_stock_address(void)
{
    return (braid_stock_addr_t){getpid(), braid_namespace("/proc/self/ns/pid")};
}

void braid_stock_precede(uct_component_h component)
{
    ucs_list_link_t *head = component->list.next; /* since it is the last */
    uct_component_h other;

    ucs_list_for_each(other, head, list) {
        if (!strcmp(other->name, "cuda_cpy")) {
            ucs_list_del(&component->list);
            ucs_list_insert_before(&other->list, &component->list);
            return;
        }
    }
}

void braid_stock_forget(const braid_stock_addr_t *peer)
{
    void *module = dlopen("libuct_cuda.so.0", RTLD_LAZY | RTLD_NOLOAD);
    void (*forget)(const uct_cuda_ipc_iface_address_t *);

    if (module != NULL) {
        forget = dlsym(module, BRAID_UCT_CUDA_IPC_FORGET);
        if (forget != NULL) {
            forget(peer);
        }
        dlclose(module);
    }
}
