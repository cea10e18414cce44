noinst_LTLIBRARIES += libbraid_copy.la

libbraid_copy_la_SOURCES = \
    src/copy/batch.c \
    src/copy/batch.h \
    src/copy/context.c \
    src/copy/context.h \
    src/copy/copy.h \
    src/copy/cpu.c \
    src/copy/cpu.h \
    src/copy/dma.c \
    src/copy/dma.h \
    src/copy/memcpy.c \
    src/copy/memcpy.h \
    src/copy/mover.c \
    src/copy/mover.h \
    src/copy/queue.c \
    src/copy/queue.h
