# More cases for ucx_cases, which talk to the engine as another engine would
test_uct_ucx_cases_LDADD   += libbraid_node.la libbraid_base.la
test_uct_ucx_cases_SOURCES += \
    test/fuzz/fuzz.c \
    test/fuzz/guard.c \
    test/fuzz/mock.c \
    test/fuzz/mock.h

EXTRA_DIST     += test/fuzz/fuzz.sh
EMULATED_TESTS += test/fuzz/fuzz.sh
