"""What a run is to do."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from sparsr.batch.sources import Source


@dataclass(frozen=True, eq=False)
class Job:
    """One input and where its result goes.

    Attributes:
        resumable: Whether the result gets a receipt, by which a later run knows it.
        required: Whether the user asked for this very image, so that it is never passed over.
        derivation: The fields that a BIDS derivative adds to the result's sidecar.
        problem: Why the job must fail, if planning has shown that already.
    """

    source: Source
    output: Path
    resumable: bool = True
    required: bool = False
    derivation: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None

    @property
    def files(self) -> list[Path]:
        """The output, and any that go with it under names of their own."""
        return [self.output]

    def absolute(self) -> Self:
        """For a worker, which has a working folder of its own."""
        return replace(self, source=self.source.absolute(), output=self.output.absolute())

    def summary(self) -> dict[str, Any]:
        """What `--json` says of it, beside its outcome."""
        return {
            "input": str(self.source.path),
            "series": self.source.key,
            "output": str(self.output),
        }


@dataclass(frozen=True)
class Batch:
    """The jobs of a run, where its report would go, and the reason for each file left out.

    `documents` are the texts, by path, that describe the output as a whole.
    """

    jobs: list[Job]
    report: Path
    passed_over: dict[Path, str] = field(default_factory=dict)
    documents: dict[Path, str] = field(default_factory=dict)
