"""What a run is to do."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparsr import io
from sparsr.batch.sources import Source


@dataclass(frozen=True, eq=False)
class Job:
    """One input and where its result goes.

    Attributes:
        resumable: Whether the result gets a receipt, by which a later run knows it.
        sidecar: The BIDS fields that come from the input, if the result gets a sidecar.
        problem: Why the job must fail, if planning has shown that already.
    """

    source: Source
    output: Path
    resumable: bool = True
    sidecar: dict[str, Any] | None = None
    problem: str | None = None

    @property
    def sidecar_name(self) -> str:
        return io.split_name(self.output)[0] + ".json"


@dataclass(frozen=True)
class Plan:
    """The jobs of a run, where its report would go, and the reason for each file left out.

    `documents` are the texts, by path, that describe the output as a whole.
    """

    jobs: list[Job]
    report: Path
    passed_over: dict[Path, str] = field(default_factory=dict)
    documents: dict[Path, str] = field(default_factory=dict)
