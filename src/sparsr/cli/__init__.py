"""The `sparsr` command. Commands import NumPy and the rest only when they run."""

from sparsr.cli.program import main

__all__ = ["main"]
