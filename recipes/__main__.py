"""Rebuild the bundled models from photos/train, photos/kodak5, mri/train and ct/train."""

import argparse
import time
from fnmatch import fnmatch
from pathlib import Path

from recipes import cascade, coupled, fusion, iterative, stacks

MODELS = Path(__file__).parents[1] / "src" / "sparsr" / "models"

parser = argparse.ArgumentParser(prog="python -m recipes", description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("pattern", nargs="?", default="*", help="which models, such as 'brain/romp*'")
arguments = parser.parse_args()

for engine in (iterative, coupled, cascade, stacks, fusion):
    for name, train in engine.build(arguments.data):
        if fnmatch(name, arguments.pattern):
            start = time.perf_counter()
            train().save(MODELS / name)
            megabytes = (MODELS / name).stat().st_size / 1e6
            print(f"{name}: {megabytes:.2f} MB in {time.perf_counter() - start:.0f} s", flush=True)
