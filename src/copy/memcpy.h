/*
 * memcpy() for one chunk of a large buffer. Any thread may call it.
 */
#ifndef BRAID_MEMCPY_H_
#define BRAID_MEMCPY_H_

#include <stddef.h>

void braid_memcpy(void *target, const void *source, size_t length);

#endif
