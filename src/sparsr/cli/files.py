"""Guarding the output, for the commands that make one file."""

from collections.abc import Iterable
from pathlib import Path

from sparsr._core.errors import SparsrError
from sparsr._core.files import check_writable


def check_free(output: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Raise, before any work, if `output` cannot be written."""
    check_writable(output.parent)
    if output.is_dir():
        raise SparsrError(f"{output}: is a folder; name a file")
    if output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
        raise SparsrError(f"{output}: is an input, which is never overwritten")
    if output.exists() and not overwrite:
        raise SparsrError(f"{output}: exists already; replace it with --overwrite")
