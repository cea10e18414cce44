noinst_LTLIBRARIES += libbraid_plan.la

libbraid_plan_la_SOURCES = \
    src/plan/choice.c \
    src/plan/choice.h \
    src/plan/maxflow.c \
    src/plan/maxflow.h \
    src/plan/meter.c \
    src/plan/meter.h \
    src/plan/paths.c \
    src/plan/paths.h \
    src/plan/railset.c \
    src/plan/railset.h \
    src/plan/sched.c \
    src/plan/sched.h \
    src/plan/share.c \
    src/plan/share.h \
    src/plan/tuning.h
