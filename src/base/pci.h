/*
 * A GPU's name on its node: the PCI address, which every process sees alike
 * whatever its device numbering. Partitions differ in the function number.
 */
#ifndef BRAID_PCI_H_
#define BRAID_PCI_H_

#include <stdint.h>

typedef uint64_t braid_pci_t;

#define BRAID_PCI_NONE          UINT64_MAX
#define BRAID_PCI_FUNCTION_MASK 7ul

#define BRAID_PCI(_domain, _bus, _device, _function) \
    (((braid_pci_t)(_domain) << 16) | ((_bus) << 8) | ((_device) << 3) | \
     (_function))

#define BRAID_PCI_FMT "%04x:%02x:%02x.%x"
#define BRAID_PCI_ARG(_pci) \
    (unsigned)((_pci) >> 16), (unsigned)((_pci) >> 8) & 0xff, \
            (unsigned)((_pci) >> 3) & 0x1f, (unsigned)(_pci) & 0x7

#endif
