"""Checks braid's data and compares its speed with stock UCX on this node, and writes both
into one HTML file with plots. Sends nothing anywhere. Takes a few minutes and every GPU that
it can see; they should be idle. Uses the braid_bench and mpirun on PATH, or builds this
checkout if there is no braid_bench."""

import argparse
import os
import re
import sys
import time
from collections.abc import Iterator
from html import escape
from pathlib import Path

from jobs import Bench, Place, label
from plot import svg
from process import Error, run, start
from rows import Row, compare, short_table

CHECK_SETUP = "env OMPI_MCA_pml=ucx braid_info --check"


def heading(title: str) -> str:
    """The headings also show the progress on the terminal."""
    print(title, file=sys.stderr)
    return f"<h2>{escape(title)}</h2>"


def html_table(headings: list[str], *body: list[str]) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(["<table>", row("th", headings), *(row("td", c) for c in body), "</table>"])


def output_of(command: str) -> str:
    output = run(*command.split())
    return output.stdout + output.stderr


def quote(command: str, output: str) -> str:
    return f"<pre><b>$ {escape(command)}</b>\n{escape(output)}</pre>"


def checks(bench: Bench, title: str, pair: Place, group: Place) -> Iterator[str]:
    yield heading(title)
    memories = "pageable device", "pinned device", "managed device", "async async", "vmm vmm-export"
    jobs = [(pair, pattern) for pattern in ("bibw", "put", "get")]
    jobs += [(pair, f"bibw {memory}") for memory in memories]
    jobs += [(group, pattern) for pattern in ("ring", "skewed", "halo", "irregular")]
    table = [["braid_bench", "Ranks", "Data", "Rails"]]
    for place, pattern in jobs:
        # The sizes are odd, so that no message ends on a boundary.
        result = bench.measure(place, f"{pattern} -m 3:20M --factor 41 -W 2 -x 0 -i 2 -r 1", True)
        outcome = ["right", result.rails] if result.values else ["FAILED", "-"]
        table.append([pattern, str(place.ranks), *outcome])
    yield html_table(*table)


def plots(bench: Bench, *rows: Row) -> Iterator[str]:
    for row in rows:
        yield heading(row.case)
        lines = compare(bench, row)
        yield svg(lines)
        yield f"<details><summary>Figures: braid_bench {escape(row.arguments)}</summary>"
        yield html_table(*short_table(lines)) + "\n</details>"


def split_gpu(bench: Bench) -> Iterator[str]:
    """One GPU has no links, so it poses as four to show that striping works."""
    yield heading("Split GPU")
    split = Place("split", 4)
    trial = bench.run_at(split, "true")
    if trial.failure:
        yield f"<p>Left out: {escape(trial.stderr.strip() or trial.failure)}</p>"
        return
    yield "<p>This GPU poses as four in a mesh. Its links have no limit, so stock is far"
    yield "faster than on such a node, and braid shows the ceiling that its software sets.</p>"
    yield from checks(bench, "Data, split GPU", split, split)
    sweep = "-m 1M:256M --factor 4 -W 1 -t 10 -r 5"
    yield from plots(bench, Row(split, "Bandwidth, split GPU", f"bw {sweep}"))


def measurements(bench: Bench, num_gpus: int) -> Iterator[str]:
    pair, group = Place("real"), Place("real", max(num_gpus, 2))
    if label("real").startswith("emulated"):
        sweep = "-m 1K:16M --factor 4 -W 2 -x 1 -i 1"
        large, grids = "-m 16M:16M -W 2 -x 1 -i 1", "-m 1M:1M -i 2"
    else:
        sweep = "-m 4:256M --factor 4 -t 10 -r 5"
        large, grids = "-m 256M:256M -t 10", "-m 4M:64M --factor 4"

    yield from checks(bench, "Data", pair, group)
    yield from plots(
        bench,
        Row(pair, "Bandwidth", f"bw {sweep}", limit="flow 1" if num_gpus > 1 else f"peak {large}"),
        Row(pair, "Both directions", f"bibw {sweep}"),
        Row(pair, "Ping-pong", f"latency {sweep}", "latency_us"),
        Row(pair, "Pageable host to device", f"bw {sweep} H D"),
        Row(group, f"Ring of {group.ranks}", f"ring {sweep}"),
        Row(group, "Skewed all-to-all", f"skewed {sweep}"),
    )
    yield heading("Jacobi")
    jacobi = Row(group, f"{group.ranks} ranks", f"jacobi {grids}", "time_ms")
    yield html_table(*short_table(compare(bench, jacobi)))
    if num_gpus > 1:
        yield heading("From GPU 0 to each other")
        rows = [Row(pair, f"GPU {peer}", f"bw -g 0,{peer} {large}") for peer in range(1, num_gpus)]
        yield html_table(*short_table([line for row in rows for line in compare(bench, row)]))
    elif label("real") == "real":
        yield from split_gpu(bench)


def page(bench: Bench, num_gpus: int, gpu: str) -> Iterator[str]:
    measured = list(measurements(bench, num_gpus))
    yield Path(__file__).with_name("report-head.html").read_text().rstrip()
    yield f"<h1>braid on {num_gpus} &times; {escape(gpu)}</h1>"
    date = time.strftime("%F", time.gmtime())
    yield f"<p>{date}. Figures: {escape(label('real'))}; medians of repeats."
    if bench.all_ran:
        yield "Every job ran, and all data was right.</p>"
    else:
        yield "<b>Some jobs failed:</b> see the messages at the end.</p>"
    yield re.sub(r"<\?xml.*\n", "", run("braid_info", "--svg").stdout)
    yield from measured

    yield heading("This node")
    yield from (quote(command, output_of(command)) for command in ("braid_info", CHECK_SETUP))
    for output in bench.link_measurements.values():
        yield quote("braid_info --measure", output)
    commands = ["braid_info --pair 0 1"] if num_gpus > 1 else []
    commands += ["braid_bench --version", "mpirun --version", "uname -srm"]
    yield from (quote(command, output_of(command)) for command in commands)
    if bench.messages:
        yield heading("Messages")
        yield "<pre>" + escape("\n".join(bench.messages)) + "</pre>"
    yield "</html>\n"


def main() -> bool:
    parser = argparse.ArgumentParser(prog="contrib/report", description=__doc__)
    parser.add_argument(
        "file", nargs="?", type=Path, default="braid-report.html", help="a new file (%(default)s)"
    )
    file = parser.parse_args().file
    if os.path.lexists(file):
        raise Error(f"{file} exists: remove it, or name another file")
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise Error(f"cannot write to the folder of {file}")

    bench = Bench()
    num_gpus, gpu = bench.find_gpus()
    if num_gpus == 0:
        hint = "contrib/run braid_emu v100-mesh4 contrib/report"
        raise Error(f"found no GPU; to try this anyway: {hint}")
    trial = compare(bench, Row(Place("real"), "", "bw -m 1M:1M -W 1 -x 0 -i 1"))
    if trial[0].rails == "none":
        bench.tell(output_of(CHECK_SETUP))
        raise Error("braid carried no data, so there is nothing to compare")
    text = "\n".join(page(bench, num_gpus, gpu))
    file.write_text(text, errors="replace")
    print(f"Wrote {file}. It names this host and some paths: look it over before you send it.")
    return bench.all_ran


if __name__ == "__main__":
    start(main)
