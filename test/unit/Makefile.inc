if HAVE_CMOCKA
UNIT_TESTS = \
    test/unit/test_choice \
    test/unit/test_ledger \
    test/unit/test_mailbox \
    test/unit/test_paths \
    test/unit/test_railset \
    test/unit/test_sched \
    test/unit/test_slots \
    test/unit/test_topo

check_PROGRAMS    += $(UNIT_TESTS)
check_LTLIBRARIES += libbraid_unit.la
TESTS             += $(UNIT_TESTS)
AM_CPPFLAGS       += $(CMOCKA_CPPFLAGS)

libbraid_unit_la_CFLAGS  = $(AM_CFLAGS)
libbraid_unit_la_LIBADD  = libbraid_plan.la libbraid_topo.la libbraid_node.la \
                           libbraid_base.la
libbraid_unit_la_SOURCES = \
    src/tools/info/simulate.c \
    test/unit/rails.c \
    test/unit/unit.c \
    test/unit/unit.h

UNIT_LIBS = libbraid_unit.la $(CMOCKA_LIBS) $(HWLOC_LIBS) $(UCX_LIBS)

test_unit_test_choice_LDADD  = $(UNIT_LIBS)
test_unit_test_ledger_LDADD  = $(UNIT_LIBS)
test_unit_test_mailbox_LDADD = $(UNIT_LIBS)
test_unit_test_paths_LDADD   = $(UNIT_LIBS)
test_unit_test_railset_LDADD = $(UNIT_LIBS)
test_unit_test_sched_LDADD   = $(UNIT_LIBS)
test_unit_test_slots_LDADD   = $(UNIT_LIBS)
test_unit_test_topo_LDADD    = $(UNIT_LIBS)
endif
