"""A report of a large input stays within its room, on disk and in memory."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from pages import interpolated, report_of

import sparsr
from sparsr._core.threads import using_threads
from sparsr.report.parts import Parts
from sparsr.report.scene.building import Subject, write_scene

RECORD = interpolated(sparsr.Image(np.ones((4, 4, 2)), "XYZ", np.diag([1.0, 1, 4, 1]))).record


def test_a_scan_of_mere_noise_fits_one_page(tmp_path):
    noise = np.random.default_rng(0).integers(0, 4000, (256, 256, 256), np.int16)
    result = sparsr.Image(noise, "XYZ")
    scan = replace(result, pixels=noise[..., ::4], affine=np.diag([1.0, 1, 4, 1]))
    page = report_of(Subject(scan, result, RECORD), tmp_path)
    assert 5e6 < page.stat().st_size < 15e6 and list(tmp_path.iterdir()) == [page]


@pytest.mark.parametrize(("shape", "axes"), [((4096, 4096, 512), "XYZ"), ((6000, 6000), "YX")])
def test_memory_does_not_grow_with_the_result(tmp_path, shape, axes):
    result = sparsr.Image(np.broadcast_to(np.float32(1), shape), axes)
    half = result.pixels[(slice(None, None, 2),) * len(shape)]
    acquired = replace(result, pixels=half, affine=np.diag([2.0, 2, 2, 1]))
    tracemalloc.start()
    with using_threads(1):
        write_scene(Subject(acquired, result, RECORD), Parts(tmp_path, "0"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 70e6
