"""`sparsr score`."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sparsr.cli import arguments
from sparsr.cli.terminal import say_table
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
    found = evaluation.score(io.load(result), io.load(reference), data_range)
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
