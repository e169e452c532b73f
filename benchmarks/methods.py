"""Every method on one thread, through the API and the command, beside plain interpolation."""

from functools import partial

import PIL.Image
from scipy import ndimage
from skimage import data

import sparsr
from benchmarks import inputs
from benchmarks.measure import Measurement, command, timed
from sparsr.methods import METHOD_NAMES, find_method

QUALITIES = ("fast", "balanced", "best")


def both_ways(task, name, path, *, repeats, **options):
    """The warm API on pixels in memory, and the whole command from file to file."""
    image = sparsr.load(path)
    _, seconds = timed(partial(sparsr.upscale, image, **options), repeats)
    yield Measurement(task, f"{name}, API", seconds)
    flags = [word for option, value in options.items() for word in (f"--{option}", value)]
    yield Measurement(task, f"{name}, command", *command("upscale", path, "--overwrite", *flags))


def training(scratch):
    """Each method learns from the same two photographs. `pictures` uses those not bundled."""
    images = [data.camera(), data.astronaut()[..., 1]]
    for name in METHOD_NAMES:
        if find_method(name).train:
            model, seconds = timed(partial(sparsr.train, images, 3, method=name, threads=1))
            model.save(scratch / f"{name}.npz")
            yield Measurement("train on two 512x512 pictures", name, seconds)


def pictures(scratch):
    yield from training(scratch)
    for height, width, repeats in ((85, 85, 5), (360, 640, 1)):
        task, path = f"{width}x{height} RGB, 3x", inputs.saved_photograph(scratch, height, width)
        resize = partial(PIL.Image.open(path).resize, (3 * width, 3 * height), PIL.Image.LANCZOS)
        yield Measurement(task, "Pillow's Lanczos", timed(resize, 7)[1])
        run = partial(both_ways, task, path=path, scale=3, threads=1)
        for quality in QUALITIES:
            yield from run(f"cascade {quality}", quality=quality, repeats=4)
        for name in METHOD_NAMES[1:]:
            trained = scratch / f"{name}.npz"
            own = {"model": trained} if trained.exists() and name != "hcsr" else {}
            yield from run(name, method=name, repeats=repeats, **own)


def volumes(scratch):
    """On every core, as users run them."""
    small = scratch / inputs.EXAMPLE.name
    small.write_bytes(inputs.EXAMPLE.read_bytes())
    for path, qualities in (
        (small, QUALITIES[:2]),
        (inputs.saved_clinical_scan(scratch), ["balanced"]),
    ):
        scan = sparsr.load(path)
        task = "x".join(map(str, scan.pixels.shape)) + " scan, made isotropic"
        factors = [spacing / min(scan.spacing) for spacing in scan.spacing]
        spline = partial(ndimage.zoom, scan.pixels, factors, mode="reflect", grid_mode=True)
        yield Measurement(task, "SciPy's B-spline", timed(spline)[1])
        for quality in qualities:
            yield from both_ways(task, f"cascade {quality}", path, quality=quality, repeats=2)
        result = sparsr.upscale(scan, quality="fast")
        save = partial(sparsr.save, result, scratch / "saved.nii.gz", overwrite=True)
        seconds = timed(partial(sparsr.load, path))[1] + timed(save)[1]
        yield Measurement(task, "reading and writing alone", seconds)


def large(scratch):
    for height, width in ((1265, 1897), (4000, 6000)):
        path = inputs.saved_photograph(scratch, height, width)
        task = f"{height * width / 1e6:.1f} megapixels RGB, 2x"
        found = command("upscale", path, "--max-memory", "2GB")
        yield Measurement(task, "command, --max-memory 2GB", *found)
