"""Reads the rows of tables.ini, and sets braid's figures beside stock's and beside a limit."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from configparser import ConfigParser, ExtendedInterpolation
from pathlib import Path
from typing import NamedTuple

from jobs import Bench, Place, label
from results import BANDWIDTH, Result

# The unit that is shown, by the last word of a column's name
UNITS = {"s": "GB/s", "us": "µs", "ms": "ms", "mib": "MiB", "percent": "%"}
RAILS_HEADING = "Rails, over all sizes"
TABLES = ConfigParser(interpolation=ExtendedInterpolation())
TABLES.read_string(Path(__file__).with_name("tables.ini").read_text())


class Row(NamedTuple):
    """One figure of a job. tables.ini explains the fields."""

    place: Place
    case: str
    arguments: str
    column: str = BANDWIDTH
    limit: str = ""
    from_kib: float = 0
    below_kib: float = math.inf


class Line(NamedTuple):
    """A row at one size. None stands for a figure that there is not."""

    where: str
    case: str
    size: int
    unit: str
    stock: float | None
    braid: float | None
    gain: float | None
    limit: float | None
    rails: str  # On the first line only, but "failed" is on every line.


def make_row(text: str, defaults: dict[str, str]) -> Row:
    case, arguments, *settings = (cell.strip() for cell in text.split("|"))
    given = defaults | dict(setting.split("=", 1) for setting in settings)
    mps, ranks, launches = given["mps"] == "yes", int(given["ranks"]), int(given["launches"])
    options, control, rails = given["options"], given["control"], given["rails"]
    place = Place(given["node"], ranks, mps, options, control, rails, launches)
    case += ", MPS" if mps else ""
    sizes = float(given["from_kib"]), float(given["below_kib"])
    return Row(place, case, arguments, given["column"], given["limit"], *sizes)


def read_rows(table: str) -> Iterator[Row]:
    for section in (TABLES[name] for name in TABLES if name.split()[0] == table):
        for word in section["each"].split():
            settings = {key: value.replace("{}", word) for key, value in section.items()}
            yield from (make_row(text, settings) for text in settings["rows"].splitlines() if text)


def find_limits(bench: Bench, row: Row, sizes: list[int]) -> list[float | None]:
    kind, _, argument = row.limit.partition(" ")
    if kind in ("copy", "peak"):
        copy = bench.measure(Place(row.place.node, 1), f"copy {argument}", with_braid=False)
        largest = max(copy.sizes(), default=0)
        sizes = [size if kind == "copy" and size in copy.sizes() else largest for size in sizes]
        return [copy.median(size, row.column) for size in sizes]
    if kind == "flow":
        pair = re.search(r"-g (\d+),(\d+)", row.arguments)
        flow = bench.best_flow(row.place.node, *(pair.groups() if pair else ("0", "1")))
        return [flow and float(argument) * flow for _ in sizes]
    return [float(argument) if kind == "links" else None for _ in sizes]


def disagreement(stock: Result, braid: Result, sizes: list[int], column: str) -> str:
    """Says why the figures of two jobs that ended well cannot be compared, if they cannot."""
    for size in sizes:
        for name, result in (("stock", stock), ("braid", braid)):
            if (size, column) not in result.values:
                return f"{name} printed no {column} for {size} bytes"
        if stock.values.get((size, "checksum")) != braid.values.get((size, "checksum")):
            return f"the checksums of stock and braid differ for {size} bytes"
    return ""


def compare(bench: Bench, row: Row) -> list[Line]:
    """Returns at least one line, so that a failure shows in the table."""
    stock = bench.measure(row.place, row.arguments, with_braid=False)
    braid = bench.measure(row.place, row.arguments, with_braid=True)
    measured = sorted(stock.sizes() | braid.sizes())
    sizes = [size for size in measured if row.from_kib <= size / 1024 < row.below_kib] or [0]
    failed = not (stock.values and braid.values)
    if not failed and (problem := disagreement(stock, braid, sizes, row.column)):
        bench.fail(f"braid_bench {row.arguments}: {problem}")
        failed = True
    where, unit = label(row.place.node), UNITS[row.column.split("_")[-1]]
    lines: list[Line] = []
    for size, limit in zip(sizes, find_limits(bench, row, sizes)):
        before, after = stock.median(size, row.column), braid.median(size, row.column)
        gain = None
        if before and after and min(before, after) > 0 and not failed and unit not in ("%", "MiB"):
            gain = after / before if row.column == BANDWIDTH else before / after
        rails = "failed" if failed else "" if lines else braid.rails
        lines.append(Line(where, row.case, size, unit, before, after, gain, limit, rails))
    return lines


def figure(value: float | None) -> str:
    """Gives three significant digits, or more where fewer would need an exponent."""
    if value is None:
        return "-"
    decimals = 0
    while 0 < abs(value) * 10**decimals < 99.95:
        decimals += 1
    return f"{value:.{decimals}f}"


def size_text(size: int) -> str:
    for unit, unit_bytes in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)):
        if size and size % unit_bytes == 0:
            return f"{size // unit_bytes} {unit}"
    return "-"


def figures(line: Line) -> list[str]:
    return [figure(line.stock), figure(line.braid), f"{line.gain:.2f}x" if line.gain else "-"]


def short_table(lines: list[Line]) -> Iterator[list[str]]:
    """Yields the headings and then the cells, for lines that share a unit and a label."""
    yield [f"{lines[0].unit}, {lines[0].where}", "Size", "Stock", "braid", "Gain", RAILS_HEADING]
    for line in lines:
        yield [line.case, size_text(line.size), *figures(line), line.rails]
