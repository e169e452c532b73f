"""The work behind the napari preview, as it first appears: planning, and then the part in view."""

from functools import partial
from pathlib import Path

import numpy as np
from skimage import data

import sparsr
from benchmarks.measure import Measurement, timed

PASSES = {"draft": {"quality": "fast", "self_check": False}, "balanced": {}}


def first_view(image, region, options):
    return sparsr.plan(image, threads=1, **options).run(region)


def previews(scratch):
    scan = sparsr.load(Path(__file__).parents[1] / "examples/colin27_thick.nii.gz")
    photograph = sparsr.Image(np.tile(data.astronaut(), (6, 8, 1)), "YXS", colour="RGB")
    # Each region is a whole view, with the margin that the preview keeps around it.
    views = {
        "preview across the slices": (scan, np.s_[:, 100:114, :]),
        "preview in the slices' plane": (scan, np.s_[:, :, 60:122]),
        "preview of a 12 MP photograph": (photograph, np.s_[2000:3560, 3000:4560]),
    }
    for task, (image, region) in views.items():
        for name, options in PASSES.items():
            yield Measurement(task, name, timed(partial(first_view, image, region, options), 2)[1])
