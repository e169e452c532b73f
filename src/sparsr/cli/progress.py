"""Telling the user that work is under way."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

lazy from numba.core import event

from sparsr._core.progress import reporting_to
from sparsr.cli.terminal import warn
lazy from sparsr.cli.bars import Bars


@contextmanager
def showing_progress() -> Iterator[None]:
    """Say when kernels are being compiled and, on a terminal, draw bars for the block's work."""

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
            bars = Bars()
            stack.enter_context(bars.live())
            stack.enter_context(reporting_to(bars))
        yield
