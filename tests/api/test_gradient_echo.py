"""A gradient echo's slices are thicker than is stated, and are restored as what they are."""

import json
from dataclasses import replace

import dicom_builders
import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage, special

import sparsr
from sparsr.physics.saturation import broadening

FLASH = {
    "MRAcquisitionType": "2D",
    "ScanningSequence": "GR",
    "FlipAngle": 70,
    "RepetitionTime": 0.25,
    "SliceThickness": 4,
}


def excitation(offsets):
    return special.erfc((np.abs(offsets) - 0.5) * 6) / 2


def after_many_pulses(offsets, degrees, seconds, t1=1.2):
    """The signal across a slice, by tipping and relaxing the spins one pulse at a time."""
    angle, longitudinal = np.radians(degrees) * excitation(offsets), 1
    for _ in range(2000):
        longitudinal = 1 + (longitudinal * np.cos(angle) - 1) * np.exp(-seconds / t1)
    return longitudinal * np.sin(angle)


def anatomy():
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 72)), 3)
    return (600 + 400 * np.tanh(3 * field / field.std())).astype(np.float32)


def acquired(folder, profile, **fields):
    weights = profile((np.arange(72) + 0.5) / 4 - np.arange(0.5, 18)[:, None])
    stack = anatomy() @ (weights / weights.sum(axis=1, keepdims=True)).T
    stack += np.random.default_rng(1).normal(0, 5, stack.shape)
    nib.save(nib.Nifti1Image(stack.astype("f4"), np.diag([1, 1, 4, 1])), folder / "scan.nii")
    (folder / "scan.json").write_text(json.dumps(FLASH | fields))
    return sparsr.load(folder / "scan.nii")


@pytest.mark.parametrize("degrees, seconds", [(70, 0.25), (40, 0.2), (12, 0.01), (90, 1)])
def test_broadening_is_that_of_spins_followed_pulse_by_pulse(degrees, seconds):
    offsets = np.linspace(-1.5, 1.5, 301)
    profiles = after_many_pulses(offsets, degrees, seconds), excitation(offsets)
    steady, nominal = (np.average(offsets**2, weights=own) ** 0.5 for own in profiles)
    assert broadening(degrees, seconds) == pytest.approx(steady / nominal, abs=0.03)


def test_saturated_slices_are_restored_better_for_knowing_the_sequence(tmp_path):
    scan = acquired(tmp_path, lambda offsets: after_many_pulses(offsets, 70, 0.25))
    known, unknown = (sparsr.upscale(own) for own in (scan, replace(scan, broadening=1)))
    assert np.std(known.pixels - anatomy()) < 0.95 * np.std(unknown.pixels - anatomy())
    assert "26% that a gradient echo adds" in known.metadata["record"]["blur_reason"]
    assert known.broadening == 1


def test_a_true_header_is_not_doubted_when_the_slices_prove_no_wider(tmp_path):
    scan = acquired(tmp_path, lambda offsets: excitation(3 * offsets))
    record = sparsr.plan(scan).record
    assert "estimated from the scan" in record["blur_reason"]
    assert "thickness" not in record["warning_kinds"]


@pytest.mark.parametrize(
    "fields",
    [
        {"ScanningSequence": "SE"},
        {"ScanningSequence": ["GR", "IR"]},
        {"MRAcquisitionType": "3D"},
        {"FlipAngle": 15, "RepetitionTime": 0.7},
        {"FlipAngle": "n/a"},
        {"FlipAngle": [10, 70]},
        {"FlipAngle": 0},
        {"RepetitionTime": None},
        {"RepetitionTime": 250},
    ],
)
def test_other_sequences_and_unreadable_fields_add_nothing(tmp_path, fields):
    assert acquired(tmp_path, excitation, **fields).broadening == 1


def test_dicom_says_the_same_as_a_sidecar(tmp_path):
    files = dicom_builders.slices(**FLASH | {"RepetitionTime": 250})
    series = sparsr.load(dicom_builders.write(tmp_path / "series", files))
    assert series.broadening == acquired(tmp_path, excitation).broadening > 1.2
