"""Putting a job's files in place, so that a run can be killed at any instant.

The files are written in a hidden folder. The receipt moves first and the result last, so a result
under its own name is always whole, and always has its sidecar and its receipt.
"""

import os
from pathlib import Path
from typing import Any

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr.batch.receipts import Receipt, digest, receipt_path
from sparsr.image import Image


class Output:
    """The place of a job's result, and what an earlier run left there.

    `request` is what the result depends on, or None if the job is not resumable.
    """

    def __init__(self, path: Path, request: dict[str, Any] | None, *, overwrite: bool) -> None:
        self._path, self._request, self._overwrite = path, request, overwrite
        self._earlier = Receipt.read(path) if request else None

    def finished_record(self) -> dict[str, Any] | None:
        """The record of the run that made this very result, if its files are all intact."""
        earlier, path = self._earlier, self._path
        if earlier and all(self._is_current(path.with_name(name)) for name in earlier.digests):
            return earlier.record
        return None

    def check_free(self, path: Path) -> None:
        """Raise if the result, or one of its companions, may not take this name."""
        is_empty = not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir()))
        if self._overwrite or is_empty or self._is_current(path):
            return
        state = "exists already"
        if self._earlier and self._request:
            state = "has changed since sparsr made it"
            if self._earlier.vouches_for(path):
                names = ", ".join(self._earlier.differences(self._request))
                state = f"was made with different settings or data ({names})"
        raise SparsrError(f"{path}: {state}; replace it with --overwrite")

    def write(self, image: Image, record: dict[str, Any]) -> None:
        if self._path.is_dir():
            io.check_output(image, self._path, overwrite=True)  # it may have gained files since
        with io.staged(image, self._path) as files:
            for made in files:
                if made.name == self._path.name or not self._is_harmless(made):
                    self.check_free(self._path.with_name(made.name))
            if self._request:
                receipt = Receipt(
                    self._request, {made.name: digest(made) for made in files}, record
                )
                partial = files[0].with_name(".receipt")
                partial.write_text(receipt.text())
                receipt_path(self._path).parent.mkdir(exist_ok=True)
                partial.replace(receipt_path(self._path))

    def _is_harmless(self, companion: Path) -> bool:
        """Whether it would replace its own equal, or the sidecar of a result that was deleted."""
        place = self._path.with_name(companion.name)
        if place.suffix == ".json" and not self._path.exists():
            return True  # `io` never gives a sidecar the name of a user's file
        return place.is_file() and digest(place) == digest(companion)

    def _is_current(self, path: Path) -> bool:
        earlier = self._earlier
        return bool(earlier and earlier.request == self._request and earlier.vouches_for(path))
