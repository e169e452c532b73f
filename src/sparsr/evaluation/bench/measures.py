"""What each protocol measures in a result."""

from collections.abc import Callable

from sparsr._core.types import Array
from sparsr.evaluation.bench.conditions import Trial
from sparsr.evaluation.bench.lesions import DIAMETERS
from sparsr.evaluation.bench.tissues import TISSUES
from sparsr.evaluation.metrics import auc, psnr, ssim
from sparsr.evaluation.segmentation import SEGMENTERS, segment

type Measure = Callable[[Array, Trial], dict[str, float]]

# The heading and the decimals of each figure.
FIGURES = {
    "psnr": ("PSNR", 2),
    "ssim": ("SSIM", 4),
    "head_psnr": ("Head PSNR", 2),
    "head_ssim": ("Head SSIM", 4),
    "input_psnr": ("Input PSNR", 1),
    "intensity_auc": ("Intensity AUC", 3),
    "ncut_auc": ("N-cut AUC", 3),
    "ncut_dice": ("N-cut Dice", 3),
    "mips_auc": ("MIPS AUC", 3),
    "mips_dice": ("MIPS Dice", 3),
    "contrast": ("Contrast kept", 3),
    **{f"contrast_{diameter}mm": (f"{diameter} mm", 3) for diameter in DIAMETERS},
    "error_99.9": ("Error elsewhere", 3),
    "tissue_psnr": ("Tissue PSNR", 2),
    "dice": ("Mean Dice", 3),
    **{f"{tissue}_dice": (f"{tissue.upper()} Dice", 3) for tissue in TISSUES},
    **{f"{tissue}_bias": (f"{tissue.upper()} volume %", 1) for tissue in TISSUES},
    "spots": ("False spots/L", 1),
    "seconds": ("Seconds", 3),
    "cpu_seconds": ("CPU s", 3),
}


def whole(result: Array, trial: Trial) -> dict[str, float]:
    return _fidelity(result, trial.case.truth)


def without_border(result: Array, trial: Trial) -> dict[str, float]:
    """The convention of Set5 and Set14: a border as wide as the factor is cut."""
    inner = (slice(border := round(trial.condition.scale), -border),) * 2
    return _fidelity(result[inner], trial.case.truth[inner])


def head_and_whole(result: Array, trial: Trial) -> dict[str, float]:
    head = psnr(result, trial.case.truth, 1, mask=trial.case.head)
    return {"head_psnr": head, **whole(result, trial)}


def in_head(result: Array, trial: Trial) -> dict[str, float]:
    inside = _fidelity(result, trial.case.truth, trial.case.head)
    return {f"head_{name}": value for name, value in inside.items()}


def head_and_input(result: Array, trial: Trial) -> dict[str, float]:
    """Fidelity inside the head, and how closely the result gives its input back."""
    agreement = psnr(trial.observation.operator.forward(result), trial.observation.data, 1)
    return in_head(result, trial) | {"input_psnr": agreement}


def tumour(result: Array, trial: Trial) -> dict[str, float]:
    """AUC inside the head, and Dice. The segmenters are given the result and nothing else."""
    truth, head = trial.case.labels, trial.case.head
    assert truth is not None
    head = head | truth
    figures = {}
    for name in SEGMENTERS:
        figures[f"{name}_auc"], figures[f"{name}_dice"] = segment(result, name).against(truth, head)
    return figures | {
        "intensity_auc": auc(result[head], truth[head]),
        "head_psnr": psnr(result, trial.case.truth, 1, mask=head),
    }


def _fidelity(result: Array, truth: Array, mask: Array | None = None) -> dict[str, float]:
    return {"psnr": psnr(result, truth, 1, mask=mask), "ssim": ssim(result, truth, 1, mask=mask)}
