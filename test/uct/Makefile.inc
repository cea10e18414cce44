UCT_TESTS = \
    test/uct/eager.sh \
    test/uct/faults.sh \
    test/uct/kernel.sh \
    test/uct/kill.sh \
    test/uct/log.sh \
    test/uct/setup.sh \
    test/uct/transport.sh

EXTRA_DIST     += $(UCT_TESTS) test/uct/abi.sh test/uct/old_ucx.sh \
                  test/uct/faults.txt test/uct/faults_amd.sh
EMULATED_TESTS += $(UCT_TESTS)
TESTS          += test/uct/abi.sh test/uct/old_ucx.sh

if HAVE_ROCM
TESTS += test/uct/faults_amd.sh
endif

noinst_PROGRAMS           += test/uct/ucx_cases
test_uct_ucx_cases_LDADD   = libbraid_test.la $(UCX_LIBS) -lucp -luct
test_uct_ucx_cases_SOURCES = \
    test/uct/failure.c \
    test/uct/iface.c \
    test/uct/link.c \
    test/uct/link.h \
    test/uct/main.c \
    test/uct/ranks.h \
    test/uct/ucp.c \
    test/uct/worker.c \
    test/uct/worker.h

if HAVE_MPI
noinst_PROGRAMS        += test/uct/eager
test_uct_eager_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
test_uct_eager_LDADD    = libbraid_test.la $(MPI_LIBS)
endif

if EMULATE_CUDA
noinst_PROGRAMS      += test/uct/kernel
test_uct_kernel_LDADD = libbraid_test.la libbraid_gpu.la $(EMU_CUDA_DRIVER)
endif

check_PROGRAMS      += test/uct/abi
test_uct_abi_CFLAGS  = $(AM_CFLAGS) -g -fno-eliminate-unused-debug-types -fPIC
test_uct_abi_LDADD   = $(UCX_LIBS) -luct -ldl

check_LTLIBRARIES              += test/uct/libother_ucx.la
test_uct_libother_ucx_la_SOURCES = test/uct/other_ucx.c
test_uct_libother_ucx_la_LDFLAGS = -module -avoid-version -rpath /nowhere
