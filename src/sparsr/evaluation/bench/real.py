"""The paired-slices test as a protocol: its cases, its one condition and its score."""

from dataclasses import dataclass

from sparsr._core.types import Array
from sparsr.api import Options
from sparsr.estimate.data_range import find_data_range
from sparsr.evaluation import pairs
from sparsr.evaluation.bench.cases import Case, Files
from sparsr.evaluation.bench.conditions import Condition, Trial
from sparsr.evaluation.metrics import psnr
from sparsr.image import Image
from sparsr.physics import Observation, Profile, Separable
from sparsr.pipeline.missing import finite


def real_scan(name: str, files: Files) -> list[Case]:
    """It keeps its own units, since the defaults for CT may depend on them."""
    slices = pairs.real_slices(files[name]())
    return [Case(name, name, slices, data_range=find_data_range(slices.pixels, "scan"))]


@dataclass(frozen=True)
class InPairs(Condition):
    """Real slices are averaged two by two, and nothing else is simulated."""

    scale: float = 2

    def __str__(self) -> str:
        return "slices in pairs"

    def trial(self, case: Case) -> Trial:
        case = case.holding(case.truth[..., : case.truth.shape[2] // 2 * 2])
        image = pairs.in_pairs(case.image)
        averaging = Separable.enlarging(image.shape, (1, 1, 2), [Profile("box")] * 3)
        seen = Observation(finite(image.pixels), averaging)
        return _PairedTrial(case, self, seen, image, bounds=(-float("inf"), None))


class _PairedTrial(Trial):
    """Methods run at their default spacing, and their results are measured again."""

    def told(self, options: Options) -> Options:
        return options

    def on_truths_grid(self, result: Image) -> Array:
        return pairs.measured_again(result, self.case.image)


def measure_slices(result: Array, trial: Trial) -> dict[str, float]:
    case = trial.case
    return {"tissue_psnr": psnr(result, case.truth, case.data_range, mask=pairs.tissue(case.image))}
