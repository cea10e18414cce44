"""FILTER is a regular expression for a row's node and case, in any letter case.
If BRAID_STOCK_JOBS names a folder, stock's results and the links' speeds are kept
there and used again.
braid_bench and mpirun come from PATH: in a checkout, start this with contrib/run."""

import argparse
import os
import re

from jobs import Bench, Place
from plot import svg
from process import TIMEOUT_S, Error, start
from rows import RAILS_HEADING, TABLES, Line, compare, figure, figures, read_rows, size_text

USAGE = """\
%(prog)s TABLE [FILTER]   prints a table in Markdown
       %(prog)s plot [NODE]      prints the size sweep in SVG"""
MARKDOWN_HEADER = f"""\
| Where | Case | Size | Unit | Stock | braid | Gain | Limit | {RAILS_HEADING} |
|---|---|--:|---|--:|--:|--:|--:|---|"""


def markdown(line: Line) -> str:
    cells = [line.where, line.case, size_text(line.size), line.unit, *figures(line)]
    cells = [re.sub(r"[\\|<&*`\[]", r"\\\g<0>", " ".join(cell.split())) for cell in cells]
    cells += [figure(line.limit), "**failed**" if line.rails == "failed" else line.rails]
    return f"| {' | '.join(cells)} |"


def print_table(bench: Bench, name: str, row_filter: str) -> None:
    try:
        wanted = re.compile(row_filter, re.IGNORECASE).search
    except re.error as error:
        raise Error(f"the filter '{row_filter}' is no regular expression: {error}") from error
    rows = [
        row for row in read_rows(name) if wanted(f"{row.place.node} {row.place.ranks} {row.case}")
    ]
    if not rows:
        raise Error(f"no row of {name} matches '{row_filter}'")
    print(MARKDOWN_HEADER)
    for row in rows:
        print(*map(markdown, compare(bench, row)), sep="\n")


def print_plot(bench: Bench, node: str) -> None:
    trial = bench.run_at(Place(node), "true")
    if trial.failure:
        raise Error(f"cannot run on the node '{node}': {trial.stderr.strip() or trial.failure}")
    real, other = read_rows("plot")
    lines = compare(bench, real if node == "real" else other._replace(place=Place(node)))
    # A plot has no place to show a failure.
    if bench.all_ran:
        print(svg(lines))


def main() -> bool:
    about = {name: section["about"] for name, section in TABLES.items() if "about" in section}
    listing = "\n".join(f"  {name:17}{text}" for name, text in about.items())
    parser = argparse.ArgumentParser(
        "contrib/tables", USAGE, listing, __doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("TABLE", type=str.lower, choices=[*about, "plot"], help=argparse.SUPPRESS)
    parser.add_argument("selection", nargs="?", help=argparse.SUPPRESS)
    hung = "a job counts as hung after this time (%(default)s)"
    parser.add_argument("--timeout", type=int, default=TIMEOUT_S, metavar="SECONDS", help=hung)
    options = parser.parse_args()
    bench = Bench(os.getenv("BRAID_STOCK_JOBS", ""), options.timeout)
    if options.TABLE == "plot":
        print_plot(bench, options.selection or "real")
    else:
        print_table(bench, options.TABLE, options.selection or "")
    return bench.all_ran


if __name__ == "__main__":
    start(main)
