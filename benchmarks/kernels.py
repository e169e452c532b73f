"""The cascade's hottest kernels, beside the same arithmetic as one product held in cache."""

import math

import numpy as np

from benchmarks import inputs
from benchmarks.measure import Measurement, timed
from sparsr._core.jit import kernel
from sparsr._core.products import aligned_zeros, multiply, widened
from sparsr._core.threads import spans, using_threads
from sparsr.methods.cascade import collaboration, kernels
from sparsr.methods.cascade.reconstruction import Cascade
from sparsr.methods.cascade.stage import CHUNK
from sparsr.methods.cascade.storage import unpack
from sparsr.methods.cascade.windows import room
from sparsr.models.registry import members
from sparsr.physics import Observation, Profile, Separable


@kernel
def _repeat_product(left, right, out, times):
    for _ in range(times):
        multiply(left, right, out, len(left))


def peak_rate():
    """Multiply-adds a second, on matrices that fit the first-level cache."""
    left, right, out = (aligned_zeros(*shape) for shape in ((16, 128), (128, 32), (16, 32)))
    _, seconds = timed(lambda: _repeat_product(left, right, out, 100_000), 3)
    return 100_000 * left.size * 32 / seconds


def hottest(scratch):
    """The second stage of the 3x model, on a 640x360 picture."""
    member = next(m for m in members("photo", "cascade") if m.name.endswith("3x3"))
    first, stage = unpack(member.load(), 2)
    coarse = inputs.photograph(360, 640)[..., 1] / np.float32(255)
    profiles = (Profile(), Profile())
    seen = Observation(coarse, Separable.enlarging(coarse.shape, (3, 3), profiles))
    estimate = Cascade(profiles, (first,)).run(seen)
    layout, rate = stage.coder.layout, peak_rate()
    view, result = layout.inputs(seen, estimate)[0], layout.outputs(estimate)
    chunks, cells = spans(len(view.starts), CHUNK), len(view.starts)
    orientations = np.random.default_rng(0).integers(8, size=cells, dtype=np.int32)
    projection, atoms = stage.coder.projections[0], widened(stage.atoms)
    features = room(CHUNK, stage.coder.features)
    codes, rows = room(CHUNK, len(atoms)), room(kernels.BATCH, atoms.shape[1])
    shifts = math.pi * math.prod(r + 0.5 for r in layout.reach)

    def project():
        for chunk in chunks:
            projection.write(0, projection.respond(view, chunk), orientations[chunk], features, 0)

    def spread():
        for c in chunks:
            kernels.spread(
                codes, atoms, result.starts[c], result.offsets, orientations[c], rows, result.flat
            )

    def match():
        with using_threads(1):
            collaboration.nonlocal_detail(estimate, layout.cell, layout.reach)

    for call, operations in (
        (project, cells * stage.coder.bases[0].size),
        (spread, cells * stage.atoms.size),
        (match, shifts * (3 * estimate.size + 13 * cells)),
    ):
        task = f"kernel {call.__name__}"
        yield Measurement(task, "its arithmetic at the peak rate", operations / rate)
        yield Measurement(task, "sparsr", timed(call, 3)[1])
