noinst_LTLIBRARIES += libbraid_base.la

libbraid_base_la_LIBADD  = $(UCX_LIBS) -lm
libbraid_base_la_SOURCES = \
    src/base/clock.h \
    src/base/completion.h \
    src/base/hash.h \
    src/base/memory.h \
    src/base/namespace.h \
    src/base/pci.h \
    src/base/pool.h \
    src/base/status.c \
    src/base/status.h \
    src/base/thread.h \
    src/base/trace.h
