"""Whole jobs on scans, on every core: through the warm API, and the command from file to file."""

import itertools
import shutil
import tarfile
from functools import partial

import dcm2niix
import nibabel as nib
import numpy as np
import pydicom
import SimpleITK as sitk
from scipy import ndimage

import sparsr
from benchmarks import inputs, scans
from benchmarks.measure import Measurement, command, timed
from sparsr._core.keeping import keeping

# The shapes and spacings of stacks.
TINY, SMALL = ((64, 64, 16), (1, 1, 4)), ((96, 96, 24), (1, 1, 4))
HEAD = (160, 160, 32), (1, 1, 5)
FINE = (288, 288, 28), (0.45, 0.45, 4)  # pixels as a knee's or a spine's are
PEER = "SimpleITK: register, B-spline"
_fresh = itertools.count()


def named(shape):
    return "x".join(map(str, shape))


def fresh(scratch):
    """A new folder for results, so that nothing is skipped."""
    return scratch / f"out-{next(_fresh)}"


def spline(path):
    """SciPy's cubic B-spline, which makes each volume's voxels cubic."""
    image = nib.load(path)
    volumes, spacing = image.get_fdata(dtype=np.float32), np.array(image.header.get_zooms()[:3])
    for volume in np.moveaxis(volumes.reshape(*image.shape[:3], -1), -1, 0):
        ndimage.zoom(volume, spacing / spacing.min(), mode="reflect", grid_mode=True)


def registered(reference, paths, spacing):
    """What SimpleITK offers: each scan registered rigidly, and moved by B-splines onto one grid."""
    fixed, *others = (sitk.ReadImage(path, sitk.sitkFloat32) for path in (reference, *paths))
    size = np.rint(np.multiply(fixed.GetSize(), fixed.GetSpacing()) / spacing).astype(int).tolist()
    grid = {"outputOrigin": fixed.GetOrigin(), "outputDirection": fixed.GetDirection()}
    moved = partial(sitk.Resample, size=size, outputSpacing=[spacing] * 3, **grid)
    moved(fixed, interpolator=sitk.sitkBSpline)
    for moving in others:
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMattesMutualInformation()
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(0.1, seed=1)
        method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 100)
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetShrinkFactorsPerLevel([4, 2])
        method.SetSmoothingSigmasPerLevel([2, 1])
        method.SetInitialTransform(sitk.Euler3DTransform())
        moved(moving, transform=method.Execute(fixed, moving), interpolator=sitk.sitkBSpline)


def both_ways(task, call, *arguments, name="sparsr", repeats=1):
    """Each part's small input has two `repeats`, of which the first compiles the kernels."""
    yield Measurement(task, f"{name}, API", timed(call, repeats)[1])
    yield Measurement(task, f"{name}, command", *command(*arguments, "--overwrite"))


def fusion(scratch):
    for (shape, spacing), repeats in ((SMALL, 2), (FINE, 1)):
        paths = scans.saved_planes(scratch / named(shape), shape, spacing)
        task, fuse = f"fuse three planes of {named(shape)}", partial(sparsr.fuse, paths)
        peer = partial(registered, paths[0], paths[1:], spacing[0])
        yield Measurement(task, PEER, timed(peer)[1])
        words = "fuse", *paths, "-o", scratch / "fused.nii.gz"
        yield from both_ways(task, fuse, *words, repeats=repeats)
        if shape == SMALL[0]:
            yield Measurement(task, "motion slices, API", timed(partial(fuse, motion="slices"))[1])


def guides(scratch):
    for (shape, spacing), repeats in ((TINY, 2), (HEAD, 1)):
        path = scans.saved(scratch / "thick.nii.gz", scans.scan(shape, spacing, contrast="T2w"))
        sharp = scans.scan(np.multiply(shape, spacing), (1, 1, 1), seed=1)
        guide, task = scans.saved(scratch / "sharp.nii.gz", sharp), f"guide {named(shape)}"
        peer = partial(registered, guide, [path], 1)
        yield Measurement(task, PEER, timed(peer)[1])
        yield Measurement(task, "unguided, API", timed(partial(sparsr.upscale, path), 2)[1])
        guided = partial(sparsr.upscale, path, guide=guide)
        yield from both_ways(
            task, guided, "upscale", path, "--guide", guide, name="guided", repeats=repeats
        )


def new_exam(folder):
    return sparsr.exam(folder, fresh(folder.parent))


def exams(scratch):
    """A sharp T1-weighted scan, and a T2-weighted one in three planes."""
    for (shape, spacing), repeats in ((TINY, 2), (HEAD, 1)):
        folder, task = scratch / named(shape), f"exam: one sharp, three of {named(shape)}"
        stacks = scans.saved_planes(folder, shape, spacing)
        sharp = scans.scan(np.multiply(shape, spacing), (1, 1, 1))
        peer = partial(registered, scans.saved(folder / "sharp_T1w.nii.gz", sharp), stacks, 1)
        yield Measurement(task, PEER, timed(peer)[1])
        words = "exam", folder, "-o", fresh(scratch)
        yield from both_ways(task, partial(new_exam, folder), *words, repeats=repeats)


def series(scratch):
    for shape, repeats in (((64, 64, 16, 4), 2), ((96, 96, 24, 24), 1)):
        path, task = scans.saved_series(scratch, shape, (2, 2, 6)), f"series of {named(shape)}"
        yield Measurement(task, "SciPy's B-spline", timed(partial(spline, path))[1])
        yield from both_ways(task, partial(sparsr.upscale, path), "upscale", path, repeats=repeats)


def by_pydicom(folder):
    return [pydicom.dcmread(file).pixel_array for file in folder.iterdir()]


def by_sparsr(path):
    """As a run reads them, which unpacks an archive once."""
    with keeping():
        return [sparsr.load(path, series=own) for own in sparsr.io.list_series(path)]


def dicom(scratch):
    """Sorting the files into series, and reading each as a volume. `info` only sorts them."""
    image = scans.scan((256, 256, 40), (0.9, 0.9, 4))
    for count in (1, 25):
        folder, task = scratch / f"study-{count}", f"{40 * count} DICOM files of 256x256"
        for number in range(1, count + 1):
            scans.save_dicom(folder, image, number)
        convert = partial(dcm2niix.main, ["-w", "1", "-o", scratch, folder], capture_output=True)
        yield Measurement(task, "pydicom, unsorted", timed(partial(by_pydicom, folder), 2)[1])
        yield Measurement(task, "dcm2niix", timed(partial(convert, check=True), 2)[1])
        with tarfile.open(archive := f"{folder}.tar.gz", "w:gz", compresslevel=1) as packed:
            packed.add(folder, "study")
        for name, path in (("folder", folder), ("tar.gz", archive)):
            yield Measurement(task, f"{name}, API", timed(partial(by_sparsr, path), 2)[1])
            yield Measurement(task, f"{name}, sparsr info", *command("info", path))


def report(scratch):
    scan = shutil.copy(inputs.EXAMPLE, scratch)
    pictures = inputs.saved_crops(scratch / "pictures", 50, 128)
    for task, given in (("report on 181x217x36", scan), ("report on 50 PNGs", pictures)):
        for name, flags in (("without", []), ("with --report", ["--report"])):
            runs = [command("upscale", given, "-o", fresh(scratch), *flags) for _ in range(2)]
            yield Measurement(task, f"command, {name}", *min(runs))


def options(scratch):
    """What the self-check, the error map and a memory limit cost."""
    small = scans.saved(scratch / "small.nii.gz", scans.scan(*SMALL))
    task, upscale = f"options on {named(SMALL[0])}", partial(sparsr.upscale, sparsr.load(small))
    yield Measurement(task, "API, no self-check", timed(partial(upscale, self_check=False), 4)[1])
    yield Measurement(task, "API", timed(upscale, 3)[1])
    sparsr.plan(small).run_with_uncertainty()
    large = inputs.saved_clinical_scan(scratch)
    for flags in ([], ["--uncertainty"], ["--max-memory", "1GB"]):
        found = command("upscale", large, "--overwrite", *flags)
        yield Measurement("options on 512x512x30", " ".join(["command", *flags]), *found)
