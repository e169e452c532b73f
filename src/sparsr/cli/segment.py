"""`sparsr segment`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np

from sparsr._core.errors import SparsrError
from sparsr.cli import arguments
from sparsr.cli.files import check_free
from sparsr.cli.progress import showing_progress
from sparsr.cli.terminal import say, say_table
lazy from sparsr import io
lazy from sparsr.estimate.data_range import find_data_range
lazy from sparsr.evaluation import segmentation
lazy from sparsr.evaluation.metrics import head_mask
lazy from sparsr.geometry.axes import slice_axis
lazy from sparsr.image import Image


def segment(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="An axial slice or a volume of a head, with a bright lesion."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MASK", help="The mask to write.")
    ],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="mips (saliency) or ncut (normalised cuts).")
    ] = "mips",
    truth: Annotated[
        Path | None,
        typer.Option(metavar="MASK", help="Print AUC and Dice against this mask, once segmented."),
    ] = None,
    series: arguments.Series = None,
    overwrite: arguments.Overwrite = False,
) -> None:
    """Outline the brightest lesion of a brain, as the ROMP paper does."""
    image = _grey(io.load(path, series=series, labels=False), path)
    blank = replace(image, pixels=np.zeros(image.pixels.shape, np.uint8))
    io.check_output(blank, output, overwrite=overwrite)
    if truth:
        check_free(output, [truth], overwrite)
        wanted = _grey(io.load(truth, labels=True), truth).pixels > 0
        if wanted.shape != image.pixels.shape or not wanted.any():
            raise SparsrError(f"{truth}: the mask is empty, or of another shape than the image")
    with showing_progress():
        found = segmentation.segment(image.pixels, method, axis=slice_axis(image) or 0)
    facts = [
        ("Lesion", f"{found.mask.sum()} samples, {found.contrast:.0%} brighter than the brain"),
        ("Note", "this is the brain's most conspicuous bright region, and not a diagnosis"),
    ]
    if truth:
        head = head_mask(np.nan_to_num(image.pixels / find_data_range(image.pixels, "scan")))
        auc, dice = found.against(wanted, head | wanted)
        facts[1:1] = [("AUC", f"{auc:.3f} inside the head"), ("Dice", f"{dice:.3f}")]
    marked = found.mask * np.uint8(255 if image.kind == "photo" else 1)
    lost = io.save(replace(image, pixels=marked), output, overwrite=overwrite)
    say(f"{path} -> {output}")
    say_table([*facts, *(("Note", note) for note in (*image.notes, *lost))], indent=2)


def _grey(image: Image, path: Path) -> Image:
    """The image with only its spatial axes."""
    pixels, axes = image.pixels, image.axes
    if image.colour:
        pixels, axes = pixels[..., : 1 if image.colour == "LA" else 3].mean(axis=-1), axes[:-1]
    if len(axes) > len(image.spatial_axes) or "K" in (image.colour or ""):
        raise SparsrError(f"{path}: only one grey or RGB slice or volume can be segmented")
    return replace(image, pixels=pixels, axes=axes, colour=None)
