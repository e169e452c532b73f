"""The options that several commands share, and how their text is read."""

from typing import Annotated, Any

import typer

from sparsr._core.errors import SparsrError

Blur = Annotated[
    str | None,
    typer.Option(
        metavar="PROFILE",
        help="The point-spread function or slice profile: bicubic, box, gaussian:SIGMA[:TAPS] in "
        "fine samples, fwhm:W, slice:W or band:B in coarse ones, one for each axis, or the file of "
        "a measured one. By default it follows the kind of image.",
    ),
]
Noise = Annotated[
    float, typer.Option(metavar="SD", help="The deviation of the noise, in the image's own units.")
]
DataRange = Annotated[
    float | None,
    typer.Option(metavar="VALUE", help="The value of full intensity. By default it is estimated."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Set a parameter of the method; repeatable. `sparsr info METHOD` lists them.",
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Use at most N threads. By default, every core allowed."),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seed the random numbers.")]
Series = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Take this series of a DICOM folder, or image of a TIFF."),
]
Spacing = Annotated[
    str | None, typer.Option(metavar="MM", help="The spacing wanted, as in 1, 1,1,2 or 0.5um.")
]
Like = Annotated[
    str | None,
    typer.Option(
        metavar="REF",
        help="Give the result this volume's grid or, with --spacing, its orientation and field.",
    ),
]
Guide = Annotated[
    str | None,
    typer.Option(
        metavar="SHARP",
        help="Take detail between the slices from this sharp scan, of any contrast.",
    ),
]
Align = Annotated[
    bool, typer.Option("--align", help="Register to REF first, and do not trust the headers.")
]
Quality = Annotated[str, typer.Option(metavar="fast|balanced|best", help="Trade time for detail.")]
Denoise = Annotated[
    float | None,
    typer.Option(
        metavar="0..1",
        help="The share of the noise to remove. By default all of a picture's, and as much of a "
        "scan's as leaves faint spots their contrast.",
    ),
]
MaxMemory = Annotated[
    str | None, typer.Option(metavar="SIZE", help="Keep memory under SIZE, such as 2GB.")
]
Report = Annotated[
    bool, typer.Option("--report", help="Write an HTML page to check the results by.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, for scripts.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show the plan, its time and its memory, and stop.")
]
Participants = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL", help="Take these BIDS subjects only, as in 01,02."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over the Dask cluster at this address."),
]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """The pairs of `--set`, by name.

    >>> parse_settings(["n-atoms=64"])
    {'n_atoms': '64'}
    """
    settings = {}
    for pair in pairs or []:
        name, _, value = pair.partition("=")
        if not (name and value):
            raise SparsrError(f"--set takes NAME=VALUE, not {pair!r}")
        settings[name.strip().replace("-", "_")] = value.strip()
    return settings
