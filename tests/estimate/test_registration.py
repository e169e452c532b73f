import itertools
from dataclasses import replace

import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, SAGITTAL, T1, T2, distance, grid, pose, scan

from sparsr import Image, SparsrError
from sparsr._core.threads import using_threads
from sparsr.estimate.registration import MIRRORED, NO_OVERLAP, OTHER_ANATOMY, register

NEAR, FAR = pose((2, -3, 1), (1.3, -2.1, 0.6)), pose((12, -10, 12), (50, -45, 40))


@pytest.fixture(scope="module")
def axial():
    return scan(*grid(AXIAL, 3))


@pytest.mark.parametrize("contrast", [T1, T2])
@pytest.mark.parametrize("motion", [NEAR, FAR])
def test_a_planted_pose_is_found_despite_gain_and_shading(axial, motion, contrast):
    moving = scan(*grid(CORONAL, 3, centre=motion[:3, 3]), motion, contrast=contrast)
    shading = 7 * np.exp(np.linspace(-0.4, 0.4, 64))[:, None, None]
    found = register(axial, replace(moving, pixels=moving.pixels * shading))
    assert distance(found.transform, motion) < (0.15 if contrast == T1 else 0.4)
    assert found.failure is None
    assert found.same_contrast == (contrast == T1)


def test_slabs_that_only_cross_are_registered():
    fixed = scan(*grid(AXIAL, 3, (64, 72, 36)))
    found = register(fixed, scan(*grid(SAGITTAL, 3, (33, 72, 60), FAR[:3, 3]), FAR))
    assert distance(found.transform, FAR) < 0.3
    assert found.overlap == pytest.approx(0.6, abs=0.1)


def test_parallel_stacks_are_not_pulled_into_line(axial):
    found = register(axial, scan(*grid(AXIAL, 3, centre=(0, 0, 1))))
    assert distance(found.transform, np.eye(4)) < 0.1


def test_headers_that_are_right_are_kept_exactly(axial):
    assert np.array_equal(register(axial, scan(*grid())).transform, np.eye(4))


def test_a_start_reaches_what_the_search_cannot(axial):
    over = pose((0, 170, 0))
    found = register(axial, scan(*grid(CORONAL, 3), over @ NEAR), start=over)
    assert distance(found.transform, over @ NEAR) < 0.15


def test_a_mask_chooses_among_parts_that_moved_apart(axial):
    still, turned = scan(*grid(CORONAL, 3)), scan(*grid(CORONAL, 3), NEAR)
    left = np.arange(64)[:, None, None] < 32
    moving = replace(still, pixels=np.where(left, turned.pixels, still.pixels))
    mask = np.broadcast_to(left, axial.shape)
    assert distance(register(axial, moving, mask=mask).transform, NEAR) < 0.4
    mirrored = Image(mask, "XYZ", np.diag([-1, 1, 1, 1]) @ axial.affine)
    assert distance(register(axial, moving, mask=mirrored).transform, np.eye(4)) < 0.4


def test_missing_values_are_passed_over_on_any_thread_count(axial):
    moving = scan(*grid(SAGITTAL, 3), NEAR)
    moving.pixels[:25], moving.pixels[40, 30, 9] = np.nan, np.inf
    with using_threads(1):
        serial = register(axial, moving).transform
    with using_threads(3):
        assert np.array_equal(register(axial, moving).transform, serial)
    assert distance(serial, NEAR) < 0.2


def test_another_person_is_told_apart(axial):
    assert register(axial, scan(*grid(CORONAL, 3), person=1)).failure == OTHER_ANATOMY


@pytest.mark.parametrize(
    "pixels", [np.zeros((30, 30, 30)), np.full((30, 30, 30), np.nan), np.eye(40)[..., None]]
)
def test_a_volume_that_shows_nothing_fails(axial, pixels):
    empty = Image(pixels, "XYZ")
    assert register(empty, axial).failure == NO_OVERLAP
    assert register(axial, empty).failure in (NO_OVERLAP, OTHER_ANATOMY)


def test_pictures_are_refused(axial):
    with pytest.raises(SparsrError, match="only volumes"):
        register(axial, Image(np.eye(9), "YX"))


@pytest.mark.parametrize("planes", list(itertools.permutations((AXIAL, CORONAL, SAGITTAL), 2)))
def test_crossing_stacks_of_two_contrasts_do_not_spin(planes):
    motion = pose((4, 0, -2), (1, -3, 2))
    fixed, moving = scan(*grid(planes[0], 4)), scan(*grid(planes[1], 4), motion, contrast=T2)
    assert distance(register(fixed, moving).transform, motion) < 0.5


def test_a_part_of_another_contrast_is_not_led_from_a_true_start():
    part = scan(*grid(field=(64, 44, 60), centre=(0, -14, 0)))
    assert distance(register(scan(*grid(AXIAL, 6), contrast=T2), part).transform, np.eye(4)) < 0.5


@pytest.mark.parametrize("contrast", [T1, T2])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_mirror_image_is_named(contrast, axis):
    flip = np.diag(1 - 2 * np.eye(4)[axis])
    moving = scan(*grid(CORONAL, 4), NEAR @ flip, contrast=contrast)
    assert register(scan(*grid(AXIAL, 4)), moving).failure == MIRRORED
