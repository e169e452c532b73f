"""Putting a job's files in place, so that a run can be killed at any instant.

The files are written in a hidden folder. The receipt moves first and the result last, so a result
under its own name is always whole, and always has its sidecar, its error map and its receipt.
"""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr.batch.receipts import Receipt, digest, receipt_path
from sparsr.image import Image
from sparsr.io.dicom import files_in

UNCERTAINTY_MARK = "_uncertainty"


def uncertainty_path(result: Path) -> Path:
    """
    >>> uncertainty_path(Path("t2_sr.nii.gz")).name, uncertainty_path(Path("series")).name
    ('t2_sr_uncertainty.nii.gz', 'series_uncertainty')
    """
    result = result if result.name not in ("", "..") else result.resolve()
    return result.with_name(UNCERTAINTY_MARK.join(io.split_name(result)))


class Output:
    """The place of a job's result, and what an earlier run left there.

    `request` is what the result depends on, or None if the job is not resumable.
    """

    def __init__(self, path: Path, request: dict[str, Any] | None, *, overwrite: bool) -> None:
        self._path, self._request, self._overwrite = path, request, overwrite
        self._earlier = Receipt.read(path) if request else None

    def finished_record(self, *, uncertainty: bool = False) -> dict[str, Any] | None:
        """The record of the run that made this very result, if its files are all intact.

        With `uncertainty`, an error map must be among them.
        """
        earlier, path = self._earlier, self._path
        if uncertainty and earlier and uncertainty_path(path).name not in earlier.digests:
            return None
        if earlier and all(self._is_current(path.with_name(name)) for name in earlier.digests):
            return earlier.record
        return None

    def check_free(self, path: Path) -> None:
        """Raise if the result, or one of its companions, may not take this name."""
        is_empty = not os.path.lexists(path) or (path.is_dir() and not files_in(path))
        if self._overwrite or is_empty or self._is_current(path):
            return
        state = "exists already"
        if self._earlier and self._request:
            state = "has changed since sparsr made it"
            if self._earlier.vouches_for(path):
                names = ", ".join(self._earlier.differences(self._request))
                state = f"was made with different settings or data ({names})"
        raise SparsrError(f"{path}: {state}; replace it with --overwrite")

    def leaves_an_old_map(self) -> bool:
        """Whether an error map lies there that was made for other settings or data."""
        path = uncertainty_path(self._path)
        return os.path.lexists(path) and not self._is_current(path)

    def write(self, image: Image, record: dict[str, Any], uncertainty: Image | None = None) -> None:
        images = {self._path: image}
        images |= {uncertainty_path(self._path): uncertainty} if uncertainty else {}
        with ExitStack() as stack:
            files = []
            for path, own in images.items():
                if path.is_dir():
                    io.check_output(own, path, overwrite=True)  # it may have gained files since
                files += (staged := stack.enter_context(io.staged(own, path)))
                for made in staged:
                    if made.name == path.name or not _is_harmless(made, path):
                        self.check_free(path.with_name(made.name))
            if self._request:
                receipt = Receipt(
                    self._request, {made.name: digest(made) for made in files}, record
                )
                partial = files[0].with_name(".receipt")
                partial.write_text(receipt.text())
                receipt_path(self._path).parent.mkdir(exist_ok=True)
                partial.replace(receipt_path(self._path))

    def _is_current(self, path: Path) -> bool:
        earlier = self._earlier
        return bool(earlier and earlier.request == self._request and earlier.vouches_for(path))


def _is_harmless(companion: Path, owner: Path) -> bool:
    """Whether it would replace its own equal, or the sidecar of an image that was deleted."""
    place = owner.with_name(companion.name)
    if place.suffix == ".json" and not owner.exists():
        return True  # `io` never gives a sidecar the name of a user's file
    return place.is_file() and digest(place) == digest(companion)
