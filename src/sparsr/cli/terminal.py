"""Everything that reaches the terminal. Users' text is never read as markup or control codes."""

import sys
from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    """The text on one line, with control characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(text: object = "") -> None:
    """Print a line of results."""
    print(printable(text), flush=True)


def warn(text: object) -> None:
    """Print a line that is no part of the results."""
    print(printable(text), file=sys.stderr, flush=True)


def say_table(rows: Iterable[Sequence[object]], indent: int = 0) -> None:
    """Print rows in aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say(" " * indent + "  ".join(map(str.ljust, row, widths, strict=False)).rstrip())
