"""Receipts, by which a later run tells finished work from any other file of the same name."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from sparsr import __version__, io
from sparsr._core.files import fitting_name
from sparsr.api import Options
from sparsr.batch.jobs import Job
from sparsr.batch.references import files_of, references
from sparsr.image import Image
from sparsr.io.dicom import files_in
from sparsr.methods import DEFAULT_METHOD
from sparsr.models.registry import FAMILIES, SELF, members

_WITHOUT_EFFECT = ("threads", "max_memory")


@dataclass(frozen=True)
class Receipt:
    """What was asked for, the digest of each file that was made, and the run's record."""

    request: dict[str, Any]
    digests: dict[str, str]
    record: dict[str, Any]

    @classmethod
    def read(cls, output: Path) -> Receipt | None:
        try:
            return cls(**json.loads(receipt_path(output).read_bytes()))
        except OSError, ValueError, TypeError:
            return None

    def text(self) -> str:
        return json.dumps(vars(self))

    def vouches_for(self, path: Path) -> bool:
        return path.exists() and self.digests.get(path.name) == digest(path)

    def differences(self, request: dict[str, Any]) -> list[str]:
        return [name for name, value in request.items() if self.request.get(name) != value]


def receipt_path(output: Path) -> Path:
    return fitting_name(output.parent / ".sparsr" / output.name, ".json")


def request_for(job: Job, header: Image, options: Options) -> dict[str, Any]:
    """Everything that a result depends on, as JSON gives it back."""
    request = {name: v for name, v in asdict(options).items() if name not in _WITHOUT_EFFECT}
    if model := model_file(options):
        request |= {"method": None, "model": _model_digest(model, model.stat().st_ctime_ns)}
    else:
        method = options.method or DEFAULT_METHOD
        request |= {"method": method, "bundled models": _bundle_digest(method)}
    request |= {name: digest(*files_of(path)) for name, path in references(options).items()}
    contents = digest(*sorted(io.source_files(header)))
    request["input"] = [contents, job.source.key, job.derivation]
    request["sparsr version"] = __version__
    return dict(json.loads(json.dumps(request)))


def model_file(options: Options) -> Path | None:
    return None if options.model in (None, SELF, *FAMILIES) else Path(str(options.model))


def digest(*paths: Path) -> str:
    """One digest of the files' contents. A folder stands for the files in it."""
    total = hashlib.sha256()
    for path in paths:
        for member in files_in(path) if path.is_dir() else [path]:
            with member.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


@lru_cache(maxsize=4)
def _model_digest(path: Path, changed: int) -> str:
    """The time of the last change is an argument so that a retrained model is read again."""
    return digest(path)


@cache
def _bundle_digest(method: str) -> str:
    return digest(*(member.path for family in FAMILIES for member in members(family, method)))
