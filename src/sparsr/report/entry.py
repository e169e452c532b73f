"""One row of a report."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from typing import Any

_FORMAT = 1  # of an entry and its scene; one of another format is made anew


@dataclass(frozen=True)
class Entry:
    """An input, with its result's record, the error that stopped it, or both.

    It has both if a run failed and left an earlier one's result in place.

    Attributes:
        name: The input's, from the inputs' root.
        output: The result's path from the report's folder.
        findings: What `report.findings` found in the pixels.
        digest: Of the result that is shown, or empty if none is.
        file_state: The result's size and time of change, while which its digest is trusted.
        origin: For a failure, a digest of the inputs' root, and the input's path from there.
    """

    name: str
    output: str
    record: dict[str, Any] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)
    digest: str = ""
    file_state: list[int] = field(default_factory=list)
    error: str | None = None
    origin: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        return key_of(self.output)

    @property
    def stamp(self) -> str:
        return self.digest[:16]

    def text(self) -> str:
        return json.dumps({"format": _FORMAT, **vars(self)})

    @classmethod
    def parse(cls, text: str | bytes) -> Entry | None:
        try:
            fields = dict(json.loads(text))
            return cls(**fields) if fields.pop("format", None) == _FORMAT else None
        except ValueError, TypeError:
            return None

    def measure(self, name: str) -> float | None:
        """The noise, residual, detail or error as a share of the data range."""
        key = {"residual": "agreement_rms", "error": "uncertainty_rms"}.get(name, name)
        value, white = (self.findings | self.record).get(key), self.record.get("white")
        return None if value is None or not white else value / white


def key_of(output: str) -> str:
    """The name of a row's folder, which is safe in a path and in an address."""
    return hashlib.sha256(os.fsencode(output)).hexdigest()[:16]
