noinst_LTLIBRARIES += libbraid_engine.la

libbraid_engine_la_LIBADD  = libbraid_mem.la libbraid_copy.la libbraid_node.la \
                             libbraid_gpu.la libbraid_plan.la libbraid_topo.la \
                             $(UCX_LIBS) -lucm
libbraid_engine_la_SOURCES = \
    src/engine/chunk.c \
    src/engine/chunk.h \
    src/engine/core.h \
    src/engine/discovery.c \
    src/engine/discovery.h \
    src/engine/engine.c \
    src/engine/engine.h \
    src/engine/failure.c \
    src/engine/failure.h \
    src/engine/flow.c \
    src/engine/flow.h \
    src/engine/helper.c \
    src/engine/helper.h \
    src/engine/hop.c \
    src/engine/hop.h \
    src/engine/mapping.c \
    src/engine/mapping.h \
    src/engine/progress.c \
    src/engine/progress.h \
    src/engine/rail.c \
    src/engine/rail.h \
    src/engine/recall.c \
    src/engine/recall.h \
    src/engine/report.c \
    src/engine/report.h \
    src/engine/schedule.c \
    src/engine/schedule.h \
    src/engine/serve.c \
    src/engine/serve.h \
    src/engine/stall.c \
    src/engine/stall.h \
    src/engine/timeslice.c \
    src/engine/timeslice.h \
    src/engine/transfer.c \
    src/engine/transfer.h
