"""Where a report keeps its rows: a folder for each under `NAME_files`, or the page itself.

Whoever makes a result writes its row, so a cohort is never in memory, and runs that share a report
add to it. A lone row moves into the page, which then stands alone.
"""

import base64
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sparsr._core.files import atomic_path, claimed, fitting_name
from sparsr.report.entry import Entry, key_of
from sparsr.report.parts import FULLER, Parts

_FOLDER_ENDING = "_files"
_ENTRY = "entry.json"
_ROOM_IN_A_PAGE = 14_500_000  # characters; the page's own text and code take under 500,000
_TAG = 80  # characters around each part
_EMBEDDED = re.compile(r'<script type="text/plain" id="part-([\w.-]+)">([\w+/=]*)</script>')


def is_store(folder: Path) -> bool:
    return folder.name.endswith(_FOLDER_ENDING) and any(folder.glob(f"*/{_ENTRY}"))


class Store:
    """The rows of the report that is, or is to be, at `page`."""

    def __init__(self, page: Path) -> None:
        self.page = page
        self.folder = fitting_name(page.with_name(page.stem), _FOLDER_ENDING)

    def entries(self) -> list[Entry]:
        found = (self._read(folder) for folder in self.folder.glob("[!.]*/"))
        return [entry for entry in found if entry]

    def entry(self, output: str) -> Entry | None:
        return self._read(self.folder / key_of(output))

    def parts(self, entry: Entry) -> Parts:
        return Parts(self.folder / entry.key, entry.stamp)

    @contextmanager
    def replacing(self, entry: Entry) -> Iterator[Parts]:
        """Yield the place for a row's new parts. They appear together, and the old ones go."""
        with atomic_path(self.folder / entry.key) as partial:
            partial.mkdir()
            (partial / _ENTRY).write_text(entry.text())
            yield Parts(partial, entry.stamp)

    def revise(self, old: Entry | None, new: Entry) -> None:
        """Change a row's text, unless another run has replaced it. Its parts go with its digest."""
        if old and old.text() == new.text():
            return
        with claimed(self.folder / new.key):
            if not self._is_still(old, new.output):
                return
            if new.digest:
                with atomic_path(self.folder / new.key / _ENTRY) as partial:
                    partial.write_text(new.text())
            else:
                with self.replacing(new):
                    pass

    def remove(self, entry: Entry) -> None:
        with claimed(self.folder / entry.key):
            if self._is_still(entry, entry.output):
                shutil.rmtree(self.folder / entry.key, ignore_errors=True)
        with suppress(OSError):  # it has other rows
            self.folder.rmdir()

    def embedded(self, entry: Entry) -> tuple[dict[str, str], bool]:
        """As much of a row as a page has room for, in base 64, and whether that is all."""
        parts, texts = self.parts(entry), {_ENTRY: base64.b64encode(entry.text().encode()).decode()}
        room = _ROOM_IN_A_PAGE - len(texts[_ENTRY])
        for name in parts.names():
            if name.startswith(FULLER):
                return texts, False
            text = parts.text(name)
            if (room := room - len(text) - _TAG) < 0:
                return texts, False
            texts[name] = text
        return texts, True

    def unpack(self) -> None:
        """Bring a row that has moved into the page back to its folder, unless a newer is there."""
        if not self.page.is_file():
            return
        texts = dict(_EMBEDDED.findall(self.page.read_text("utf-8", errors="replace")))
        entry = Entry.parse(base64.b64decode(texts.pop(_ENTRY, "")))
        if entry and not self.entry(entry.output):
            with self.replacing(entry) as parts:
                for name, text in texts.items():
                    parts.put_text(name, text)

    def _is_still(self, entry: Entry | None, output: str) -> bool:
        found = self.entry(output)
        return (found and found.text()) == (entry and entry.text())

    def _read(self, folder: Path) -> Entry | None:
        try:
            return Entry.parse((folder / _ENTRY).read_bytes())
        except OSError:
            return None
