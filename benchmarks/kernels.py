"""The cascade's hottest kernels, beside the same arithmetic as one product held in cache."""

import math

import numpy as np

from benchmarks import inputs
from benchmarks.measure import Measurement, timed
from sparsr._core.jit import kernel
from sparsr._core.products import aligned_empty, aligned_zeros, multiply
from sparsr._core.threads import spans, using_threads
from sparsr.methods.cascade import collaboration
from sparsr.methods.cascade.reconstruction import Cascade, key_contrast
from sparsr.methods.cascade.spreading import Spreading
from sparsr.methods.cascade.stage import CHUNK
from sparsr.methods.cascade.storage import unpack
from sparsr.methods.cascade.windows import BLOCK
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
    views, result = layout.inputs(seen, estimate), layout.outputs(estimate)
    cells, projection = len(result.starts), stage.coder.projections[0]
    chunks = spans(cells, CHUNK)
    orientations = [stage.coder.describe(views, c, key_contrast(0)).orientations for c in chunks]
    # A stage spreads each chunk's codes while they are still in cache.
    codes = stage.codes(stage.coder.describe(views, chunks[0], key_contrast(0)))
    spreading = Spreading.of(stage.atoms, result.offsets)
    shifts = math.pi * math.prod(r + 0.5 for r in layout.reach)

    def project():
        for chunk, own in zip(chunks, orientations, strict=True):
            runs, places = result.cells.runs(chunk)
            responses = projection.respond(views[0], runs)
            features = aligned_empty(len(responses) * BLOCK, stage.coder.features)
            projection.oriented.write(responses, places, own, features, 0)

    def spread():
        for chunk, own in zip(chunks, orientations, strict=True):
            spreading.add(codes, own, result.starts[chunk], result.flat)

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
