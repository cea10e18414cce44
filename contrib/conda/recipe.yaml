# rattler-build build --recipe contrib/conda --output-dir build-conda
package:
  name: braid
  version: 0.2.1

source:
  path: ../..

build:
  # The module lands in UCX's own folder, so it needs no UCX_PLUGIN_PATH.
  script:
    - autoreconf --install
    - >-
      ./configure --prefix="$PREFIX" --with-{ucx,cuda,hwloc,mpi}="$PREFIX"
      --without-{rocm,cmocka}
    - make -j"$CPU_COUNT"
    - make install
  dynamic_linking:
    missing_dso_allowlist:
      - libcuda.so.1

requirements:
  build:
    - ${{ compiler('c') }}
    - autoconf
    - automake
    - clang >=19
    - cuda-nvcc-tools 12.*
    - libtool
    - make
  host:
    - cuda-crt-dev_linux-64
    - cuda-cudart-dev
    - cuda-driver-dev
    - cuda-nvml-dev
    - cuda-profiler-api
    - cuda-version 12.*
    - libhwloc
    - openmpi 5.*
    - ucx 1.22.*
  ignore_run_exports:
    by_name:
      - cuda-cudart
  run:
    - ucx 1.22.*

tests:
  - script:
      - export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
      - >-
        braid_emu --slowdown 1 v100-mesh4 mpirun -n 2 --mca pml ucx
        -x UCX_TLS=self,sm,cuda,braid -x UCX_BRAID_REPORT=y
        braid_bench bw -m 16M:16M -W 2 -x 1 -i 2 -r 1 2>report
      - grep 'relay=[1-9]' report

about:
  summary: A UCX transport that stripes GPU messages over all links of a node
  license: BSD-3-Clause
  license_file: LICENSE
