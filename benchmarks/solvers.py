"""Every solver and learner beside SPAMS and scikit-learn, on patches of scikit-image's samples.

python benchmarks/solvers.py [coding] [learning] [memory] [--small]
"""

import argparse
import os
import resource
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import issparse
from skimage import color, data, img_as_float32
from sklearn.decomposition import MiniBatchDictionaryLearning, sparse_encode
from threadpoolctl import threadpool_limits

import sparsr
from sparsr import coding
from sparsr.learning import learn_dictionary

TRAINING = ("camera", "astronaut", "brick", "coins", "grass", "moon")
UNSEEN = ("coffee", "chelsea")
PENALTY = 0.1
SKLEARN_SIGNALS = 500  # it is slow enough to be timed on a part of the signals


class Measurement(NamedTuple):
    task: str
    program: str
    seconds: float
    error: float | None = None
    two_threads: float | None = None  # the speed on two threads over that on one
    peak_bytes: int | None = None


@cache
def spams():
    """SPAMS's own OpenBLAS picks a slow kernel on recent processors unless it is told."""
    processor = Path("/proc/cpuinfo")
    if processor.exists() and "avx2" in (flags := processor.read_text()):
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if "avx512f" in flags else "Haswell"
    import spams

    return spams


def grey(name):
    image = img_as_float32(getattr(data, name)())
    return color.rgb2gray(image) if image.ndim == 3 else image


def patches(names, side, count):
    """Random textured patches, less their means, at unit length."""
    windows = (sliding_window_view(grey(name), (side, side))[::2, ::2] for name in names)
    rows = np.vstack([window.reshape(-1, side * side) for window in windows])
    rows = rows[np.random.default_rng(0).choice(np.flatnonzero(rows.std(1) > 0.01), count, False)]
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def timed(call, repeats):
    """The call's result, and its shortest wall time with BLAS on one thread."""
    times = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for _ in range(repeats):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
    return result, min(times)


def ours(task, program, call, score, repeats):
    """Time `call(threads=...)` on one thread and on two, whose results must be identical."""
    (one, seconds), (two, shared) = (timed(partial(call, threads=n), repeats) for n in (1, 2))
    if (one != two).nnz if issparse(one) else np.any(one != two):
        raise SystemExit(f"{program} gave different results on two threads")
    return Measurement(task, f"sparsr {program}", seconds, score(one), seconds / shared)


def theirs(task, program, call, score, repeats):
    result, seconds = timed(call, repeats)
    return Measurement(task, program, seconds, score(result))


def scikit_learn(task, signals, atoms, **options):
    """Its time on the first signals, scaled up to all of them."""
    some = signals[:SKLEARN_SIGNALS]
    _, seconds = timed(lambda: sparse_encode(some, atoms, **options), 2)
    name = f"scikit-learn {options['algorithm']}"
    return Measurement(task, name, seconds * len(signals) / len(some))


def rms(signals, atoms, codes):
    return float(np.sqrt(np.mean((signals - codes @ atoms) ** 2)))


def pursuits(count, size, sparsity):
    signals, atoms = patches(UNSEEN, 9, count), patches(TRAINING, 9, size)
    task, score = f"code {count} x 81 with {sparsity} of {size} atoms", partial(rms, signals, atoms)
    for name in ("omp", "oomp", "romp"):
        yield ours(task, name, partial(getattr(coding, name), signals, atoms, sparsity), score, 4)
    peer = partial(spams().omp, signals.T, atoms.T, L=sparsity, eps=0.0, lambda1=0.0, numThreads=1)
    yield theirs(task, "SPAMS omp", lambda: peer().T, score, 3)
    yield scikit_learn(task, signals, atoms, algorithm="omp", n_nonzero_coefs=sparsity)


def lassos(count, size):
    signals, atoms = patches(UNSEEN, 6, count), patches(TRAINING, 6, size)
    task = f"lasso of {count} x 36 on {size} atoms"

    def objective(codes):
        return (
            float(np.sum((signals - codes @ atoms) ** 2) / 2 + PENALTY * abs(codes).sum()) / count
        )

    yield ours(task, "lasso", partial(coding.lasso, signals, atoms, PENALTY), objective, 4)
    peer = partial(spams().lasso, signals.T, D=atoms.T, lambda1=PENALTY, mode=2, numThreads=1)
    yield theirs(task, "SPAMS lasso", lambda: peer().T, objective, 2)
    yield scikit_learn(task, signals, atoms, algorithm="lasso_lars", alpha=PENALTY)


def learners(count, size, *, with_scikit_learn):
    """The error is that of 8 atoms by OOMP, on patches of other images."""
    signals, unseen = patches(TRAINING, 9, count), patches(UNSEEN, 9, 10_000)
    task, steps = f"learn {size} atoms from {count} x 81", 3 * count // 512

    def score(atoms):
        return rms(unseen, atoms, coding.oomp(unseen, atoms, 8))

    for coder, sparsity, update in (
        ("oomp", 8, "approximate-ksvd"),
        ("omp", 8, "ksvd"),
        ("romp", 8, "simco"),
        ("lasso", 0.15, "block"),
    ):
        learn = partial(learn_dictionary, sparsity=sparsity, coder=coder, update=update)
        learn(signals[:500], 16)  # compile
        yield ours(task, f"{coder}, {update}", partial(learn, signals, size), score, 1)
    brief = partial(learn_dictionary, signals, size, 8, rounds=8)
    yield ours(task, "defaults, 8 rounds", brief, score, 1)
    options = {"K": size, "mode": 2, "lambda1": 0.15, "iter": steps, "batchsize": 512}
    peer = partial(spams().trainDL, signals.T, numThreads=1, verbose=False, **options)
    yield theirs(task, "SPAMS trainDL", lambda: peer().T, score, 1)
    if with_scikit_learn:
        online = MiniBatchDictionaryLearning(size, alpha=0.15, max_iter=3, random_state=0)
        yield theirs(task, "scikit-learn", lambda: online.fit(signals).components_, score, 1)


def train_romp():
    images = [grey(name) for name in TRAINING]
    sparsr.train(images[:1], 3, method="romp", samples=2000)  # compile
    _, seconds = timed(lambda: sparsr.train(images, 3, method="romp", threads=1), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return Measurement("train romp on 1000000 patches", "sparsr", seconds, peak_bytes=peak)


def coders(small):
    yield from pursuits(2000, 256, 3)
    yield from lassos(2000, 256)
    if not small:
        yield from pursuits(50_000, 1024, 3)
        yield from pursuits(50_000, 1024, 8)
        yield from lassos(30_000, 512)


def learning(small):
    yield from learners(5000, 128, with_scikit_learn=True)
    if not small:
        yield from learners(50_000, 1024, with_scikit_learn=False)


def memory(small):
    """In a process of its own, so that the peak is the training's."""
    if not small:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            yield pool.submit(train_romp).result()


PARTS: dict[str, Callable[[bool], Iterator[Measurement]]] = {
    "memory": memory,
    "coding": coders,
    "learning": learning,
}


def measurements(parts=tuple(PARTS), *, small=False) -> Iterator[Measurement]:
    for part in parts:
        yield from PARTS[part](small)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}")
    for row in measurements(arguments.parts, small=arguments.small):
        notes = (
            f"error {row.error:.5f}" if row.error else "",
            f"two threads {row.two_threads:.2f}x" if row.two_threads else "",
            f"peak {row.peak_bytes / 1e9:.2f} GB" if row.peak_bytes else "",
        )
        line = f"{row.task:38} {row.program:30} {row.seconds:8.4f} s  "
        print(line + "  ".join(filter(None, notes)), flush=True)
