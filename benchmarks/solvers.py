"""Every solver and learner beside SPAMS and scikit-learn, on patches of scikit-image's samples."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import issparse
from skimage import color, data, img_as_float32
from sklearn import decomposition
from sklearn.decomposition import MiniBatchDictionaryLearning, sparse_encode

from benchmarks.measure import Measurement, python, timed
from sparsr import coding, estimators
from sparsr.learning import learn_dictionary

TRAINING = ("camera", "astronaut", "brick", "coins", "grass", "moon")
UNSEEN = ("coffee", "chelsea")
PENALTY = 0.1
SKLEARN_SIGNALS = 500  # it is slow enough to be timed on a part of the signals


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


def ours(task, program, call, score, repeats):
    """Time `call(threads=...)` on one thread and on two, whose results must be identical."""
    (one, seconds), (two, shared) = (timed(partial(call, threads=n), repeats) for n in (1, 2))
    if (one != two).nnz if issparse(one) else np.any(one != two):
        raise SystemExit(f"{program} gave different results on two threads")
    note = f"error {score(one):.5f}, {seconds / shared:.2f}x as fast on two threads"
    return Measurement(task, f"sparsr {program}", seconds, note=note)


def theirs(task, program, call, score, repeats):
    result, seconds = timed(call, repeats)
    return Measurement(task, program, seconds, note=f"error {score(result):.5f}")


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
    peer = partial(spams().omp, signals.T, atoms.T, L=sparsity, eps=0.0, lambda1=0.0, numThreads=1)
    yield theirs(task, "SPAMS omp", lambda: peer().T, score, 3)
    for name in ("omp", "oomp", "romp"):
        yield ours(task, name, partial(getattr(coding, name), signals, atoms, sparsity), score, 4)
    yield scikit_learn(task, signals, atoms, algorithm="omp", n_nonzero_coefs=sparsity)


def lassos(count, size):
    signals, atoms = patches(UNSEEN, 6, count), patches(TRAINING, 6, size)
    task = f"lasso of {count} x 36 on {size} atoms"

    def objective(codes):
        return (
            float(np.sum((signals - codes @ atoms) ** 2) / 2 + PENALTY * abs(codes).sum()) / count
        )

    peer = partial(spams().lasso, signals.T, D=atoms.T, lambda1=PENALTY, mode=2, numThreads=1)
    yield theirs(task, "SPAMS lasso", lambda: peer().T, objective, 2)
    yield ours(task, "lasso", partial(coding.lasso, signals, atoms, PENALTY), objective, 4)
    yield scikit_learn(task, signals, atoms, algorithm="lasso_lars", alpha=PENALTY)


def learners(count, size, *, with_scikit_learn):
    """The error is that of 8 atoms by OOMP, on patches of other images."""
    signals, unseen = patches(TRAINING, 9, count), patches(UNSEEN, 9, 10_000)
    task, steps = f"learn {size} atoms from {count} x 81", 3 * count // 512

    def score(atoms):
        return rms(unseen, atoms, coding.oomp(unseen, atoms, 8))

    options = {"K": size, "mode": 2, "lambda1": 0.15, "iter": steps, "batchsize": 512}
    peer = partial(spams().trainDL, signals.T, numThreads=1, verbose=False, **options)
    yield theirs(task, "SPAMS trainDL", lambda: peer().T, score, 1)
    for coder, sparsity, update in (
        ("oomp", 8, "approximate-ksvd"),
        ("omp", 8, "ksvd"),
        ("romp", 8, "simco"),
        ("lasso", 0.15, "block"),
    ):
        learn = partial(learn_dictionary, sparsity=sparsity, coder=coder, update=update)
        learn(signals[:500], 16)  # compile
        yield ours(task, f"{coder}, {update}", partial(learn, signals, size), score, 1)
    if with_scikit_learn:
        online = MiniBatchDictionaryLearning(size, alpha=0.15, max_iter=3, random_state=0)
        yield theirs(task, "scikit-learn", lambda: online.fit(signals).components_, score, 1)


def drop_in(scratch):
    """The same calls to both libraries' estimators, in float64 as most data comes."""
    signals, atoms = patches(UNSEEN, 8, 2000).astype(float), patches(TRAINING, 8, 256).astype(float)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    for algorithm, positive in (("omp", False), ("lasso_lars", False), ("lasso_lars", True)):
        task = f"SparseCoder, {algorithm}{', positive' * positive}"
        options = {"transform_algorithm": algorithm, "positive_code": positive, "n_jobs": 1}
        for library in (decomposition, estimators):
            coder = library.SparseCoder(atoms, transform_alpha=PENALTY, **options)
            code = partial(coder.transform, signals)
            yield theirs(task, library.__name__, code, partial(rms, signals, atoms), 2)
    estimators.DictionaryLearning(8, max_iter=2).fit(signals)  # compile
    for size in (32, 128):
        for library in (decomposition, estimators):
            options = {"alpha": PENALTY, "max_iter": 10, "n_jobs": 1, "random_state": 0}
            learn = partial(library.DictionaryLearning(size, **options).fit, signals[:1000])
            task = f"DictionaryLearning, {size} atoms"
            yield theirs(task, library.__name__, learn, lambda fitted: fitted.error_[-1], 1)


def coders(scratch):
    yield from pursuits(2000, 256, 3)
    yield from pursuits(2000, 256, 8)
    yield from lassos(2000, 256)
    yield from pursuits(50_000, 1024, 3)
    yield from pursuits(50_000, 1024, 8)
    yield from lassos(30_000, 512)


def learning(scratch):
    yield from learners(5000, 128, with_scikit_learn=True)
    yield from learners(50_000, 1024, with_scikit_learn=False)


def memory(scratch):
    """In a process of its own, so that the peak is the training's."""
    code = (
        "import sparsr; from skimage import data; "
        "images = [getattr(data, name)() for name in ('camera', 'brick', 'grass', 'gravel')]; "
        "sparsr.train(images * 2, 3, method='romp', samples=10**6, threads=1)"
    )
    yield Measurement("train romp on 10^6 patches", "sparsr", *python("-c", code))
