"""The stages that refine a blend of stacks, learned from simulated exams."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from recipes import phantoms
from recipes.data import hounsfield_volumes, volumes
from sparsr._core.threads import parallel_map
from sparsr._core.types import Array
from sparsr.fusion.blend import blend
from sparsr.fusion.refinement import MODEL, Evidence, advanced
from sparsr.fusion.stack import Grid, Stack
from sparsr.geometry.resampling import resample, translation
from sparsr.geometry.rigid import rigid
from sparsr.methods.cascade.layout import Layout
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.storage import pack
from sparsr.methods.cascade.training import Pair, Trainer
from sparsr.model import Model
from sparsr.physics import Acquisition, Profile, noisy
from sparsr.pipeline.options import Options

EXAMS, SIDE, MARGIN = 300, 48, 8
NOISE = 0.018
PARAMETERS = CascadeParameters(
    stages=8, parents=12, children=10, samples=3_000_000, passes=4, reach=0
)
PLANES = np.array([(2, 0, 1), (1, 0, 2), (0, 1, 2)])
VIEWS = {"input": 6, "residual": 4}


@dataclass
class Exam:
    truth: Array
    evidence: Evidence
    estimate: Array


def _anatomy(images: Sequence[Array], rng: np.random.Generator) -> Array:
    """A cube that holds tissue. Half are turned, and some are enlarged as zero-filling does."""
    side = SIDE + 2 * MARGIN
    while True:
        image = images[rng.integers(len(images))]
        zoom = rng.choice([1, 1.4 ** rng.random(), 0.5 ** rng.random()], p=(0.55, 0.25, 0.2))
        axes = np.eye(4)
        axes[:3, :3] = zoom * (np.eye(3) if zoom == 1 else Rotation.random(rng=rng).as_matrix())
        centre = translation(rng.integers(side // 2, np.subtract(image.shape, side // 2)))
        cube = resample(image, centre @ axes @ translation([-side // 2] * 3), (side,) * 3)
        if np.isfinite(cube).all() and np.mean(cube > 0.1) > 0.5:
            return np.maximum(cube, 0)


def _placed(plane: Array, factor: int, tilt: float, rng: np.random.Generator) -> Grid:
    """Slices along `plane` that cover the cube, turned and shifted unless `tilt` is 0."""
    side = SIDE + 2 * MARGIN
    covered = Grid(np.eye(4)[:, [*plane, 3]], (side // factor * factor, side, side))
    grid = covered.divided((side // factor, side, side))
    motion = rigid(rng.normal(0, tilt, 3), rng.uniform(-2, 2, 3) * (tilt > 0), np.full(3, side / 2))
    return grid._replace(affine=motion @ grid.affine)


def _acquired(
    truth: Array, grid: Grid, noise: float, error: float, rng: np.random.Generator
) -> Stack:
    """It lies about `error` voxels from where it says. Its profile and noise are a little off."""
    profile = Profile("slice", round(min(rng.uniform(0.7, 1.3), 1), 1))
    ones, still = np.ones(grid.shape, np.float32), np.tile(np.eye(4), (grid.shape[0], 1, 1))
    unrestored = np.empty(grid.at_spacing(1).shape, np.float32)
    stated = Stack(ones, ones, grid.affine, still, profile, noise, unrestored)
    true = replace(stated, profile=replace(profile, width=profile.width * rng.uniform(0.92, 1.08)))
    true = true.placed(translation(rng.normal(0, error, 3)))
    around = np.pad(truth, 2 * MARGIN, "symmetric")
    clean = true.operator(Grid(translation([-2 * MARGIN] * 3), around.shape)).forward(around)
    data = noisy(clean, noise * 1.15 ** rng.uniform(-1, 1), rng, rician=True)
    return replace(stated, data=data).restoring(data, Options())


def simulate(images: Sequence[Array], seed: int) -> Exam:
    """Mostly two or three planes. One stack alone is what the edge of an exam comes to."""
    rng = np.random.default_rng(seed)
    truth = _anatomy(images, rng)
    count = rng.choice([1, 2, 3, 6], p=(0.07, 0.4, 0.47, 0.06))
    planes = np.resize(rng.permutation(PLANES)[: 1 if rng.random() < 0.08 else 3], (count, 3))
    factor = rng.choice([2, 3, 4, 5, 6, 8], p=(0.04, 0.2, 0.3, 0.2, 0.16, 0.1))
    noise, tilt = NOISE * 2.5 ** rng.uniform(-1.2, 1), rng.choice([0.04, 0.25], p=(0.75, 0.25))
    error = rng.choice([0.04, 0.07 * factor], p=(0.8, 0.2))  # a head is rigid, and a body is not
    stacks = []
    for index, plane in enumerate(planes):
        grid = _placed(plane, factor, tilt if index else 0, rng)  # the first stack sets the frame
        own = noise * 1.2 ** rng.uniform(-1, 1)
        stacks.append(_acquired(truth, grid, own, error if index else 0, rng))
    middle = (slice(MARGIN, MARGIN + SIDE),) * 3
    grid = Grid(np.eye(4), truth.shape).part(middle)
    evidence = Evidence([stack.observation(grid) for stack in stacks])
    return Exam(truth[middle].copy(), evidence, blend(stacks, grid)[0])


class FusionTrainer(Trainer):
    """The cascade's training, on exams that are simulated once and advance with each stage."""

    def __init__(self, exams: list[Exam], parameters: CascadeParameters) -> None:
        acquisition = Acquisition((1, 1, 1), (Profile(),) * 3, noise=NOISE)
        truths = [exam.truth for exam in exams]
        super().__init__(truths, acquisition, parameters, np.random.default_rng(0))
        self.exams, self.parameters = exams, parameters

    def next_layout(self) -> Layout:
        views = {name: (side,) * 3 for name, side in VIEWS.items()}
        return Layout((1, 1, 1), (2, 2, 2), len(self.stages) % 2 == 1, views, (1, 1, 1), (4, 4, 4))

    def draw(self, seed: int) -> Pair:
        exam = self.exams[seed % len(self.exams)]
        return Pair(exam.truth, self.seen[seed % len(self.exams)], exam.estimate, seed)

    def add_stage(self) -> None:
        self.seen = parallel_map(lambda exam: exam.evidence.around(exam.estimate), self.exams)
        super().add_stage()
        for exam, seen in zip(self.exams, self.seen, strict=True):
            exam.estimate = np.ascontiguousarray(advanced(seen, exam.estimate, self.stages[-1]))

    def model(self) -> Model:
        return Model(
            "cascade", (1, 1, 1), "bicubic", NOISE, asdict(self.parameters), pack(self.stages)
        )


def anatomies(data: Path) -> list[Array]:
    rng = np.random.default_rng(0)
    heads = [phantoms.with_spots(volume, rng) for volume in volumes(data / "mri" / "train")]
    return heads + [(chest + 1024) / 2000 for chest in hounsfield_volumes(data / "ct" / "train")]


def build(data: Path) -> Iterator[tuple[str, Callable[[], Model]]]:
    def train() -> Model:
        exams = parallel_map(partial(simulate, anatomies(data)), range(EXAMS))
        trainer = FusionTrainer(exams, PARAMETERS)
        for _ in range(PARAMETERS.stages):
            trainer.add_stage()
        return trainer.model()

    yield f"{MODEL}.npz", train
