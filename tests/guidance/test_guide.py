import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, SAGITTAL, T1, T2, distance, grid, pose, scan
from commands import sparsr as run
from scipy import ndimage

import sparsr
from sparsr import SparsrError

MOTION = pose((3, -2, 4), (4, -3, 2))
BALLS = np.array([(0, 0, 0), (12, 9, -7), (-11, 8, 6), (8, -13, 5), (-9, -10, -6)]) + 0.3


@pytest.fixture(scope="module")
def thick():
    return scan(*grid(AXIAL, 6), contrast=T2)


@pytest.fixture(scope="module")
def sharp():
    return scan(*grid(SAGITTAL, field=(72, 80, 68)), MOTION, contrast=T1)


@pytest.fixture(scope="module")
def planned(thick, sharp):
    return sparsr.plan(thick, guide=sharp, quality="fast")


@pytest.fixture(scope="module")
def alone(thick):
    return sparsr.upscale(thick, quality="fast")


def guided(thick, sharp, **options):
    result = sparsr.upscale(thick, guide=sharp, quality="fast", **options)
    return result, result.metadata["record"]["guide"]


def gain(result, baseline):
    truth = scan(result.affine, result.shape, noise=0, contrast=T2).pixels
    return 20 * np.log10(np.std(baseline.pixels - truth) / np.std(result.pixels - truth))


def balls(image, motion=None):
    to_head = image.affine if motion is None else np.linalg.solve(motion, image.affine)
    points = np.moveaxis(np.indices(image.shape), 0, -1) @ to_head[:3, :3].T + to_head[:3, 3]
    return (np.linalg.norm(points[..., None, :] - BALLS, axis=-1) < 2.5).any(axis=-1)


def test_a_moved_guide_of_another_contrast_helps(planned, alone):
    result, found = planned.run(), planned.record["guide"]
    np.testing.assert_array_equal(result.affine, alone.affine)
    assert gain(result, alone) > 3
    assert found["used"] and found["reason"] is None and found["gain_db"] > 1
    assert distance(np.array(found["transform"]), MOTION) < 0.5
    assert alone.metadata["record"]["guide"] is None


def test_it_changes_nothing_that_the_slices_measured(thick, sharp):
    result, found = guided(thick, sharp, noise=0, blur="box")
    assert found["used"]
    slices = result.pixels.reshape(*thick.shape, 6).mean(axis=-1)
    assert np.std(slices - thick.pixels) < 1e-3 * thick.pixels.max()


def test_a_region_of_a_pickled_plan_is_that_part_of_the_whole(planned):
    region = np.s_[20:40, 30:50, 25:33]
    part = pickle.loads(pickle.dumps(planned)).run(region)
    np.testing.assert_allclose(part.pixels, planned.run().pixels[region], atol=1)


def test_tiles_and_threads_change_nothing(thick, sharp, planned, monkeypatch):
    monkeypatch.setattr("sparsr.guidance.stages._TILE", 60 * 50 * 50)
    result, _ = guided(thick, sharp, threads=1)
    assert np.std(result.pixels - planned.run().pixels) < 0.1


def test_the_guide_paints_no_lesion_of_its_own(thick, sharp, planned):
    spotted = replace(sharp, pixels=sharp.pixels + 200 * balls(sharp, MOTION))
    ghost = guided(thick, spotted)[0].pixels - planned.run().pixels
    inside = balls(planned.header)
    # A scan that followed its guide blindly would take on all that the slices do not show.
    unseen = inside - np.repeat(inside.reshape(*thick.shape, 6).mean(axis=-1), 6, axis=-1)
    assert abs(ghost[inside].mean()) < 0.4 * 200 * unseen[inside].mean()


def test_the_guide_erases_no_lesion_of_the_scan(thick, sharp, planned, alone):
    inside = balls(alone)
    spotted = replace(thick, pixels=thick.pixels + 200 * inside.reshape(*thick.shape, 6).mean(-1))
    with_guide = guided(spotted, sharp)[0].pixels - planned.run().pixels
    without = sparsr.upscale(spotted, quality="fast").pixels - alone.pixels
    assert with_guide[inside].mean() > 0.9 * without[inside].mean()


def test_beyond_a_partial_guide_the_result_is_the_unguided_one(thick, alone):
    half = scan(*grid(field=(64, 44, 60), centre=(0, -14, 0)), contrast=T1)
    result, found = guided(thick, half)
    assert found["used"] and found["coverage"] == pytest.approx(44 / 72, abs=0.03)
    np.testing.assert_array_equal(result.pixels[:, 45:], alone.pixels[:, 45:])
    assert gain(result, alone) > 1


def interpolated_across_the_slices():
    slices = scan(*grid(AXIAL, 6), contrast=T1).pixels
    return sparsr.Image(
        ndimage.zoom(slices, (1, 1, 6), mode="reflect", grid_mode=True), "XYZ", grid()[0], "mm"
    )


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: scan(*grid(), person=2), "cannot be registered"),
        (lambda: sparsr.Image(np.ones(grid()[1]), "XYZ", grid()[0], "mm"), "cannot be registered"),
        (interpolated_across_the_slices, "not as sharp across the slices"),
    ],
)
def test_a_useless_guide_leaves_the_unguided_result_and_says_why(thick, alone, make, reason):
    result, found = guided(thick, make())
    assert not found["used"] and reason in found["reason"]
    np.testing.assert_array_equal(result.pixels, alone.pixels)


@pytest.mark.parametrize(
    "options",
    [
        {"scale": (1, 1, 2.5)},
        {"spacing": 0.7},
        {"like": sparsr.Image(np.zeros((50,) * 3), "XYZ", pose((9, 0, 5), (-22, -20, -28)), "mm")},
    ],
)
def test_it_helps_on_any_grid(thick, sharp, options):
    result, _ = guided(thick, sharp, **options)
    assert gain(result, sparsr.upscale(thick, quality="fast", **options)) > 2


def test_it_helps_whichever_axis_is_thick(sharp):
    stack = scan(*grid(CORONAL, 6), contrast=T2)
    stack = sparsr.Image(
        stack.pixels.transpose(0, 2, 1), "XYZ", stack.affine[:, [0, 2, 1, 3]], "mm"
    )
    assert gain(guided(stack, sharp)[0], sparsr.upscale(stack, quality="fast")) > 3


def test_a_guide_in_another_unit_however_spelled_is_the_same(thick, sharp, planned):
    in_microns = replace(sharp, affine=np.diag([1e3, 1e3, 1e3, 1]) @ sharp.affine, unit="um")
    assert in_microns.unit == "\N{MICRO SIGN}m"
    assert np.std(guided(thick, in_microns)[0].pixels - planned.run().pixels) < 2


def test_missing_values_keep_to_their_cells(thick, sharp):
    holed = [replace(own, pixels=own.pixels.copy()) for own in (thick, sharp)]
    holed[0].pixels[30:34, 30:34, 4], holed[1].pixels[40:46, 20:26, 30:36] = np.nan, np.nan
    result, found = guided(*holed)
    assert found["used"] and np.isnan(result.pixels).sum() == 4 * 4 * 6


def test_series_and_labels_are_not_guided(thick, sharp):
    series = replace(thick, pixels=np.stack([thick.pixels] * 2, -1), axes="XYZT")
    assert "series" in guided(series, sharp)[1]["reason"]
    labels = replace(thick, pixels=(thick.pixels > 400).astype("u1"))
    assert "intensities" in guided(labels, sharp, labels=True)[1]["reason"]


def test_what_cannot_be_guided_is_refused(thick, sharp):
    with pytest.raises(SparsrError, match=r"too coarse.*6 mm apart.*every 5 mm"):
        sparsr.upscale(thick, guide=scan(*grid(AXIAL, 5)))
    with pytest.raises(SparsrError, match="only a volume with a grid"):
        sparsr.upscale(thick.pixels, (1, 1, 6), guide=sharp)
    with pytest.raises(SparsrError, match="guide takes a path or an image"):
        sparsr.upscale(thick, guide=sharp.pixels)
    with pytest.raises(SparsrError, match=r"learning from the guide.*memory limit"):
        sparsr.upscale(thick, guide=sharp, max_memory="20MB")


def test_the_command(thick, sharp, planned, tmp_path):
    scan_path, guide_path, out = (tmp_path / f"{name}.nii.gz" for name in ("t2", "t1", "out"))
    sparsr.save(thick, scan_path), sparsr.save(sharp, guide_path)
    words = "upscale", scan_path, "--guide", guide_path, "--quality", "fast", "-o"
    assert "dB on the scan's own slices" in run(*words, out).out
    assert np.std(sparsr.load(out).pixels - planned.run().pixels) < 5
    assert "t1" not in json.dumps(json.loads((tmp_path / "out.json").read_text()))
    assert run(*words, guide_path, "--overwrite").refuses("never overwritten")
