import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import sparsr
from sparsr import Image, SparsrError
from sparsr.api import Options, estimate, interpolate, restore

pytestmark = pytest.mark.usefixtures("double")


def scan(pixels, spacing, axes="XYZ", **facts):
    return Image(pixels, axes, np.diag([*spacing, 1.0]), "mm", "scan", **facts)


def centre(image):
    indices = np.indices(image.pixels.shape).reshape(3, -1)
    return image.affine @ [*np.average(indices, 1, image.pixels.ravel().astype(float)), 1]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.tuples(*[st.integers(22, 27)] * 3),
    st.tuples(*[st.sampled_from([0.6, 1, 1, 1.3, 2, 2.5])] * 3),
    st.integers(0, 99),
)
def test_a_blob_stays_where_it_was_in_the_world(shape, factors, seed):
    rng = np.random.default_rng(seed)
    offsets = np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) / 2 - rng.uniform(-1, 1, 3)
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.from_rotvec(rng.normal(size=3)).as_matrix(), rng.normal(0, 50, 3)]
    blob = Image(np.exp(-np.square(offsets).sum(-1) / 12), "XYZ", affine, "mm", "scan")
    result = sparsr.upscale(blob, factors, noise=0)
    assert np.allclose(result.spacing, np.reciprocal(np.array(factors, float)))
    assert np.abs(np.linalg.solve(result.affine, centre(result) - centre(blob))).max() < 0.05
    coarse = sparsr.degrade(blob, np.maximum(factors, 1))
    assert np.abs(np.linalg.solve(coarse.affine, centre(coarse) - centre(blob))).max() < 0.05


@pytest.mark.parametrize("factor", [0.4, 1.5, 3, 5.5, 9])
@pytest.mark.parametrize("length", [30, 31])
def test_a_ramp_follows_the_grid_rule(length, factor):
    ramp = np.arange(length, dtype=float) * np.ones((length, 1))
    found = sparsr.upscale(ramp, factor, noise=0)[0]
    count = round(length * factor)
    expected = np.arange(count) / factor + (length - 1) / 2 - (count - 1) / (2 * factor)
    middle = slice(count // 3, -(count // 3))
    assert np.allclose(found[middle], expected[middle], atol=0.03)


@pytest.mark.parametrize("axis", range(3))
def test_the_thick_axis_goes_to_the_finest_spacing(texture, axis):
    spacing = np.roll([4.95, 0.9, 1.0], axis)
    result = sparsr.upscale(scan(texture(10, 10, 10), spacing))
    assert np.allclose(result.spacing, np.roll([0.9, 0.9, 1.0], axis))
    assert result.pixels.shape == tuple(np.roll([55, 10, 10], axis))


def test_a_rounded_spacing_gives_a_whole_factor(texture):
    record = restore(scan(texture(9, 9, 6), (0.9999999, 1, 4.00001)), Options()).record
    assert record["factors"] == [1, 1, 4]
    assert record["notes"] == []


def test_a_lone_slice_is_doubled_in_its_plane(texture):
    assert sparsr.upscale(scan(texture(9, 8, 1), (1, 1, 5))).pixels.shape == (18, 16, 1)
    assert sparsr.upscale(scan(texture(1, 8, 9), (5, 1, 1)), spacing=0.5).pixels.shape == (
        1,
        16,
        18,
    )


def test_an_axis_that_gets_coarser_is_antialiased():
    stripes = np.resize([0.0, 1.0], 61)[:, None, None] * np.ones((1, 9, 5))
    result = sparsr.upscale(scan(stripes, (0.4, 1, 3)), spacing=1, noise=0)
    assert result.pixels.shape == (24, 9, 15)
    assert np.abs(result.pixels[3:-3] - 0.5).max() < 0.02


@pytest.mark.parametrize("scale", [1.05, 1.2, 2.5, 7, (2, 3.3)])
def test_a_clean_input_is_given_back_at_any_factor(texture, decibels, scale):
    coarse = texture(20, 30)
    result = restore(coarse, Options(scale, blur="bicubic", noise=0))
    assert decibels(sparsr.degrade(result.image, scale), coarse) > 70
    assert result.record["agreement_db"] > 70


def test_the_estimate_and_the_interpolation_share_the_results_grid(texture):
    image, options = scan(texture(12, 13, 5, 2), (0.7, 0.7, 3), "XYZT"), Options(spacing=1)
    result, plain = restore(image, options).image, interpolate(image, options)
    assert estimate(image, options).shape == result.pixels.shape == plain.pixels.shape
    assert np.array_equal(plain.affine, result.affine)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((8, 8, 3), {}, "channel_axis"),
        ((8, 8, 8), {}, "--scale, --spacing"),
        ((8,), {}, "2 or 3 spatial"),
        ((0, 8), {}, "empty"),
        ((8, 8), {"channel_axis": 5}, "2 or 3 spatial"),
        ((8, 8, 3), {"channel_axis": 5}, "channel_axis must be"),
        ((8, 8), {"scale": (1, 1, 4)}, "3 values"),
        ((8, 8), {"scale": 0}, "above 0"),
        ((8, 8), {"scale": np.nan}, "above 0"),
        ((8, 8), {"scale": 1e9}, "limit"),
        ((8, 8), {"scale": 2, "spacing": 1}, "not both"),
        ((8, 8), {"spacing": 0.5}, "no spacing"),
        ((8, 8), {"thickness": 2}, "2-D"),
        ((8, 8), {"noise": -1}, "noise"),
        ((8, 8, 8), {"scale": 2, "thickness": 50}, "slices 50 thick"),
        ((8, 8), {"threads": 0}, "threads"),
        ((8, 8), {"quality": "superb"}, "quality"),
        ((8, 8), {"max_memory": "lots"}, "size such as"),
        ((8, 8), {"method": "magic"}, "unknown method"),
        ((8, 8), {"model": "nowhere.npz"}, "not a file"),
        ((8, 8), {"pach": 3}, "no parameter 'pach'"),
        ((60_000, 60_000), {"scale": 8}, "limit"),
        ((4000, 4000), {"max_memory": "100MB"}, "memory limit"),
    ],
)
def test_bad_requests_name_their_cause(shape, options, message):
    with pytest.raises(SparsrError, match=message):
        sparsr.upscale(np.broadcast_to(np.float32(1), shape), **options)


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"axes": "XXY"}, "axes"),
        ({"kind": "mri"}, "kind must be one of"),
        ({"colour": "rgb"}, "colour must be one of"),
        ({"colour": "RGB"}, "axis S"),
        ({"axes": "YXS", "colour": "RGBA"}, "4 samples"),
        ({"affine": np.eye(3)}, "4x4"),
        ({"pixels": np.ma.masked_equal(np.eye(3)[None], 0)}, "mask"),
    ],
)
def test_an_image_must_fit_its_description(description, message):
    with pytest.raises(SparsrError, match=message):
        sparsr.upscale(Image(**{"pixels": np.ones((5, 5, 3)), "axes": "XYZ"} | description), 2)


def test_a_vanishing_blur_picks_samples():
    fine = np.arange(9.0).reshape(3, 3)
    assert sparsr.degrade(fine, 3, blur="fwhm:1e-200") == pytest.approx(4)
