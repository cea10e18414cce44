ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src \
              $(UCX_CPPFLAGS) $(HWLOC_CPPFLAGS) $(CUDA_CPPFLAGS) \
              $(ROCM_CPPFLAGS)
AM_CFLAGS   = -std=gnu11 -pthread -Wall -Wextra -Wno-unused-parameter \
              -Wshadow -fno-semantic-interposition $(WERROR)

bin_PROGRAMS       =
noinst_PROGRAMS    =
noinst_LTLIBRARIES =
check_PROGRAMS     =
check_LTLIBRARIES  =
dist_man_MANS      =
BUILT_SOURCES      =
CLEANFILES         =
TESTS              =
EXTRA_DIST         = .clang-format .clang-tidy LICENSE README.md contrib docs \
                     pyproject.toml

# Every test speaks TAP.
LOG_DRIVER           = $(SHELL) $(top_srcdir)/config/tap-driver.sh
TEST_EXTENSIONS      = .sh
SH_LOG_DRIVER        = $(LOG_DRIVER)
AM_TESTS_ENVIRONMENT = export srcdir=$(abs_srcdir) builddir=$(abs_builddir) \
    CMOCKA_MESSAGE_OUTPUT=TAP PATH="$(STAGE)$(bindir):$(TOOLS_PATH)$$PATH" \
    UCX_PLUGIN_PATH="$(STAGE)$(moduledir)" OMPI_MCA_opal_cuda_support=true \
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;

# The tests run what would be installed, and not an older braid on PATH.
STAGE      = $(abs_builddir)/stage
check_DATA = stage/complete
stage/complete:
	$(AM_V_GEN)$(MAKE) $(AM_MAKEFLAGS) install-exec-am install-data-am \
	    LIBTOOLFLAGS=--no-warnings DESTDIR="$(STAGE)" >/dev/null && touch $@

all-local:
	@rm -f stage/complete

clean-local:
	rm -rf stage

# Set even without the emulator, since 'make uninstall' tidies this folder.
emudir = $(libexecdir)/braid_emu

modulefiledir   = $(pkgdatadir)/modulefiles/braid
modulefile_DATA = $(VERSION)
CLEANFILES     += $(modulefile_DATA)
$(modulefile_DATA): contrib/modulefile.in Makefile
	$(AM_V_GEN)sed -e 's|@bindir[@]|$(bindir)|; s|@mandir[@]|$(mandir)|' \
	    -e 's|@moduledir[@]|$(moduledir)|' $(srcdir)/contrib/modulefile.in >$@

uninstall-hook:
	for dir in "$(DESTDIR)$(pkgdatadir)" "$(DESTDIR)$(emudir)"; do \
	    test ! -d "$$dir" || find "$$dir" -type d -empty -delete; \
	done

# EXTRA_DIST takes all of contrib, with any caches that Python's tools left there.
dist-hook:
	find "$(distdir)/contrib" \( -name __pycache__ -o -name '.*_cache' \) \
	    -prune -exec rm -rf {} +

# What 'make distcheck' inherits from this build
AM_DISTCHECK_CONFIGURE_FLAGS = $(PACKAGE_OPTIONS) KERNEL_CC="$(KERNEL_CC)"

include src/base/Makefile.inc
include src/topo/Makefile.inc
include src/plan/Makefile.inc
include src/gpu/Makefile.inc
include src/node/Makefile.inc
include src/copy/Makefile.inc
include src/mem/Makefile.inc
include src/engine/Makefile.inc
include src/uct/Makefile.inc
include src/tools/info/Makefile.inc
include src/tools/bench/Makefile.inc
if EMULATOR
include emu/Makefile.inc
endif
include test/emu/Makefile.inc
include test/unit/Makefile.inc
include test/info/Makefile.inc
include test/common/Makefile.inc
include test/mpi/Makefile.inc
include test/uct/Makefile.inc
include test/fuzz/Makefile.inc
include test/pack/Makefile.inc
