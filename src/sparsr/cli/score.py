"""`sparsr score`."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sparsr.cli import arguments
from sparsr.cli.info import orientation
from sparsr.cli.terminal import say_table, warn
lazy from sparsr import evaluation, io


def score(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="The image to judge.")],
    reference: Annotated[
        Path, typer.Argument(metavar="REFERENCE", help="The truth, on the same grid.")
    ],
    data_range: arguments.DataRange = None,
    as_json: arguments.Json = False,
) -> None:
    """Give the PSNR and SSIM of a result against the truth."""
    images = io.load(result), io.load(reference)
    found = evaluation.score(*images, data_range)
    if all(image.kind == "scan" for image in images):
        ours, theirs = (orientation(image) for image in images)
        if ours != theirs:
            warn(
                f"sparsr: voxels are compared in the order in which they are stored, which is "
                f"{ours} in {result} but {theirs} in {reference}"
            )
    if as_json:
        print(json.dumps({k: v if math.isfinite(v) else None for k, v in asdict(found).items()}))
        return
    say_table(
        [
            ("PSNR", f"{found.psnr:.2f} dB"),
            ("SSIM", f"{found.ssim:.4f}"),
            ("Data range", f"{found.data_range:.6g}"),
        ]
    )
