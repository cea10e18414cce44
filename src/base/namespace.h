/*
 * Tells Linux's namespaces apart. Any thread may call.
 */
#ifndef BRAID_NAMESPACE_H_
#define BRAID_NAMESPACE_H_

#include <stdint.h>
#include <sys/stat.h>

/* The number of the namespace that a link in /proc/self/ns names, or 0 */
static inline uint64_t braid_namespace(const char *link)
{
    struct stat space = {};

    stat(link, &space);
    return space.st_ino;
}

#endif
