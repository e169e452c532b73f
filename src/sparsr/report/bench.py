"""The page of a benchmark: its tables, quality against time, and crops side by side."""

import base64
import io
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from sparsr.evaluation.bench.measures import FIGURES
from sparsr.evaluation.bench.results import Results, Row, grouped, shown
from sparsr.report.page import embed, write_page

_MARKERS = "osD^vP"


def write_bench_page(path: Path, results: Results) -> None:
    main = results.figure_names[0]
    records = grouped(results.records, lambda record: record.condition)
    sections = [
        {
            "condition": condition,
            "rows": rows,
            "plot": _plot(rows, main),
            "images": {
                image: {record.method: record.figures for record in found}
                for image, found in grouped(records[condition], lambda each: each.image).items()
            },
        }
        for condition, rows in results.rows().items()
    ]
    write_page(
        path,
        "bench.html",
        results=results,
        sections=sections,
        main=main,
        names=[name for name in results.figure_names if name != "seconds"],
        headings={name: heading for name, (heading, _) in FIGURES.items()},
        shown=shown,
        embed=embed,
    )


def _plot(rows: list[Row], name: str) -> str:
    """A data URI of an SVG picture: figure `name` against CPU time, the best method first."""
    figure = Figure((10, 3.8), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="CPU seconds per image", ylabel=FIGURES[name][0])
    points = sorted(
        (-row.figures[name].mean, row.figures["cpu_seconds"].mean, row.method)
        for row in rows
        if "cpu_seconds" in row.figures and math.isfinite(row.figures[name].mean)
    )
    for index, (negated, seconds, method) in enumerate(points):
        marker, label = _MARKERS[index % len(_MARKERS)], method.replace("$", r"\$")
        axes.plot(max(seconds, 1e-5), -negated, marker, markersize=8, label=label)
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    axes.grid(color="#dde2e9")
    axes.spines[["top", "right"]].set_visible(False)
    if points:
        least, most = axes.get_xlim()
        axes.set_xlim(least / 3.2, most * 3.2)  # a decade at least, or there may be no tick
        figure.legend(loc="outside right upper", frameon=False, fontsize=9, labelspacing=0.35)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
