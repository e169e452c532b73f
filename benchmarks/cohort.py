"""What the command adds to the work: start-up, many small images, and a Dask cluster.

python benchmarks/cohort.py [start] [small] [cluster] [--method NAME]
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image
from skimage import data

import sparsr
from sparsr.methods import DEFAULT_METHOD

_fresh = itertools.count()


def seconds(call, repeats):
    """The shortest wall time, after one call that fills the caches."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def command(folder, *flags):
    """Upscale a folder into a new one, so that nothing is skipped."""
    python("-m", "sparsr", "upscale", folder, "-o", f"{folder}-{next(_fresh)}", *flags)


def crops(folder, count, side):
    """A folder of random squares from a photograph."""
    folder.mkdir()
    photograph = data.astronaut()
    corners = np.random.default_rng(0).integers(0, len(photograph) - side + 1, (count, 2))
    for index, (y, x) in enumerate(corners):
        PIL.Image.fromarray(photograph[y : y + side, x : x + side]).save(folder / f"{index}.png")
    return folder


def compare(name, ours, baseline_name, baseline):
    print(f"{name}: {ours:.2f} s; {baseline_name}: {baseline:.2f} s; ratio {ours / baseline:.2f}")


def start(scratch, method):
    numpy = seconds(lambda: python("-c", "import numpy"), 5)
    compare("--help", seconds(lambda: python("-m", "sparsr", "--help"), 5), "import numpy", numpy)
    folder = crops(scratch / "one", 1, 128)
    libraries = "import numba, scipy.linalg, PIL.Image"
    baseline = seconds(lambda: python("-c", libraries), 5)
    ours = seconds(lambda: command(folder, "--method", method), 5)
    compare("a 128x128 PNG", ours, libraries, baseline)


def small(scratch, method):
    folder = crops(scratch / "small", 200, 128)

    def in_python():
        out = scratch / f"python-{next(_fresh)}"
        for path in folder.iterdir():
            sparsr.save(sparsr.upscale(sparsr.load(path), method=method), out / path.name)

    ours = seconds(lambda: command(folder, "--method", method), 1)
    compare("200 PNGs of 128x128", ours, "load, upscale, save", seconds(in_python, 1))


def cluster(scratch, method):
    from distributed import LocalCluster

    folder = crops(scratch / "cluster", 100, 512)

    def with_workers(count):
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=count, threads_per_worker=1, **loopback) as local:
            flags = ("--method", method, "--scheduler", local.scheduler_address)
            return seconds(lambda: command(folder, *flags), 1)

    compare("100 PNGs of 512x512 on one worker", with_workers(1), "on two", with_workers(2))


def main():
    parts = {part.__name__: part for part in (start, small, cluster)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--method", default=DEFAULT_METHOD)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts or parts:
            parts[name](Path(scratch), arguments.method)


if __name__ == "__main__":
    main()
