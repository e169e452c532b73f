import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, SAGITTAL, T2, distance, grid, head, points, pose
from head_stacks import alone, ball, error, excited, fused, planes, scan, stack
from scipy.ndimage import gaussian_filter, zoom

import sparsr
from sparsr import Image, SparsrError
from sparsr.api import fuse_stacks
from sparsr.fusion import assembly, driver

MOTION = pose((4, -3, 5), (2, -3, 1))


def restless(plane, seed):
    """A stack whose every slice saw the head at another pose."""
    (affine, shape), rng = grid(plane, 4), np.random.default_rng(seed)
    motions = rng.uniform(-1, 1, (shape[2], 2, 3)) * [[2], [1.5]]
    motions = [pose(*own) for own in motions - motions[2:-2].mean(axis=0)]
    slices = [
        scan(affine @ pose(shift=(0, 0, k)), (*shape[:2], 1), motion, noise=0).pixels
        for k, motion in enumerate(motions)
    ]
    return excited(np.dstack(slices) + rng.normal(0, 15, shape), affine)


def test_each_plane_lowers_the_error():
    two = error(sparsr.fuse(planes()[:2]))
    assert error(fused()) < 0.95 * two < 0.8 * error(alone())


def test_the_stages_improve_on_the_blend(monkeypatch):
    refined = error(fused())
    monkeypatch.setattr(assembly, "bundled_stages", lambda quality: ())
    assert refined < 0.95 * error(sparsr.fuse(planes(), denoise=1))


def test_pose_gain_and_shading_are_undone():
    moved = scan(*grid(CORONAL, 4), MOTION, noise=15)
    shaded = replace(moved, pixels=moved.pixels / 500 * np.exp(points(moved)[..., 0] / 200))
    result = fuse_stacks([stack(AXIAL), shaded, stack(SAGITTAL)])
    found = json.loads(json.dumps(result.record))["stacks"][1]
    assert distance(np.array(found["pose"]), MOTION) < 0.25
    assert found["gain"] == pytest.approx(500, rel=0.03)
    assert found["residual"] == pytest.approx(15, rel=0.3)
    assert result.record["motion"] == "stacks"
    assert error(result.image) < 1.1 * error(fused())


def test_an_oblique_stack_of_another_spacing_helps():
    affine, _ = grid(CORONAL, 3, (72, 72, 72))
    oblique = scan(pose((25, 0, 20)) @ affine @ np.diag([1.5, 1.5, 1, 1]), (48, 48, 24), noise=10)
    assert error(sparsr.fuse([stack(AXIAL), oblique])) < 0.9 * error(alone())


def test_thin_slices_lend_their_detail_to_thick_ones():
    thin = scan(*grid(CORONAL, 1), noise=15)
    assert error(sparsr.fuse([stack(AXIAL), thin])) < error(fused())


def test_shifted_slices_in_one_plane_help():
    shifted = scan(*grid(AXIAL, 4, centre=(0, 0, 2)), noise=15)
    result = fuse_stacks([stack(AXIAL), shifted], motion="slices")
    assert error(result.image) < 0.9 * error(alone())
    assert "slices were not registered" in result.record["notes"][0]


def test_uneven_slices_are_weighed_by_their_own_thickness_and_have_not_moved():
    thicknesses = np.repeat([2, 6], [15, 5])
    places = (np.cumsum(thicknesses) - thicknesses / 2) / 3 - 0.5
    lower, upper = (
        scan(*grid(AXIAL, own, (64, 72, 30), centre=(0, 0, z)), noise=15)
        for own, z in ((2, -15), (6, 15))
    )
    first = excited(np.dstack([lower.pixels, upper.pixels]), grid(AXIAL, 3)[0])
    first = replace(first, uneven_slices=np.column_stack([places, thicknesses]))
    result = fuse_stacks([first, stack(CORONAL)])
    assert result.record["stacks"][0]["residual"] < 16
    assert not any(result.record["stacks"][0]["slice_shifts"])
    assert error(result.image) < 0.8 * error(alone())


def test_no_seam_shows_where_a_stack_ends():
    half = scan(*grid(CORONAL, 4, (64, 40, 60), centre=(0, -20, 0)), noise=15)
    result = sparsr.fuse([stack(AXIAL), replace(half, pixels=1.5 * half.pixels + 40)])
    y = points(result)[..., 1]
    for at in range(-8, 8, 2):
        assert error(result, np.abs(y - at) < 1) < 1.05 * error(alone(), np.abs(y - at) < 1)
    assert error(result, y < -8) < 0.85 * error(alone(), y < -8)


def test_another_stack_fills_what_the_first_does_not_show():
    first = scan(*grid(AXIAL, 4, (64, 72, 36), centre=(0, 0, -12)), noise=15)
    affine, shape = grid(field=(64, 72, 80))
    result = sparsr.fuse([first, stack(CORONAL)], like=Image(np.zeros(shape), "XYZ", affine, "mm"))
    z = points(result)[..., 2]
    assert error(result, z > 4) < 1.5 * error(alone())
    assert not result.pixels[np.abs(z) > 31].any()


@pytest.mark.parametrize("in_first", [True, False])
def test_the_first_stack_wins_a_disagreement(in_first):
    stacks = [
        replace(own, pixels=own.pixels + 400 * ball(own, (5, 0, 0), 7) * ((n == 0) == in_first))
        for n, own in enumerate(planes())
    ]
    change = sparsr.fuse(stacks).pixels - fused().pixels
    assert change[ball(fused(), (5, 0, 0), 4)].mean() == pytest.approx(400 * in_first, abs=30)
    assert in_first or np.abs(change).max() < 150


def test_a_deformed_stack_is_brought_to_the_first():
    affine, shape = grid(CORONAL, 4)
    fine = Image(np.zeros((*shape[:2], 4 * shape[2])), "XYZ", grid(CORONAL)[0])
    at = points(fine)
    at[..., 2] += 3 * np.sin(at[..., 0] / 12 + 1.5)
    bent = head(at).reshape(*shape, 4).mean(axis=-1) + np.random.default_rng(0).normal(0, 15, shape)
    result = fuse_stacks([stack(AXIAL), excited(bent, affine)], motion="stacks")
    assert 1 < result.record["stacks"][1]["deformation"] < 6
    assert error(result.image) < 0.85 * error(alone())


def test_detail_that_no_other_stack_confirms_is_not_woven_in(monkeypatch):
    rng = np.random.default_rng(0)
    grains = (gaussian_filter(rng.normal(0, 200, own.shape), (1.3, 1.3, 0)) for own in planes())
    stacks = [
        replace(a, pixels=np.abs(a.pixels + b)) for a, b in zip(planes(), grains, strict=True)
    ]
    result = fuse_stacks(stacks, motion="none")
    assert 15 < result.record["mismatch"] < 45 and fused().metadata["record"]["mismatch"] < 10
    monkeypatch.setattr(driver, "find_mismatch", lambda stacks, grid: 0.0)
    assert error(result.image) < 0.97 * error(sparsr.fuse(stacks, motion="none"))


def test_a_faint_spot_keeps_more_contrast_than_a_b_spline_leaves_it():
    def spot(at):
        return 40 * (np.linalg.norm((at + 7) % 14 - 7, axis=-1) < 1.6) * (head(at) > 0)

    def seen(plane):
        fine = spot(points(Image(np.zeros(grid(plane)[1]), "XYZ", grid(plane)[0])))
        return fine.reshape(*stack(plane).shape, 4).mean(axis=-1, dtype="f4")

    added = list(map(seen, (AXIAL, CORONAL, SAGITTAL)))
    stacks = [replace(a, pixels=a.pixels + b) for a, b in zip(planes(), added, strict=True)]
    inside, spline = (
        spot(points(fused())) > 0,
        zoom(added[0], (1, 1, 4), mode="reflect", grid_mode=True),
    )
    assert (sparsr.fuse(stacks).pixels - fused().pixels)[inside].mean() > spline[inside].mean()


def test_slices_that_moved_are_registered_and_a_dark_one_is_rejected():
    stacks = [restless(plane, n) for n, plane in enumerate((AXIAL, CORONAL, SAGITTAL))]
    stacks[0].pixels[..., 6] *= 0.3
    result = fuse_stacks(stacks)
    assert result.record["motion"] == "slices" and result.record["mismatch"] < 10
    assert [own["rejected_slices"] for own in result.record["stacks"]] == [[6], [], []]
    assert error(result.image) < error(alone()) < 0.5 * error(sparsr.upscale(stacks[0]))


def test_only_the_masked_part_is_fused():
    mask = ball(stack(AXIAL), (-12, 0, 0), 12)
    result = sparsr.fuse(planes(), mask=mask)
    inside, outside = ball(result, (-12, 0, 0), 10), ~ball(result, (-12, 0, 0), 26)
    assert error(result, inside) < 0.8 * error(alone(), inside)
    assert np.allclose(result.pixels[outside], alone().pixels[outside], atol=2)


@pytest.mark.parametrize(
    "odd, reason",
    [
        (lambda: stack(SAGITTAL, person=1), "anatomy"),
        (lambda: stack(SAGITTAL, contrast=T2), "contrast"),
        (lambda: scan(*grid(SAGITTAL, 4, centre=(200, 0, 0))), "overlap"),
        (lambda: stack(AXIAL), "copy"),
    ],
)
def test_a_stack_that_does_not_belong_is_named_and_changes_nothing(odd, reason):
    with pytest.warns(UserWarning, match=f"stack 2 was left out: .*({reason})"):
        result = sparsr.fuse([stack(AXIAL), odd()])
    assert np.array_equal(result.pixels, alone().pixels)


def test_a_copy_of_a_later_stack_does_not_count_twice():
    with pytest.warns(UserWarning, match="stack 3 was left out: it is a copy of stack 2"):
        sparsr.fuse([stack(AXIAL), stack(CORONAL), stack(CORONAL)], quality="fast", spacing=2)


def test_a_stranger_among_good_stacks_is_not_fitted_in_slice_by_slice():
    stacks = [stack(AXIAL), stack(CORONAL), stack(SAGITTAL, person=1)]
    with pytest.warns(UserWarning, match="stack 3 was left out: .*anatomy"):
        result = sparsr.fuse(stacks, quality="fast")
    assert np.array_equal(result.pixels, sparsr.fuse(stacks[:2], quality="fast").pixels)


def test_with_no_motion_allowed_a_stack_that_moved_is_left_out():
    moved = scan(*grid(CORONAL, 4), pose(shift=(9, 0, 7)))
    record = fuse_stacks([stack(AXIAL), moved, stack(SAGITTAL)], motion="none").record
    assert [bool(own["left_out"]) for own in record["stacks"]] == [False, True, False]


def test_a_saved_fusion_says_what_it_is(tmp_path):
    sparsr.save(sparsr.fuse([stack(AXIAL), stack(CORONAL)], quality="fast"), tmp_path / "t1.nii")
    assert '"stack 2"' in (tmp_path / "t1.json").read_text()


def test_one_stack_gives_what_upscale_gives():
    assert np.array_equal(sparsr.fuse([stack(AXIAL)]).pixels, alone().pixels)


def test_the_result_is_the_first_stacks_kind_at_the_spacing_asked_for():
    first = nib.Nifti1Image(stack(AXIAL).pixels, stack(AXIAL).affine)
    result = sparsr.fuse([first, stack(CORONAL)], spacing=(1, 1, 2))
    assert result.header.get_zooms() == (1, 1, 2)
    assert error(Image(result.get_fdata(), "XYZ", result.affine)) < error(alone())


def test_threads_change_nothing_and_tiles_little():
    assert np.array_equal(sparsr.fuse(planes(), threads=3).pixels, fused().pixels)
    labels = []
    tiled = sparsr.fuse(planes(), max_memory="90MB", progress=lambda *step: labels.append(step))
    assert max(total for label, _, total in labels if label == "Fusing") > 1
    assert np.sqrt(np.mean((tiled.pixels - fused().pixels) ** 2)) < 2


def test_less_denoising_leaves_more_of_the_residual_in_the_result():
    kept, removed = (fuse_stacks(planes(), denoise=share, quality="fast") for share in (0, 1))
    assert kept.record["agreement_rms"] < 0.95 * removed.record["agreement_rms"]


@pytest.mark.parametrize(
    "second, options, message",
    [
        (lambda own: own.pixels, {}, "stack 2 is an array"),
        (lambda own: replace(own, pixels=0 * own.pixels), {}, "stack 2 is blank"),
        (lambda own: replace(own, pixels=own.pixels[..., :2]), {}, "too thin"),
        (lambda own: replace(own, meaning="labels"), {}, "holds labels"),
        (lambda own: Image(np.stack([own.pixels] * 2, -1), "XYZT"), {}, "not one volume"),
        (lambda own: own, {"motion": "much"}, "motion must be"),
        (lambda own: own, {"extent": "most"}, "extent must be"),
        (lambda own: own, {"extent": "all", "like": "t1.nii"}, "leave one out"),
        (lambda own: own, {"mask": np.zeros((64, 72, 15))}, "marks nothing"),
        (lambda own: own, {"max_memory": "2MB"}, "memory limit"),
    ],
)
def test_bad_input_is_refused(second, options, message):
    with pytest.raises(SparsrError, match=message):
        sparsr.fuse([stack(AXIAL), second(stack(CORONAL))], **options)


def test_more_than_twelve_stacks_are_refused():
    with pytest.raises(SparsrError, match="1 to 12"):
        sparsr.fuse([stack(AXIAL)] * 13)
