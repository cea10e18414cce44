#include "copy/memcpy.h"

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>

#define BRAID_MEMCPY_LINE   64
#define BRAID_MEMCPY_PAGE   4096
#define BRAID_MEMCPY_STRIDE (4 * BRAID_MEMCPY_PAGE)
#define BRAID_MEMCPY_MIN    (256 << 10) /* less may well be read from a cache */

static void braid_memcpy_line(uint8_t *target, const uint8_t *source)
{
    for (unsigned i = 0; i < BRAID_MEMCPY_LINE; i += sizeof(__m128i)) {
        _mm_stream_si128((__m128i *)(target + i),
                         _mm_loadu_si128((const __m128i *)(source + i)));
    }
}

/*
 * An Intel core copies a quarter to a half faster with stores that bypass the
 * cache, and with its prefetcher at work on several pages. libc does that only
 * for sizes far above a chunk's. Returns how many bytes it copied.
 */
static size_t braid_memcpy_stream(uint8_t *target, const uint8_t *source,
                                  size_t length)
{
    size_t done = -(uintptr_t)target % BRAID_MEMCPY_LINE;

    if ((length < BRAID_MEMCPY_MIN) || !__builtin_cpu_is("intel")) {
        return 0;
    }

    memcpy(target, source, done);
    for (; done + BRAID_MEMCPY_STRIDE <= length; done += BRAID_MEMCPY_STRIDE) {
        for (size_t line = 0; line < BRAID_MEMCPY_PAGE;
             line += BRAID_MEMCPY_LINE) {
            for (size_t at = done + line; at < done + BRAID_MEMCPY_STRIDE;
                 at += BRAID_MEMCPY_PAGE) {
                braid_memcpy_line(target + at, source + at);
            }
        }
    }
    _mm_sfence();
    return done;
}
#else
#define braid_memcpy_stream(_target, _source, _length) 0
#endif

void braid_memcpy(void *target, const void *source, size_t length)
{
    size_t done = braid_memcpy_stream(target, source, length);

    memcpy((uint8_t *)target + done, (const uint8_t *)source + done,
           length - done);
}
