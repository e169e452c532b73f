"""A report of a large input stays within its room, on disk and in memory."""

import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from pages import interpolated, report_of

import sparsr
from sparsr._core.threads import using_threads
from sparsr.report.parts import FULLER, Parts
from sparsr.report.scene import fitting
from sparsr.report.scene.building import Subject, write_scene
from sparsr.report.store import Store

RECORD = interpolated(sparsr.Image(np.ones((4, 4, 2)), "XYZ", np.diag([1.0, 1, 4, 1]))).record


def test_a_scan_of_mere_noise_fits_one_page(tmp_path):
    noise = np.random.default_rng(0).integers(0, 4000, (256, 256, 256), np.int16)
    result = sparsr.Image(noise, "XYZ")
    scan = replace(result, pixels=noise[..., ::4], affine=np.diag([1.0, 1, 4, 1]))
    page = report_of(Subject(scan, result, RECORD), tmp_path)
    assert 5e6 < page.stat().st_size < 15e6
    store = Store(page)
    own = {name for name in store.parts(*store.entries()).names() if not name.startswith(FULLER)}
    assert set(re.findall(r'id="part-([\w-]+)"', page.read_text())) == own


@pytest.mark.parametrize(("shape", "axes"), [((4096, 4096, 256), "XYZ"), ((5000, 5000), "YX")])
def test_memory_does_not_grow_with_the_result(tmp_path, monkeypatch, shape, axes):
    monkeypatch.setattr(fitting, "_MOST_VOXELS", 3e7)
    result = sparsr.Image(np.broadcast_to(np.float32(1), shape), axes)
    half = result.pixels[(slice(None, None, 2),) * len(shape)]
    acquired = replace(result, pixels=half, affine=np.diag([2.0, 2, 2, 1]))
    tracemalloc.start()
    with using_threads(1):
        write_scene(Subject(acquired, result, RECORD), Parts(tmp_path, "0"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 70e6
