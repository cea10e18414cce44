noinst_LTLIBRARIES += libbraid_topo.la libbraid_dump.la

libbraid_topo_la_LIBADD  = $(HWLOC_LIBS) $(UCX_LIBS) -ldl -lm
libbraid_topo_la_SOURCES = \
    src/topo/amd/kfd.c \
    src/topo/amd/kfd.h \
    src/topo/amd/xgmi.c \
    src/topo/amd/xgmi.h \
    src/topo/file.c \
    src/topo/file.h \
    src/topo/graph.c \
    src/topo/graph.h \
    src/topo/host.c \
    src/topo/host.h \
    src/topo/nvidia/discover.h \
    src/topo/nvidia/nvlink.h \
    src/topo/profile.c \
    src/topo/profile.h \
    src/topo/route.c \
    src/topo/route.h \
    src/topo/topo.c \
    src/topo/topo.h

if HAVE_CUDA
libbraid_topo_la_SOURCES += \
    src/topo/nvidia/discover.c \
    src/topo/nvidia/library.c \
    src/topo/nvidia/library.h
endif

# Only tools read dumps, so the plugin does without this part.
libbraid_dump_la_SOURCES = \
    src/topo/amd/dump.c \
    src/topo/dump.c \
    src/topo/dump.h \
    src/topo/nvidia/dump.c
