noinst_LTLIBRARIES += libbraid_mem.la

libbraid_mem_la_SOURCES = \
    src/mem/block.c \
    src/mem/block.h \
    src/mem/buffer.h \
    src/mem/export.c \
    src/mem/export.h \
    src/mem/import.c \
    src/mem/import.h \
    src/mem/lifetime.c \
    src/mem/lifetime.h \
    src/mem/mem.c \
    src/mem/mem.h \
    src/mem/partner.c \
    src/mem/partner.h \
    src/mem/quota.c \
    src/mem/quota.h \
    src/mem/region.c \
    src/mem/region.h \
    src/mem/ring.c \
    src/mem/ring.h \
    src/mem/slots.h \
    src/mem/stock.c \
    src/mem/stock.h \
    src/mem/task.c \
    src/mem/task.h
