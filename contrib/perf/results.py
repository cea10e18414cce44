"""Reads what a job printed: braid_bench's CSV, and braid's report of its rails."""

from __future__ import annotations

import csv
import math
import re
import statistics
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from process import Error

BANDWIDTH = "bandwidth_mb_per_s"


class Result(NamedTuple):
    """The figures of a job. One that failed has no values."""

    # By size and column, a value from each launch. A workload without sizes has the size 0.
    values: dict[tuple[int, str], list[float | str]]
    rails: str

    def sizes(self) -> set[int]:
        return {size for size, _ in self.values}

    def median(self, size: int, column: str) -> float | None:
        """Gives a bandwidth in GB/s. braid_bench leaves a field empty if it has no figure."""
        figures = [each for each in self.values.get((size, column), []) if isinstance(each, float)]
        scale = 1000 if column == BANDWIDTH else 1
        return statistics.median(figures) / scale if figures else None


def rail_shares(log: str) -> str:
    """Names the rails that carried at least half a percent of the bytes of all ranks."""
    carried: Counter[str] = Counter()
    for report in re.findall(r"^braid: pid \d+: bytes (.*)", log, re.MULTILINE):
        carried.update({rail: int(count) for rail, count in re.findall(r"(\w+)=(\d+)", report)})
    total = sum(carried.values()) or 1
    used = [rail for rail in carried if carried[rail] / total >= 0.005]
    return ", ".join(f"{rail} {carried[rail] / total:.0%}" for rail in used) or "none"


def parse_record(columns: list[str], line: str) -> dict[str, float | str]:
    with suppress(ValueError, csv.Error):
        # Texts are quoted, so this turns all other fields into numbers.
        fields = next(csv.reader([line], quoting=csv.QUOTE_NONNUMERIC, strict=True))
        is_sound = all(isinstance(each, str) or math.isfinite(each) for each in fields)
        if is_sound and len(fields) == len(columns):
            return dict(zip(columns, fields))
    raise Error(f"damaged CSV in {line!r}")


def parse(stdout: str, stderr: str = "") -> Result:
    """Passes over lines that are not CSV, since UCX logs to stdout too."""
    result = Result({}, rail_shares(stdout + stderr))
    columns: list[str] = []
    for line in stdout.splitlines():
        if re.fullmatch(r"[a-z_]+(,[a-z_]+)+", line):
            columns = line.split(",")
        elif re.match(r"\d\w*,", line):
            record = parse_record(columns, line)
            for column, value in record.items():
                result.values.setdefault((int(record.get("size", 0)), column), []).append(value)
    if not result.values:
        raise Error("no figures in the output")
    return result
