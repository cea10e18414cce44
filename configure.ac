AC_PREREQ([2.69])
AC_INIT([braid], [0.2.1])
AC_CONFIG_SRCDIR([src/gpu/gpu.h])
AC_CONFIG_AUX_DIR([config])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static pic-only])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([trace],
    [AS_HELP_STRING([--enable-trace],
        [log each chunk at UCX_LOG_LEVEL=trace; this slows braid a little])])
AS_IF([test "x$enable_trace" != xyes],
      [AC_DEFINE([UCS_MAX_LOG_LEVEL], [UCS_LOG_LEVEL_DEBUG],
                 [Messages above this level are not compiled])])

AC_ARG_ENABLE([emulator],
    [AS_HELP_STRING([--disable-emulator],
        [leave out braid_emu; the tests that need it are then skipped])],
    [], [enable_emulator=yes])
AM_CONDITIONAL([EMULATOR], [test "x$enable_emulator" != xno])

BRAID_CHECK_UCX
BRAID_CHECK_HWLOC
BRAID_CHECK_CUDA
BRAID_CHECK_ROCM
BRAID_CHECK_MPI
BRAID_CHECK_CMOCKA

# Where the tests find mpirun and ucx_info
AC_SUBST([TOOLS_PATH])
for dir in "$with_mpi" "$with_ucx"; do
    AS_CASE([$dir], [/*], [TOOLS_PATH=$TOOLS_PATH$dir/bin:])
done

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([CUDA: $have_cuda, ROCm: $have_rocm, MPI (for braid_bench): $have_mpi])
AS_IF([test $have_cuda$have_rocm = nono],
      [AC_MSG_WARN([with neither --with-cuda nor --with-rocm, braid will carry nothing])])
