from dataclasses import replace

import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, SAGITTAL, T2, distance, grid, pose
from head_stacks import error, scan, stack

import sparsr
from sparsr import SparsrError
from sparsr.api import fuse_stacks

MOTION = pose((3, -2, 2), (2, 1, -2))


def test_a_guide_helps_and_is_learned_from_no_more_than_twice():
    shifted = [scan(*grid(AXIAL, 6, centre=(0, 0, z)), noise=15) for z in (0, 2, 4)]
    guide = scan(*grid(), MOTION, contrast=T2)
    in_metres = replace(guide, affine=np.diag([1e-3] * 3 + [1]) @ guide.affine, unit="m")
    result = fuse_stacks(shifted, guide=in_metres, quality="fast")
    assert error(result.image) < 0.9 * error(sparsr.fuse(shifted, quality="fast"))
    assert [own["guided"] for own in result.record["stacks"]] == [True, True, False]
    assert distance(np.array(result.record["guide"]["transform"]), MOTION) < 0.5


def test_another_person_as_the_guide_changes_nothing():
    stacks, stranger = [stack(AXIAL), stack(CORONAL)], scan(*grid(), contrast=T2, person=1)
    result = fuse_stacks(stacks, guide=stranger, quality="fast")
    assert not result.record["guide"]["used"] and result.record["guide"]["reason"]
    assert np.array_equal(result.image.pixels, sparsr.fuse(stacks, quality="fast").pixels)


def test_a_guide_is_refused_only_if_it_is_too_coarse_for_every_stack():
    guide = stack(AXIAL, contrast=T2)
    with pytest.raises(SparsrError, match="too coarse"):
        sparsr.fuse([stack(AXIAL), stack(AXIAL, person=1)], guide=guide)
    record = fuse_stacks([stack(AXIAL), stack(SAGITTAL)], guide=guide, quality="fast").record
    assert record["guide"]["transform"] and not record["stacks"][0]["guided"]
