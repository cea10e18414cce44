"""Prints braid's bandwidth beside stock UCX's, on this machine's GPUs or on an emulated node."""

import sys

from jobs import Bench, Place, stock_transports
from process import start
from rows import Row, compare, short_table


def main() -> bool:
    bench = Bench()
    num_gpus, gpu = bench.find_gpus()
    if num_gpus > 0:
        node, sizes = "real", "-m 4K:256M --factor 4"
        print(f"Two MPI ranks on this machine's {gpu}.")
    else:
        node, sizes = "v100-mesh4", "-m 64K:64M --factor 4 -W 4 -x 1 -i 1"
        print("This machine has no GPU, so these figures are EMULATED: two MPI ranks")
        print("on a model of four V100s with NVLink, under real Open MPI and UCX.")
    mpirun = f"mpirun -n 2 --mca pml ucx -x UCX_TLS={stock_transports(node)}"
    print(f"\n  stock  {mpirun} braid_bench\n  braid  {mpirun},braid braid_bench\n")
    lines = compare(bench, Row(Place(node), "GPU to GPU", f"bw {sizes}"))
    if not bench.all_ran:
        return False
    for cells in short_table(lines):
        print("{:28}{:>9}{:>10}{:>10}{:>8}".format(*cells))
    print()
    if lines[0].rails == "none":
        sys.exit("braid carried none of the data: 'contrib/run braid_info --check' says why.")
    print(f"Every byte was checked. braid's rails carried: {lines[0].rails}.")
    return True


if __name__ == "__main__":
    start(main)
