import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from evaluation.phantoms import brain_volume
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

from sparsr import Image, SparsrError
from sparsr.cli import main
from sparsr.evaluation import pairs
from sparsr.evaluation.bench import variants
from sparsr.evaluation.bench.protocols import PROTOCOLS
from sparsr.evaluation.bench.run import run_protocol

SLICES = brain_volume((32, 36, 17)) * 900
SCAN = Image(SLICES, "XYZ", np.diag([1, 1, 3.3, 1]), "mm", thickness=2.2, modality="MR")


def scores(image, tmp_path, method="bicubic"):
    files = {"scan": lambda: image}
    results = run_protocol(PROTOCOLS["real"], files, methods=[method], cache=tmp_path)
    return {record.method: record.figures["tissue_psnr"] for record in results.records}


def test_a_method_gets_the_pairs_where_they_lie_with_their_true_header(tmp_path, monkeypatch):
    calls, restore = [], variants.restore
    monkeypatch.setattr(variants, "restore", lambda *given: calls.append(given) or restore(*given))
    scores(replace(SCAN, encoding="2D"), tmp_path)
    image, options = calls[-1]
    assert image.pixels == pytest.approx(SLICES[..., :16].reshape(32, 36, 8, 2).mean(axis=-1))
    assert image.affine[2] == pytest.approx([0, 0, 6.6, 1.65])
    assert (image.thickness, image.modality, image.encoding) == (pytest.approx(5.5), "MR", "2D")
    assert (options.scale, options.blur, options.noise) == (None, None, "auto")


@pytest.mark.parametrize("thickness", [2.0, 4.0])
def test_a_result_is_measured_at_the_slices_positions_and_thickness(thickness):
    slices = Image(np.zeros((2, 2, 10)), "XYZ", np.diag([1, 1, 4, 1]), thickness=thickness)
    heights = (np.arange(133) - 66) * 0.3

    def measured(line):
        result = Image(np.tile(line, (2, 2, 1)), "XYZ", np.diag([1, 1, 0.3, 1]))
        return pairs.measured_again(result, slices)[0, 0, 1:-1]

    centres = (np.arange(1, 9) - 4.5) * 4
    assert measured(heights) == pytest.approx(centres, abs=0.01)
    # A box's variance is a twelfth of its width squared, and soft shoulders add a little.
    assert measured(heights**2) - centres**2 == pytest.approx(1.17 * thickness**2 / 12, rel=0.1)


def test_the_b_spline_is_scipys_scored_in_the_inner_slices(tmp_path):
    truth = 500 + SLICES[..., :16]
    means = truth.reshape(32, 36, 8, 2).mean(axis=-1)
    zoomed = ndimage.zoom(means, (1, 1, 2), mode="reflect", grid_mode=True)
    wanted = peak_signal_noise_ratio(truth[..., 2:-2], zoomed[..., 2:-2], data_range=truth.max())
    assert scores(replace(SCAN, pixels=truth), tmp_path)["b-spline"] == pytest.approx(
        wanted, abs=0.05
    )


def test_the_thick_axis_may_be_anywhere_and_later_volumes_are_ignored(tmp_path):
    series = np.stack([SLICES, SLICES[::-1] ** 2], axis=-1).transpose(2, 0, 1, 3)
    turned = replace(SCAN, pixels=series, axes="XYZT", affine=SCAN.affine[:, [2, 0, 1, 3]])
    assert scores(turned, tmp_path) == pytest.approx(scores(SCAN, tmp_path), abs=1e-3)


@pytest.mark.parametrize("header", [{"padding": (-3024, -3024)}, {}, {"modality": None}], ids=str)
def test_ct_is_scored_below_zero_and_not_in_its_padding(tmp_path, header):
    units = SLICES - 1000
    units[:6] = -3024
    units[16, 18, 8] = 700  # bone
    ct = replace(SCAN, pixels=units, **{"modality": "CT"} | header)
    inside = pairs.tissue(pairs.real_slices(ct))
    assert inside[16, 18, 8] and not inside[:6].any() and not inside[-1, -1].any()
    assert min(scores(ct, tmp_path).values()) > 15


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"affine": np.eye(4)}, "no thick axis"),
        ({"pixels": SLICES[..., :7]}, "needs 8 slices, and it has 7"),
        ({"meaning": "labels"}, "holds labels"),
        ({"pixels": SLICES[..., 8], "axes": "XY"}, "not a grey volume"),
        ({"pixels": 0 * SLICES}, "no tissue"),
        ({"unstated_spacing": "Z"}, "not stated"),
    ],
)
def test_a_scan_that_does_not_suit_is_named_with_its_reason(changes, reason, tmp_path):
    with pytest.raises(SparsrError, match=f"scan: .*{reason}"):
        scores(replace(SCAN, **changes), tmp_path)


def test_the_command_passes_over_what_does_not_suit(tmp_path, capsys):
    (scans := tmp_path / "scans").mkdir()
    nib.save(nib.Nifti1Image(SLICES, SCAN.affine), scans / "thick.nii")
    nib.save(nib.Nifti1Image(SLICES, np.eye(4)), scans / "sharp.nii")
    command = [
        "bench",
        str(scans),
        "--protocol",
        "real",
        "--methods",
        "bicubic",
        "-o",
        str(tmp_path),
    ]
    assert main([*command, "--scale", "3"]) == 1
    assert "takes no scale" in capsys.readouterr().err
    assert main(command) == 0
    assert "Passed over sharp: it has no thick axis" in capsys.readouterr().out
    assert "Passed over sharp" in (tmp_path / "real.html").read_text()
    written = json.loads((tmp_path / "real.json").read_text())
    assert [*written["passed_over"]] == ["sharp"]
    assert {record["image"] for record in written["records"]} == {"thick"}
