SUFFIXES = .ptx .fatbin .hipfb

# A kernel is one C file; each vendor's folder has the device.h that it needs.
KERNEL_CFLAGS = -O3 -ffreestanding -nogpulib -ffp-contract=off -Wall $(WERROR) \
                -I$(srcdir)/src

.c.ptx:
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(KERNEL_CC) --target=nvptx64-nvidia-cuda -march=sm_60 \
	    --cuda-feature=+ptx63 $(KERNEL_CFLAGS) -I$(srcdir)/src/gpu/cuda \
	    -S $< -o $@

# Machine code loads at once. The driver compiles the PTX for any other GPU.
.ptx.fatbin:
	$(AM_V_GEN)parts=--image3=kind=ptx,sm=60,file=$<; \
	for arch in $(CUDA_ARCHS); do \
	    $(PTXAS) --gpu-name=$$arch $< -o $@.$$arch || exit; \
	    parts="$$parts --image3=kind=elf,sm=$${arch#sm_},file=$@.$$arch"; \
	done; \
	$(FATBINARY) --create=$@ --compress=false $$parts && rm $@.*

# A bundle of code objects, of the newest format that ROCm 5.2 loads
.c.hipfb:
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)parts="--targets=host-$(host_cpu)-unknown-linux- --input=/dev/null"; \
	for arch in $(ROCM_ARCHS); do \
	    $(KERNEL_CC) --target=amdgcn-amd-amdhsa -mcpu=$$arch \
	        -mcode-object-version=4 $(KERNEL_CFLAGS) -I$(srcdir)/src/gpu/hip \
	        $< -o $@.$$arch || exit; \
	    parts="$$parts --targets=hipv4-amdgcn-amd-amdhsa--$$arch --input=$@.$$arch"; \
	done; \
	$(KERNEL_BUNDLER) --type=o --bundle-align=4096 $$parts --output=$@ && rm $@.*

if HIP_ON_CUDA
HIP_IMAGE = ptx
else
HIP_IMAGE = hipfb
endif

noinst_LTLIBRARIES += libbraid_gpu.la
EXTRA_DIST         += src/gpu/copy_kernel.c

libbraid_gpu_la_LIBADD  = libbraid_base.la $(ROCM_LIBS) -ldl
libbraid_gpu_la_SOURCES = \
    src/gpu/copy_kernel.h \
    src/gpu/gpu.c \
    src/gpu/gpu.h

if HAVE_CUDA
libbraid_gpu_la_SOURCES += \
    src/gpu/cuda/device.h \
    src/gpu/cuda/driver.c \
    src/gpu/cuda/driver.h \
    src/gpu/cuda/image.c \
    src/gpu/cuda/image.h \
    src/gpu/cuda/memory.c \
    src/gpu/cuda/ops.c

CLEANFILES += src/gpu/copy_kernel.ptx src/gpu/copy_kernel.fatbin
src/gpu/copy_kernel.ptx: src/gpu/copy_kernel.h src/gpu/cuda/device.h
src/gpu/copy_kernel.fatbin: src/gpu/copy_kernel.ptx Makefile
src/gpu/cuda/image.lo: src/gpu/copy_kernel.$(CUDA_IMAGE)
endif

if HAVE_ROCM
libbraid_gpu_la_SOURCES += \
    src/gpu/hip/device.h \
    src/gpu/hip/driver.c \
    src/gpu/hip/driver.h \
    src/gpu/hip/memory.c \
    src/gpu/hip/ops.c \
    src/gpu/hip/platform.h \
    src/gpu/hip/rocr.c

CLEANFILES += src/gpu/copy_kernel.hipfb
src/gpu/copy_kernel.hipfb: src/gpu/copy_kernel.h src/gpu/hip/device.h
src/gpu/hip/ops.lo: src/gpu/copy_kernel.$(HIP_IMAGE)
endif
