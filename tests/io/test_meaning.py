"""Label maps and phase, by what a file says and by its values."""

import json

import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile
from scipy import ndimage

from sparsr import io

SHAPE = (48, 48, 36)
RNG = np.random.default_rng(0)
RADIUS = np.linalg.norm(np.indices(SHAPE).T - (23.3, 24.1, 17.6), axis=-1).T
SMOOTH = ndimage.gaussian_filter(RNG.standard_normal(SHAPE), 3)
SMOOTH = (SMOOTH - SMOOTH.min()) / np.ptp(SMOOTH)
PHANTOM = 100.0 * (RADIUS < 16) + 100 * (RADIUS < 7)
SCATTERED = RNG.choice([0, 2, 12], (8, 8, 4))


def parcels(count):
    seeds = np.zeros(SHAPE, int)
    seeds[tuple(RNG.integers(0, SHAPE, (count, 3)).T)] = RNG.permutation(count) + 1000
    nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1]
    return seeds[tuple(nearest)] * (RADIUS < 22)


def lesions():
    volume = np.zeros((200, 200, 60))
    volume[101:104, 57:61, 31], volume[40:45, 90:94, 7:9] = 1, 4
    return volume


LABELS = {
    "mask": RADIUS < 12,
    "empty mask": np.zeros(SHAPE),
    "nested tissues": np.digitize(-RADIUS, [-17, -14, -9])[..., ::4],
    "atlas": parcels(150),
    "atlas in thick slices": parcels(60)[..., ::4],
    "small lesions": lesions(),
}
SCANS = {
    "8-bit scan": np.rint((RADIUS < 16) * (200 * SMOOTH + RNG.uniform(0, 9, SHAPE))),
    "smooth 8-bit field": np.rint(40 * SMOOTH),
    "scan with repeated voxels": np.kron(RNG.integers(0, 99, (16, 16, 12)), np.ones((3, 3, 3))),
    "CT": PHANTOM * 10 - 1000,
    "blurred phantom": np.rint(ndimage.gaussian_filter(PHANTOM, 0.6)),
    "phantom in thick slices": PHANTOM.reshape(48, 48, 9, 4).mean(axis=-1),
    "probabilities": ndimage.uniform_filter(1.0 * (RADIUS < 12), 2),
    "percentages": np.rint(ndimage.gaussian_filter(100.0 * (RADIUS < 12), 1.5)),
}


def written(values, path, dtype="f4", intent="none", **sidecar):
    volume = nibabel.Nifti1Image(values.astype(dtype), np.diag([1, 1, 4, 1]))
    volume.header.set_intent(intent)
    volume.to_filename(path)
    if sidecar:
        path.with_suffix(".json").write_text(json.dumps(sidecar))
    return path


@pytest.mark.parametrize("name", LABELS)
def test_a_label_map_is_known_by_its_values(name, tmp_path):
    path = written(LABELS[name], tmp_path / "in.nii")
    image = io.load(path)
    assert (image.meaning, image.dtype.kind in "iu") == ("labels", True)
    assert np.array_equal(image.pixels, LABELS[name])
    assert "--no-labels" in image.notes[0]
    forced = io.load(path, labels=False)
    assert (forced.meaning, forced.dtype) == ("intensity", np.float32)


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize("file", ["in.nii", "t1_mask.nii"])
def test_a_scan_is_no_label_map(name, file, tmp_path):
    image = io.load(written(SCANS[name], tmp_path / file))
    is_believed = "mask" in file and name in ("CT", "phantom in thick slices")
    assert image.meaning == ("labels" if is_believed else "intensity")


@pytest.mark.parametrize(
    ("name", "intent"), [("a.nii", "label"), ("sub-1_dseg.nii", "none"), ("a_mask.nii", "none")]
)
def test_a_header_or_a_name_marks_a_label_map(name, intent, tmp_path):
    assert io.load(written(SCATTERED, tmp_path / "plain.nii", "u2")).meaning == "intensity"
    path = written(SCATTERED, tmp_path / name, "u2", intent)
    for image in (io.inspect(path), io.load(path)):
        assert (image.meaning, image.dtype) == ("labels", np.uint16)
    io.save(io.load(path, labels=False), tmp_path / "out.nii")
    assert nibabel.load(tmp_path / "out.nii").header["intent_code"] == 0


@pytest.mark.parametrize("dtype", ["u1", "i2"])
@pytest.mark.parametrize("name", ["in.nii", "sub-1_dseg.nii"])
def test_labels_that_a_slope_only_approximates_are_whole(dtype, name, tmp_path):
    labels = np.array([0, 2, 5, 13])[LABELS["nested tissues"]]
    nibabel.Nifti1Image(np.float32(labels), np.eye(4), dtype=dtype).to_filename(tmp_path / name)
    assert not np.array_equal(nibabel.load(tmp_path / name).dataobj, labels)
    image = io.load(tmp_path / name)
    assert image.meaning == "labels" and np.array_equal(image.pixels, labels)


def test_fractions_under_a_slope_are_not_rounded(tmp_path):
    fractions = np.float32(0.02 + 0.96 * LABELS["mask"])
    nibabel.Nifti1Image(fractions, np.eye(4), dtype="u1").to_filename(tmp_path / "in.nii")
    assert io.load(tmp_path / "in.nii").meaning == "intensity"


def test_a_label_map_may_have_nan_for_its_background(tmp_path):
    labels = np.where(LABELS["atlas"], LABELS["atlas"], np.nan)
    image = io.load(written(labels, tmp_path / "in.nii"))
    assert image.meaning == "labels" and np.array_equal(image.pixels, labels, equal_nan=True)


@pytest.mark.parametrize(
    ("values", "meaning"),
    [
        (np.zeros(SHAPE), "intensity"),
        (PHANTOM[..., 17:18], "intensity"),
        (LABELS["mask"], "labels"),
    ],
    ids=["blanked", "lone slice", "mask"],
)
def test_only_a_volume_with_regions_overrules_a_scanner_s_header(values, meaning, tmp_path):
    assert io.load(written(values, tmp_path / "in.nii", Modality="MR")).meaning == meaning


def test_other_formats_hold_label_maps_too(tmp_path):
    segments = SimpleITK.GetImageFromArray(SCATTERED.astype("u1"))
    segments.SetMetaData("Segment0_ID", "tumour")
    SimpleITK.WriteImage(segments, tmp_path / "a.seg.nrrd")
    tifffile.imwrite(tmp_path / "a.ome.tif", LABELS["atlas"].astype("u2"), metadata={"axes": "ZYX"})
    flat = PIL.Image.fromarray(np.uint8(255 * (RADIUS[..., 17] < 9)))
    for name in ("a_mask.png", "a_mask.jpg", "logo.png"):
        flat.save(tmp_path / name)
    found = {path.name for path in tmp_path.iterdir() if io.load(path).meaning == "labels"}
    assert found == {"a.seg.nrrd", "a.ome.tif", "a_mask.png"}


@pytest.mark.parametrize(
    ("name", "sidecar", "ends"),
    [
        ("sub-1_part-phase_T2w", {"Units": "rad"}, (-np.pi, np.pi)),
        ("sub-1_part-phase_T2w", {"Units": "arbitrary"}, (-4096, 4096)),
        ("swi_e2_ph", {}, (0, 4096)),
        ("a", {"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND"]}, (-1000 * np.pi, 1000 * np.pi)),
        ("a", {"Units": "rad"}, (0, 2 * np.pi)),
        ("a_ph", {}, (0, 1)),
    ],
)
def test_phase_and_its_range_are_found(name, sidecar, ends, tmp_path):
    values = ends[0] + (5 * SMOOTH) % 1 * (ends[1] - ends[0])
    image = io.load(written(values, tmp_path / f"{name}.nii", **sidecar))
    assert image.meaning == "phase"
    assert image.phase_range == pytest.approx(ends, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("liver_portal_phase", {}),
        ("sub-1_part-mag_T2w", {}),
        ("a_ph", {"Modality": "CT"}),
        ("sub-1_part-phase_desc-unwrapped_T2w", {"Units": "rad"}),
    ],
)
def test_what_does_not_wrap_is_no_phase(name, sidecar, tmp_path):
    path = written(40 * SMOOTH, tmp_path / f"{name}.nii", **sidecar)
    assert io.load(path).meaning == "intensity"


@pytest.mark.parametrize(("stated", "modality"), [("mr ", "MR"), ("", None), (None, None)])
def test_a_modality_that_is_blank_or_loosely_typed_does_not_hide_phase(tmp_path, stated, modality):
    io.save(np.random.default_rng(0).random((6, 5, 4), "f4"), tmp_path / "gre_ph.nii")
    (tmp_path / "gre_ph.json").write_text(json.dumps({"Modality": stated}))
    image = io.load(tmp_path / "gre_ph.nii")
    assert (image.modality, image.meaning) == (modality, "phase")
