bin_PROGRAMS  += braid_info
dist_man_MANS += src/tools/info/braid_info.1

braid_info_CPPFLAGS = $(AM_CPPFLAGS) -DBRAID_MODULE_DIR='"$(libdir)/ucx"'
braid_info_LDADD    = libbraid_dump.la libbraid_plan.la libbraid_gpu.la \
                      libbraid_topo.la $(HWLOC_LIBS) $(UCX_LIBS)
braid_info_SOURCES  = \
    src/tools/info/check.c \
    src/tools/info/check.h \
    src/tools/info/main.c \
    src/tools/info/measure.c \
    src/tools/info/measure.h \
    src/tools/info/names.c \
    src/tools/info/names.h \
    src/tools/info/node.c \
    src/tools/info/node.h \
    src/tools/info/pair.c \
    src/tools/info/pair.h \
    src/tools/info/report.c \
    src/tools/info/report.h \
    src/tools/info/simulate.c \
    src/tools/info/simulate.h \
    src/tools/info/svg.c \
    src/tools/info/svg.h \
    src/tools/info/trial.c \
    src/tools/info/trial.h \
    src/tools/info/vendor.c \
    src/tools/info/vendor.h

if HAVE_CUDA
braid_info_SOURCES += src/tools/info/cuda/vendor.c
endif

if HAVE_ROCM
braid_info_SOURCES += src/tools/info/hip/vendor.c
endif
