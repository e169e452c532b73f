"""The widget's lower part: progress, and what a run found or why it failed."""

import re
from html import escape
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QProgressBar, QPushButton, QTextBrowser, QWidget

import sparsr

_ALARM = "color: #e8694a"  # legible in both of napari's themes
_RANKS = {"Warning": 0, "Self-check": 1, "Guide": 2, "Uncertainty": 3}
_COMMAND_HINT = re.compile(r" \(--[^()]*\)")


class Status(QWidget):
    """Messages hold the names of layers and files, so they are always escaped."""

    def __init__(self) -> None:
        super().__init__()
        self.bar, self.cancel, self.text = QProgressBar(), QPushButton("Cancel"), QTextBrowser()
        self.bar.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.bar, 0, 0)
        layout.addWidget(self.cancel, 0, 1)
        layout.addWidget(self.text, 1, 0, 1, 2)
        self.show_busy(False)

    def show_busy(self, is_busy: bool) -> None:
        self.cancel.setEnabled(is_busy)
        # An animated bar would redraw the window, which takes a core where there is no GPU.
        self.bar.setFormat("Working…" if is_busy else "")
        self.bar.setValue(0)

    def show_progress(self, label: str, done: int, total: int) -> None:
        self.bar.setMaximum(max(total, 1))
        self.bar.setValue(done)
        self.bar.setFormat(f"{label.capitalize()} {done}/{total}")

    def say(self, message: str) -> None:
        self.text.setHtml(f"<p>{escape(message)}</p>")

    def show_error(self, message: str) -> None:
        self.text.setHtml(f'<p style="{_ALARM}">{escape(_COMMAND_HINT.sub("", message))}</p>')

    def show_record(self, record: dict[str, Any]) -> None:
        """Whether to trust the result comes first, as the rest may need scrolling."""
        facts = sorted(sparsr.describe(record), key=lambda fact: _RANKS.get(fact[0], len(_RANKS)))
        self.text.setHtml("".join(_line(heading, sentence) for heading, sentence in facts))


def _line(heading: str, sentence: str) -> str:
    style = _ALARM if heading == "Warning" else ""
    return f'<div style="{style}"><b>{escape(heading)}</b> {escape(sentence)}</div>'
