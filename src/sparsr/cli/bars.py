"""The progress display: a bar for each level of nested work."""

import sys
import time
from dataclasses import dataclass, field
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sparsr.cli.terminal import printable

_SECONDS_BEFORE_SHOWING = 0.3  # a bar for quicker work would only flicker


@dataclass
class _Bar:
    label: str
    done: int = 0
    total: int = 0
    start: float = field(default_factory=time.monotonic)
    age_at_step: float = 0.0

    @property
    def age(self) -> float:
        return time.monotonic() - self.start

    def cells(self) -> tuple[Text, ProgressBar, str, str]:
        steps = f"{self.done}/{self.total}" if self.total else ""
        left = ""
        if self.done and self.total:
            seconds = max(self.age_at_step * self.total / self.done - self.age, 0)
            left = f"{timedelta(seconds=round(seconds))} left"
        bar = ProgressBar(self.total or None, self.done, width=30)
        return Text(printable(self.label)), bar, steps, left


class Bars:
    """A progress callback that only takes notes; drawing happens a few times a second."""

    def __init__(self) -> None:
        self._nested: list[_Bar] = []

    def __call__(self, label: str, done: int, total: int) -> None:
        labels = [bar.label for bar in self._nested]
        depth = labels.index(label) if label in labels else len(labels)
        bar = self._nested[depth] if done and label in labels else _Bar(label)
        bar.done, bar.total, bar.age_at_step = done, total, bar.age
        self._nested = self._nested[:depth] + ([] if 0 < total <= done else [bar])

    def live(self) -> Live:
        return Live(
            console=Console(stderr=True, soft_wrap=True),
            get_renderable=self._table,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )

    def _table(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for bar in self._nested:
            if bar.age > _SECONDS_BEFORE_SHOWING:
                table.add_row(*bar.cells())
        return table
