import math

import numpy as np
import PIL.Image
import pytest
from evaluation.phantoms import brain_volume, head
from scipy import ndimage, stats
from skimage import color, data
from skimage.metrics import peak_signal_noise_ratio

from sparsr import Image, SparsrError
from sparsr.evaluation.bench import lesions, models
from sparsr.evaluation.bench.cases import Case
from sparsr.evaluation.bench.conditions import Condition
from sparsr.evaluation.bench.protocols import PROTOCOLS
from sparsr.evaluation.bench.references import b_spline
from sparsr.evaluation.bench.results import Estimate
from sparsr.evaluation.bench.run import run_protocol
from sparsr.evaluation.bench.variants import parse_variant

FACE = data.astronaut()[40:136, 170:266]
SMALL_ZEYDE = "zeyde:atoms=16:rounds=2"


def files(**images):
    return {name: (lambda image=image: image) for name, image in images.items()}


def face():
    return files(face=Image(FACE, "YXS", colour="RGB"))


def scan(shape=(72, 72, 70)):
    return files(scan=Image(brain_volume(shape) * 900, "XYZ", unit="mm", kind="scan"))


def means(results, name, condition=0):
    rows = list(results.rows().values())[condition]
    return {row.method: row.figures[name].mean for row in rows if name in row.figures}


@pytest.fixture
def run(tmp_path):
    def call(protocol, images, *methods, **options):
        protocol = PROTOCOLS.get(protocol, protocol)
        return run_protocol(protocol, images, methods=methods, cache=tmp_path, **options)

    return call


def test_classic_bicubic_equals_pillows_on_studio_luma(run):
    luma = color.rgb2ycbcr(FACE)[..., 0].astype(np.float32)
    padded = PIL.Image.fromarray(np.pad(luma, 12, "symmetric"))
    again = padded.resize((40, 40), PIL.Image.BICUBIC).resize((120, 120), PIL.Image.BICUBIC)
    inner = np.asarray(again)[15:-15, 15:-15]
    wanted = peak_signal_noise_ratio(luma[3:-3, 3:-3], inner, data_range=255)
    found = means(run("classic", face()), "psnr")
    assert found["bicubic"] == pytest.approx(wanted, abs=0.001)
    assert found["bicubic-step"] > found["bicubic"] + 0.3


def test_the_hcsr_protocol_sees_only_the_red_channel(run):
    red = files(face=Image(FACE[..., 0], "YX"))
    assert means(run("hcsr", face()), "psnr") == means(run("hcsr", red), "psnr")


def test_romp_takes_every_plane_and_a_row_does_not_depend_on_the_others(run):
    alone, together = run("romp", scan()), run("romp", scan(), "adaptive")
    assert {record.image.split()[1] for record in alone.records} == {"axial", "coronal", "sagittal"}
    noisy = means(alone, "head_psnr", 1)
    assert noisy.items() < means(together, "head_psnr", 1).items()
    assert noisy["denoised-bicubic"] > noisy["bicubic"] + 1


def test_data_consistency_gives_thick_slices_back_at_every_factor(run):
    results = run("thick", scan((32, 32, 55)), "bicubic")
    for index, condition in enumerate(PROTOCOLS["thick"].conditions):
        found = means(results, "head_psnr", index)
        assert found["bicubic"] == pytest.approx(found["b-spline"], abs=3.5)
        if not condition.noise:
            agreement = means(results, "input_psnr", index)
            least = 5 if condition.blur == "band:1" else 10  # a band rings, and is clipped at zero
            assert agreement["bicubic-step"] > agreement["b-spline"] + least


@pytest.mark.parametrize(
    ("condition", "encoding", "thickness"),
    [
        (Condition(5, "slice:0.8"), "2D", 4),
        (Condition(2, "band:0.5"), "3D", 4),
        (Condition(4, "fwhm:1"), None, None),
    ],
)
def test_simulated_slices_have_a_scanners_header(condition, encoding, thickness):
    image = condition.trial(Case("a", "a", Image(brain_volume((16, 16, 40)), "XYZ"))).image
    assert (image.encoding, image.thickness) == (encoding, thickness)


@pytest.mark.parametrize("shape", [(33, 44), (9, 10, 44)])
def test_the_b_spline_is_scipys(shape):
    noise = np.random.default_rng(0).random(shape, np.float32)
    seen = Condition(2.75).trial(Case("a", "a", Image(noise, "XYZ"[: len(shape)]))).observation
    zoom = np.divide(shape, seen.data.shape)
    wanted = ndimage.zoom(seen.data, zoom, order=3, mode="reflect", grid_mode=True)
    assert b_spline(seen) == pytest.approx(wanted, abs=1e-5)


def test_volumes_get_rician_noise():
    air = Case("air", "air", Image(np.zeros((20, 20, 80), np.float32), "XYZ"))
    coarse = Condition(2, noise=0.1).trial(air).observation.data
    assert coarse.mean() == pytest.approx(0.1 * math.sqrt(math.pi / 2), rel=0.02)


def test_lesion_figures_tell_kept_from_erased_and_invented():
    healthy = Case("scan", "scan", Image(brain_volume((96, 96, 96)), "XYZ"))
    case = lesions.plant(healthy)
    trial = Condition(2).trial(case)
    assert ndimage.label(case.labels == 6)[1] == ndimage.label(case.labels == -6)[1] > 0
    for share in (0, 0.5, 1):
        result = healthy.truth + share * (case.truth - healthy.truth) + 0.01
        found = lesions.measure_lesions(result, trial)
        assert found.pop("error_99.9") == pytest.approx(0.01, abs=1e-5)
        assert list(found.values()) == pytest.approx([share] * 6, abs=1e-4)
    invented = case.truth.copy()
    invented[20:76, 20:76, 40] += 0.3
    assert lesions.measure_lesions(invented, trial)["error_99.9"] > 0.29


def tumours(**masks):
    pixels, truth = head()
    images = {name: Image(pixels, "YX") for name in ("A_1", "A_2", "B_1")}
    return files(
        **images,
        **{f"{n}_mask": Image(masks.get(n, truth).astype(np.uint8), "YX") for n in images},
    )


def test_tumour_slices_are_grouped_by_patient_and_the_mask_only_scores(run):
    elsewhere = head(lesion=(-0.3, 0.3, 0.14))[1]
    results = run(PROTOCOLS["tumour"].under(noise=0.01), tumours(B_1=elsewhere), "original")
    (rows,) = results.rows().values()
    assert list(rows[0].subjects) == ["A", "B"]
    found = {r.image: r.figures for r in results.records if r.method == "original"}
    for name in ("ncut_dice", "mips_dice"):
        assert found["A_1"][name] > 0.85
        assert found["B_1"][name] == 0


def test_intervals_are_students_over_subjects():
    found = Estimate.over_subjects([("a", 0), ("a", 2), ("b", 4), ("c", 5), ("d", 9)])
    low, high = stats.ttest_1samp([1, 4, 5, 9], 0).confidence_interval()
    assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx((low, high))


def test_models_are_trained_once_for_each_setting(run, tmp_path, monkeypatch):
    trained, train = [], models.train
    monkeypatch.setattr(models, "train", lambda *a, **k: trained.append(k) or train(*a, **k))
    camera = files(camera=Image(data.camera()[60:260, 150:350], "YX"))
    first, second = (run("classic", face(), SMALL_ZEYDE, training=camera) for _ in range(2))
    assert len(trained) == 1
    assert means(first, "psnr") == means(second, "psnr")
    assert means(first, "psnr")[SMALL_ZEYDE] > means(first, "psnr")["bicubic"]

    (kept,) = tmp_path.glob("*.npz")
    kept.write_bytes(b"damaged")
    run("classic", face(), SMALL_ZEYDE, SMALL_ZEYDE + ":sparsity=1", training=camera)
    run("hcsr", face(), SMALL_ZEYDE, training=camera)
    run("classic", face(), SMALL_ZEYDE, training=camera, quick=True)
    assert len(trained) == 5


@pytest.mark.parametrize("protocol", PROTOCOLS.values(), ids=PROTOCOLS)
def test_every_protocol_names_real_variants_and_rows_without_learning(protocol):
    texts = protocol.references + protocol.methods + protocol.ablations
    unlearned = {text for text in texts if not parse_variant(text)}
    if "fuse" in texts:
        assert {"mean-b-spline", "tikhonov"} <= unlearned
        return
    assert "bicubic-step" in unlearned
    assert ("denoised-bicubic" in unlearned) == protocol.simulates


@pytest.mark.parametrize(
    ("protocol", "images", "methods", "message"),
    [
        ("classic", face, ["lanczos"], "is not METHOD"),
        ("classic", face, ["bicubic:sharp"], "is not METHOD"),
        ("classic", face, ["bicubic:sharp=1"], "no parameter 'sharp'"),
        ("classic", scan, [], "takes 2-D images"),
        ("thick", face, [], "takes volumes"),
        ("tumour", face, [], "its mask, face_mask, is not among"),
        ("tumour", lambda: tumours(A_2=np.zeros((128, 128))), [], "A_2: its mask is empty"),
        ("lesions", lambda: scan((24, 24, 40)), [], "too little tissue"),
        ("general", lambda: files(dot=Image(FACE[:9, :9, 0], "YX")), [], "dot: too small"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(run, protocol, images, methods, message):
    with pytest.raises(SparsrError, match=message):
        run(protocol, images(), *methods)


@pytest.mark.parametrize("scale", [1.5, 2.9, 3.14, 7])
def test_any_scale_runs_on_pictures_and_volumes(run, scale):
    results = run(PROTOCOLS["general"].under(scale=scale), face() | scan((24, 24, 70)), "b-spline")
    found = means(results, "psnr")
    assert found["bicubic-step"] > found["bicubic"] == pytest.approx(found["b-spline"], abs=2)
