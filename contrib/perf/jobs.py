"""Launches braid_bench, with stock UCX or with braid, using the programs on PATH."""

from __future__ import annotations

import atexit
import hashlib
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from process import PROGRAM, TIMEOUT_S, Error, Output, run
from results import Result, parse

# Lines that every job prints, and the time and process at the start of UCX's messages
ROUTINE_LINE = re.compile(r"\w+,\S|braid: pid |braid_emu: (all figures|the cores)")
LOG_PREFIX = re.compile(r"^\[[0-9.]+\] \[[^]]*\] *")
MAX_MESSAGE_LINES = 20


class Place(NamedTuple):
    """Where and how a job runs. tables.ini explains the fields."""

    node: str
    ranks: int = 2
    mps: bool = False
    options: str = ""
    control: str = ""
    rails: str = ""
    launches: int = 1


def label(node: str) -> str:
    """Says what the node's figures are. "real" is not real if we run under braid_emu."""
    if node == "split" or (node == "real" and os.getenv("BRAID_EMU_SPLIT")):
        return "emulated split GPU" if os.getenv("BRAID_EMU_SOCKET") else "split GPU"
    if node == "real":
        node = os.getenv("BRAID_EMU_NODE") or node
    return node if node == "real" else f"emulated {node}"


def stock_transports(node: str) -> str:
    if label(node) == "real":
        is_amd = os.path.exists("/dev/kfd") and not os.path.exists("/dev/nvidiactl")
    else:
        is_amd = Path(label(node).removeprefix("emulated ")).name.startswith("mi")
    return "self,sm,rocm" if is_amd else "self,sm,cuda"


class Bench:
    """Runs each distinct job once. MPS is stopped when the program exits."""

    def __init__(self, stock_folder: str = "", timeout_s: float = TIMEOUT_S) -> None:
        for program in ("braid_bench", "braid_info", "mpirun"):
            if not shutil.which(program):
                raise Error(f"{program} is not on PATH: install braid, or use contrib/run")
        self.scratch = tempfile.mkdtemp(prefix="braid-perf.")
        self.stock_folder = Path(stock_folder or self.scratch)
        self.timeout_s = timeout_s
        self.results: dict[tuple[Place, str, bool], Result] = {}
        self.link_measurements: dict[str, str] = {}
        self.messages: list[str] = []
        self.all_ran = True
        self.mps_folder = ""
        atexit.register(shutil.rmtree, self.scratch, ignore_errors=True)
        atexit.register(self.stop_mps)
        self.stock_folder.mkdir(parents=True, exist_ok=True)

    def tell(self, text: str) -> None:
        """Shows and keeps the lines that no earlier job has printed."""
        lines = dict.fromkeys(LOG_PREFIX.sub("", line) for line in text.splitlines() if line)
        new = [line for line in lines if line not in self.messages and not ROUTINE_LINE.match(line)]
        for line in new[:MAX_MESSAGE_LINES]:
            print(line, file=sys.stderr)
            self.messages.append(line)

    def fail(self, text: str) -> None:
        self.all_ran = False
        self.tell(f"{PROGRAM}: {text}")

    def start_mps(self) -> None:
        if not self.mps_folder:
            self.mps_folder = tempfile.mkdtemp(dir=self.scratch)
            folders = [f"CUDA_MPS_{use}_DIRECTORY={self.mps_folder}" for use in ("PIPE", "LOG")]
            output = run(*folders, "nvidia-cuda-mps-control", "-d", timeout_s=self.timeout_s)
            if output.failure:
                self.stop_mps()
                raise Error(f"MPS did not start\n{output.stdout}{output.stderr}")

    def stop_mps(self) -> None:
        if self.mps_folder:
            folder = f"CUDA_MPS_PIPE_DIRECTORY={self.mps_folder}"
            run(folder, "nvidia-cuda-mps-control", stdin=b"quit -t 2\n", timeout_s=60)
            self.mps_folder = ""

    def run_at(self, place: Place, *command: str) -> Output:
        if place.mps:
            self.start_mps()
            command = (f"CUDA_MPS_PIPE_DIRECTORY={self.mps_folder}", *command)
        else:
            self.stop_mps()
        if place.node == "split":
            command = ("braid_emu", "--split", "v100-mesh4", *command)
        elif place.node != "real":
            control = ["--do", place.control] if place.control else []
            command = ("braid_emu", *control, place.node, *command)
        return run(*command, timeout_s=self.timeout_s)

    def find_gpus(self) -> tuple[int, str]:
        """Returns the number of GPUs that a job here sees, and the name of the first."""
        command = "mpirun --oversubscribe -n 2 --mca pml ob1 --mca btl self,sm braid_bench init H H"
        output = self.run_at(Place("real"), *command.split())
        found = re.search(r"# GPUs visible: (\d+).*?# GPU: ([^\n]*)", output.stdout, re.DOTALL)
        if output.failure or not found:
            self.tell(output.stdout + output.stderr)
            raise Error(f"mpirun cannot run braid_bench: {output.failure or 'it names no GPUs'}")
        return int(found[1]), found[2]

    def stock_file(self, node: str, suffix: str, *key: object) -> Path:
        """Names a file to keep. The label counts, so that emulated figures never pass as real."""
        digest = hashlib.sha256(repr((label(node), key)).encode()).hexdigest()
        return self.stock_folder / (digest[:16] + suffix)

    def launch(self, place: Place, arguments: str, with_braid: bool) -> Result:
        kept = self.stock_file(place.node, ".csv", place, arguments)
        if not with_braid and kept.exists():
            try:
                return parse(kept.read_text(errors="replace"))
            except Error as error:
                raise Error(f"{error}; remove {kept}") from error

        mpirun = f"mpirun --oversubscribe -n {place.ranks} --mca pml ucx --mca osc ucx"
        mpirun += f" -x UCX_TLS={stock_transports(place.node)}"
        mpirun += ",braid -x UCX_BRAID_REPORT=y" if with_braid else " -x UCX_MODULES=^braid"
        mpirun += f" -x UCX_BRAID_RAILS={place.rails}" if place.rails else ""
        command = shlex.split(f"{mpirun} {place.options} braid_bench {arguments} --csv")
        stdout = stderr = ""
        for _ in range(place.launches):
            output = self.run_at(place, *command)
            self.tell(f"{output.stdout}\n{output.stderr}")
            if output.failure:
                raise Error(output.failure)
            stdout += output.stdout
            stderr += output.stderr
        result = parse(stdout, stderr)
        if not with_braid:
            kept.write_text(stdout)
        return result

    def measure(self, place: Place, arguments: str, with_braid: bool) -> Result:
        """A job that fails is told of and gives an empty result, so that the others still run."""
        job = (place if with_braid else place._replace(rails=""), arguments, with_braid)
        if job not in self.results:
            try:
                self.results[job] = self.launch(*job)
            except Error as error:
                self.results[job] = Result({}, "failed")
                who = f"{'braid' if with_braid else 'stock'} on {place.node} {place.ranks}"
                self.fail(f"failed with {who}: braid_bench {arguments}: {error}")
        return self.results[job]

    def best_flow(self, node: str, source: str, target: str) -> float | None:
        """Returns the GB/s over all routes of one or two hops, from the links' measured speeds."""
        place, profile = Place(node), str(self.stock_file(node, ".profile"))
        if node not in self.link_measurements and not os.path.exists(profile):
            output = self.run_at(place, "braid_info", "--measure", "--save", profile)
            self.link_measurements[node] = output.stdout
            if output.failure:
                self.fail(f"braid_info --measure failed: {output.failure}\n{output.stderr}")
        pair = ("--pair", source, target, "--json")
        output = self.run_at(place, "braid_info", "--profile", profile, *pair)
        try:
            return float(json.loads(output.stdout)["best_gb_per_s"])
        except (ValueError, KeyError, TypeError):
            # A node with one GPU has no flow, and that is no failure.
            if output.failure and "there is no GPU" not in output.stderr:
                self.fail(f"braid_info --pair failed: {output.failure}\n{output.stderr}")
            return None
