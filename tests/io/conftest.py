"""Small files of every format, written by the formats' own libraries and never by sparsr."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import PIL.Image
import pydicom
import pytest
import SimpleITK
import tifffile
from dicom_builders import item
from pydicom import uid
from pydicom.encaps import encapsulate
from scipy.spatial.transform import Rotation

FLIP = np.diag([-1.0, -1, 1, 1])
AFFINE = nibabel.affines.from_matvec(
    Rotation.from_euler("xyz", [0.2, -0.1, 0.3]).as_matrix() * [0.8, 0.9, 4], [-20, 31, 7]
)
ENCODERS = {
    uid.JPEGLosslessSV1: lambda plane: imagecodecs.jpeg8_encode(
        plane.view("u2"), lossless=True, bitspersample=16
    ),
    uid.JPEGLSLossless: lambda plane: imagecodecs.jpegls_encode(plane.view("u2")),
    uid.JPEG2000Lossless: lambda plane: imagecodecs.jpeg2k_encode(plane, codecformat="j2k"),
}


def decimals(values):
    return [f"{value:.6f}" for value in values]


class Scanner:
    """Writes a (column, row, slice) volume with an RAS+ affine as DICOM."""

    affine = AFFINE
    volume = np.random.default_rng(0).integers(0, 2000, (12, 10, 5)).astype("i2")

    def slices(self, volume=None, affine=AFFINE, **attributes):
        volume = self.volume if volume is None else volume
        lps = FLIP @ affine
        spacing = np.linalg.norm(lps[:3, :3], axis=0)
        datasets = []
        for z in range(volume.shape[2]):
            dataset = item(
                SOPClassUID=uid.MRImageStorage,
                SOPInstanceUID=uid.generate_uid(entropy_srcs=[str(z), str(attributes)]),
                StudyInstanceUID="1.2.826.1",
                SeriesInstanceUID="1.2.826.2",
                FrameOfReferenceUID="1.2.826.3",
                PatientName="Doe^Jane",
                PatientID="PATIENT-7",
                Modality="MR",
                ImageType=["ORIGINAL", "PRIMARY", "M"],
                ScanningSequence="SE",
                SequenceVariant="NONE",
                RepetitionTime=2000,
                SeriesNumber=3,
                InstanceNumber=(3 * z) % 7,
                ImagePositionPatient=decimals(lps[:3, 3] + z * lps[:3, 2]),
                ImageOrientationPatient=decimals((lps[:3, :2] / spacing[:2]).T.ravel()),
                PixelSpacing=decimals(spacing[1::-1]),
                SliceThickness=3,
            )
            dataset.set_pixel_data(
                volume[..., z].T.copy(), "MONOCHROME2", 16, generate_instance_uid=False
            )
            dataset.update(attributes)
            datasets.append(dataset)
        return datasets

    def enhanced(self, slopes):
        """One file, with its frames in reverse order and a slope for each."""
        slices = self.slices()[::-1]
        first = slices[0]
        shared = item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
            PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing, SliceThickness=3)],
            MREchoSequence=[item(EffectiveEchoTime=100 / 3)],
        )
        own = [
            item(
                PlanePositionSequence=[item(ImagePositionPatient=one.ImagePositionPatient)],
                PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=0)],
            )
            for one, slope in zip(slices, slopes[::-1], strict=True)
        ]
        first.PixelData = b"".join(one.PixelData for one in slices)
        first.update({"SOPClassUID": uid.EnhancedMRImageStorage, "NumberOfFrames": len(slices)})
        first.SharedFunctionalGroupsSequence, first.PerFrameFunctionalGroupsSequence = [shared], own
        del first.ImagePositionPatient, first.ImageOrientationPatient, first.PixelSpacing
        return first

    def write(self, folder, datasets, syntax=uid.ExplicitVRLittleEndian):
        """Names have no suffix, and sort in another order than the slices."""
        folder.mkdir(parents=True, exist_ok=True)
        for dataset in datasets:
            if syntax == uid.RLELossless:
                dataset.compress(syntax, encoding_plugin="pydicom", generate_instance_uid=False)
            elif syntax in ENCODERS:
                dataset.PixelData = encapsulate([bytes(ENCODERS[syntax](dataset.pixel_array))])
                dataset["PixelData"].VR = "OB"
            dataset.file_meta.TransferSyntaxUID = syntax
            name = f"IM{(5 * len(list(folder.iterdir())) + 7) % 16:02}{len(list(folder.iterdir()))}"
            pydicom.dcmwrite(folder / name, dataset, enforce_file_format=True)
        return folder


@dataclass
class Sample:
    path: Path
    pixels: np.ndarray = field(repr=False)
    axes: str
    affine: np.ndarray | None = field(default=None, repr=False)
    tolerance: float = 0


def ramp(shape, dtype, top=250):
    """Smooth, and different along every axis."""
    values = sum((axis + 1) * index for axis, index in enumerate(np.indices(shape)))
    return (values * (top / values.max())).astype(dtype)


def picture(pixels, axes="YXS", tolerance=0, **options):
    def build(path):
        first, *rest = map(PIL.Image.fromarray, pixels if "T" in axes else [pixels])
        first.save(path, **options, **({"save_all": True, "append_images": rest} if rest else {}))
        return Sample(path, pixels, axes, tolerance=tolerance)

    return build


def deep_png(path):
    pixels = ramp((9, 12, 3), "u2", 65000)
    path.write_bytes(imagecodecs.png_encode(pixels))
    return Sample(path, pixels, "YXS")


def stack(pixels, axes, **options):
    def build(path):
        tifffile.imwrite(
            path, pixels, photometric="rgb" if "S" in axes else "minisblack", **options
        )
        return Sample(path, pixels, axes)

    return build


def volume(kind, shape=(9, 8, 5)):
    def build(path):
        pixels = ramp(shape, "i2", 3000)
        kind(pixels, AFFINE).to_filename(path)
        return Sample(path, pixels, "XYZT"[: len(shape)], AFFINE)

    return build


def itk_volume(compressed):
    def build(path):
        pixels, lps = ramp((9, 8, 5), "i2", 3000), FLIP @ AFFINE
        spacing = np.linalg.norm(lps[:3, :3], axis=0)
        made = SimpleITK.GetImageFromArray(pixels.T)
        made.SetSpacing(spacing)
        made.SetOrigin(lps[:3, 3])
        made.SetDirection((lps[:3, :3] / spacing).ravel())
        SimpleITK.WriteImage(made, path, useCompression=compressed)
        return Sample(path, pixels, "XYZ", AFFINE)

    return build


def series(syntax):
    def build(path):
        scanner = Scanner()
        signed = scanner.volume - 500
        return Sample(scanner.write(path, scanner.slices(signed), syntax), signed, "XYZ", AFFINE)

    return build


def enhanced(path):
    scanner, slopes = Scanner(), [1, 1, 1, 1, 1]
    scanner.write(path, [scanner.enhanced(slopes)])
    return Sample(path, scanner.volume, "XYZ", AFFINE)


RGB, FILM = ramp((9, 12, 3), "u1"), ramp((3, 9, 12, 3), "u1")
CELLS = ramp((2, 3, 2, 9, 12), "u2", 4000)
BUILDERS = {
    "rgb.png": picture(RGB),
    "deep.png": deep_png,
    "film.png": picture(FILM, "TYXS"),
    "rgb.jpg": picture(RGB, tolerance=5, quality=98, subsampling=0),
    "rgb.webp": picture(RGB, lossless=True),
    "film.webp": picture(FILM, "TYXS", lossless=True),
    "rgb.bmp": picture(RGB),
    "rgb.gif": picture(RGB),
    "film.gif": picture(FILM, "TYXS"),
    "rgb.tif": stack(RGB, "YXS", metadata=None, compression="lzw"),
    "pages.tif": stack(CELLS[0, :, 0], "PYX", metadata=None),
    "imagej.tif": stack(CELLS, "TZCYX", imagej=True, metadata={"axes": "TZCYX", "unit": "um"}),
    "cells.ome.tif": stack(CELLS, "TZCYX", metadata={"axes": "TZCYX", "PhysicalSizeX": 0.5}),
    "one.nii": volume(nibabel.Nifti1Image),
    "series.nii.gz": volume(nibabel.Nifti1Image, (9, 8, 5, 2)),
    "two.nii": volume(nibabel.Nifti2Image),
    "pair.hdr": volume(nibabel.Nifti1Pair),
    "brain.mgz": volume(nibabel.MGHImage),
    "packed.nrrd": itk_volume(True),
    "packed.mha": itk_volume(True),
    "raw.mhd": itk_volume(False),
    "explicit.dcm": series(uid.ExplicitVRLittleEndian),
    "implicit.dcm": series(uid.ImplicitVRLittleEndian),
    "deflated.dcm": series(uid.DeflatedExplicitVRLittleEndian),
    "jpeg.dcm": series(uid.JPEGLosslessSV1),
    "jpegls.dcm": series(uid.JPEGLSLossless),
    "j2k.dcm": series(uid.JPEG2000Lossless),
    "rle.dcm": series(uid.RLELossless),
    "enhanced.dcm": enhanced,
}


@pytest.fixture(scope="session", params=BUILDERS)
def sample(request, tmp_path_factory):
    """A file of each format, alone in its folder, and what it holds."""
    return BUILDERS[request.param](tmp_path_factory.mktemp("sample") / request.param)


@pytest.fixture(scope="session")
def scanner():
    return Scanner()


@pytest.fixture(scope="session")
def repeated():
    """Upscale by repeating samples, so that the right result is known exactly."""

    def repeat(image, **factors):
        pixels, change = image.pixels, np.eye(4)
        for column, axis in enumerate(image.spatial_axes):
            factor = factors.get(image.axes[axis], 1 if factors else 2)
            pixels = pixels.repeat(factor, axis)
            change[column, [column, 3]] = 1 / factor, (1 / factor - 1) / 2
        return replace(image, pixels=pixels, affine=image.affine @ change)

    return repeat
