#!/usr/bin/env bash
# The HIP back end on the AMD nodes: a selection of the other scripts' cases, and
# what only ROCm has. Each check names its node.
# shellcheck disable=SC2016 # the ranks' own shells expand those words
wanted_node=${BRAID_TEST_NODE:-}
BRAID_TEST_NODE=mi300a-spx
# shellcheck source=test/common/lib.sh
. "$(dirname "$0")/../common/lib.sh"
BRAID_TEST_NODE=$wanted_node

check "any size and alignment, over unequal links" node=mi250x8 uses=direct,relay,host \
    sizes alignments edges slices
check "a pair that the fabric routes" node=mi250x8 uses=direct,relay -g 1 -g 7 one-way
check "six relays" node=mi300x8 uses=direct,relay,host one-way
check "an APU has no host rail" only=direct,relay,bounce one-way
check "partitions of two APUs" node=mi300a-tpx only=direct,relay,bounce -g 1 -g 5 one-way
check "24 partitions in a ring" node=mi300a-cpx ranks=24 uses=direct ring

for xnack in 0 1; do
    check "every pairing of allocators, with HSA_XNACK=$xnack" HSA_XNACK=$xnack \
        uses=direct,relay,bounce gpu-kinds host-kinds
done
check "memory that OpenMP allocated" BRAID_EMU_OPENMP=1 uses=bounce -g 2 -g 1 gpu-kinds
check "buffers' lives, and memory that comes back" uses=direct \
    remapped small-allocations old-addresses opened returned
check "threads, fork and several GPUs in a rank" uses=direct \
    -e -t no-context fork threads several-gpus
check "reset between transfers and before MPI_Finalize" uses=direct -r reset
check "one-sided while the target is outside MPI" uses=direct,relay one-sided
check "a kernel fills the GPU until a message arrives" GPU_FORCE_BLIT_COPY_SIZE=0 \
    uses=direct spin spin-after-free
check "each rank sees only its own GPU" ranks=4 each='export $visible=$rank; exec' \
    uses=direct,relay one-way ring
check "cgroups forbid the peer's GPU" node=mi250x8 each='export BRAID_EMU_ALLOW=$rank; exec' \
    only=host warns=braid: probe
check "stress of four ranks" ranks=4 uses=direct,relay stress

# check_zero NAME CONTROL WORD...: after the job, the emulator's figure is 0
check_zero() {
    parse "${@:3}" around="\"\$@\" && echo figure \$(braid_emu -d '$2')"
    if is_wanted "$1"; then
        launch
        verdict "$1" "$(judge; grep -q '^figure 0$' "$log" || echo "'$2' is not 0")"
    fi
}

check_zero "copies between siblings stay on the package" "bytes gpu0 gpu1" \
    node=mi300a-cpx only=direct,bounce -g 0 -g 5 one-way
check_zero "a buffer that no peer maps is never exported" calls \
    do='fail hipIpcGetMemHandle 1 times=0 from=libuct_braid' UCX_BRAID_RAILS=host only=host probe

program=ucx check "what UCT promises, after a query of the memory" node=mi300a-spx \
    uses=direct,relay promises

if [ -z "$wanted_node" ]; then
    jacobi() {
        timeout 50 braid_emu --slowdown 1 mi300a-spx mpirun -n 3 -x UCX_TLS="$1" \
            braid_bench jacobi -m 1M:1M --rows 2 -x 1 -i 2 -r 1 --csv
    }
    checksum=$(jacobi self,sm,rocm 2>&1 | grep -Eo '"[0-9a-f]{16}"')
    expect "Jacobi gives the same bits with braid" 0 "${checksum:-none}" 'direct=[1-9]' -- \
        jacobi self,sm,rocm,braid

    "${CC:-cc}" -shared -x c /dev/null -Wl,-soname,libamdhip64.so.9 -o "$tmp/hip.so"
    expect "another ROCm than the build's is declined" 0 "application uses ROCm 9" -- \
        env CUDA_VISIBLE_DEVICES= LD_PRELOAD="$tmp/hip.so" ucx_info -d
fi
finish
