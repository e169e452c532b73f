"""The options that several commands share, and how their text is read."""

import math
import re
from typing import Annotated

import typer

from sparsr._core.errors import SparsrError

Blur = Annotated[
    str | None,
    typer.Option(
        metavar="PROFILE",
        help="How the coarse image is blurred: bicubic, box, gaussian:SIGMA[:TAPS] in fine "
        "samples, or fwhm:WIDTH in coarse ones. By default it follows the kind of image.",
    ),
]
Noise = Annotated[
    float, typer.Option(metavar="SD", help="The deviation of the noise, in the image's own units.")
]
DataRange = Annotated[
    float | None,
    typer.Option(
        metavar="WHITE", help="The value of white. By default it is found from the image."
    ),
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
    int | None, typer.Option(metavar="N", help="Use at most N threads. By default, every core.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Seed the random numbers.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")]

_PREFIXES = "kmgt"


def parse_per_axis(option: str, text: str) -> float | tuple[float, ...]:
    """One positive number, or one for each axis.

    >>> parse_per_axis("--scale", "3"), parse_per_axis("--scale", "1,1,4")
    (3.0, (1.0, 1.0, 4.0))
    """
    try:
        numbers = tuple(float(part) for part in text.split(","))
    except ValueError:
        numbers = ()
    if not numbers or not all(0 < number < math.inf for number in numbers):
        raise SparsrError(
            f"{option} takes a positive number, or one for each axis as in 1,1,4; not {text!r}"
        )
    return numbers if len(numbers) > 1 else numbers[0]


def parse_noise(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise SparsrError(f"--noise takes auto or a standard deviation, not {text!r}") from None


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    """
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


def parse_size(text: str) -> int:
    """
    >>> parse_size("2GB"), parse_size("1.5 KiB")
    (2000000000, 1536)
    """
    match = re.fullmatch(rf"(\d*\.?\d+) *([{_PREFIXES}])(i?)b?", text.strip().lower())
    if not match:
        raise SparsrError(f"--max-memory takes a size with its unit, such as 2GB, not {text!r}")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** (_PREFIXES.index(prefix) + 1))
