"""`sparsr bench`."""

from pathlib import Path
from typing import Annotated

import typer

from sparsr._core.errors import SparsrError
from sparsr.cli import arguments
from sparsr.cli.files import check_free
from sparsr.cli.progress import showing_progress
from sparsr.cli.terminal import say, say_table
lazy from sparsr.batch import Source, find_sources
lazy from sparsr.evaluation.bench.cases import Files
lazy from sparsr.evaluation.bench.measures import FIGURES
lazy from sparsr.evaluation.bench.protocols import find_protocol
lazy from sparsr.evaluation.bench.results import Results, shown
lazy from sparsr.evaluation.bench.run import run_protocol
lazy from sparsr.io import split_name
lazy from sparsr.report.bench import write_bench_page

_MOST_LISTED_SUBJECTS = 20  # about a screen; the files have them all


def bench(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="IMAGES",
            help="Files, quoted patterns or folders: sharp images, or thick scans for `real`.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Where to write PROTOCOL.csv, .json and .html."
        ),
    ],
    protocol: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="general, hcsr, romp, tumour, classic, thick, lesions, tissues, real or fusion.",
        ),
    ] = "general",
    methods: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Compare these, not the protocol's own. Each may set its parameters, model or "
            "quality, as in romp:coder=omp:update=ksvd or cascade:quality=best.",
        ),
    ] = None,
    train: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DIR",
            help="Train every method on these images; repeatable. By default, methods use the "
            "bundled models or learn from their input.",
        ),
    ] = None,
    scale: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="Shrink by this, not the protocol's.")
    ] = None,
    blur: Annotated[
        str | None, typer.Option(metavar="PROFILE", help="Blur by this, not the protocol's.")
    ] = None,
    noise: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Add noise of this deviation, as a share of the data range."
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A trial run: a few crops, and little training.")
    ] = False,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where trained models are kept. By default, DIR/models."),
    ] = None,
    threads: arguments.Threads = None,
    overwrite: arguments.Overwrite = False,
) -> None:
    """Degrade, restore and score images, to compare methods."""
    chosen = find_protocol(protocol).under(scale=scale, blur=blur, noise=noise)
    tested = find_sources(inputs).sources
    training = find_sources(train).sources if train else []
    if shared := {each.path.resolve() for each in tested} & {
        each.path.resolve() for each in training
    }:
        raise SparsrError(f"{min(shared)}: is both trained on and tested, which flatters a method")
    stem = f"{chosen.name}-quick" if quick else chosen.name
    table, document, page = (output / f"{stem}.{suffix}" for suffix in ("csv", "json", "html"))
    for path in (table, document, page):
        check_free(path, [], overwrite)
    with showing_progress():
        results = run_protocol(
            chosen,
            _by_name(tested),
            methods=[name.strip() for name in methods.split(",")] if methods else None,
            training=_by_name(training),
            cache=cache or output / "models",
            quick=quick,
            threads=threads,
        )
    results.write_csv(table)
    results.write_json(document)
    write_bench_page(page, results)
    _say_results(results)
    for name, reason in results.passed_over.items():
        say(f"Passed over {name}: {reason}")
    say(f"Results: {table}, {document} and {page}")


def _by_name(sources: list[Source]) -> Files:
    """Files go by their short names, or by their paths if two of those are the same."""
    names = [str(source.name.with_name(split_name(source.name)[0])) for source in sources]
    if len(set(names)) < len(names):
        names = [str(source) for source in sources]
    return {name: source.load for name, source in zip(names, sources, strict=True)}


def _say_results(results: Results) -> None:
    main, *others = (name for name in results.figure_names if name != "seconds")
    for condition, rows in results.rows().items():
        say(f"{results.protocol}: {condition}")
        gain = f"Over {results.baseline}"
        lines = [["Method", "Model", FIGURES[main][0], gain, *(FIGURES[n][0] for n in others)]]
        for row in rows:
            first, *rest = (row.mean(name) for name in (main, *others))
            lines.append([row.method, row.model, first, row.gain(main), *rest])
        say_table(lines, indent=2)
        say()
        if 1 < len(subjects := rows[0].subjects) <= _MOST_LISTED_SUBJECTS:
            lines = [[row.method, *(shown(main, x) for x in row.subjects.values())] for row in rows]
            lines.insert(0, [FIGURES[main][0], *subjects])
            say_table(zip(*lines, strict=True) if len(subjects) > len(rows) else lines, indent=2)
            say()
