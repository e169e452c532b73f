"""Everything that reaches the terminal. Users' text is never read as markup or control codes."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from sparsr._core.progress import reporting_to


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
        say(" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def showing_progress() -> Iterator[None]:
    """Say when kernels are being compiled and, on a terminal, draw bars for the block's work."""
    from numba.core import event

    class CompileNotice(event.Listener):
        given = False

        def on_start(self, event: object) -> None:
            if not self.given:
                self.given = True
                warn("Compiling for this processor. It takes some seconds, on the first run only.")

        def on_end(self, event: object) -> None:
            pass

    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", CompileNotice()))
        if sys.stderr.isatty():
            from sparsr.cli.bars import Bars

            bars = Bars()
            stack.enter_context(bars.live())
            stack.enter_context(reporting_to(bars))
        yield
