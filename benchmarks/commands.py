"""What the command adds to the work: start-up, its other verbs, many images, and a Dask cluster."""

import itertools
import os

import sparsr
from benchmarks import inputs
from benchmarks.measure import Measurement, command, python, timed

_fresh = itertools.count()


def upscale_folder(folder, *flags, **options):
    """Into a new folder, so that nothing is skipped."""
    return command("upscale", folder, "-o", f"{folder}-{next(_fresh)}", *flags, **options)


def start(scratch):
    yield Measurement("start", "import numpy", *python("-c", "import numpy", repeats=5))
    yield Measurement("start", "sparsr --help", *command("--help", repeats=5))
    libraries, task = "import numba, scipy.linalg, PIL.Image", "128x128 RGB PNG, 2x"
    arguments = "upscale", inputs.saved_photograph(scratch, 128, 128), "--overwrite"
    yield Measurement(task, libraries, *python("-c", libraries, repeats=5))
    yield Measurement(task, "command", *command(*arguments, repeats=5))
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
    yield Measurement(task, "command, first run", *command(*arguments, env=empty_cache))


def verbs(scratch):
    for side in (128, 1024):
        folder = inputs.saved_crops(scratch / f"set-{side}", 2, 128)
        path, task = inputs.saved_photograph(scratch, side, side), f"{side}x{side} RGB PNG"
        for verb, *arguments in (
            ("info", path),
            ("degrade", path, "--scale", 2, "-o", folder / "coarse.png", "--overwrite"),
            ("score", path, path),
            ("segment", path, "-o", folder / "mask.png", "--overwrite"),
            ("train", path, "--scale", 2, "-o", folder / "model.npz", "--overwrite"),
            ("bench", path, "--methods", "cascade", "-o", folder / "bench", "--overwrite"),
        ):
            yield Measurement(task, f"sparsr {verb}", *command(verb, *arguments, repeats=2))


def cohort(scratch):
    folder, task = inputs.saved_crops(scratch / "small", 200, 128), "200 PNGs of 128x128, 2x"

    def in_python():
        out = scratch / f"python-{next(_fresh)}"
        for path in folder.iterdir():
            sparsr.save(sparsr.upscale(sparsr.load(path)), out / path.name)

    yield Measurement(task, "warm API: load, upscale, save", timed(in_python, 2)[1])
    yield Measurement(task, "command", *min(upscale_folder(folder) for _ in range(2)))


def cluster(scratch):
    from distributed import LocalCluster

    folder = inputs.saved_crops(scratch / "cluster", 40, 384)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    for workers in (1, 2):
        with LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as local:
            runs = [upscale_folder(folder, "--scheduler", local.scheduler_address) for _ in "ab"]
        yield Measurement("40 PNGs of 384x384, 2x", f"one-thread workers: {workers}", min(runs)[0])
